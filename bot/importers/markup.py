"""Converts other platforms' markup to Discord's, which cleaning then handles as in live chat."""

import html
import re

lazy from rich.emoji import Emoji

from bot.importers.mentions import PLACEHOLDER_MENTION

# `html.unescape` alone also decodes names without a semicolon, as in "?a=1&copy=2".
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{1,7}|#[xX][\da-fA-F]{1,6});")
_SLACK_TOKEN = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_SLACK_EMPHASIS = re.compile(r"(?<![\w*~])([*~])(?=\S)([^*~\n]+)(?<=\S)\1(?![\w*~])")
_SHORTCODE = re.compile(r"(?<![^\W_]):(?:[a-z][a-z\d_+-]*|[+-]1|100):")
_TELEGRAM_TEMPLATES = {
    "bold": "**{}**",
    "italic": "*{}*",
    "underline": "__{}__",
    "strikethrough": "~~{}~~",
    "bot_command": "{}",
    "plain": "{}",
    "text_link": "{}",
    "hashtag": "{}",
    "cashtag": "{}",
    "custom_emoji": "{}",
}


def decode_entities(text: str) -> str:
    """Replace the HTML character references in `text`, such as `&amp;`."""
    return _ENTITY.sub(lambda match: html.unescape(match[0]), text) if "&" in text else text


def convert_slack_text(text: str) -> str:
    if "<" in text:
        text = _SLACK_TOKEN.sub(_convert_slack_token, text)
    if "*" in text or "~" in text:
        text = _SLACK_EMPHASIS.sub(r"\1\1\2\1\1", text)
    if ":" in text:
        # A shortcode that remains is a workspace's own emoji, which Discord cannot show.
        text = _SHORTCODE.sub(lambda match: _SHORTCODE.sub("", Emoji.replace(match[0])), text)
    return decode_entities(text)


def _convert_slack_token(match: re.Match[str]) -> str:
    """Return the label of a link, or a mention for any other token."""
    target, label = match.groups()
    return label if label and target.startswith("http") else PLACEHOLDER_MENTION


def convert_telegram_text(parts: list[str | dict[str, str]]) -> str:
    """Join `parts`. Each entity type without a template, such as a spoiler, becomes a mention."""
    return "".join(
        part
        if isinstance(part, str)
        else _TELEGRAM_TEMPLATES.get(part["type"], PLACEHOLDER_MENTION).format(part["text"])
        for part in parts
    )
