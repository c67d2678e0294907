"""The requests that a restart sends, with many servers and trained channels."""

import asyncio
import time
from datetime import timedelta

from benchmarks.speed.bot_process import TIMEOUT_SECONDS, run_bot
from benchmarks.speed.measurement import format_duration, print_table
from bot.models import ChannelRef, Message
from bot.services.container import open_services
from tests.loopback import LoopbackServer
from tests.loopback.models import generate_snowflake, get_current_time
from tests.loopback.rate_limit import GLOBAL_LIMIT

_GUILD_COUNT = 1_000
_CHANNELS_PER_GUILD = 5
_MESSAGES_PER_CHANNEL = 3
_TRAIN_MESSAGE_COUNT = 1_000
_LATENCY_SECONDS = 0.05


def report_requests(context):
    guild_count, seconds = (_GUILD_COUNT // 50, 3) if context.options.quick else (_GUILD_COUNT, 60)
    rows = [
        [name, *asyncio.run(_measure_restart(context, guild_count, seconds, has_new_messages))]
        for name, has_new_messages in (("Nothing new", False), ("A new message in each", True))
    ]
    print_table(
        f"A restart with {guild_count:,} servers",
        f"""{guild_count * _CHANNELS_PER_GUILD:,} trained channels, on a loopback server that takes
        {_LATENCY_SECONDS * 1000:.0f} ms for a page of history and allows {GLOBAL_LIMIT} requests a
        second. Requests are counted for {seconds} s from the first. Then, with the backlog still
        running, a new channel gets a `/train` of {_TRAIN_MESSAGE_COUNT:,} messages.""",
        ["Channels", "Requests", "Most in a second", "Global 429s", "`/train`"],
        rows,
    )


async def _measure_restart(context, guild_count, seconds, has_new_messages):
    async with LoopbackServer() as server:
        guilds = [server.add_guild() for _ in range(guild_count)]
        channels = [
            server.add_channel(guild) for guild in guilds for _ in range(_CHANNELS_PER_GUILD)
        ]
        database = context.make_path(".db")
        await _store_trained_channels(server, database, channels)
        for channel in channels if has_new_messages else ():
            server.post_message(channel, "posted while the bot was off")
        new_channel = server.add_channel(guilds[-1])
        messages = context.get_messages(_TRAIN_MESSAGE_COUNT)
        server.seed_history(new_channel, [message.text for message in messages])
        server.faults.delay_request("GET /channels/*/messages", _LATENCY_SECONDS)
        rate_limit = server.rate_limit
        rate_limit.is_enforced = True

        async with run_bot(server, database):
            end_time = rate_limit.request_times[0] + seconds
            await asyncio.sleep(end_time - time.monotonic())
            request_count = sum(arrival < end_time for arrival in rate_limit.request_times)
            peak_rate = rate_limit.compute_peak_rate()
            training = server.invoke_command(new_channel, "train")
            await training.wait_for_response("Finished", stable_seconds=0, timeout=TIMEOUT_SECONDS)
        train_duration = format_duration(training.events[-1].elapsed_seconds)
        return f"{request_count:,}", peak_rate, rate_limit.rejected_count, train_duration


async def _store_trained_channels(server, database, channels):
    """Give each of `channels` a short history, and store it as /train would have."""
    texts = [f"message number {index}" for index in range(_MESSAGES_PER_CHANNEL)]
    trained_at = get_current_time() - timedelta(hours=1)
    async with open_services(database, memory_budget_mb=64) as services:
        for channel in channels:
            ref = ChannelRef(channel.guild.id, channel.id)
            history = server.seed_history(channel, texts, end_time=trained_at)
            await services.channels.start_learning(ref, generate_snowflake(trained_at))
            await services.ingestor.store_messages(
                ref,
                [Message(message.id, message.author.id, message.content) for message in history],
            )
