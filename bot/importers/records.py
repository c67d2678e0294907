"""The records that parsers produce, their ids, and their conversion to messages."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from bot import snowflakes
from bot.models import Message
from bot.text.cleaning import clean_message

# Discord's own limit. A longer message is skipped.
MAX_MESSAGE_CHARACTERS = 4000
# Discord ids have at least 17 digits. A smaller id is the file's own numbering.
_MIN_DISCORD_ID = 10**16


class Record(NamedTuple):
    """One entry of a file, before cleaning. Times are Unix seconds.

    `text` is empty for an entry that no user wrote, so that the import counts it as skipped.
    `author` is an id or a name, and is part of a synthetic message id. `author_name` is not: it
    is for the formats that earlier versions imported without an author, whose ids must not change.
    """

    text: str
    author: int | str | None = None
    id: int | str | None = None
    sent_at: float | None = None
    edited_at: float | None = None
    author_name: str | None = None


@dataclass(frozen=True)
class ParsedFile:
    """An opened file. Iterating over `records` reads it, and may raise BadInputError."""

    format_name: str
    records: Iterator[Record]
    guild_id: int | None = None
    channel_id: int | None = None
    parent_id: int | None = None  # Set for threads only.
    is_private: bool = False  # True for private threads only.


def to_messages(records: Iterable[Record]) -> Iterator[Message | None]:
    """Yield a message for each of `records`, or None if it is too long or has no text.

    A record without a Discord id gets a hash as its id, so that a second import of the same file
    stores no duplicates.
    """
    now = snowflakes.from_current_time()
    occurrence_counts: Counter[int] = Counter()
    for raw_text, author, record_id, sent_at, edited_at, author_name in records:
        text = clean_message(raw_text) if len(raw_text) <= MAX_MESSAGE_CHARACTERS else ""
        if not text:
            yield None
            continue
        author_id = resolve_author_id(author_name if author is None else author)
        discord_id = None if record_id is None else snowflakes.parse_id(record_id, minimum=0)
        if discord_id is not None and discord_id >= _MIN_DISCORD_ID:
            edited_snowflake = snowflakes.from_unix_time(edited_at) if edited_at else 0
            yield Message(discord_id, author_id, text, edited_snowflake)
            continue
        synthetic_id = _hash_to_id(f"{record_id}\0{author}\0{text}")
        if record_id is None:
            # Give each occurrence of a repeated line its own id, the same in every import.
            occurrence_count = occurrence_counts.get(synthetic_id, 0)
            occurrence_counts[synthetic_id] = occurrence_count + 1
            synthetic_id += occurrence_count
        sent_snowflake = now if sent_at is None else snowflakes.from_unix_time(sent_at)
        yield Message(synthetic_id, author_id, text, 0, sent_snowflake)


@lru_cache(maxsize=4096)
def resolve_author_id(author: int | str | None) -> int | None:
    """Return `author` as an id: its value if numeric, else a caseless hash. None if it is empty."""
    if author is None or author == "":
        return None
    numeric_id = snowflakes.parse_id(author, minimum=0)
    return _hash_to_id(_fold_name(str(author))) if numeric_id is None else numeric_id


def list_name_hashes(author_name: str) -> tuple[int, ...]:
    """Return the author ids of `author_name`. Version 0.1 hashed a name without case folding."""
    return tuple(dict.fromkeys(map(_hash_to_id, (_fold_name(author_name), author_name))))


def _fold_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _hash_to_id(text: str) -> int:
    """Hash `text` to a negative id, which cannot collide with a Discord id."""
    digest = blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return snowflakes.MIN_ID + (int.from_bytes(digest) >> 2)


def parse_discord_id(value: object) -> int:
    """Return `value`, a number or a string of digits, as a Discord id, or raise ValueError."""
    discord_id = snowflakes.parse_id(str(value).strip(), maximum=snowflakes.MAX_ID)
    if discord_id is None:
        raise ValueError("value is not a Discord id")
    return discord_id
