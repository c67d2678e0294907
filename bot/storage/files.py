"""File-level operations on a database: reading its header, staging and replacing its file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from bot.errors import StorageError

# The operating system's VFS, below the one that decrypts.
_NATIVE_VFS = "win32" if os.name == "nt" else "unix"
_PLAINTEXT_MAGIC = b"SQLite format 3\0"
# Encryption leaves bytes 16 to 23 of the header readable.
_HEADER_SIZE = 24
_WAL_VERSIONS = b"\2\2"  # Bytes 18 and 19.
_PAYLOAD_FRACTIONS = b"\x40\x20\x20"  # Bytes 21 to 23, which are equal in every database.


def is_encrypted(path: Path) -> bool:
    header = _read_header(path)
    return header[21:] == _PAYLOAD_FRACTIONS and not header.startswith(_PLAINTEXT_MAGIC)


def is_plaintext(path: Path) -> bool:
    return _read_header(path).startswith(_PLAINTEXT_MAGIC)


def is_in_wal_mode(path: Path) -> bool:
    return _read_header(path)[18:20] == _WAL_VERSIONS


def _read_header(path: Path) -> bytes:
    """Return the first bytes of `path`, or no bytes if it cannot be read."""
    # Closing a descriptor from open() would release every POSIX lock of this process on the file.
    # SQLite's VFS defers the close instead.
    flags = apsw.SQLITE_OPEN_MAIN_DB | apsw.SQLITE_OPEN_READONLY
    try:
        file = apsw.VFSFile(_NATIVE_VFS, str(path), [flags, 0])
        try:
            return file.xRead(_HEADER_SIZE, 0)
        finally:
            file.xClose()
    except apsw.Error:
        return b""


def remove_wal_files(path: Path) -> None:
    for suffix in ("-wal", "-shm"):
        Path(f"{path.resolve()}{suffix}").unlink(missing_ok=True)


def get_staging_directory(path: Path) -> Path:
    """Return the directory in which a replacement for the database `path` is built."""
    return Path(f"{path.resolve()}-staging")


def remove_staging_directory(path: Path) -> None:
    """Delete the copies that a killed command left. The caller must hold the database's lock."""
    shutil.rmtree(get_staging_directory(path), ignore_errors=True)


@contextmanager
def create_staging_directory(path: Path) -> Iterator[Path]:
    """Yield an empty staging directory, and delete it afterwards. Needs the exclusive lock."""
    directory = get_staging_directory(path)
    remove_staging_directory(path)
    try:
        directory.mkdir(mode=0o700)
        yield directory
    except OSError as error:
        raise StorageError(
            f"{path} cannot be replaced: {error.strerror}. Check its directory and the free space."
        ) from error
    finally:
        remove_staging_directory(path)


def replace_file(source: Path, destination: Path) -> None:
    """Rename `source` to `destination` atomically and durably, following a symbolic link there."""
    destination = destination.resolve()
    with source.open("rb+") as file:
        os.fsync(file.fileno())
    source.replace(destination)
    if os.name == "posix":  # Windows cannot open a directory.
        descriptor = os.open(destination.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def copy_owner(source: Path, destination: Path) -> None:
    """If running as root, give `destination` to the owner of `source`, so the bot can open it."""
    if os.name == "posix" and os.geteuid() == 0:
        status = source.stat()
        os.chown(destination, status.st_uid, status.st_gid)
