import asyncio

from bot import snowflakes
from bot.models import ChannelRef
from bot.services.write_queue import WriteQueue
from bot.text.tokens import WORDS
from tests.naive import count_transitions_naively
from tests.services.helpers import CHANNEL_REF, GUILD_ID, get_chain_counts, make_message


async def test_pending_items_are_batched_without_reordering_other_writes():
    write_queue, written = WriteQueue(), []

    async def write_batch(items):
        written.append(list(items))

    for item in "abc":
        write_queue.try_enqueue_write(write_batch, item)
    write_queue.enqueue_write(lambda: write_batch(["deletion"]))
    write_queue.try_enqueue_write(write_batch, "d")
    await write_queue.wait_for_writes()
    assert written == [["a", "b", "c"], ["deletion"], ["d"]]


async def test_item_enqueued_while_its_batch_is_written_is_not_lost():
    write_queue, written = WriteQueue(), []

    async def write_batch(items):
        written.extend(items)
        if items == ["first"]:
            write_queue.try_enqueue_write(write_batch, "second")

    write_queue.try_enqueue_write(write_batch, "first")
    while not write_queue.is_idle:
        await write_queue.wait_for_writes()
    assert written == ["first", "second"]


async def test_wait_for_writes_exceeds_its_timeout_while_writes_complete():
    write_queue, written = WriteQueue(), []

    async def write():
        written.append(None)
        await asyncio.sleep(0)

    for _ in range(50):
        write_queue.enqueue_write(write)
    await write_queue.wait_for_writes(timeout=1e-9)
    assert len(written) == 50


async def test_wait_for_writes_times_out_on_a_stalled_write():
    write_queue, unblocked = WriteQueue(), asyncio.Event()
    write_queue.enqueue_write(unblocked.wait)
    await write_queue.wait_for_writes(timeout=0.01)
    assert not write_queue.is_idle
    unblocked.set()
    await write_queue.close()


async def test_batch_for_several_channels_applies_each_channels_filters(services):
    other_guild_ref, paused_ref, disabled_ref = (
        ChannelRef(GUILD_ID + 1, 200),
        ChannelRef(GUILD_ID, 300),
        ChannelRef(GUILD_ID, 400),
    )
    for ref in (other_guild_ref, paused_ref):
        await services.channels.start_learning(ref, 1)
    await services.channels.set_learning(
        paused_ref, False, snowflakes.from_current_time() - snowflakes.DAY
    )
    await services.deletion.opt_out(GUILD_ID, 2)
    for ref in (CHANNEL_REF, other_guild_ref, paused_ref, disabled_ref):
        services.ingestor.enqueue_message(ref, make_message("from one", author_id=1))
        services.ingestor.enqueue_message(ref, make_message("from two", author_id=2))
    assert await get_chain_counts(services) == count_transitions_naively(WORDS, ["from one"])
    assert await get_chain_counts(services, other_guild_ref) == count_transitions_naively(
        WORDS, ["from one", "from two"]
    )
    assert [
        await services.deletion.count_messages(ref.chain_id) for ref in (paused_ref, disabled_ref)
    ] == [0, 0]
