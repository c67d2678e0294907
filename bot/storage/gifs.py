"""Queries on GIF links. Each is stored as its message's text, so every erasure reaches it."""

from bot.storage.database import Connection
from bot.text.gifs import GIF_PREFIX

_IS_GIF = f"text GLOB '{GIF_PREFIX}*'"
_RECENT_MESSAGE_COUNT = 20_000


async def list_gifs_with_context(db: Connection, chain_id: int) -> list[tuple[str, str]]:
    """Return (link, text of the message before it in its channel or thread) for recent GIFs."""
    return await db.fetch_all(
        "SELECT text, coalesce(previous_text, '') FROM ("
        " SELECT text, lag(text) OVER (PARTITION BY thread_id ORDER BY id) AS previous_text FROM ("
        " SELECT id, thread_id, text FROM usable_messages WHERE chain_id = ?"
        f" ORDER BY id DESC LIMIT ?)) WHERE {_IS_GIF}",
        (chain_id, _RECENT_MESSAGE_COUNT),
    )


async def list_gif_ids(db: Connection, chain_id: int) -> list[int]:
    return await db.fetch_column(
        f"SELECT id FROM usable_messages WHERE chain_id = ? AND {_IS_GIF}", (chain_id,)
    )
