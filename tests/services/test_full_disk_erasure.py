"""An erasure needs no free disk space."""

import errno

import apsw

from bot.errors import StorageError
from bot.storage import erasure, erasure_log
from tests.services.helpers import CHANNEL_REF, GUILD_ID, make_message, read_database_bytes


async def test_erasure_releases_the_reserve_and_shrinks_its_transactions(services, monkeypatch):
    messages = [make_message("I collect marmots", 7) for _ in range(100)]
    await services.ingestor.store_messages(CHANNEL_REF, messages)
    await services.maintenance.run_due_tasks()
    reserve_path = services.database.path.with_name("mynah.db-reserve")
    assert reserve_path.stat().st_size > 4 * 2**20
    append_entries, delete_batch = erasure_log.append_entries, erasure._delete_batch

    def append_unless_full(*arguments):
        if reserve_path.exists():
            raise StorageError("full") from OSError(errno.ENOSPC, "No space left on device")
        append_entries(*arguments)

    async def delete_unless_full(db, entry, batch_size):
        result = await delete_batch(db, entry, batch_size)
        if batch_size > 20:
            raise StorageError("full") from apsw.FullError()
        return result

    monkeypatch.setattr(erasure_log, "append_entries", append_unless_full)
    monkeypatch.setattr(erasure, "_delete_batch", delete_unless_full)
    assert await services.deletion.opt_out(GUILD_ID, 7) == 100
    assert b"marmots" not in read_database_bytes(services)
    await services.maintenance.run_due_tasks()
    assert reserve_path.exists()
