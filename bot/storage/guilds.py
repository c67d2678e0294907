"""Per-guild tables: the guilds that the bot has joined, their blocked words and their themes."""

from collections.abc import Sequence

from bot.storage.database import Connection


async def add_guild(db: Connection, guild_id: int) -> None:
    await db.execute("INSERT OR IGNORE INTO guilds VALUES (?)", (guild_id,))


async def has_guild(db: Connection, guild_id: int) -> bool:
    return bool(await db.fetch_value("SELECT 1 FROM guilds WHERE id = ?", (guild_id,)))


async def list_guild_ids(db: Connection) -> list[int]:
    return await db.fetch_column("SELECT id FROM guilds")


async def list_blocked_words(db: Connection, guild_id: int | None) -> list[str]:
    return await db.fetch_column("SELECT word FROM blocked_words WHERE guild_id = ?", (guild_id,))


async def add_blocked_word(db: Connection, guild_id: int, word: str) -> bool:
    """Return False if `word` was already blocked."""
    return bool(
        await db.execute("INSERT OR IGNORE INTO blocked_words VALUES (?, ?)", (guild_id, word))
    )


async def remove_blocked_word(db: Connection, guild_id: int, word: str) -> bool:
    """Return False if `word` was not blocked."""
    return bool(
        await db.execute(
            "DELETE FROM blocked_words WHERE guild_id = ? AND word = ?", (guild_id, word)
        )
    )


async def list_theme_names(db: Connection, guild_id: int | None) -> list[str]:
    return await db.fetch_column(
        "SELECT name FROM themes WHERE guild_id = ? ORDER BY name", (guild_id,)
    )


async def get_theme_examples(db: Connection, guild_id: int | None, name: str) -> list[str]:
    """Return the examples of the theme `name`, or an empty list if there is no such theme."""
    text = await db.fetch_value(
        "SELECT examples FROM themes WHERE guild_id = ? AND name = ?", (guild_id, name)
    )
    return text.split("\n") if text else []


async def add_theme(db: Connection, guild_id: int, name: str, examples: Sequence[str]) -> None:
    await db.execute("INSERT INTO themes VALUES (?, ?, ?)", (guild_id, name, "\n".join(examples)))


async def remove_theme(db: Connection, guild_id: int, name: str) -> None:
    await db.execute("DELETE FROM themes WHERE guild_id = ? AND name = ?", (guild_id, name))
