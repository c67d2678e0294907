"""Which history requests the bot sends after a restart, a ban or blank messages."""

import asyncio
import resource
from datetime import timedelta

import pytest

from tests.loopback import wait_until
from tests.loopback.models import get_current_time
from tests.process.helpers import (
    FAST_STARTUP_ENV,
    get_history_route,
    make_numbered_texts,
    read_stored_texts,
    run_train_command,
    wait_for_stored_texts,
)


async def create_old_channel(server, guild, message_count):
    """Return a trained channel and its messages, which are too old for a catch-up to read."""
    channel = server.add_channel(guild)
    end_time = get_current_time() - timedelta(days=30)
    messages = server.seed_history(channel, make_numbered_texts(message_count), end_time=end_time)
    await run_train_command(server, channel)
    return channel, messages


async def wait_for_audits(execute_sql):
    sql = "SELECT 1 FROM chains WHERE audit_started_at IS NULL OR audit_from IS NOT NULL"
    await wait_until(lambda: not execute_sql(sql), "every audit to finish")


def get_history_queries(server, channel):
    return [query for route, query in server.requests if route == get_history_route(channel)]


def clear_requests(server):
    server.requests.clear()
    server.rate_limit.request_times.clear()


def get_history_times(server):
    """Return the arrival time of each channel request. No interaction may have been answered."""
    requests = zip(server.requests, server.rate_limit.request_times, strict=True)
    return [arrival for (route, _), arrival in requests if "/channels/" in route]


async def test_restart_audits_at_a_limited_rate_and_then_skips_quiet_channels(
    server, guild, launch_bot, database_path, execute_sql
):
    bot = await launch_bot(**FAST_STARTUP_ENV)
    emptied, _ = await create_old_channel(server, guild, 101)
    shortened, (first_message, *_) = await create_old_channel(server, guild, 3)
    active, _ = await create_old_channel(server, guild, 3)
    assert await bot.stop() == 0

    server.bulk_delete_messages(list(emptied.messages.values()))
    server.delete_message(first_message)
    thread = server.add_thread(shortened)
    server.post_message(thread, "in a thread that the gateway does not list")
    server.update_channel(thread, archived_at=get_current_time())
    clear_requests(server)
    bot = await launch_bot(**FAST_STARTUP_ENV)
    await wait_for_audits(execute_sql)
    for channel in (emptied, shortened, active):
        await wait_for_stored_texts(database_path, channel)
    history_times = get_history_times(server)
    assert len(history_times) > 5
    assert all(b - a >= 1 for a, b in zip(history_times, history_times[5:], strict=False))
    assert await bot.stop() == 0

    server.post_message(active, "posted while the bot was off")
    clear_requests(server)
    await launch_bot(**FAST_STARTUP_ENV)
    await wait_for_stored_texts(database_path, active)
    assert get_history_queries(server, emptied) == []


async def test_audit_resumes_from_its_checkpoint_after_a_kill(
    server, guild, launch_bot, database_path, execute_sql
):
    bot = await launch_bot(**FAST_STARTUP_ENV)
    channel, messages = await create_old_channel(server, guild, 350)
    assert await bot.stop() == 0
    server.delete_message(messages[340])
    server.delete_message(messages[10])
    fault = server.faults.block_response(get_history_route(channel), skip_count=2)
    bot = await launch_bot(**FAST_STARTUP_ENV)
    await fault.wait_for_request()
    await bot.kill()
    stored_texts = read_stored_texts(database_path, channel)
    assert messages[340].content not in stored_texts
    assert messages[10].content in stored_texts

    blocked_query = get_history_queries(server, channel)[-1]
    clear_requests(server)
    await launch_bot(**FAST_STARTUP_ENV)
    await wait_for_stored_texts(database_path, channel)
    await wait_for_audits(execute_sql)
    assert get_history_queries(server, channel)[0] == blocked_query


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="resource.prlimit requires Linux")
async def test_deletion_lost_to_a_full_disk_is_applied_after_a_restart(
    server, guild, launch_bot, database_path
):
    bot = await launch_bot(**FAST_STARTUP_ENV)
    channel, messages = await create_old_channel(server, guild, 3)
    wal_size = database_path.with_name("mynah.db-wal").stat().st_size
    _, hard_limit = resource.prlimit(bot.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(bot.pid, resource.RLIMIT_FSIZE, (wal_size, hard_limit))
    server.delete_message(messages[0])
    await bot.wait_for_output("Learning will catch up")
    await bot.stop()
    await launch_bot(**FAST_STARTUP_ENV)
    await wait_for_stored_texts(database_path, channel, make_numbered_texts(3)[1:])


async def test_ban_delays_every_history_request_until_retry_after(
    server, guild, launch_bot, database_path
):
    bot = await launch_bot(**FAST_STARTUP_ENV)
    channels = [(await create_old_channel(server, guild, 1))[0] for _ in range(4)]
    assert await bot.stop() == 0
    for channel in channels:
        server.post_message(channel, "posted while the bot was off")
    clear_requests(server)
    # A guild has at most two requests in flight, so both precede the first response.
    server.faults.inject_ban("GET /channels/*/messages", retry_after=2, max_hits=2)
    await launch_bot(**FAST_STARTUP_ENV)
    await asyncio.gather(*(wait_for_stored_texts(database_path, channel) for channel in channels))
    first_time, _, third_time, *_ = get_history_times(server)
    assert third_time - first_time >= 2


async def test_blank_messages_are_blamed_on_the_intent_only_if_it_is_off(server, guild, launch_bot):
    await launch_bot(**FAST_STARTUP_ENV)
    channel = server.add_channel(guild)
    server.seed_history(channel, ["before the themes", *[""] * 150])
    assert "1 new" in await run_train_command(server, channel)

    server.message_content = False
    interaction = server.invoke_command(channel, "train")
    assert "Message Content" in await interaction.wait_for_response()
