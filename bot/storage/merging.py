"""Merges the databases of several machines, guild by guild. `tables.TABLES` says what to copy."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bot import snowflakes
from bot.errors import BadInputError
from bot.models import MessageFilter
from bot.storage import deletion, filters
from bot.storage.database import Connection, Database, Row, connect
from bot.storage.keys import build_uri
from bot.storage.tables import TABLES

# `messages` and `cutoffs` have their own functions. The others describe one file.
_SPECIAL_TABLE_NAMES = {"messages", "cutoffs", "imports", "facts"}


class MergeCounts(NamedTuple):
    omitted_guild_count: int = 0  # Guilds of other shards.
    duplicate_guild_count: int = 0  # Guilds that had messages in several sources.


class _Activity(NamedTuple):
    """Ranks the copies of a guild. A machine that ran it earlier can have an outdated copy."""

    is_joined: bool
    latest_timestamp: int
    message_count: int


@dataclass
class _Source:
    path: Path
    application_id: int | None
    activity_by_guild_id: dict[int, _Activity]
    chain_rows: list[Row]  # (id, guild id, message count)
    selected_guild_ids: list[int] = field(default_factory=list)
    selected_chain_ids: list[int] = field(default_factory=list)


async def merge_databases(
    target: Database, paths: Sequence[Path], key: str | None, owns_guild: Callable[[int], bool]
) -> MergeCounts:
    """Copy the guilds that `owns_guild` accepts into the empty `target`, with their opt-outs.

    The databases at `paths` must have the current format and `key`.
    """
    sources = [await _read_source(path, key) for path in paths]
    application_ids = sorted({source.application_id for source in sources if source.application_id})
    if len(application_ids) > 1:
        raise BadInputError(
            f"The backups belong to different Discord applications, {application_ids[0]} and"
            f" {application_ids[1]}. Merge only the backups of one bot."
        )
    counts = _select_guilds(sources, owns_guild)
    _select_chains(sources)
    async with target.transaction() as db:
        await db.execute_many(
            "INSERT INTO facts VALUES ('application', ?)", [(id_,) for id_ in application_ids]
        )
    for source in sources:
        await _copy_rows(target, source, key)
    cutoff_rows = []
    for path in paths:
        async with connect(path, key) as db:
            cutoff_rows += await list_cutoffs(db)
    await apply_cutoffs(target, cutoff_rows, owns_guild)
    return counts


async def _read_source(path: Path, key: str | None) -> _Source:
    async with connect(path, key) as db:
        chain_rows = await db.fetch_all(
            "SELECT id, guild_id, (SELECT count(*) FROM messages WHERE chain_id = chains.id),"
            " max(coalesce(synced_to, 0),"
            " coalesce((SELECT max(id) FROM messages WHERE chain_id = chains.id), 0))"
            " FROM chains"
        )
        joined_ids = set(await db.fetch_column("SELECT id FROM guilds"))
        guild_ids = await db.fetch_column(
            " UNION ".join(
                f"SELECT {table.guild_column} FROM {table.name}"
                for table in TABLES
                if table.guild_column and not table.outlives_guild
            )
        )
        application_id = await db.fetch_value("SELECT value FROM facts WHERE name = 'application'")
    activities = {
        guild_id: _Activity(guild_id in joined_ids, snowflakes.MIN_ID, 0)
        for guild_id in guild_ids
        if guild_id is not None
    }
    for _, guild_id, message_count, timestamp in chain_rows:
        if activity := activities.get(guild_id):
            activities[guild_id] = activity._replace(
                latest_timestamp=max(activity.latest_timestamp, timestamp),
                message_count=activity.message_count + message_count,
            )
    return _Source(path, application_id, activities, [row[:3] for row in chain_rows])


def _select_guilds(sources: Sequence[_Source], owns_guild: Callable[[int], bool]) -> MergeCounts:
    """Assign each owned guild to the source in which it was most recently active."""
    guild_ids = {*source.activity_by_guild_id for source in sources}
    owned_ids = list(filter(owns_guild, guild_ids))
    duplicate_count = 0
    for guild_id in owned_ids:
        copies = [
            (source.activity_by_guild_id[guild_id], source)
            for source in sources
            if guild_id in source.activity_by_guild_id
        ]
        _, newest_source = max(copies, key=lambda copy: copy[0])
        newest_source.selected_guild_ids.append(guild_id)
        duplicate_count += sum(activity.message_count > 0 for activity, _ in copies) > 1
    return MergeCounts(len(guild_ids) - len(owned_ids), duplicate_count)


def _select_chains(sources: Sequence[_Source]) -> None:
    """Assign each chain to one source. One imported without a guild has no shard, so it is kept."""
    assigned_ids = set()
    for source in sources:
        guild_ids = set(source.selected_guild_ids)
        for chain_id, guild_id, _ in source.chain_rows:
            if guild_id in guild_ids and chain_id not in assigned_ids:
                source.selected_chain_ids.append(chain_id)
                assigned_ids.add(chain_id)
    candidates = [(row, source) for source in sources for row in source.chain_rows]
    assigned_ids |= {row[0] for row, _ in candidates if row[1] is not None}
    for (chain_id, *_), source in sorted(candidates, key=lambda item: -item[0][2]):
        if chain_id not in assigned_ids:
            source.selected_chain_ids.append(chain_id)
            assigned_ids.add(chain_id)


async def _copy_rows(target: Database, source: _Source, key: str | None) -> None:
    async with target.acquire_writer() as db:
        await db.execute("ATTACH ? AS source", (build_uri(source.path, key),))
    async with target.transaction() as db:
        for table in TABLES:
            if table.is_derived or table.name in _SPECIAL_TABLE_NAMES:
                continue
            columns = await _join_column_names(db, table.name)
            owner_column = table.chain_column or table.guild_column
            owner_ids = (
                source.selected_chain_ids if table.chain_column else source.selected_guild_ids
            )
            await db.execute(
                f"INSERT OR IGNORE INTO main.{table.name} ({columns})"
                f" SELECT {columns} FROM source.{table.name}"
                + (
                    f" WHERE {owner_column} IN (SELECT value FROM json_each(:ids))"
                    if owner_column
                    else ""
                ),
                {"ids": json.dumps(owner_ids)},
            )
        # An import id is valid only in its own file, so a finished import's messages get none.
        columns = await _join_column_names(db, "message_contents", excluded_name="import_id")
    for chain_id in source.selected_chain_ids:
        async with target.transaction() as db:
            await db.execute(
                f"INSERT INTO main.message_contents ({columns})"
                f" SELECT {columns} FROM source.message_contents WHERE chain_id = ?"
                " AND (import_id IS NULL OR import_id NOT IN (SELECT id FROM source.imports))",
                (chain_id,),
            )
    async with target.acquire_writer() as db:
        await db.execute("DETACH source")


async def _join_column_names(db: Connection, table_name: str, excluded_name: str = "") -> str:
    """Return the insertable columns of `table_name`, separated by commas."""
    sql = "SELECT format('\"%w\"', name) FROM pragma_table_info(?, 'main') WHERE name != ?"
    return ", ".join(await db.fetch_column(sql, (table_name, excluded_name)))


async def list_cutoffs(db: Connection) -> list[Row]:
    return await db.fetch_all("SELECT scope, scope_id, author_id, before FROM cutoffs")


async def apply_cutoffs(
    database: Database, cutoff_rows: Sequence[Row], owns_guild: Callable[[int], bool]
) -> None:
    """Add another database's opt-outs and cutoffs, and delete the messages that they reject."""
    guild_ids_by_chain_id = {
        row[0]: row[1] for row in await database.reader.fetch_all("SELECT id, guild_id FROM chains")
    }
    is_relevant: dict[str, Callable[[int], bool]] = {
        "all": lambda _: True,
        "guild": owns_guild,
        "chain": guild_ids_by_chain_id.__contains__,
    }
    async with database.transaction() as db:
        for scope, scope_id, author_id, before in cutoff_rows:
            if is_relevant[scope](scope_id):
                await filters.upsert_cutoffs(db, scope, scope_id, [author_id], before)
        for chain_id, guild_id in guild_ids_by_chain_id.items():
            message_filter = MessageFilter(cutoff_guild_id=guild_id or 0)
            await deletion.delete_messages(db, chain_id, message_filter, add_tombstones=False)
