"""The `facts` key-value table: the application id, the command digest and other counters."""

from typing import Literal

from bot.errors import StorageError
from bot.storage.database import Connection, Database

type Key = Literal["erased_bytes", "reclaim_before", "log_offset", "log_entry_id"]


async def check_application(db: Connection, application_id: int) -> bool:
    """Return True if `application_id` owns the database, or False if it has no owner.

    Raise StorageError if another Discord application owns it.
    """
    owner_id = await db.fetch_value("SELECT value FROM facts WHERE name = 'application'")
    if owner_id not in (None, application_id):
        raise StorageError(
            f"The database belongs to Discord application {owner_id}, but DISCORD_TOKEN is for"
            f" {application_id}. Use the first one's token, or give this one its own DATABASE_PATH."
        )
    return owner_id is not None


async def claim_database(database: Database, application_id: int) -> None:
    """Record `application_id` as the owner, or raise StorageError if there is another owner.

    Another application is in different guilds, so it would delete every stored guild as removed.
    """
    if await check_application(database.reader, application_id):
        return
    async with database.transaction() as db:
        await db.execute("INSERT OR IGNORE INTO facts VALUES ('application', ?)", (application_id,))
        await check_application(db, application_id)


async def are_commands_synced(db: Connection, digest: int) -> bool:
    """Return whether `digest` is that of the slash commands last registered with Discord."""
    return bool(
        await db.fetch_value("SELECT value = ? FROM facts WHERE name = 'commands'", (digest,))
    )


async def mark_commands_synced(db: Connection, digest: int) -> None:
    await db.execute("REPLACE INTO facts VALUES ('commands', ?)", (digest,))


async def clear_synced_commands(db: Connection) -> None:
    await db.execute("DELETE FROM facts WHERE name = 'commands'")


async def get_value(db: Connection, name: Key) -> int | None:
    value: int | None = await db.fetch_value("SELECT value FROM facts WHERE name = ?", (name,))
    return value


async def set_value(db: Connection, name: Key, value: int) -> None:
    await db.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))
