"""Queries on the authors of a chain's messages."""

from bot.models import Origin
from bot.storage.database import Connection

_RECENT_MESSAGE_COUNT = 10_000


async def list_active_authors(
    db: Connection, chain_id: int, min_message_count: int, limit: int
) -> list[int]:
    """Return the Discord users with the most recent messages, except those in uploads."""
    return await db.fetch_column(
        "SELECT author_id FROM (SELECT author_id FROM usable_messages"
        f" WHERE chain_id = ? AND author_id > 0 AND origin != {Origin.UPLOAD}"
        " ORDER BY id DESC LIMIT ?)"
        " GROUP BY author_id HAVING count(*) >= ? ORDER BY count(*) DESC, author_id LIMIT ?",
        (chain_id, _RECENT_MESSAGE_COUNT, min_message_count, limit),
    )
