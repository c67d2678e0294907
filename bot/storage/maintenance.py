"""Backups of the database."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from bot.errors import BadInputError, StorageError
from bot.storage import files, metadata
from bot.storage.database import (
    Connection,
    connect,
    is_database_present,
    make_no_database_error,
    open_validated,
    read_format_version,
    translate_sqlite_errors,
)
from bot.storage.keys import build_uri


async def create_backup(source: Path, destination: Path, key: str | None = None) -> int:
    """Copy a consistent snapshot of `source`, even during writes. Return its message count.

    `destination` must not exist. It is created with mode 0600, and encrypted with `key`.
    """
    if not is_database_present(source):
        raise make_no_database_error(source)
    with _create_file_atomically(destination) as temporary_path:
        async with open_validated(source, key) as db:
            if not await read_format_version(db):
                raise make_no_database_error(source)
            await copy_database(db, temporary_path, key)
        async with connect(temporary_path, key) as backup:
            # After a restore, another release's commands may be registered with Discord.
            await metadata.clear_synced_commands(backup)
            return int(await backup.fetch_value("SELECT count(*) FROM usable_messages"))


async def copy_database(db: Connection, destination: Path, key: str | None) -> None:
    """Write a snapshot of `db` to a new file with mode 0600, encrypted unless `key` is None."""
    await db.run(_vacuum_into, destination, key)


def _vacuum_into(connection: apsw.Connection, destination: Path, key: str | None) -> None:
    destination.touch(mode=0o600)
    # Unlike a page-level copy, VACUUM INTO omits free space, which can contain deleted text.
    with translate_sqlite_errors("Its copy"):
        connection.execute("VACUUM INTO ?", (build_uri(destination, key),))


@contextmanager
def _create_file_atomically(destination: Path) -> Iterator[Path]:
    """Yield a temporary path. On success, fsync that file and rename it to `destination`."""
    try:
        if os.path.lexists(destination):
            raise FileExistsError
        with tempfile.TemporaryDirectory(prefix=".mynah-", dir=destination.parent) as directory:
            temporary_path = Path(directory, "draft")
            yield temporary_path
            # Fail if another process has created `destination` since the first check.
            destination.touch(mode=0o600, exist_ok=False)
            files.replace_file(temporary_path, destination)
    except FileExistsError:
        raise BadInputError(f"{destination} already exists. Choose another name.") from None
    except OSError as error:
        raise StorageError(
            f"{destination} cannot be written: {error.strerror}. Check its directory."
        ) from error
