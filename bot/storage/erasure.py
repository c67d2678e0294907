"""Logs each erasure and then applies it, and applies the entries that a database has not had.

An erasure that was interrupted and one that a restored backup predates are the same case: the log
has an entry whose id is not in the `applied_erasures` table.
"""

import asyncio
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import batched
from pathlib import Path

from bot import snowflakes
from bot.errors import StorageError
from bot.models import ChannelRef, CutoffScope, DeleteResult, LearningState, MessageFilter
from bot.storage import chains, deletion, disk_reserve, erasure_log, filters, metadata, wal
from bot.storage.database import Connection, Database
from bot.storage.erasure_log import Erasure, ErasureKind, LogPosition

# Bounds how long one transaction blocks other writes, and how much disk space its WAL needs.
_MAX_ROWS_PER_TRANSACTION = 1000
# These delete consecutive rows, which share their pages, so a transaction can take more of them.
_KINDS_THAT_EMPTY_CHAINS = (ErasureKind.RESET, ErasureKind.GUILD)
_CONSECUTIVE_ROW_FACTOR = 4
_MAX_REREAD_BYTES = 2**16
_KINDS_THAT_ADD_FILTERS = (
    ErasureKind.AUTHOR,
    ErasureKind.CUTOFF,
    ErasureKind.MESSAGES,
    ErasureKind.EXPIRY,
)


class Eraser:
    """Calls `on_deleted` with the result of each deletion, after it has been committed."""

    def __init__(
        self,
        database: Database,
        log_path: Path,
        on_deleted: Callable[[DeleteResult], object] = lambda result: None,
    ) -> None:
        self._database = database
        self._log_path = log_path
        self._on_deleted = on_deleted
        self._running_ids: set[int] = set()  # Entries that a call of `erase` is applying.

    async def apply_erasure(self, erasure: Erasure) -> int:
        """Log and apply `erasure`. Return the number of messages deleted.

        If this fails or is cancelled after logging, the next call or `replay_log` completes it.
        """
        _, position = await self._apply_pending_entries()
        self._running_ids.add(erasure.id)
        try:
            await self._append_entry(erasure)
            return await self._apply_entry(erasure, position)
        finally:
            self._running_ids.discard(erasure.id)

    async def record_erasures(self, db: Connection, erasures: Sequence[Erasure]) -> None:
        """Log `erasures`, which the caller has applied in the open transaction of `db`."""
        await asyncio.to_thread(erasure_log.append_entries, self._log_path, erasures)
        await _mark_applied(db, erasures)

    async def restore_missing_log(self) -> None:
        """If there is no log, as after an upgrade, start one from the database's own filters."""
        if await asyncio.to_thread(self._log_path.exists):
            return
        if erasures := await _convert_filters(self._database.bulk_reader):
            async with self._database.transaction() as db:
                await self.record_erasures(db, erasures)

    async def replay_log(self) -> int:
        """Apply the entries that the database has not had, in order. Return their number."""
        entry_count, position = await self._apply_pending_entries()
        saved_offset = await metadata.get_value(self._database.reader, "log_offset") or 0
        if position and abs(position.offset - saved_offset) > _MAX_REREAD_BYTES:
            with suppress(StorageError):  # The position only saves reading the entries again.
                async with self._database.transaction() as db:
                    await _save_position(db, position)
        return entry_count

    async def _apply_pending_entries(self) -> tuple[int, LogPosition | None]:
        """Return the number of entries applied, and a position up to which none is pending."""
        db = self._database.reader
        position = await db.run_queries(_get_position)
        entries = await asyncio.to_thread(erasure_log.read_entries, self._log_path, position)
        running_ids = self._running_ids.copy()
        applied_ids = await _find_applied_ids(db, [erasure for _, erasure in entries])
        entry_count, is_contiguous = 0, True
        for entry_position, erasure in entries:
            if erasure.id in running_ids:
                is_contiguous = False
                continue
            if erasure.id not in applied_ids:
                await self._apply_entry(erasure, position)
                entry_count += 1
            if is_contiguous:
                position = entry_position
        return entry_count, position

    async def _append_entry(self, erasure: Erasure) -> None:
        try:
            await asyncio.to_thread(erasure_log.append_entries, self._log_path, [erasure])
        except StorageError as error:
            if not disk_reserve.is_disk_full_error(error):
                raise
            await self._free_disk_space()
            await asyncio.to_thread(erasure_log.append_entries, self._log_path, [erasure])

    async def _free_disk_space(self) -> None:
        # The checkpoint can grow the database, so it must get the reserve before the WAL does.
        disk_reserve.release_reserve(self._database.path)
        await wal.truncate_wal(self._database)

    async def _apply_entry(self, erasure: Erasure, position: LogPosition | None) -> int:
        max_batch_size = _MAX_ROWS_PER_TRANSACTION
        if erasure.kind in _KINDS_THAT_EMPTY_CHAINS:
            max_batch_size *= _CONSECUTIVE_ROW_FACTOR
        deleted_count, is_complete, batch_size = 0, False, max_batch_size
        while not is_complete:
            try:
                if batch_size < max_batch_size:
                    await self._free_disk_space()
                results, is_complete = await self._commit_batch(erasure, position, batch_size)
            except StorageError as error:
                if batch_size == 1 or not disk_reserve.is_disk_full_error(error):
                    raise
                # Only the WAL has to grow, and a smaller transaction needs less of it.
                batch_size = max(1, batch_size // 4)
                continue
            for result in results:
                self._on_deleted(result)
                deleted_count += len(result.message_ids)
        return deleted_count

    async def _commit_batch(
        self, erasure: Erasure, position: LogPosition | None, batch_size: int
    ) -> tuple[list[DeleteResult], bool]:
        """Return the result only if the commit succeeds, since a full disk fails there."""
        async with self._database.transaction() as db:
            return await db.run_queries(_apply_batch, erasure, position, batch_size)


async def _apply_batch(
    db: Connection, erasure: Erasure, position: LogPosition | None, batch_size: int
) -> tuple[list[DeleteResult], bool]:
    if await _find_applied_ids(db, [erasure]):  # Another task or process applied it.
        return [], True
    results, is_complete = await _delete_batch(db, erasure, batch_size)
    if is_complete:
        await _finish_erasure(db, erasure)
        await _update_exclusion_period(db, erasure)
        await _mark_applied(db, [erasure])
        await _save_position(db, position)
    return results, is_complete


async def replay_log(database: Database, log_path: Path) -> int:
    """Apply the entries of `log_path` that `database` has not had. Return their number."""
    return await Eraser(database, log_path).replay_log()


async def _convert_filters(db: Connection) -> list[Erasure]:
    """Return the entries that would produce the stored cutoffs and tombstones."""
    cutoff_rows = await db.fetch_all(
        "SELECT iif(scope = 'guild', scope_id, guild_id), iif(scope = 'chain', scope_id, NULL),"
        " author_id, before FROM cutoffs LEFT JOIN chains ON scope = 'chain' AND id = scope_id"
    )
    tombstone_rows = await db.fetch_all(
        "SELECT guild_id, chain_id, json_group_array(tombstones.id)"
        " FROM tombstones JOIN chains ON chains.id = chain_id GROUP BY chain_id"
    )
    return [
        Erasure(ErasureKind.CUTOFF, guild_id, chain_id, [author_id], timestamp=before)
        for guild_id, chain_id, author_id, before in cutoff_rows
    ] + [
        Erasure(ErasureKind.MESSAGES, guild_id, chain_id, message_ids=batch)
        for guild_id, chain_id, ids_json in tombstone_rows
        for batch in batched(json.loads(ids_json), _MAX_ROWS_PER_TRANSACTION, strict=False)
    ]


async def _get_position(db: Connection) -> LogPosition | None:
    offset = await metadata.get_value(db, "log_offset")
    entry_id = await metadata.get_value(db, "log_entry_id")
    return None if offset is None or entry_id is None else LogPosition(offset, entry_id)


async def _save_position(db: Connection, position: LogPosition | None) -> None:
    if position:
        await metadata.set_value(db, "log_offset", position.offset)
        await metadata.set_value(db, "log_entry_id", position.entry_id)


async def _find_applied_ids(db: Connection, erasures: Sequence[Erasure]) -> set[int]:
    return set(
        await db.fetch_column(
            "SELECT id FROM applied_erasures WHERE id IN (SELECT value FROM json_each(?))",
            (json.dumps([erasure.id for erasure in erasures]),),
        )
    )


async def _mark_applied(db: Connection, erasures: Sequence[Erasure]) -> None:
    rows = [(erasure.id,) for erasure in erasures]
    await db.execute_many("INSERT OR IGNORE INTO applied_erasures VALUES (?)", rows)


def _get_scope(erasure: Erasure) -> tuple[CutoffScope, int]:
    if erasure.channel_id is not None:
        return "chain", erasure.channel_id
    return ("all", 0) if erasure.guild_id is None else ("guild", erasure.guild_id)


async def _delete_batch(
    db: Connection, erasure: Erasure, batch_size: int
) -> tuple[list[DeleteResult], bool]:
    """Delete some of the messages of `erasure`. Return the results, and whether none remains."""
    results, remaining_count = [], batch_size
    for chain_id, message_filter in await _list_targets(db, erasure):
        result, row_count = await deletion.delete_messages(
            db,
            chain_id,
            message_filter,
            # After a whole chain is erased, /train may read it again.
            add_tombstones=message_filter != MessageFilter(),
            max_row_count=remaining_count,
        )
        if row_count:
            results.append(result)
        remaining_count -= row_count
        if not remaining_count:
            return results, False
    return results, True


async def _list_targets(db: Connection, erasure: Erasure) -> list[tuple[int, MessageFilter]]:
    """Return (chain id, filter) for the messages that `erasure` deletes."""
    scope, scope_id = _get_scope(erasure)
    match erasure.kind:
        case ErasureKind.AUTHOR | ErasureKind.CUTOFF | ErasureKind.GUILD:
            chain_ids = await filters.list_chain_ids_in_scope(db, scope, scope_id)
            if erasure.kind is ErasureKind.GUILD:
                return [(chain_id, MessageFilter()) for chain_id in chain_ids]
            before = erasure.timestamp if erasure.kind is ErasureKind.CUTOFF else None
            return [
                (chain_id, MessageFilter(author_id=author_id, before=before))
                for chain_id in chain_ids
                for author_id in erasure.author_ids
            ]
        case ErasureKind.MESSAGES:
            return [(scope_id, MessageFilter(message_ids=erasure.message_ids))]
        case ErasureKind.EXPIRY:
            return [(scope_id, MessageFilter(before=erasure.timestamp))]
        case ErasureKind.RESET:
            return [(scope_id, MessageFilter())]
        case ErasureKind.CHANNEL:
            states = await chains.list_channel_chains(db, scope_id)
            targets = [(state.id, MessageFilter()) for state in states]
            chain_id = await chains.find_chain_id(db, scope_id)
            if chain_id is not None and chain_id != scope_id:
                targets.append((chain_id, MessageFilter(thread_id=scope_id)))
            return targets
        case _:
            return []


async def _finish_erasure(db: Connection, erasure: Erasure) -> None:
    """Make the changes other than deleting messages, in the transaction that deletes the last."""
    scope, scope_id = _get_scope(erasure)
    kind, timestamp = erasure.kind, erasure.timestamp
    if scope == "chain" and kind in _KINDS_THAT_ADD_FILTERS:
        await _ensure_chain(db, ChannelRef(erasure.guild_id, scope_id))
    match kind:
        case ErasureKind.AUTHOR | ErasureKind.CUTOFF:
            await _finish_author_erasure(db, erasure)
        case ErasureKind.OPT_IN:
            await filters.end_opt_outs(db, scope_id, erasure.author_ids, timestamp)
        case ErasureKind.MESSAGES:
            # A delete event can arrive before its message, so ids that matched no row get one too.
            await deletion.insert_tombstones(db, scope_id, erasure.message_ids)
        case ErasureKind.EDIT:
            for message_id in erasure.message_ids:
                await deletion.clear_outdated_text(db, scope_id, message_id, timestamp)
        case ErasureKind.EXPIRY:
            await deletion.mark_expired(db, scope_id, timestamp)
        case ErasureKind.RESET:
            await deletion.reset_chain(db, scope_id)
        case ErasureKind.CHANNEL:
            await deletion.delete_thread(db, scope_id)
            for state in await chains.list_channel_chains(db, scope_id):
                await deletion.delete_chain(db, state.id)
        case ErasureKind.GUILD:
            await deletion.delete_guild(db, scope_id)


async def _update_exclusion_period(db: Connection, erasure: Erasure) -> None:
    """Open or close the pause or ignore period that `erasure` describes, if it describes one."""
    (_, scope_id), timestamp = _get_scope(erasure), erasure.timestamp
    match erasure.kind:
        case ErasureKind.PAUSE:
            await chains.pause_learning(db, scope_id, timestamp)
        case ErasureKind.RESUME:
            if (await chains.get_state(db, scope_id)).learning is LearningState.PAUSED:
                await chains.start_learning(db, scope_id, timestamp)
        case ErasureKind.IGNORE:
            await filters.start_ignoring(db, scope_id, erasure.author_ids[0], timestamp)
        case ErasureKind.UNIGNORE:
            await filters.stop_ignoring(db, scope_id, erasure.author_ids[0], timestamp)


async def _finish_author_erasure(db: Connection, erasure: Erasure) -> None:
    scope, scope_id = _get_scope(erasure)
    await filters.upsert_cutoffs(db, scope, scope_id, erasure.author_ids, erasure.timestamp)
    is_opt_out = erasure.timestamp == snowflakes.MAX_ID
    if is_opt_out or scope == "all":
        await deletion.delete_user_rows(db, erasure.guild_id, erasure.author_ids)


async def _ensure_chain(db: Connection, ref: ChannelRef) -> None:
    """Create the chain if a restored backup predates it, so that its filters have an owner."""
    if (await chains.get_state(db, ref.chain_id)).revision is None:
        await chains.upsert_channel(db, ref, is_seen=False)
