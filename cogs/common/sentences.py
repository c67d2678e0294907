"""Formats generated sentences, their labels and their sources."""

import re
from collections.abc import Sequence

from bot.markov.request import Sentence
from bot.models import Origin, StoredMessage
from bot.text.plurals import format_count
from bot.text.sanitization import escape_text, sanitize_sentence

MAX_LABELS_LENGTH = 220

# A link has up to 90 characters, so this many fit in one message with the surrounding text.
_MAX_LINKS = 15
# The buttons of posted messages parse these labels, so they must not change.
_IMITATION_LABEL_PREFIX = "-# An imitation of "
_SUPPLIER_LABEL_PREFIX = "-# The underlined words were typed by "


def format_sentences(
    sentences: Sequence[Sentence],
    *,
    source_chain_id: int | None = None,
    is_server_voice: bool = False,
    imitated_ids: Sequence[int] = (),
    requester_id: int | None = None,
) -> str:
    """Return `sentences` below labels that say whose words and which channel they come from."""
    labels = []
    if imitated_ids:
        labels.append(format_imitation_label(imitated_ids))
    if any(sentence.supplied_length for sentence in sentences):
        labels.append(f"{_SUPPLIER_LABEL_PREFIX}<@{requester_id}>")
    if source_chain_id is not None:
        voice = "this server, from " if is_server_voice else ""
        labels.append(f"-# In the voice of {voice}<#{source_chain_id}>")
    return "\n".join([*labels, *map(_mark_supplied_words, sentences)])


def format_imitation_label(member_ids: Sequence[int]) -> str:
    members = " and ".join(f"<@{member_id}>" for member_id in member_ids)
    return f"{_IMITATION_LABEL_PREFIX}{members}, not their own words"


def find_second_member_id(content: str) -> int | None:
    """Return the second member in the imitation label of `content`, if it has two."""
    match = re.match(rf"{_IMITATION_LABEL_PREFIX}<@\d+> and <@(\d+)>", content)
    return int(match[1]) if match else None


def find_supplier_label(content: str) -> str | None:
    """Return the label in `content` that names who typed the seed. No sentence can resemble it."""
    return next(
        (line for line in content.split("\n") if line.startswith(_SUPPLIER_LABEL_PREFIX)), None
    )


def _mark_supplied_words(sentence: Sentence) -> str:
    if not sentence.supplied_length:
        return sentence.text
    supplied, rest = (
        sentence.text[: sentence.supplied_length],
        sentence.text[sentence.supplied_length :],
    )
    # A delimiter pair can span both parts, so the rest is balanced again.
    return f"__{escape_text(supplied)}__{' ' * rest.startswith(' ')}{sanitize_sentence(rest) or ''}"


def format_sources(
    guild_id: int, sources: list[list[StoredMessage]], supplier_label: str | None
) -> str:
    """Format `sources`, which has one list of source messages for each generated sentence."""
    lines = (
        [supplier_label.removeprefix("-# ") + ", and come from no message."]
        if supplier_label
        else []
    )
    if not any(sources):
        lines.append("The sources of this answer are no longer stored.")
        return "\n".join(lines)
    for line_number, messages in enumerate(sources, 1):
        subject = f"line {line_number}" if len(sources) > 1 else "this line"
        subject = f"The rest of {subject}" if supplier_label else subject.capitalize()
        links = format_source_links(guild_id, messages, _MAX_LINKS // len(sources))
        lines.append(f"{subject} came from {links}")
    return "\n".join(lines)


def format_source_links(guild_id: int, messages: list[StoredMessage], max_links: int) -> str:
    unique_messages = list(dict.fromkeys(messages))
    linkable_messages = [message for message in unique_messages if message.origin == Origin.DISCORD]
    parts = [
        f"https://discord.com/channels/{guild_id}/{message.channel_id}/{message.id}"
        for message in linkable_messages[:max_links]
    ]
    if len(linkable_messages) > max_links:
        parts.append(format_count(len(linkable_messages) - max_links, "more message"))
    if len(unique_messages) > len(linkable_messages):
        parts.append(
            f"{format_count(len(unique_messages) - len(linkable_messages), 'message')} in a file"
        )
    return " and ".join(parts) or "messages that are no longer stored"
