"""Changes on Discord while the bot is stopped, disconnected or unable to write."""

import itertools
import resource
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from tests.loopback import BotProcess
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

_change_numbers = itertools.count()


async def create_trained_channel(server, guild):
    channel = server.add_channel(guild)
    server.seed_history(channel, make_numbered_texts(5))
    await run_train_command(server, channel)
    return channel


def change_messages(server, channel, **options):
    """Edit one message, delete another and post a third."""
    *_, edited, deleted = (
        message for message in channel.messages.values() if not message.author.bot
    )
    server.edit_message(edited, f"edit number {next(_change_numbers)}", **options)
    server.delete_message(deleted, **options)
    server.post_message(channel, f"post number {next(_change_numbers)}", **options)


def count_history_requests(server, channel):
    return sum(route == get_history_route(channel) for route, _ in server.requests)


async def test_restart_catches_up_and_deletes_only_removed_data(
    server, guild, launch_bot, run_cli, database_path, execute_sql, tmp_path
):
    removed_guild, unavailable_guild = server.add_guild(), server.add_guild()
    bot = await launch_bot(**FAST_STARTUP_ENV)
    channel, deleted_channel, hidden_channel = [
        await create_trained_channel(server, guild) for _ in range(3)
    ]
    removed_guild_channel, unavailable_channel = [
        await create_trained_channel(server, parent_guild)
        for parent_guild in (removed_guild, unavailable_guild)
    ]
    kept_thread, deleted_thread = server.add_thread(channel), server.add_thread(channel)
    server.post_message(kept_thread, "in a thread that gets archived")
    last_message = server.post_message(deleted_thread, "in a thread that gets deleted")
    await wait_for_stored_texts(database_path, channel)
    assert await bot.stop() == 0
    assert execute_sql("SELECT synced_to FROM chains WHERE id = ?", channel.id) == [
        (last_message.id,)
    ]

    change_messages(server, channel)
    server.post_message(kept_thread, "posted before it was archived")
    server.update_channel(kept_thread, archived_at=get_current_time())
    server.delete_channel(deleted_thread)
    server.delete_channel(deleted_channel)
    server.set_overwrite(hidden_channel, server.bot, view_channel=False)
    server.remove_guild(removed_guild)
    server.set_available(unavailable_guild, False)
    (tmp_path / "old.txt").write_text("from a channel that is long gone\n")
    assert (await run_cli("import", "old.txt", "--channel", 1234, "--guild", guild.id))[0] == 0

    await launch_bot(**FAST_STARTUP_ENV)
    await wait_for_stored_texts(database_path, channel)
    await wait_for_stored_texts(database_path, deleted_channel, [])
    await wait_for_stored_texts(database_path, removed_guild_channel, [])
    assert (
        read_stored_texts(database_path, hidden_channel)
        == read_stored_texts(database_path, unavailable_channel)
        == make_numbered_texts(5)
    )
    assert execute_sql("SELECT count(*) FROM messages WHERE chain_id = 1234") == [(1,)]

    change_messages(server, hidden_channel)
    server.set_overwrite(hidden_channel, server.bot)
    await wait_for_stored_texts(database_path, hidden_channel)


async def test_no_change_is_lost_after_disconnect_or_guild_outage(
    server, guild, launch_bot, database_path
):
    removed_guild = server.add_guild()
    await launch_bot(**FAST_STARTUP_ENV)
    channel, deleted_channel, removed_guild_channel = [
        await create_trained_channel(server, parent_guild)
        for parent_guild in (guild, guild, removed_guild)
    ]

    request_count = count_history_requests(server, channel)
    server.gateway.drop_connections(resumable=True)
    change_messages(server, channel)
    await wait_for_stored_texts(database_path, channel)
    assert count_history_requests(server, channel) == request_count

    server.set_available(guild, False)
    change_messages(server, channel)
    server.delete_channel(deleted_channel, broadcast=False)
    server.set_available(guild, True)
    await wait_for_stored_texts(database_path, channel)
    await wait_for_stored_texts(database_path, deleted_channel, [])

    # edited_timestamp decreases, so the bot must refetch the message to get the current version.
    message = server.post_message(channel, "first version")
    server.edit_message(message, "second version")
    await wait_for_stored_texts(database_path, channel)
    server.edit_message(message, "third version", broadcast=False)
    message.fields["edited_timestamp"] = (get_current_time() - timedelta(minutes=1)).isoformat()
    server.dispatch_message_event(message, "MESSAGE_UPDATE")
    await wait_for_stored_texts(database_path, channel)

    server.gateway.drop_connections(resumable=False)
    change_messages(server, channel)
    server.remove_guild(removed_guild)
    await wait_for_stored_texts(database_path, channel)
    await wait_for_stored_texts(database_path, removed_guild_channel, [])


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="resource.prlimit requires Linux")
async def test_full_disk_delays_writes_without_data_loss(server, guild, launch_bot, database_path):
    bot = await launch_bot(**FAST_STARTUP_ENV)
    channel, deleted_channel = [await create_trained_channel(server, guild) for _ in range(2)]
    backfill_channel = server.add_channel(guild)
    server.seed_history(backfill_channel, make_numbered_texts(350))
    fault = server.faults.block_response(get_history_route(backfill_channel), skip_count=2)
    server.invoke_command(backfill_channel, "train")
    await fault.wait_for_request()

    original_limits = resource.prlimit(bot.pid, resource.RLIMIT_FSIZE)
    wal_size = database_path.with_name("mynah.db-wal").stat().st_size
    resource.prlimit(bot.pid, resource.RLIMIT_FSIZE, (wal_size, original_limits[1]))
    change_messages(server, channel)
    server.delete_channel(deleted_channel)
    fault.release()
    await bot.wait_for_output("Learning will catch up")
    interaction = server.invoke_command(channel, "generate", seed="number")
    assert "number" in await interaction.wait_for_response(stable_seconds=0)
    assert read_stored_texts(database_path, deleted_channel) == make_numbered_texts(5)

    resource.prlimit(bot.pid, resource.RLIMIT_FSIZE, original_limits)
    await wait_for_bot_message(server, backfill_channel, "350 new")
    await wait_for_stored_texts(database_path, channel)
    await wait_for_stored_texts(database_path, deleted_channel, [])
    assert bot.output.count("Learning will catch up") == 1


async def test_database_lock_delays_writes_without_data_loss(server, guild, database_path):
    # Runs the bot with a database lock timeout of 0.1 s.
    short_timeout_script = (
        "import runpy, bot.storage.database as db; db.LOCK_TIMEOUT_SECONDS = 0.1;"
        "runpy.run_module('bot', run_name='__main__')"
    )
    working_directory = database_path.parents[1]
    async with BotProcess(
        server,
        env=FAST_STARTUP_ENV,
        directory=working_directory,
        program=("-c", short_timeout_script),
    ) as bot:
        await bot.wait_until_ready()
        channel = await create_trained_channel(server, guild)
        with closing(sqlite3.connect(database_path, isolation_level=None)) as lock_connection:
            lock_connection.execute("BEGIN IMMEDIATE")
            change_messages(server, channel)
            await bot.wait_for_output("locked by another program")
            interaction = server.invoke_command(channel, "generate", seed="number")
            assert "number" in await interaction.wait_for_response(stable_seconds=0)
            assert read_stored_texts(database_path, channel) == make_numbered_texts(5)
        await wait_for_stored_texts(database_path, channel)


async def test_process_does_not_delete_guilds_of_another_shard(server, launch_bot, database_path):
    shard_zero_guild, shard_one_guild, removed_guild = [server.add_guild() for _ in range(3)]
    bot = await launch_bot(**FAST_STARTUP_ENV)
    own_channel, other_shard_channel, removed_guild_channel = [
        await create_trained_channel(server, parent_guild)
        for parent_guild in (shard_zero_guild, shard_one_guild, removed_guild)
    ]
    assert await bot.stop() == 0
    server.remove_guild(removed_guild)
    bot = await launch_bot(**FAST_STARTUP_ENV, SHARD_COUNT=2, SHARD_IDS=0)
    await wait_for_stored_texts(database_path, removed_guild_channel, [])
    assert await bot.stop() == 0
    assert (
        read_stored_texts(database_path, own_channel)
        == read_stored_texts(database_path, other_shard_channel)
        == make_numbered_texts(5)
    )
