"""The comparison of all stored messages with history, after a gap in events."""

from datetime import UTC, datetime, timedelta

import discord
import pytest

from bot import snowflakes
from cogs.history.catch_up import RETRY_INTERVAL_MINUTES
from tests.discord.history_helpers import (
    add_thread,
    create_history,
    get_stored_texts,
    make_numbered_texts,
)


@pytest.fixture
def history_requests(monkeypatch):
    """The (channel id, before) of each request for a page of messages."""
    requests = []
    read_history = discord.abc.Messageable.history

    def record_request(channel, *, limit, before):
        requests.append((channel.id, before and before.id))
        return read_history(channel, limit=limit, before=before)

    monkeypatch.setattr(discord.abc.Messageable, "history", record_request)
    return requests


def create_old_history(env, channel, author, texts):
    """Create messages that are a month old, and so beyond the range that a catch-up reads."""
    messages = create_history(env, channel, author, texts)
    first_id = discord.utils.time_snowflake(datetime.now(UTC) - timedelta(days=30))
    stored_messages = env.backend.messages[channel.id]
    for message_id, message in enumerate(messages, first_id):
        del stored_messages[message.id]
        message.id = message_id
        stored_messages[message_id] = message
    return messages


def delete_without_event(env, *messages):
    for message in messages:
        del env.backend.messages[message.channel_id][message.id]


async def test_old_deletions_and_edits_are_applied(env, channel, member, moderator, restart_bot):
    messages = create_old_history(env, channel, member, make_numbered_texts(250))
    await moderator.slash(channel, "train")
    deleted_indexes = (0, 1, 50, 149, 150, 151, 249)
    delete_without_event(env, *(messages[index] for index in deleted_indexes))
    messages[7].content = "edited during the gap"
    await restart_bot()
    assert await get_stored_texts(env, channel) == [
        message.content for index, message in enumerate(messages) if index not in deleted_indexes
    ]


@pytest.mark.parametrize("in_thread", [False, True])
async def test_emptied_history_is_erased(env, channel, member, moderator, restart_bot, in_thread):
    source = await add_thread(env, channel, member) if in_thread else channel
    create_old_history(env, source, member, make_numbered_texts(101))
    await moderator.slash(channel, "train")
    env.backend.messages[source.id].clear()
    await restart_bot()
    assert await get_stored_texts(env, channel) == []


async def test_empty_page_deletes_nothing_if_the_message_request_is_forbidden(
    env, channel, member, moderator, restart_bot
):
    create_history(env, channel, member, make_numbered_texts(3))
    await moderator.slash(channel, "train")
    env.backend.messages[channel.id].clear()
    env.inject_error("GET", "/channels/*/messages/*", status=403, code=50001, times=None)
    await restart_bot()
    assert await get_stored_texts(env, channel) == make_numbered_texts(3)


async def test_history_without_stored_messages_is_skipped(
    env, channel, member, moderator, restart_bot, history_requests
):
    oldest, *_ = create_old_history(env, channel, member, make_numbered_texts(1000))
    await moderator.slash(channel, "train", limit=10)
    env.backend.edit_message(channel.id, oldest.id, {"content": "stored because of this edit"})
    assert len(await get_stored_texts(env, channel)) == 11
    delete_without_event(env, oldest)
    history_requests.clear()
    await restart_bot()
    assert await get_stored_texts(env, channel) == make_numbered_texts(1000)[990:]
    assert len(history_requests) <= 4


async def test_channel_is_audited_at_most_once_a_day(
    env, channel, member, moderator, restart_bot, history_requests, monkeypatch
):
    first, _ = create_history(env, channel, member, ["deleted later", "kept"])
    await moderator.slash(channel, "train")
    await restart_bot()
    await env.advance_time(61)  # For the cursor update.
    delete_without_event(env, first)
    history_requests.clear()
    await restart_bot()
    await restart_bot()
    assert history_requests == []

    monkeypatch.setattr(
        snowflakes, "from_current_time", lambda: env.backend.snowflake() + snowflakes.DAY
    )
    await env.advance_time(RETRY_INTERVAL_MINUTES * 60 + 1)
    assert await get_stored_texts(env, channel) == ["kept"]


async def test_failed_audit_is_retried(env, channel, member, moderator, restart_bot):
    first, _ = create_old_history(env, channel, member, ["deleted", "kept"])
    await moderator.slash(channel, "train")
    delete_without_event(env, first)
    env.inject_error("GET", "/channels/*/messages/*", status=403, code=50001, times=2)
    await restart_bot()
    assert await get_stored_texts(env, channel) == ["deleted", "kept"]
    await env.advance_time(2 * RETRY_INTERVAL_MINUTES * 60 + 1)
    assert await get_stored_texts(env, channel) == ["kept"]
