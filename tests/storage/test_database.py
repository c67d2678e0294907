import asyncio
import os
from contextlib import closing

import apsw
import pytest

from bot.errors import BadInputError, StorageError
from bot.storage import migrations
from bot.storage.database import connect, open_database
from tests.platforms import requires_unix


@requires_unix
async def test_database_and_wal_have_mode_0600(tmp_path):
    async with open_database(tmp_path / "new/mynah.db") as database:
        assert await database.reader.fetch_value("PRAGMA journal_mode") == "wal"
        modes = {file.stat().st_mode & 0o777 for file in database.path.parent.iterdir()}
    assert os.name == "nt" or modes == {0o600}


async def test_failed_run_queries_rolls_back_with_its_transaction(tmp_path):
    async def insert_then_sleep(db):
        await db.execute("INSERT INTO guilds VALUES (1)")
        await asyncio.sleep(0)

    async with open_database(tmp_path / "mynah.db") as database:
        with pytest.raises(RuntimeError, match="other than its connection"):
            async with database.transaction() as db:
                await db.run_queries(insert_then_sleep)
        assert not await database.reader.fetch_all("SELECT * FROM guilds")


async def test_missing_database_is_not_created_when_create_is_false(tmp_path):
    with pytest.raises(BadInputError, match="no database"):
        async with open_database(tmp_path / "mynah.db", create=False):
            pass
    assert not (tmp_path / "mynah.db").exists()


async def test_concurrent_opens_migrate_a_new_database_once(tmp_path):
    async def read_version():
        async with open_database(tmp_path / "mynah.db") as database:
            return await database.reader.fetch_value("PRAGMA user_version")

    assert (
        await asyncio.gather(*(read_version() for _ in range(4)))
        == [len(migrations.MIGRATIONS)] * 4
    )


async def test_migration_keeps_rows_and_failed_migration_rolls_back(tmp_path, monkeypatch):
    path = tmp_path / "mynah.db"
    async with open_database(path) as database, database.transaction() as db:
        await db.execute("INSERT INTO guilds VALUES (5)")
    scripts = [
        *migrations.MIGRATIONS,
        "ALTER TABLE guilds ADD name",
        "DELETE FROM guilds; NONSENSE",
    ]
    monkeypatch.setattr("bot.storage.migrator.MIGRATIONS", scripts)
    with pytest.raises(apsw.SQLError):
        async with open_database(path):
            pass
    with closing(apsw.Connection(str(path))) as db:
        assert db.execute("SELECT * FROM guilds, pragma_user_version").fetchall() == [
            (5, None, len(scripts) - 1)
        ]


async def test_failed_transaction_rolls_back_and_next_one_commits(tmp_path):
    async with open_database(tmp_path / "mynah.db") as database:

        async def insert_guild(guild_id, word_length):
            async with database.transaction() as db:
                await db.execute("INSERT INTO guilds VALUES (?)", (guild_id,))
                await db.execute(
                    "INSERT INTO blocked_words VALUES (?, ?)", (guild_id, "x" * word_length)
                )

        async with database.acquire_writer() as db:
            await db.fetch_all("PRAGMA max_page_count = 50")
        with pytest.raises(StorageError, match="disk is full"):
            await insert_guild(1, 10**6)
        await insert_guild(2, 1)
        assert await database.reader.fetch_column("SELECT id FROM guilds") == [2]


async def test_changed_row_count_excludes_triggers_and_earlier_statements(tmp_path):
    async with connect(tmp_path / "counts.db") as db:
        await db.execute(
            "CREATE TABLE items (id PRIMARY KEY); CREATE TABLE audit (id);"
            "CREATE TRIGGER copy AFTER INSERT ON items BEGIN INSERT INTO audit VALUES (1); END"
        )
        insert_sql = "INSERT OR IGNORE INTO items VALUES (?)"
        assert await db.execute_many(insert_sql, [(1,), (2,), (1,), (3,)]) == 3
        assert await db.execute_many(insert_sql, []) == 0
        assert await db.execute(insert_sql, (4,)) == 1
        assert await db.execute("BEGIN") == 0
        assert await db.execute("DELETE FROM items WHERE id > 1") == 3
