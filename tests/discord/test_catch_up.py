from cogs.history.catch_up import RETRY_INTERVAL_MINUTES
from tests.discord.history_helpers import (
    add_thread,
    create_history,
    get_stored_texts,
    make_numbered_texts,
)


async def test_restart_applies_missed_messages_edits_and_deletions(
    env, channel, member, moderator, restart_bot
):
    thread = await add_thread(env, channel, member)
    _, edited, deleted = create_history(env, channel, member, ["kept", "to edit", "to delete"])
    await moderator.slash(channel, "train")
    edited.content = "edited"
    del env.backend.messages[channel.id][deleted.id]
    create_history(env, channel, member, make_numbered_texts(150))
    create_history(env, thread, member, ["in a thread"])
    await restart_bot()
    assert await get_stored_texts(env, channel) == [
        "kept",
        "edited",
        *make_numbered_texts(150),
        "in a thread",
    ]


async def test_restart_stores_no_message_beyond_the_train_limit(
    env, channel, member, moderator, restart_bot
):
    create_history(env, channel, member, make_numbered_texts(30))
    await moderator.slash(channel, "train", limit=10)
    await restart_bot()
    assert await get_stored_texts(env, channel) == make_numbered_texts(30)[20:]


async def test_catch_up_skips_messages_sent_during_a_pause(
    env, channel, member, moderator, restart_bot
):
    await moderator.slash(channel, "train")
    await moderator.slash(channel, "settings learning", enabled=False)
    await member.send(channel, "said during the pause")
    await moderator.slash(channel, "settings learning", enabled=True)
    create_history(env, channel, member, ["said after it"])
    await restart_bot()
    assert await get_stored_texts(env, channel) == ["said after it"]


async def test_cursor_advances_to_the_newest_live_message(
    env, services, channel, member, moderator
):
    await moderator.slash(channel, "train")
    message = await member.send(channel, "hello there")
    await env.advance_time(61)
    assert await services.database.reader.fetch_column("SELECT synced_to FROM chains") == [
        message.id
    ]


async def test_dropped_writes_are_recovered_from_history(env, services, channel, member, moderator):
    await moderator.slash(channel, "train")
    create_history(env, channel, member, ["its write was dropped"])
    services.write_queue.dropped_count += 1
    await env.advance_time(61)
    assert await get_stored_texts(env, channel) == ["its write was dropped"]


async def test_live_messages_cannot_move_the_cursor_past_a_gap(
    env, channel, member, moderator, restart_bot
):
    await moderator.slash(channel, "train")
    [missed] = create_history(env, channel, member, ["missed"])
    env.inject_error("GET", "/channels/*/messages", status=403, code=50001, times=None)
    await restart_bot()
    await member.send(channel, "heard")
    await env.advance_time(61)
    assert (
        await env.bot.services.database.reader.fetch_value("SELECT synced_to FROM chains")
        < missed.id
    )


async def test_failed_catch_up_is_retried(env, channel, member, moderator, restart_bot):
    await moderator.slash(channel, "train")
    create_history(env, channel, member, ["missed"])
    env.inject_error("GET", "/channels/*/messages", status=403, code=50001, times=2)
    await restart_bot()
    assert await get_stored_texts(env, channel) == []
    await env.advance_time(RETRY_INTERVAL_MINUTES * 60 + 1)
    assert await get_stored_texts(env, channel) == ["missed"]
