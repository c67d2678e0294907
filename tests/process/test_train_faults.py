"""/train under each injected fault. Process startup is slow, so the cases share one process."""

import asyncio
import signal
from datetime import timedelta

from tests.loopback import Upload
from tests.loopback.models import get_current_time
from tests.process.helpers import (
    FAST_STARTUP_ENV,
    get_history_route,
    make_numbered_texts,
    read_stored_texts,
    run_train_command,
    wait_for_bot_message,
    wait_for_stored_texts,
)


async def start_blocked_train(server, guild):
    """Start /train on 350 messages, and block the response for the second page.

    The first page has 99 user messages and the bot's own progress message.
    """
    channel = server.add_channel(guild)
    messages = server.seed_history(channel, make_numbered_texts(350))
    # Skip the access check's request and the first page.
    fault = server.faults.block_response(get_history_route(channel), skip_count=2)
    interaction = server.invoke_command(channel, "train")
    await fault.wait_for_request()
    return channel, messages, fault, interaction


async def check_transient_errors_are_retried(server, guild, database_path):
    channel = server.add_channel(guild)
    server.seed_history(channel, make_numbered_texts(450))
    faults = [
        server.faults.inject_error(get_history_route(channel), 503, max_hits=2),
        server.faults.inject_error(get_history_route(channel), 429, max_hits=6, skip_count=1),
        server.faults.inject_error(get_history_route(channel), 500, skip_count=1),
        server.faults.truncate_response(get_history_route(channel), max_hits=2, skip_count=1),
        server.faults.inject_error(f"GET /channels/{channel.id}/threads/archived/public", 503),
    ]
    assert "450 new" in await run_train_command(server, channel)
    assert all(fault.hit_count == fault.max_hits for fault in faults)
    await wait_for_stored_texts(database_path, channel)


async def check_live_events_override_stale_page(server, guild, database_path):
    channel, messages, fault, interaction = await start_blocked_train(server, guild)
    server.delete_message(messages[200])
    server.edit_message(messages[201], "edited while its page was on its way")
    server.delete_message(messages[300])
    server.dispatch_message_event(messages[300])
    server.post_message(channel, "posted meanwhile")
    await server.invoke_command(channel, "generate").wait_for_response(stable_seconds=0)
    fault.release()
    await interaction.wait_for_response("Finished")
    await wait_for_stored_texts(database_path, channel)


async def check_message_newer_than_first_page_is_kept(server, guild, database_path):
    channel = server.add_channel(guild)
    server.seed_history(channel, make_numbered_texts(5))
    fault = server.faults.block_response(get_history_route(channel), skip_count=1)
    interaction = server.invoke_command(channel, "train")
    await fault.wait_for_request()
    server.post_message(channel, "too new for the page")
    await wait_for_stored_texts(database_path, channel, ["too new for the page"])
    fault.release()
    await interaction.wait_for_response("5 new")
    await wait_for_stored_texts(database_path, channel)


async def check_page_of_deleted_thread_is_discarded(server, guild, database_path):
    channel = server.add_channel(guild)
    thread = server.add_thread(channel)
    server.seed_history(thread, make_numbered_texts(5))
    fault = server.faults.block_response(get_history_route(thread))
    interaction = server.invoke_command(channel, "train")
    await fault.wait_for_request()
    server.delete_channel(thread)
    await server.invoke_command(channel, "stats").wait_for_response(stable_seconds=0)
    fault.release()
    await interaction.wait_for_response("Finished")
    await wait_for_stored_texts(database_path, channel, [])


async def check_progress_is_shown_and_moderator_can_stop(server, guild, database_path):
    channel, _, fault, interaction = await start_blocked_train(server, guild)
    assert ":R> at the latest" in await interaction.wait_for_response(
        "99 of up to 5,000", stable_seconds=0
    )
    second_interaction = server.invoke_command(channel, "train")
    assert "99 of" in await second_interaction.wait_for_response("already running")
    member_click = server.click_button(interaction.message, "Stop", invoker=guild.member)
    assert "Manage Messages" in await member_click.wait_for_response()
    server.click_button(interaction.message, "Stop")
    assert "99 new" in await interaction.wait_for_response("Stopped")
    fault.release()
    assert not interaction.message.buttons
    late_click = server.click_button(second_interaction.message, "Stop")
    assert "no longer running" in await late_click.wait_for_response()
    await wait_for_stored_texts(database_path, channel, make_numbered_texts(350)[251:])


async def check_progress_continues_after_token_expiry(server, guild, database_path):
    channel, _, fault, interaction = await start_blocked_train(server, guild)
    interaction.expire_token()
    await wait_for_bot_message(server, channel, "goes on in a newer message")
    fault.release()
    assert await wait_for_bot_message(server, channel, "350 new") is not interaction.message


async def check_deleted_progress_message_is_replaced(server, guild, database_path):
    channel, _, fault, interaction = await start_blocked_train(server, guild)
    server.delete_message(interaction.message)
    fault.release()
    await wait_for_bot_message(server, channel, "350 new")


async def check_send_permission_is_not_required(server, guild, database_path):
    channel, _, fault, interaction = await start_blocked_train(server, guild)
    server.set_overwrite(channel, server.bot, send_messages=False)
    interaction.expire_token()
    fault.release()
    assert await wait_for_bot_message(server, channel, "350 new") is interaction.message


async def check_lost_access_keeps_stored_messages(server, guild, database_path):
    for permission, name in [("read_message_history", "History"), ("view_channel", "View Channel")]:
        channel, _, fault, interaction = await start_blocked_train(server, guild)
        server.set_overwrite(channel, server.bot, **{permission: False})
        await server.invoke_command(channel, "help").wait_for_response(stable_seconds=0)
        fault.release()
        assert name in await interaction.wait_for_response("199 new")
        await wait_for_stored_texts(database_path, channel, make_numbered_texts(350)[151:])


async def check_forget_channel_cancels_job(server, guild, database_path):
    channel, _, fault, interaction = await start_blocked_train(server, guild)
    confirmation = server.invoke_command(channel, "forget channel")
    await confirmation.wait_for_response(stable_seconds=0)
    server.click_button(confirmation.message, "Erase")
    await wait_for_stored_texts(database_path, channel, [])
    fault.release()
    await interaction.wait_for_response("forgotten")
    assert read_stored_texts(database_path, channel) == []


async def check_stopped_upload_stores_nothing(server, guild, database_path):
    channel, upload = server.add_channel(guild), Upload("chat.txt", b"one line\n")
    download_fault = server.faults.block_response(f"GET /attachments/{upload.id}")
    interaction = server.invoke_command(channel, "train", file=upload)
    await download_fault.wait_for_request()
    server.click_button(interaction.message, "Stop")
    await interaction.wait_for_response("Nothing of the file")
    download_fault.release()
    server.post_message(channel, "learning is still off")
    await server.invoke_command(channel, "stats").wait_for_response()
    assert read_stored_texts(database_path, channel) == []


async def check_archived_threads_are_paged_lazily(server, guild, database_path):
    channel = server.add_channel(guild)
    for age_hours, text in enumerate(make_numbered_texts(205), 1):
        thread = server.add_thread(channel, archived=True)
        timestamp = get_current_time() - timedelta(hours=age_hours)
        server.seed_history(thread, [text], end_time=timestamp)
        thread.archived_at = timestamp
    await run_train_command(server, channel, limit=110)
    await wait_for_stored_texts(database_path, channel, make_numbered_texts(110)[::-1])
    assert sum(f"{channel.id}/threads/archived" in route for route, _ in server.requests) == 2


async def check_concurrent_jobs_and_live_traffic_store_exact_texts(server, guild, database_path):
    channels = [server.add_channel(guild) for _ in range(2)]
    histories = [server.seed_history(channel, make_numbered_texts(1000)) for channel in channels]
    interactions = [server.invoke_command(channel, "train") for channel in channels]
    for index in range(1, 1000, 25):
        for channel, history in zip(channels, histories, strict=True):
            server.delete_message(history[index])
            server.post_message(channel, f"posted after deletion {index}")
        await asyncio.sleep(0.005)
    for channel, interaction in zip(channels, interactions, strict=True):
        await interaction.wait_for_response("Finished")
        await wait_for_stored_texts(database_path, channel)


CASES = [
    check_concurrent_jobs_and_live_traffic_store_exact_texts,
    check_transient_errors_are_retried,
    check_live_events_override_stale_page,
    check_message_newer_than_first_page_is_kept,
    check_page_of_deleted_thread_is_discarded,
    check_progress_is_shown_and_moderator_can_stop,
    check_progress_continues_after_token_expiry,
    check_deleted_progress_message_is_replaced,
    check_send_permission_is_not_required,
    check_lost_access_keeps_stored_messages,
    check_forget_channel_cancels_job,
    check_stopped_upload_stores_nothing,
    check_archived_threads_are_paged_lazily,
]


async def test_train_handles_each_fault(server, launch_bot, database_path):
    guilds = [server.add_guild() for _ in CASES]
    bot = await launch_bot(**FAST_STARTUP_ENV)
    # Each blocked page occupies a slot of the bot's GuildLimiter, so limit the concurrent cases.
    semaphore = asyncio.Semaphore(4)

    async def run_case(case, guild):
        async with semaphore:
            await case(server, guild, database_path)

    async with asyncio.TaskGroup() as group:
        for case, guild in zip(CASES, guilds, strict=True):
            group.create_task(run_case(case, guild))
    assert await bot.stop() == 0
    assert "Traceback" not in bot.output
    assert "Unexpected" not in bot.output


async def test_train_resumes_after_kill_and_stop_button_still_works(
    server, guild, launch_bot, database_path
):
    bot = await launch_bot(**FAST_STARTUP_ENV)
    resumed, _, _, _ = await start_blocked_train(server, guild)
    stopped, _, _, interaction = await start_blocked_train(server, guild)
    await bot.stop(signal.SIGKILL)
    server.faults.clear_faults()
    server.faults.inject_error(get_history_route(stopped), 503, max_hits=None)
    await launch_bot(**FAST_STARTUP_ENV)
    await wait_for_bot_message(server, resumed, "350 new, 0 already known")
    await wait_for_stored_texts(database_path, resumed)
    server.click_button(interaction.message, "Stop")
    await wait_for_bot_message(server, stopped, "Stopped, keeping what was read: 99 new")
