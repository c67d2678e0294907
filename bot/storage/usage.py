"""How much each chain and guild stores, from the totals that triggers keep in `storage_usage`."""

import json
from collections.abc import Collection

from bot.storage.database import Connection

# What a message takes in addition to its text: its row and its index entries.
ROW_OVERHEAD_BYTES = 100

_BYTES_EXPRESSION = f"text_bytes + row_count * {ROW_OVERHEAD_BYTES}"


async def get_row_count(db: Connection, chain_id: int) -> int:
    """Return the number of messages in `chain_id`, including empty and uncommitted ones."""
    sql = "SELECT row_count FROM storage_usage WHERE chain_id = ?"
    return int(await db.fetch_value(sql, (chain_id,)) or 0)


async def get_chain_bytes(db: Connection, chain_id: int) -> int:
    sql = f"SELECT {_BYTES_EXPRESSION} FROM storage_usage WHERE chain_id = ?"
    return int(await db.fetch_value(sql, (chain_id,)) or 0)


async def get_guild_bytes(db: Connection, guild_ids: Collection[int | None]) -> dict[int, int]:
    """Return the usage of each of `guild_ids` that has stored a message."""
    return dict(
        await db.fetch_all(
            f"SELECT guild_id, sum({_BYTES_EXPRESSION}) FROM chains JOIN storage_usage"
            " ON chain_id = id WHERE guild_id IN (SELECT value FROM json_each(?)) GROUP BY 1",
            (json.dumps(list(guild_ids)),),
        )
    )


async def count_tombstones(db: Connection, guild_id: int | None) -> int:
    return int(
        await db.fetch_value(
            "SELECT count(*) FROM tombstones"
            " WHERE chain_id IN (SELECT id FROM chains WHERE guild_id = ?)",
            (guild_id,),
        )
    )
