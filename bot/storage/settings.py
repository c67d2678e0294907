"""Guild defaults and channel overrides. A NULL column means that the setting is inherited."""

from collections.abc import Mapping
from typing import Literal

from bot.models import GuildSettings
from bot.storage.database import Connection

type Setting = Literal[
    "replies", "chance", "retention_days", "mode", "scope", "gifs", "filter_slurs"
]
type Owner = Literal["guild", "chain"]
type SettingValues = Mapping[Setting, float | str | None]


async def get_guild_settings(db: Connection, guild_id: int | None) -> GuildSettings:
    rows = await db.fetch_all(
        "SELECT replies, chance, retention_days, filter_slurs FROM guild_settings"
        " WHERE guild_id = ?",
        (guild_id,),
    )
    values = zip(GuildSettings._fields, *rows, strict=False) if rows else ()
    return GuildSettings(**{name: value for name, value in values if value is not None})


async def update_guild_settings(db: Connection, guild_id: int, values: SettingValues) -> None:
    await _upsert_values(db, "guild", guild_id, values)


async def update_chain_settings(db: Connection, chain_id: int, values: SettingValues) -> None:
    await _upsert_values(db, "chain", chain_id, values)


async def list_retention_overrides(db: Connection, guild_id: int | None) -> list[int]:
    """Return the ids of the guild's chains that have their own retention."""
    return await db.fetch_column(
        "SELECT id FROM chains JOIN chain_settings ON chain_id = id"
        " WHERE guild_id = ? AND retention_days IS NOT NULL",
        (guild_id,),
    )


async def list_stored_values(db: Connection, owner: Owner) -> dict[int, SettingValues]:
    """Return every setting of each guild or chain that has a row, by its id."""
    _, *columns = await db.fetch_column(f"SELECT name FROM pragma_table_info('{owner}_settings')")
    rows = await db.fetch_all(f"SELECT * FROM {owner}_settings")
    return {owner_id: dict(zip(columns, values, strict=True)) for owner_id, *values in rows}


def omit_none(values: SettingValues) -> SettingValues:
    return {name: value for name, value in values.items() if value is not None}


async def _upsert_values(
    db: Connection, owner: Owner, owner_id: int, values: SettingValues
) -> None:
    for column, value in values.items():
        await db.execute(
            f"INSERT INTO {owner}_settings ({owner}_id, {column}) VALUES (?, ?)"
            f" ON CONFLICT DO UPDATE SET {column} = excluded.{column}",
            (owner_id, value),
        )
