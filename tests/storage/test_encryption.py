import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from bot.errors import StorageError
from bot.storage.database import open_database, validate_database
from bot.storage.keys import generate_key
from bot.storage.maintenance import create_backup

KEY = generate_key()


async def add_word(database, word):
    async with database.transaction() as db:
        await db.execute("INSERT INTO blocked_words (guild_id, word) VALUES (1, ?)", (word,))


async def list_words(path, key):
    await validate_database(path, key)
    async with open_database(path, key=key) as database:
        return await database.reader.fetch_column("SELECT word FROM blocked_words")


async def test_wal_is_encrypted_and_survives_an_open_with_the_wrong_key(tmp_path):
    crashed_path = tmp_path / "crashed.db"
    crashed_files = [crashed_path, tmp_path / "crashed.db-wal"]
    async with open_database(tmp_path / "mynah.db", key=KEY) as database:
        await add_word(database, "marmots")
        for suffix in ("", "-wal"):
            shutil.copy(f"{database.path}{suffix}", f"{crashed_path}{suffix}")
    original_contents = [path.read_bytes() for path in crashed_files]
    assert all(content and b"marmots" not in content for content in original_contents)

    for key in (None, generate_key()):
        with pytest.raises(StorageError, match="DATABASE_KEY"):
            async with open_database(crashed_path, key=key):
                pass
    assert [path.read_bytes() for path in crashed_files] == original_contents
    assert await list_words(crashed_path, KEY) == ["marmots"]


def read_unlinked_files():
    """Return the contents of this process's open files that have no name."""
    contents = []
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if str(link.readlink()).endswith("(deleted)"):
                contents.append(os.pread(int(link.name), 2**24, 0))
    return contents


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="Reads /proc")
async def test_temporary_files_are_encrypted(tmp_path):
    async with open_database(tmp_path / "mynah.db", key=KEY) as database:
        await database.reader.execute(
            "CREATE TEMP TABLE spilled AS SELECT ? AS text", ("marmots " * 10**6,)
        )
        [temporary_file] = [content for content in read_unlinked_files() if len(content) > 10**6]
    assert b"marmots" not in temporary_file


@pytest.mark.parametrize("key", [None, KEY])
@pytest.mark.parametrize("replace_file", [shutil.move, shutil.copyfile])
async def test_replaced_file_is_detected_and_not_corrupted_by_the_old_wal(
    tmp_path, key, replace_file
):
    path, backup_path = tmp_path / "mynah.db", tmp_path / "backup.db"
    async with open_database(path, key=key) as database:
        await add_word(database, "before")
        await create_backup(path, backup_path, key)
        async with database.acquire_writer() as db:
            await db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        await add_word(database, "after")
        replace_file(backup_path, path)
        with pytest.raises(StorageError, match="was replaced"):
            await add_word(database, "lost")
    assert await list_words(path, key) == ["before"]


async def test_renamed_database_keeps_the_writes_in_its_wal(tmp_path):
    async with open_database(tmp_path / "mynah.db", key=KEY) as database:
        await add_word(database, "marmots")
        database.path.rename(tmp_path / "renamed.db")
    assert await list_words(tmp_path / "renamed.db", KEY) == ["marmots"]
