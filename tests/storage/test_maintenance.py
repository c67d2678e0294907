import asyncio
from contextlib import closing

import apsw
import pytest

from bot.errors import BadInputError, StorageError
from bot.storage.database import open_database
from bot.storage.maintenance import create_backup
from tests.platforms import requires_unix

INSERT_MESSAGE = (
    "INSERT INTO message_contents (chain_id, id, origin, edited_at, text) VALUES (?, ?, 0, 0, ?)"
)


@pytest.fixture
async def database(tmp_path):
    async with open_database(tmp_path / "my data?#" / "mynah.db") as database:
        yield database


@pytest.fixture
def backup_directory(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups"


@requires_unix
async def test_backup_has_mode_0600_and_is_a_consistent_snapshot(database, backup_directory):
    async def write_pairs():
        for message_id in range(10**9):
            async with database.transaction() as db:
                await db.execute(INSERT_MESSAGE, (1, message_id, "one half"))
                await db.execute(INSERT_MESSAGE, (2, message_id, "the other half"))

    write_task = asyncio.create_task(write_pairs())
    await asyncio.sleep(0.05)
    message_count = await create_backup(database.path, backup_directory / "copy.db")
    write_task.cancel()
    await asyncio.wait([write_task])

    assert [(file.name, file.stat().st_mode & 0o777) for file in backup_directory.iterdir()] == [
        ("copy.db", 0o600)
    ]
    async with open_database(backup_directory / "copy.db") as backup:
        counts_per_chain = await backup.reader.fetch_column(
            "SELECT count(*) FROM messages GROUP BY chain_id"
        )
        assert counts_per_chain == [message_count / 2] * 2
        assert await backup.reader.fetch_value("PRAGMA integrity_check") == "ok"


async def test_backup_omits_deleted_text_in_free_pages(database, backup_directory):
    with closing(apsw.Connection(str(database.path))) as db:
        db.executemany(INSERT_MESSAGE, [(1, 2, "this stays")])
        db.pragma("secure_delete", "OFF")
        db.execute("INSERT INTO blocked_words VALUES (1, 'marmots'); DELETE FROM blocked_words")
        db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
    assert b"marmots" in database.path.read_bytes()
    assert await create_backup(database.path, backup_directory / "copy.db") == 1
    assert b"marmots" not in (backup_directory / "copy.db").read_bytes()


@requires_unix
async def test_backup_does_not_overwrite_an_existing_path(database, backup_directory):
    (backup_directory / "existing").write_text("original")
    (backup_directory / "link").symlink_to(backup_directory / "missing")
    for path in (
        backup_directory / "existing",
        backup_directory / "link",
        backup_directory,
        database.path,
    ):
        with pytest.raises(BadInputError, match="already exists"):
            await create_backup(database.path, path)
    assert (backup_directory / "existing").read_text() == "original"
    assert sorted(file.name for file in backup_directory.iterdir()) == ["existing", "link"]


async def test_failed_or_cancelled_backup_leaves_no_file(database, backup_directory, tmp_path):
    (tmp_path / "corrupt.db").write_text("not a database " * 100)
    with pytest.raises(StorageError, match="corrupt"):
        await create_backup(tmp_path / "corrupt.db", backup_directory / "copy.db")
    with pytest.raises(BadInputError, match="no database"):
        await create_backup(tmp_path / "missing.db", backup_directory / "copy.db")
    with pytest.raises(StorageError, match="cannot be written"):
        await create_backup(database.path, backup_directory / "missing" / "copy.db")

    backup_task = asyncio.create_task(create_backup(database.path, backup_directory / "copy.db"))
    await asyncio.sleep(0)
    assert list(backup_directory.iterdir())
    backup_task.cancel()
    await asyncio.wait([backup_task])
    assert not list(backup_directory.iterdir())
    assert not (tmp_path / "missing.db").exists()
