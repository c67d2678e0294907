import pytest

from bot import snowflakes
from bot.models import ChannelRef
from tests.services.helpers import CHANNEL_REF, GUILD_ID, has_word, make_message


@pytest.mark.parametrize("is_queued", [True, False])
async def test_message_arriving_after_its_thread_was_deleted_is_deleted(services, is_queued):
    thread_ref = CHANNEL_REF._replace(thread_id=101)
    services.guild_lifecycle.enqueue_channel_deletion(thread_ref.thread_id)
    await services.write_queue.flush_writes_or_raise()

    if is_queued:
        services.ingestor.enqueue_message(thread_ref, make_message("I collect marmots"))
    else:
        await services.ingestor.store_messages(thread_ref, [make_message("I collect marmots")])

    assert not await has_word(services, "marmots")
    assert await services.deletion.count_messages(CHANNEL_REF.chain_id) == 0


@pytest.mark.parametrize(
    ("include_new", "expected"),
    [(False, ["stored", "edited"]), (True, ["stored", "edited", "new"])],
)
async def test_filter_updates_rejects_old_messages_that_are_not_stored(
    services, include_new, expected
):
    ref, now = ChannelRef(GUILD_ID, 200), snowflakes.from_current_time()
    await services.channels.start_learning(ref, now - snowflakes.DAY)
    stored, unread, edited = (
        make_message(text, days_ago=2) for text in ("stored", "unread", "edited")
    )
    await services.ingestor.store_messages(ref, [stored])
    updates = [stored, unread, edited._replace(edited_at=now), make_message("new")]

    accepted = await services.ingestor.filter_updates(ref, updates, include_new=include_new)

    assert [message.text for message in accepted] == expected
