"""A restored backup and an interrupted erasure are completed from the erasure log."""

import asyncio
import json
import shutil

import pytest

from bot import snowflakes
from bot.errors import StorageError
from bot.models import ChannelRef, MessageCounts
from bot.services.container import open_services
from bot.storage import erasure, erasure_log
from bot.storage.maintenance import create_backup
from tests.platforms import requires_unix
from tests.services.helpers import (
    CHANNEL_REF,
    GUILD_ID,
    has_word,
    import_text,
    make_message,
    read_database_bytes,
)
from tests.services.test_deletion import DELETION_METHODS, TARGET_AUTHOR_ID, THREAD_REF


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mynah.db"


@pytest.fixture
async def message(path):
    """A stored message, in a closed database that has a backup."""
    message = make_message("I collect marmots", TARGET_AUTHOR_ID, days_ago=3)
    async with open_services(path, 16) as services:
        await services.channels.start_learning(CHANNEL_REF, 1)
        await services.ingestor.store_messages(THREAD_REF, [message])
        await services.ingestor.store_messages(CHANNEL_REF, [make_message("I collect stamps")])
    await create_backup(path, path.with_name("backup"))
    return message


def restore_backup(path):
    for file in path.parent.glob("mynah.db*"):
        file.unlink()
    shutil.copy(path.with_name("backup"), path)


@pytest.mark.parametrize("deletion_method", DELETION_METHODS)
async def test_restore_undoes_no_erasure(path, message, deletion_method):
    async with open_services(path, 16) as services:
        await DELETION_METHODS[deletion_method](services, message)
    restore_backup(path)
    async with open_services(path, 16) as services:
        assert b"marmots" not in read_database_bytes(services)
        if deletion_method != "message edited":  # History returns only the edited text.
            await services.ingestor.store_messages(THREAD_REF, [message])
        assert not await has_word(services, "marmots")
    for line in erasure_log.get_log_path(path).read_text().split():
        values = json.loads(line)
        del values["kind"]
        assert not any(character.isalpha() for character in json.dumps(list(values.values())))


async def test_restore_keeps_the_order_of_opt_outs_and_opt_ins(path, message):
    async with open_services(path, 16) as services:
        for author_id in (1, 2):
            await services.deletion.opt_out(GUILD_ID, author_id)
            await services.deletion.opt_in(GUILD_ID, author_id, 5)
        await services.deletion.opt_out(GUILD_ID, 2)
    restore_backup(path)
    async with open_services(path, 16) as services:
        new_messages = [make_message("otters", 1), make_message("badgers", 2)]
        await services.ingestor.store_messages(CHANNEL_REF, new_messages)
        assert await has_word(services, "otters")
        assert not await has_word(services, "badgers")


async def test_phrase_stays_erased_in_a_channel_that_the_backup_predates(path, message):
    ref = ChannelRef(GUILD_ID, 200)
    async with open_services(path, 16) as services:
        await import_text(services, "I collect otters\nI collect coins", ref)
        await services.deletion.forget_phrase(ref.chain_id, "otters")
    restore_backup(path)
    async with open_services(path, 16) as services:
        counts = await import_text(services, "I collect otters\nI collect coins", ref)
        assert counts == MessageCounts(new=1, skipped=1)


@pytest.mark.parametrize(
    "change_log",
    [lambda text: text, lambda text: text * 2, lambda text: f'{{"kind":"re\n{text}', lambda _: ""],
    ids=["unchanged", "concatenated", "truncated line", "emptied"],
)
async def test_applied_erasure_is_not_repeated_and_a_later_one_is_applied(
    path, message, change_log
):
    log_path = erasure_log.get_log_path(path)
    async with open_services(path, 16) as services:
        for _ in range(2):
            await services.deletion.forget_channel(CHANNEL_REF.chain_id)
        await services.channels.start_learning(CHANNEL_REF, 1)
        await services.ingestor.store_messages(CHANNEL_REF, [message, make_message("otters")])
    log_path.write_text(change_log(log_path.read_text()))
    entry = erasure_log.Erasure("messages", GUILD_ID, CHANNEL_REF.chain_id, (), [message.id])
    erasure_log.append_entries(log_path, [entry])
    async with open_services(path, 16) as services:
        assert await has_word(services, "otters")
        assert not await has_word(services, "marmots")


async def test_opt_out_after_the_file_was_replaced_is_kept(path, message):
    async with open_services(path, 16) as services:
        shutil.copy(path.with_name("backup"), path.with_name("new"))
        path.with_name("new").replace(path)
        with pytest.raises(StorageError, match="replaced"):
            await services.deletion.opt_out(GUILD_ID, TARGET_AUTHOR_ID)
    async with open_services(path, 16) as services:
        assert not await has_word(services, "marmots")
        assert await has_word(services, "stamps")


async def test_large_erasure_lets_other_writes_through_and_survives_cancellation(
    services, monkeypatch
):
    monkeypatch.setattr(erasure, "_MAX_ROWS_PER_TRANSACTION", 2)
    messages = [make_message("I collect marmots", TARGET_AUTHOR_ID) for _ in range(200)]
    await services.ingestor.store_messages(CHANNEL_REF, messages)
    task = asyncio.create_task(services.deletion.opt_out(GUILD_ID, TARGET_AUTHOR_ID))
    while await services.deletion.count_messages(CHANNEL_REF.chain_id) == 200:
        pass
    await services.ingestor.store_messages(CHANNEL_REF, [make_message("I collect stamps")])
    assert task.cancel()
    await asyncio.wait([task])

    await services.maintenance.run_due_tasks()
    assert await services.deletion.count_messages(CHANNEL_REF.chain_id) == 1
    assert b"marmots" not in read_database_bytes(services)
    assert await services.deletion.opt_in(GUILD_ID, TARGET_AUTHOR_ID, snowflakes.MAX_ID - 1)


async def test_nothing_is_logged_about_a_channel_that_was_never_stored(services):
    services.ingestor.enqueue_deletion(200, [12345])
    services.guild_lifecycle.enqueue_channel_deletion(200)
    await services.deletion.forget_channel(200)
    await services.write_queue.wait_for_writes()
    assert not erasure_log.get_log_path(services.database.path).exists()


@requires_unix
async def test_log_has_mode_0600_and_a_write_error_names_it(services):
    log_path = erasure_log.get_log_path(services.database.path)
    await services.deletion.opt_out(GUILD_ID, 1)
    assert log_path.stat().st_mode & 0o777 == 0o600
    log_path.unlink()
    log_path.mkdir()
    with pytest.raises(StorageError, match=log_path.name):
        await services.deletion.opt_out(GUILD_ID, 2)
