"""Detects that the file of an open database has been replaced."""

from enum import Enum, auto
from pathlib import Path

from bot.storage import files


class Replacement(Enum):
    MOVED = auto()  # The open file was renamed or deleted, as by `mv`, `rm` or `install`.
    OVERWRITTEN = auto()  # A backup was written into the open file, as by `cp`.


class ReplacementDetector:
    """Create it after the database at `path` has been opened in WAL mode."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._status = path.stat()
        self._replacement: Replacement | None = None

    def detect_replacement(self) -> Replacement | None:
        """Return the first replacement seen. Usually this costs one stat call."""
        self._replacement = self._replacement or self._compare_file()
        return self._replacement

    def _compare_file(self) -> Replacement | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return Replacement.MOVED
        except OSError:  # SQLite reports a failing disk itself.
            return None
        if (status.st_dev, status.st_ino) != (self._status.st_dev, self._status.st_ino):
            return Replacement.MOVED
        # A checkpoint modifies the file too, but leaves it in WAL mode, which no backup is in.
        if status.st_ctime_ns != self._status.st_ctime_ns and not files.is_in_wal_mode(self._path):
            return Replacement.OVERWRITTEN
        self._status = status
        return None
