"""The migration from format 1 reports progress, and resumes after kill -9 or a full disk."""

import asyncio
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from bot.storage import wal
from bot.storage.database import open_database

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

MIGRATE_SCRIPT = """
import asyncio, os, pathlib, resource, signal, sys
from bot.storage import database, migrator

async def move_batch(db, move=migrator._move_batch, counter=iter(range(1000))):
    await move(db)
    if next(counter) == 2:
        {fault}

async def run_migration():
    async with database.open_database(pathlib.Path(sys.argv[1])):
        pass

migrator._BATCH_SIZE, migrator._move_batch = 100, move_batch
asyncio.run(run_migration())
"""


@pytest.fixture
def path(tmp_path):
    return shutil.copy(Path(__file__).with_name("format_1.sqlite"), tmp_path / "mynah.db")


@pytest.mark.parametrize(
    ("fault", "exit_code", "error_text"),
    [
        ("os.kill(os.getpid(), 9)", -9, ""),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))", 1, "Check the disk"),
    ],
    ids=["kill", "full disk"],
)
async def test_interrupted_migration_resumes(path, caplog, fault, exit_code, error_text):
    with closing(apsw.Connection(str(path))) as db:
        expected = db.execute("SELECT * FROM messages ORDER BY chain_id, id").fetchall()
    command = [sys.executable, "-c", MIGRATE_SCRIPT.format(fault=fault), path]
    process = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
    assert process.returncode == exit_code
    assert f"Migrating the database: 0 of {len(expected)} messages." in process.stderr
    assert error_text in process.stderr

    async with open_database(path) as database:
        db = database.reader
        assert await db.fetch_all("SELECT * FROM message_contents ORDER BY 1, 2") == expected
        assert await db.fetch_value("PRAGMA integrity_check") == "ok"
        assert f"200 of {len(expected)} messages" in caplog.text
        async with database.transaction() as db:
            await db.execute("DELETE FROM messages")
        await wal.truncate_wal(database)
    data = path.read_bytes()
    assert not [row for row in expected if len(row[-1]) > 30 and row[-1].encode() in data]
