"""Learning and forgetting in a loaded channel."""

import asyncio
import shutil
import sys
import time
from statistics import median

from benchmarks.speed.context import CHANNEL_ID, GUILD_ID
from benchmarks.speed.measurement import compute_p99, format_duration, print_table
from bot import snowflakes
from bot.markov.request import SentenceRequest
from bot.models import ChannelRef, Message
from bot.services.container import open_services
from bot.settings import Settings

_REF = ChannelRef(GUILD_ID, CHANNEL_ID)
_UPDATE_COUNT = 500
_OPTED_OUT_USER_ID = 7
_TICK_SECONDS = 0.001


def report_learning(context):
    rows = []
    for size in map(context.scale_size, (2_000, 200_000)):
        database = shutil.copy(context.get_database(size), context.make_path(".db"))
        timings = asyncio.run(_learn_and_forget(database, context.real_messages[:_UPDATE_COUNT]))
        cells = (
            format_duration(average(item)) for item in timings for average in (median, compute_p99)
        )
        rows.append([context.format_size(size), *cells])
    print_table(
        "Learning and forgetting one message",
        f"The commit and the loaded chain's update together, over {_UPDATE_COUNT} messages.",
        ["Messages", "Learn, median", "p99", "Forget, median", "p99"],
        rows,
    )


async def _learn_and_forget(database, chat):
    async with open_services(database, Settings.memory_budget_mb) as services:

        async def time_update(change):
            started = time.perf_counter()
            await change
            await services.corpus_cache.run_with_corpus(
                CHANNEL_ID, lambda corpus: corpus.get_chain()
            )
            return time.perf_counter() - started

        await time_update(services.channels.start_learning(_REF, snowflakes.from_current_time()))
        messages = [
            Message(index, *item) for index, item in enumerate(chat, snowflakes.from_current_time())
        ]
        return (
            [await time_update(services.ingestor.store_messages(_REF, [m])) for m in messages],
            [
                await time_update(services.deletion.delete_messages(CHANNEL_ID, [m.id]))
                for m in messages
            ],
        )


def report_erasure(context):
    size = context.scale_size(500_000)
    messages = [
        message if index % 50 else message._replace(author=_OPTED_OUT_USER_ID)
        for index, message in enumerate(context.get_messages(size))
    ]
    sys.setswitchinterval(0.001)  # As the bot sets it.
    erased, *seconds = asyncio.run(_opt_out(context.create_database(messages)))
    print_table(
        "Erasing one member",
        """An opt-out in a loaded channel, in which every fiftieth message is that member's. It
        includes zeroing the text on disk. A stall is how late a 1 ms timer fires. One run.""",
        ["Messages", "Erased", "Until erased", "Until the next sentence", "Longest loop stall"],
        [[context.format_size(size), f"{erased:,}", *map(format_duration, seconds)]],
    )


async def _opt_out(database):
    stalls = []

    async def record_stalls():
        while True:
            due = time.perf_counter() + _TICK_SECONDS
            await asyncio.sleep(_TICK_SECONDS)
            stalls.append(time.perf_counter() - due)

    async with open_services(database, Settings.memory_budget_mb) as services:
        await services.sentences.generate_sentences(_REF, SentenceRequest())
        monitor, started = asyncio.create_task(record_stalls()), time.perf_counter()
        erased = await services.deletion.opt_out(GUILD_ID, _OPTED_OUT_USER_ID)
        until_erased = time.perf_counter() - started
        await services.sentences.generate_sentences(_REF, SentenceRequest())
        monitor.cancel()
        return erased, until_erased, time.perf_counter() - started, max(stalls)
