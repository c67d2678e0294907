"""Converts a database between plaintext and encrypted form."""

from collections.abc import Callable
from pathlib import Path

from bot.errors import StorageError
from bot.storage import files
from bot.storage.database import (
    connect,
    is_database_present,
    make_no_database_error,
    open_validated,
    require_writable,
)
from bot.storage.locks import lock_database
from bot.storage.maintenance import copy_database


async def encrypt_database(path: Path, key: str, *, save_key: Callable[[], None]) -> None:
    """Encrypt the plaintext database `path`. `save_key` is called before the file needs `key`."""
    await _convert_database(path, None, key, before_replace=save_key)


async def decrypt_database(path: Path, key: str | None) -> None:
    await _convert_database(path, key, None, before_replace=lambda: None)


async def _convert_database(
    path: Path, old_key: str | None, new_key: str | None, *, before_replace: Callable[[], None]
) -> None:
    """Build and check a converted copy, then rename it, so that a crash leaves one whole file."""
    require_database(path)
    with lock_database(path, exclusive=True), files.create_staging_directory(path) as directory:
        copy_path = directory / "copy.db"
        async with open_validated(path, old_key) as db:
            await copy_database(db, copy_path, new_key)
        async with open_validated(copy_path, new_key):
            pass
        await _remove_wal(path, old_key)
        files.copy_owner(path, copy_path)
        before_replace()
        files.replace_file(copy_path, path)


def require_database(path: Path) -> None:
    if not is_database_present(path):
        raise make_no_database_error(path)
    require_writable(path)


async def _remove_wal(path: Path, key: str | None) -> None:
    """Checkpoint and delete the WAL, which would corrupt the converted file.

    This fails if a program that does not take Mynah's lock has the database open.
    """
    try:
        async with connect(path, key) as db:
            await db.execute("PRAGMA journal_mode = DELETE")
    except StorageError as error:
        raise StorageError(f"{path}: {error}") from error
