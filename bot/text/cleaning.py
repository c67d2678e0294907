"""Converts raw message content to the text that is stored and learned."""

import re
import unicodedata
from functools import cache

lazy from linkify_it.tlds import TLDS

from bot.text.bot_commands import is_bot_command
from bot.text.markup import (
    ATOM,
    EMAIL,
    LINE_BREAK,
    LINE_MARKUP,
    LINK,
    MENTION,
    REMOVED_MARKER,
    SHRUG,
)
from bot.text.secrets import replace_secrets

# A pattern that starts with one character class is searched for much faster than an alternation.
_may_contain_markup = re.compile(r"[@<|`\\\n:.](?:(?<![:.])|(?<=:)//|(?<=\.)\w)").search
_may_contain_address = re.compile(r"[@:.](?:(?<=@)|(?<=:)//|(?<=\.)\w)").search
_is_mention = re.compile(MENTION).fullmatch
# ANSI colour codes, control characters, blank characters, bidi controls and lone surrogates.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|"
    "[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u115f\u1160\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069"
    "\u2800\u3164\ufeff\uffa0\ufffc\ud800-\udfff]"
)
# Joiners and variation selectors modify adjacent characters and are invisible on their own.
_JOINERS = " \u200c\u200d\ufe0e\ufe0f"
# Matched in one left-to-right pass, as in Discord: `||` inside code does not start a spoiler, and a
# backtick inside a spoiler does not start code.
_ESCAPE_OR_HIDDEN_SPAN = re.compile(
    rf"({SHRUG})|\\([^\w\s]|_)|```.*?(?:```|\Z)|``.+?``|`[^`]+`|\|\|.+?\|\||<id:[\w:-]+>", re.S
)
_UNPAIRED_SPOILER_DELIMITER = re.compile(r"\|{2,}")
_MASKED_LINK = re.compile(r"\[([^\[\]]*)\]\(<?[a-z]+://(?:[^\s()]|\([^\s()]*\))*(?: \"[^\"]*\")?\)")
_COMMAND_MENTION = re.compile(r"<(/[\w -]{1,100}):\d+>")
# Compiled on first use, which takes 6 ms.
_ADDRESS = rf"{EMAIL}|<?(?:{LINK})>?|{MENTION}"
_ATOM_WITH_CONTEXT = re.compile(rf"(\w?)({ATOM})(?=([\w<])?)")
_LINE_MARKUP = re.compile(LINE_MARKUP)

_COMMON_DOMAINS = frozenset(("com", "org", "net", "edu", "gov"))
# Top-level domains that are far more often a file extension, an attribute in code, or a word after
# a full stop with no space. With a path, they still count as links.
_AMBIGUOUS_DOMAINS = frozenset(
    """ac am as at cab cc cf data do ga gl here how id im in is it java md ml mk mov map name
    new no now pl pm ps pub py rs run save sh so style target to you zip""".split()  # noqa: SIM905
)

# Temporarily marks removed content, until `_mark_removals` replaces it with REMOVED_MARKER.
_PLACEHOLDER = "\x00"
_LEADING_PLACEHOLDERS = re.compile(r"^(?:\s*\x00[,:]?)+")
_PLACEHOLDER_RUN = re.compile(r" ?\x00[ \x00]*([,.!?:;]*)[ \x00]*")


def clean_message(raw_text: str) -> str:
    """Return the cleaned `raw_text`, or "" if it is a bot command or has no learnable text."""
    return "" if is_bot_command(raw_text) else clean_text(raw_text)


def clean_text(raw_text: str) -> str:
    """Remove spoilers, code, links, e-mail addresses and mentions, and normalize whitespace."""
    if not (raw_text.isascii() and raw_text.isprintable()):
        raw_text = unicodedata.normalize("NFC", _INVISIBLE.sub(_replace_invisible, raw_text))
        if not raw_text.strip(_JOINERS):
            return ""
    if not _may_contain_markup(raw_text):
        return remove_secrets(_normalize_line(raw_text))
    lines = map(remove_secrets, map(_normalize_line, _remove_markup(raw_text).split("\n")))
    return f"{LINE_BREAK} ".join(filter(None, lines))


def remove_secrets(text: str) -> str:
    """Return `text` without secrets. `text` is otherwise cleaned already."""
    text = replace_secrets(text, _PLACEHOLDER)
    return _mark_removals(text) if _PLACEHOLDER in text else text


def to_display_text(cleaned_text: str) -> str:
    """Remove the internal markers from `cleaned_text` and restore its line breaks."""
    return cleaned_text.replace(REMOVED_MARKER, "").replace(f"{LINE_BREAK} ", "\n")


def contains_address(text: str) -> bool:
    """Return whether `text` contains a link, an e-mail address or a mention."""
    return bool(_may_contain_address(text) and any(map(_is_address, re.finditer(_ADDRESS, text))))


def _replace_invisible(match: re.Match[str]) -> str:
    """Return the replacement for an invisible character: a space after a delimiter, else "".

    Joining delimiters that Discord parsed separately would pair spoiler delimiters incorrectly.
    """
    return " " if match.string.endswith(("|", "`", "\\"), 0, match.start()) else ""


def _remove_markup(text: str) -> str:
    if "`" in text or "|" in text or "\\" in text or "<id:" in text:
        text = _ESCAPE_OR_HIDDEN_SPAN.sub(lambda match: match[1] or match[2] or _PLACEHOLDER, text)
        text = _UNPAIRED_SPOILER_DELIMITER.sub(" ", text.replace("`", "'"))
    if "](" in text:
        text = _MASKED_LINK.sub(r"\1", text)
    if text.count("<") > text.count("<@"):
        text = _ATOM_WITH_CONTEXT.sub(_pad_atom, _COMMAND_MENTION.sub(r"\1", text))
    if not _may_contain_address(text):
        return text
    # _ADDRESS is slow and never matches a space, so apply it only to candidate words.
    return " ".join(
        [
            _remove_addresses(word) if not word.isalpha() and _may_contain_address(word) else word
            for word in text.split(" ")
        ]
    )


def _remove_addresses(word: str) -> str:
    return _PLACEHOLDER if _is_mention(word) else re.sub(_ADDRESS, _replace_address, word)


def _is_address(match: re.Match[str]) -> bool:
    """Return False if `match` only resembles a bare domain, as a file name does."""
    if match["domain"] is None:
        return True
    _, *labels = match["domain"].lower().split(".")
    return labels[-1] in _load_top_level_domains() or not _COMMON_DOMAINS.isdisjoint(labels)


def _replace_address(match: re.Match[str]) -> str:
    return _PLACEHOLDER if _is_address(match) else match[0]


@cache
def _load_top_level_domains() -> frozenset[str]:
    domains = (name.encode().decode("idna") if "-" in name else name for name in TLDS)
    return frozenset(map(str.lower, domains)) - _AMBIGUOUS_DOMAINS


def _pad_atom(match: re.Match[str]) -> str:
    before, atom, after = match.groups()
    return f"{before}{' ' if before else ''}{atom}{' ' if after else ''}"


def _normalize_line(line: str) -> str:
    if "  " in line or not line.isprintable():
        line = " ".join(line.split())
    line = line.strip()
    markup = _LINE_MARKUP.match(line)
    return line[markup.end() :] if markup else line


def _mark_removals(line: str) -> str:
    """Insert REMOVED_MARKER at each removal, so that generators can avoid incomplete sentences."""
    # A leading mention only names the addressee. The sentence is complete without it.
    line = _LEADING_PLACEHOLDERS.sub("", line).lstrip(" ")
    line = _PLACEHOLDER_RUN.sub(rf"\1{REMOVED_MARKER} ", line).rstrip(" ")
    return line if any(character.isalnum() or not character.isascii() for character in line) else ""
