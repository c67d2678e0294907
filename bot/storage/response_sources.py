"""The `answers` table: the source message ids of each response, for its Sources button."""

import json
from collections.abc import Iterable

from bot.models import ResponseSources
from bot.storage.database import Connection


async def insert_sources(db: Connection, responses: Iterable[ResponseSources]) -> None:
    rows = [
        (response.id, response.chain_id, json.dumps(response.source_ids)) for response in responses
    ]
    await db.execute_many("REPLACE INTO answers VALUES (?, ?, ?)", rows)


async def get_source_ids(db: Connection, response_id: int, chain_id: int) -> list[list[int]]:
    """Return the message ids for each sentence, or an empty list if the response is not stored."""
    ids_json = await db.fetch_value(
        "SELECT message_ids FROM answers WHERE id = ? AND chain_id = ?", (response_id, chain_id)
    )
    return json.loads(ids_json) if ids_json else []


async def delete_sources_before(db: Connection, timestamp: int) -> None:
    await db.execute("DELETE FROM answers WHERE id < ?", (timestamp,))
