"""A file that holds disk space in reserve, so that an erasure can proceed on a full disk."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

import apsw

from bot.errors import StorageError

# Enough to checkpoint a WAL of SQLite's usual 4 MB, and then to write small transactions.
_RESERVE_BYTES = 5 * 2**20


def allocate_reserve(database_path: Path) -> None:
    """Create the file if it is missing and the disk has ample space. This blocks."""
    path = _get_path(database_path)
    with suppress(OSError):  # The next call tries again.
        if not path.exists() and shutil.disk_usage(path.parent).free > 4 * _RESERVE_BYTES:
            path.touch(mode=0o600)
            path.write_bytes(os.urandom(_RESERVE_BYTES))  # A file system could compress zeros.


def release_reserve(database_path: Path) -> None:
    with suppress(OSError):
        _get_path(database_path).unlink()


def is_disk_full_error(error: StorageError) -> bool:
    """SQLite reports an exceeded quota or file size limit as an I/O error."""
    if isinstance(cause := error.__cause__, OSError):
        return cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return isinstance(cause, apsw.FullError | apsw.IOError)


def _get_path(database_path: Path) -> Path:
    return Path(f"{database_path}-reserve")
