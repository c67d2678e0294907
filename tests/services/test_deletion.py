import asyncio
import json
import random
from contextlib import closing

import apsw
import pytest

from bot import snowflakes
from bot.errors import BadInputError, NoResultError, StorageError
from bot.markov.request import SentenceRequest
from bot.models import ChannelRef, MessageCounts, Origin
from bot.services.container import open_services
from tests.services.helpers import (
    CHANNEL_REF,
    GUILD_ID,
    has_word,
    import_text,
    make_message,
    read_database_bytes,
)

THREAD_REF = CHANNEL_REF._replace(thread_id=101)
TARGET_AUTHOR_ID = 7


async def delete_message(services, target_message):
    await services.deletion.delete_messages(CHANNEL_REF.chain_id, [target_message.id])
    await services.write_queue.wait_for_writes()


async def edit_message(services, target_message):
    await services.ingestor.store_messages(
        THREAD_REF, [target_message._replace(text="never mind", edited_at=1)]
    )
    await services.write_queue.wait_for_writes()


DELETION_METHODS = {
    "opt-out": lambda services, _: services.deletion.opt_out(GUILD_ID, TARGET_AUTHOR_ID),
    "user": lambda services, _: services.deletion.forget_user(
        CHANNEL_REF.chain_id, TARGET_AUTHOR_ID, snowflakes.from_current_time()
    ),
    "operator": lambda services, _: services.deletion.forget_user_everywhere(TARGET_AUTHOR_ID),
    "phrase": lambda services, _: services.deletion.forget_phrase(
        CHANNEL_REF.chain_id, "COLLECT marmots!"
    ),
    "retention": lambda services, _: services.settings.set_retention(CHANNEL_REF, 1),
    "channel": lambda services, _: services.deletion.forget_channel(CHANNEL_REF.chain_id),
    "thread deleted": lambda services, _: services.deletion.delete_channel(THREAD_REF.thread_id),
    "channel deleted": lambda services, _: services.deletion.delete_channel(CHANNEL_REF.chain_id),
    "server left": lambda services, _: services.deletion.forget_guild(GUILD_ID),
    "message deleted": delete_message,
    "message edited": edit_message,
}


@pytest.mark.parametrize("deletion_method", DELETION_METHODS)
async def test_deleted_text_is_removed_from_chain_and_files_and_is_not_relearned(
    services, deletion_method
):
    target_message = make_message("I collect marmots", TARGET_AUTHOR_ID, days_ago=3)
    await services.ingestor.store_messages(THREAD_REF, [target_message])
    await services.ingestor.store_messages(CHANNEL_REF, [make_message("I collect stamps")])
    assert await has_word(services, "marmots")
    assert b"marmots" in read_database_bytes(services)

    await DELETION_METHODS[deletion_method](services, target_message)
    await services.ingestor.store_messages(THREAD_REF, [target_message])

    assert not await has_word(services, "marmots")
    assert b"marmots" not in read_database_bytes(services)


async def test_no_deleted_text_remains_in_rebalanced_sqlite_pages(services):
    rng = random.Random(1)
    raw_messages = [
        make_message(f"by{author_id}x " + "z" * rng.randrange(150), author_id)
        for author_id in rng.choices(range(10), k=30_000)
    ]
    rng.shuffle(raw_messages)
    await services.ingestor.store_messages(CHANNEL_REF, raw_messages)
    for author_id in range(5):
        await services.deletion.opt_out(GUILD_ID, author_id)
        assert f"by{author_id}x".encode() not in read_database_bytes(services)


async def test_checkpoint_blocked_by_a_reader_is_completed_by_maintenance(services, monkeypatch):
    monkeypatch.setattr("bot.services.deletion._CHECKPOINT_TIMEOUT_SECONDS", 0.01)
    await services.ingestor.store_messages(CHANNEL_REF, [make_message("I collect marmots")])
    with closing(apsw.Connection(str(services.database.path))) as other_connection:
        other_connection.execute("BEGIN; SELECT * FROM messages").fetchall()
        assert await services.deletion.opt_out(GUILD_ID, 1) == 1
        assert "could not yet be cleared" in services.deletion.format_notice()
    await services.maintenance.run_due_tasks()
    assert not services.deletion.format_notice()
    assert b"marmots" not in read_database_bytes(services)


async def test_deletion_received_before_its_message_still_applies(services):
    late_message = make_message("I collect marmots")
    services.ingestor.enqueue_deletion(CHANNEL_REF.chain_id, [late_message.id])
    services.ingestor.enqueue_message(CHANNEL_REF, late_message)
    assert not await has_word(services, "marmots")


async def test_live_message_is_not_stored_when_learning_is_off(services):
    other_ref = ChannelRef(GUILD_ID, 200)
    await import_text(services, "an archive", other_ref)
    services.ingestor.enqueue_message(other_ref, make_message("I collect marmots"))
    assert not await has_word(services, "marmots", other_ref)
    assert b"marmots" not in read_database_bytes(services)


def make_target_json_line(text):
    return json.dumps({"author": str(TARGET_AUTHOR_ID), "text": text})


async def test_opt_out_persists_after_guild_deletion_and_applies_to_imports(services):
    await services.deletion.opt_out(GUILD_ID, TARGET_AUTHOR_ID)
    await services.deletion.forget_guild(GUILD_ID)
    assert await import_text(services, make_target_json_line("I collect marmots")) == MessageCounts(
        skipped=1
    )


async def test_guild_opt_outs_apply_to_an_import_without_guild_id_before_first_use(services):
    await services.deletion.opt_out(GUILD_ID, TARGET_AUTHOR_ID)
    await import_text(services, make_target_json_line("I collect marmots"), ChannelRef(None, 200))
    assert not await has_word(services, "marmots", ChannelRef(GUILD_ID, 200))
    assert b"marmots" not in read_database_bytes(services)


async def test_deleted_line_is_not_imported_again(services):
    await import_text(services, "I collect marmots\nI collect stamps")
    await services.deletion.forget_phrase(CHANNEL_REF.chain_id, "marmots")
    assert await import_text(services, "I collect marmots\nI collect stamps") == MessageCounts(
        0, 1, 1
    )


async def test_author_ids_in_an_upload_are_used_only_for_deletion(services):
    await import_text(services, make_target_json_line("I collect marmots"), origin=Origin.UPLOAD)
    with pytest.raises(NoResultError, match="that member"):
        await services.sentences.generate_sentences(
            CHANNEL_REF, SentenceRequest(user_id=TARGET_AUTHOR_ID)
        )
    assert await services.deletion.opt_out(GUILD_ID, TARGET_AUTHOR_ID) == 1


async def test_deletion_by_another_process_invalidates_the_cached_corpus(services):
    await services.ingestor.store_messages(CHANNEL_REF, [make_message("I collect marmots")])
    assert await has_word(services, "marmots")
    async with open_services(services.database.path, 16) as other_process:
        await other_process.deletion.forget_user_everywhere(1)
    assert not await has_word(services, "marmots")


async def test_failed_import_preserves_author_cutoffs(services):
    untrained_ref = ChannelRef(GUILD_ID, 200)
    await services.deletion.forget_user(untrained_ref.chain_id, TARGET_AUTHOR_ID, snowflakes.MAX_ID)
    with pytest.raises(BadInputError):
        await import_text(services, '{"text": "fine"}\n' * 10_050 + '{"text": "cut', untrained_ref)
    assert await import_text(
        services, make_target_json_line("I collect marmots"), untrained_ref
    ) == MessageCounts(skipped=1)


async def test_guild_retrained_after_deletion_is_deleted_again_on_removal(services):
    await services.deletion.forget_guild(GUILD_ID)
    await services.channels.start_learning(CHANNEL_REF, 1)
    await services.ingestor.store_messages(CHANNEL_REF, [make_message("I collect marmots")])
    services.guild_lifecycle.enqueue_removed_guild_cleanup(lambda guild_id: True)
    assert not await has_word(services, "marmots")


async def raise_disk_full():
    raise StorageError("The disk is full.")


@pytest.fixture
def block_write_queue(services, monkeypatch):
    """Return a function that blocks the write queue, like a full disk, until its event is set."""
    monkeypatch.setattr("bot.services.write_queue.RETRY_DELAY_SECONDS", 0.01)
    recovered = asyncio.Event()

    async def write():
        if not recovered.is_set():
            await raise_disk_full()

    async def block_writes():
        services.write_queue.enqueue_write(write)
        await asyncio.sleep(0)
        return recovered

    return block_writes


async def test_pending_deletion_applies_to_a_chain_loaded_while_writes_are_blocked(
    services, block_write_queue
):
    target_message = make_message("I collect marmots")
    await services.ingestor.store_messages(
        CHANNEL_REF, [target_message, make_message("I collect stamps")]
    )
    await block_write_queue()
    services.ingestor.enqueue_deletion(CHANNEL_REF.chain_id, [target_message.id])
    assert not await has_word(services, "marmots")
    assert await has_word(services, "stamps")


async def test_deleted_thread_is_excluded_before_its_rows_are_deleted(services, block_write_queue):
    await services.ingestor.store_messages(THREAD_REF, [make_message("I collect marmots")])
    await services.ingestor.store_messages(CHANNEL_REF, [make_message("I collect stamps")])
    assert await has_word(services, "marmots")
    await block_write_queue()
    services.guild_lifecycle.enqueue_channel_deletion(THREAD_REF.thread_id)
    assert not await has_word(services, "marmots")
    services.corpus_cache.evict_corpus(CHANNEL_REF.chain_id)
    assert not await has_word(services, "marmots")
    assert await has_word(services, "stamps")


async def test_deleted_message_is_excluded_between_its_queued_insert_and_delete(
    services, block_write_queue
):
    assert not await has_word(services, "marmots")
    target_message = make_message("I collect marmots")
    services.ingestor.enqueue_message(CHANNEL_REF, target_message)
    services.write_queue.enqueue_write(raise_disk_full)
    services.ingestor.enqueue_deletion(CHANNEL_REF.chain_id, [target_message.id])
    with pytest.raises(StorageError):
        await services.write_queue.flush_writes_or_raise()
    assert await services.deletion.count_messages(CHANNEL_REF.chain_id) == 1
    assert not await has_word(services, "marmots")


async def test_forget_phrase_includes_queued_messages_or_raises_the_storage_error(
    services, block_write_queue
):
    recovered = await block_write_queue()
    services.ingestor.enqueue_message(CHANNEL_REF, make_message("I collect marmots"))
    with pytest.raises(StorageError, match="full"):
        await services.deletion.forget_phrase(CHANNEL_REF.chain_id, "marmots")
    recovered.set()
    assert await services.deletion.forget_phrase(CHANNEL_REF.chain_id, "marmots") == 1


async def test_close_writes_a_pending_deletion_after_the_storage_error_clears(
    services, block_write_queue
):
    target_message = make_message("I collect marmots")
    await services.ingestor.store_messages(CHANNEL_REF, [target_message])
    recovered = await block_write_queue()
    services.ingestor.enqueue_deletion(CHANNEL_REF.chain_id, [target_message.id])
    recovered.set()
    await services.write_queue.close()
    assert await services.deletion.count_messages(CHANNEL_REF.chain_id) == 0


async def test_disabling_retention_allows_messages_newer_than_the_deleted_ones(services):
    unread_message, expired_message = (
        make_message("I collect stamps", days_ago=9),
        make_message("marmots", days_ago=20),
    )
    await services.settings.set_retention(CHANNEL_REF, 7)
    await services.settings.set_retention(CHANNEL_REF, 0)
    assert (
        await services.ingestor.store_messages(CHANNEL_REF, [expired_message])
    ).counts == MessageCounts(new=1)
    assert await services.settings.set_retention(CHANNEL_REF, 7) == 1
    await services.settings.set_retention(CHANNEL_REF, 0)
    assert (
        await services.ingestor.store_messages(CHANNEL_REF, [unread_message, expired_message])
    ).counts == MessageCounts(new=1, skipped=1)
    assert not await has_word(services, "marmots")


async def test_full_write_queue_drops_messages_but_not_deletions(
    services, block_write_queue, monkeypatch
):
    monkeypatch.setattr("bot.services.write_queue._MAX_PENDING_ITEMS", 1)
    target_message = make_message("I collect marmots")
    await services.ingestor.store_messages(CHANNEL_REF, [target_message])
    await services.ingestor.store_messages(THREAD_REF, [make_message("I collect otters")])
    recovered = await block_write_queue()
    services.ingestor.enqueue_message(CHANNEL_REF, make_message("I collect stamps"))
    services.ingestor.enqueue_deletion(CHANNEL_REF.chain_id, [target_message.id])
    services.guild_lifecycle.enqueue_channel_deletion(THREAD_REF.thread_id)
    recovered.set()
    await services.write_queue.wait_for_writes(timeout=None)
    assert services.write_queue.dropped_count == 1
    assert (await services.channels.get_totals()).message_count == 0


async def test_blocked_words_are_compared_in_normalized_form(services):
    assert await services.moderation.block_words(GUILD_ID, "Don’t  PANIC!")
    assert not await services.moderation.block_words(GUILD_ID, "don't panic")
    assert (await services.moderation.get_blocked_word_matcher(GUILD_ID))("so DON'T panic, then")
    assert await services.moderation.unblock_words(GUILD_ID, "don't panic")
