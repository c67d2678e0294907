"""Replaces the database with one or more backups, without undoing later erasures or settings."""

import itertools
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from bot.errors import BadInputError, StorageError
from bot.storage import carried_settings, erasure_log, files, merging, metadata
from bot.storage.database import (
    Connection,
    connect,
    is_database_present,
    open_database,
    open_validated,
    read_format_version,
    require_writable,
)
from bot.storage.erasure import replay_log
from bot.storage.erasure_log import Erasure
from bot.storage.keys import describe_key_error
from bot.storage.locks import lock_database
from bot.storage.maintenance import copy_database


class RestoreResult(NamedTuple):
    message_count: int
    merge_counts: merging.MergeCounts
    replaced_path: Path | None  # None if there was no database.
    has_erasure_log: bool
    has_current_settings: bool  # Whether the replaced database's settings were carried over.


async def restore_backups(
    path: Path,
    key: str | None,
    backup_paths: Sequence[Path],
    *,
    other_keys: Sequence[str] = (),
    other_log_paths: Sequence[Path] = (),
    owns_guild: Callable[[int], bool] | None = None,
) -> RestoreResult:
    """Build a database with `key` from `backup_paths`, and then swap it with the one at `path`.

    A backup can be plaintext, or have `key` or one of `other_keys`. With `owns_guild`, only the
    guilds that it accepts are kept. Until the swap, a failure changes nothing.
    """
    require_writable(path)
    keys = [key, *other_keys] if key else other_keys
    backup_keys = [await _require_backup_key(backup_path, keys) for backup_path in backup_paths]
    current_key = await _find_key(path, keys)
    # A `key` that opens a backup is not a typo: the database's first page must be corrupt.
    if files.is_encrypted(path) and current_key is None and (key is None or key not in backup_keys):
        raise StorageError(
            f"{path}: {describe_key_error(path, key)} If that is lost, move the database aside."
        )
    with lock_database(path, exclusive=True), files.create_staging_directory(path) as directory:
        log_path, staged_log_path = erasure_log.get_log_path(path), directory / "erasures.jsonl"
        own_entries, other_entries = _read_logs(log_path, other_log_paths)
        erasure_log.append_entries(staged_log_path, [*own_entries, *other_entries])

        copy_paths = [directory / f"backup-{index}.db" for index in range(len(backup_paths))]
        for backup in zip(backup_paths, backup_keys, copy_paths, strict=True):
            await _stage_backup(*backup, key, staged_log_path)

        needs_merge = len(copy_paths) > 1 or owns_guild is not None
        owns_guild = owns_guild or (lambda _: True)
        staged_path = directory / "merged.db" if needs_merge else copy_paths[0]
        merge_counts = merging.MergeCounts()
        async with open_database(staged_path, key=key) as database:
            if needs_merge:
                merge_counts = await merging.merge_databases(database, copy_paths, key, owns_guild)
            carried = await _read_replaced(path, current_key, carried_settings.read_settings)
            async with database.transaction() as db:
                has_current_settings = carried is not None and (
                    await carried_settings.apply_settings(db, carried, owns_guild)
                )
            # The replaced database's cutoffs can predate the erasure log.
            cutoff_rows = await _read_replaced(path, current_key, merging.list_cutoffs)
            await merging.apply_cutoffs(database, cutoff_rows or [], owns_guild)
            async with database.transaction() as db:
                await metadata.clear_synced_commands(db)
                message_count = await db.fetch_value("SELECT count(*) FROM usable_messages")
            async with database.acquire_writer() as db:
                # Closing checkpoints too, but ignores a failure such as a full disk.
                await db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        if other_entries:
            erasure_log.append_entries(log_path, other_entries)
        replaced_path = _swap_database(staged_path, path)
    return RestoreResult(
        message_count,
        merge_counts,
        replaced_path,
        bool(own_entries or other_entries),
        has_current_settings,
    )


async def _find_key(path: Path, keys: Sequence[str]) -> str | None:
    """Return the first of `keys` that opens `path`, or None if none does."""
    for key in keys:
        with suppress(StorageError):
            async with connect(path, key, preserve_files=True) as db:
                await db.execute("PRAGMA schema_version")
            return key
    return None


async def _require_backup_key(backup_path: Path, keys: Sequence[str]) -> str | None:
    """Return the key that opens `backup_path`, or None if it is not encrypted."""
    if not os.access(backup_path, os.R_OK) or not is_database_present(backup_path):
        raise BadInputError(f"{backup_path} is missing, empty or not a readable file.")
    if not files.is_encrypted(backup_path):
        return None
    if key := await _find_key(backup_path, keys):
        return key
    cause = "DATABASE_KEY is not its key" if keys else "DATABASE_KEY is not set"
    raise BadInputError(
        f"{backup_path} is encrypted, and {cause}. Set its key, or name a .env file that has it"
        " with --env-file."
    )


def _read_logs(log_path: Path, other_paths: Sequence[Path]) -> tuple[list[Erasure], list[Erasure]]:
    """Return the entries of `log_path`, and the entries of `other_paths` that it lacks."""
    own_entries = {entry.id: entry for _, entry in erasure_log.read_entries(log_path, None)}
    other_entries: dict[int, Erasure] = {}
    for other_path in other_paths:
        entries = erasure_log.read_entries(other_path, None)
        if not entries:
            raise BadInputError(
                f"{other_path} has no erasure entries. Give --erasure-log the file"
                f" {log_path.name} from beside the other database."
            )
        other_entries |= {entry.id: entry for _, entry in entries if entry.id not in own_entries}
    return list(own_entries.values()), list(other_entries.values())


async def _stage_backup(
    backup_path: Path, backup_key: str | None, copy_path: Path, key: str | None, log_path: Path
) -> None:
    """Check the backup, copy it with `key`, and migrate the copy and apply the log to it."""
    async with open_validated(backup_path, backup_key) as db:
        if not await read_format_version(db):
            raise BadInputError(f"{backup_path} has no tables. Name a backup of Mynah.")
        await copy_database(db, copy_path, key)
    async with open_database(copy_path, key=key) as database:
        await replay_log(database, log_path)


async def _read_replaced[T](
    path: Path, key: str | None, read_rows: Callable[[Connection], Awaitable[T]]
) -> T | None:
    """Call `read_rows` on the database to be replaced. Return None if it is missing or corrupt."""
    with suppress(StorageError, apsw.Error):
        async with connect(path, key, preserve_files=True) as db:
            return await read_rows(db)
    return None


def _swap_database(staged_path: Path, path: Path) -> Path | None:
    """Rename the files of the database `path` and move `staged_path` in. Return their new name."""
    path = path.resolve()
    had_database = path.exists()
    files.copy_owner(path if had_database else path.parent, staged_path)
    prefix = f"{path}-replaced-{time.strftime('%Y%m%d-%H%M%S')}"
    names = itertools.chain([prefix], (f"{prefix}-{number}" for number in itertools.count(2)))
    replaced_path = Path(next(name for name in names if not os.path.lexists(name)))
    # The database moves first: left without its WAL by a crash, it would look complete.
    for suffix in ("", "-wal", "-shm", "-journal"):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{replaced_path}{suffix}")
    files.replace_file(staged_path, path)
    return replaced_path if had_database else None
