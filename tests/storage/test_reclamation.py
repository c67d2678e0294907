"""Reclaiming space keeps every stored text, and leaves no copy that a later erasure would miss."""

import re
from random import Random

import pytest

from bot.storage import reclamation, wal
from bot.storage.database import open_database
from bot.storage.maintenance import create_backup


class Workload:
    """Random inserts and deletions of texts that contain their ids."""

    def __init__(self, database):
        self.database, self.rng, self.texts = database, Random(1), {}

    async def insert_messages(self, count):
        ids = [self.rng.getrandbits(50) for _ in range(count)]
        sizes = self.rng.choices([0, 45, 100, 300, 9000], [30, 30, 30, 9, 1], k=count)
        texts = {key: f"<{key}>{'é' * size}<{key}>" for key, size in zip(ids, sizes, strict=True)}
        self.texts |= texts
        async with self.database.transaction() as db:
            await db.execute_many(
                "INSERT INTO message_contents (chain_id, id, origin, edited_at, text)"
                " VALUES (?1 % 3, ?1, 0, 0, ?2)",
                list(texts.items()),
            )

    async def delete_messages(self, count):
        ids = self.rng.sample(list(self.texts), count)
        async with self.database.transaction() as db:
            sql = "DELETE FROM messages WHERE chain_id = ?1 % 3 AND id = ?1"
            await db.execute_many(sql, [(key,) for key in ids])
        for key in ids:
            del self.texts[key]

    async def check_files(self):
        rows = await self.database.reader.fetch_all("SELECT id, text FROM usable_messages")
        assert dict(rows) == self.texts
        assert await wal.truncate_wal(self.database)
        found_ids = re.findall(rb"<(\d{9,})>", self.database.path.read_bytes())
        assert set(map(int, found_ids)) == self.texts.keys()
        assert len(found_ids) <= 2 * len(self.texts)  # No text has a second copy.


@pytest.fixture
async def workload(tmp_path):
    async with open_database(tmp_path / "mynah.db") as database:
        workload = Workload(database)
        await workload.insert_messages(8000)
        yield workload


async def test_nothing_is_moved_until_more_is_erased_than_stored(workload):
    await workload.delete_messages(3000)
    assert [step async for step in reclamation.reclaim_space(workload.database)] == []
    await workload.check_files()


async def test_interrupted_passes_shrink_the_file_among_other_writes(workload):
    await wal.truncate_wal(workload.database)
    initial_size = workload.database.path.stat().st_size
    await workload.delete_messages(6500)
    for max_step_count in (2, 6, None):
        step_count = 0
        async for _ in reclamation.reclaim_space(workload.database):
            await workload.insert_messages(20)
            await workload.delete_messages(20)
            await workload.check_files()
            step_count += 1
            if step_count == max_step_count:
                break
    assert workload.database.path.stat().st_size < initial_size / 2
    assert await workload.database.reader.fetch_value("PRAGMA integrity_check") == "ok"
    await workload.delete_messages(len(workload.texts))
    await workload.check_files()


async def test_erasing_from_a_restored_backup_leaves_no_text(workload, tmp_path):
    await create_backup(workload.database.path, tmp_path / "backup")
    async with open_database(tmp_path / "backup") as workload.database:
        await workload.delete_messages(len(workload.texts))
        await workload.check_files()
