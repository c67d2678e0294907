"""The erasure log: an append-only JSON Lines file of erasures and opt-outs, which holds only ids.

It is separate from the database, so that restoring a backup does not revert it. Every entry has a
unique id, so logs can be merged by concatenation. The functions here block.
"""

import json
import logging
import os
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple

from bot.errors import StorageError
from bot.storage import files

log = logging.getLogger(__name__)


class ErasureKind(StrEnum):
    """What an entry erases. The comments name the fields that it uses."""

    # The messages of `author_ids` in `channel_id`, else in `guild_id`, else everywhere. Those that
    # were sent before `timestamp` are never stored again.
    AUTHOR = auto()
    CUTOFF = auto()  # Like AUTHOR, but keeps the messages sent from `timestamp` on.
    OPT_IN = auto()  # Ends the opt-out of `author_ids` in `guild_id` at `timestamp`.
    MESSAGES = auto()  # `message_ids`, which are ids or fingerprints, in `channel_id`.
    EDIT = auto()  # The text that `message_ids` in `channel_id` had before `timestamp`.
    EXPIRY = auto()  # The messages sent in `channel_id` before `timestamp`.
    RESET = auto()  # The messages of the chain `channel_id`. Its settings are kept.
    CHANNEL = auto()  # All data of the channel or thread `channel_id`.
    GUILD = auto()  # All data of `guild_id`, except its opt-outs.
    # These erase nothing. Without them, catching up after a restore would read what was excluded.
    PAUSE = auto()  # Learning in `channel_id` is paused at `timestamp`.
    RESUME = auto()
    IGNORE = auto()  # `author_ids` are ignored in `guild_id` from `timestamp`.
    UNIGNORE = auto()


def _generate_entry_id() -> int:
    return secrets.randbits(63)


@dataclass(frozen=True)
class Erasure:
    kind: ErasureKind
    guild_id: int | None = None
    channel_id: int | None = None
    author_ids: Sequence[int] = ()
    message_ids: Sequence[int] = ()
    timestamp: int = 0
    id: int = field(default_factory=_generate_entry_id)


class LogPosition(NamedTuple):
    """The offset of an entry's line. The entry's id detects a log that has been replaced."""

    offset: int
    entry_id: int


def get_log_path(database_path: Path) -> Path:
    """Return a name that `mynah.db*` does not match, so that moving those files leaves the log."""
    return database_path.with_name(f"erasures-{database_path.name}.jsonl")


def append_entries(path: Path, erasures: Iterable[Erasure]) -> None:
    """Append `erasures` and fsync the file. Other processes can append concurrently."""
    # The newline comes first, so that it terminates a line that a full disk or a crash truncated.
    lines = "".join(f"\n{_format_entry(erasure)}" for erasure in erasures)
    try:
        with open(path, "ab", opener=_open_private) as file:
            if not file.tell():  # If root creates the file, the bot's user must still own it.
                files.copy_owner(path.parent, path)
            file.write(lines.encode())
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise StorageError(
            f"The erasure log cannot be written: {error.strerror}."
            f" Check whether the disk is full, and who owns {path.name}."
        ) from error


def read_entries(path: Path, start: LogPosition | None) -> list[tuple[LogPosition, Erasure]]:
    """Return the entries after `start`, or every entry if the log does not contain `start`."""
    try:
        with path.open("rb") as file:
            if start:
                file.seek(start.offset)
                erasure = _parse_entry(file.readline())
                if erasure is None or erasure.id != start.entry_id:
                    file.seek(0)
            entries, offset = [], file.tell()
            for line in file:
                if erasure := _parse_entry(line):
                    entries.append((LogPosition(offset, erasure.id), erasure))
                elif line.strip() and line.endswith(b"\n"):
                    log.warning("Skipped an invalid entry at offset %d of %s.", offset, path)
                offset += len(line)
            return entries
    except FileNotFoundError:
        return []
    except OSError as error:
        raise StorageError(
            f"The erasure log cannot be read: {error.strerror}. Check who owns {path.name}."
        ) from error


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _format_entry(erasure: Erasure) -> str:
    values = {name: value for name, value in vars(erasure).items() if value not in (None, ())}
    return json.dumps(values, separators=(",", ":"))


def _parse_entry(line: bytes) -> Erasure | None:
    try:
        values = json.loads(line)
        return Erasure(**values | {"kind": ErasureKind(values["kind"]), "id": int(values["id"])})
    except ValueError, TypeError, KeyError:
        return None
