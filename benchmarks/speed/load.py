"""How channels affect one another in the real process: one huge and cold, or many and busy."""

import asyncio
import math
import time
from itertools import cycle
from random import Random
from statistics import mean, median

from benchmarks.speed.bot_process import (
    TIMEOUT_SECONDS,
    invoke_command,
    prepare_server,
    run_bot,
    wait_for_response,
)
from benchmarks.speed.measurement import (
    format_duration,
    format_megabytes,
    format_spread,
    print_table,
    read_memory,
    read_stats,
)
from bot.markov.request import DEFAULT_MODE, Mode, SentenceRequest
from bot.models import ChannelRef
from bot.services.container import open_services
from tests.loopback import wait_until

_CHANNEL_COUNT = 50
_COMMANDS_PER_SECOND = 20
_MESSAGES_PER_COMMAND = 10
_CACHED_FRACTION = 2 / 3
_UNLIMITED_BUDGET_MB = 10**6


def report_cold(context):
    size = context.scale_size(1_000_000)
    print_table(
        f"The first command in a cold channel of {context.format_size(size)} messages",
        """The real process under the default memory budget. Meanwhile a loaded channel of 2,000
        messages is sent `/generate` over and over. One run.""",
        ["", "Measured"],
        asyncio.run(_measure_cold_load(context, size)).items(),
    )


async def _measure_cold_load(context, size):
    chats = [context.get_messages(size), context.get_messages(2_000)]
    async with prepare_server(context, chats) as (server, database, [huge, other]):
        async with run_bot(server, database) as bot:
            baseline = [
                await wait_for_response(invoke_command(server, other, "generate"))
                for _ in range(20)
            ]
            first, concurrent = invoke_command(server, huge, "generate"), []
            while not first.response_latency:
                concurrent.append(
                    await wait_for_response(invoke_command(server, other, "generate"))
                )
                await asyncio.sleep(0.02)
            seconds = await wait_for_response(first)
            peak, after = read_memory(bot.pid, "VmHWM"), read_memory(bot.pid)
        in_use = read_stats(database, "--channel", huge.id)["messages_in_use"]
    return {
        "Acknowledged after": format_duration(first.acknowledgement_latency),
        "Answered after": format_duration(seconds),
        "The other channel's answers before, median": format_duration(median(baseline)),
        f"Its {len(concurrent)} answers meanwhile, median": format_duration(median(concurrent)),
        "Its slowest answer meanwhile": format_duration(max(concurrent)),
        "Messages that the budget holds": f"{in_use:,}{' (all)' if in_use == size else ''}",
        "Resident memory at its peak": format_megabytes(peak),
        "Resident memory afterwards": format_megabytes(after),
    }


def report_load(context):
    size = context.scale_size(20_000)
    seconds = context.options.load_seconds or (10 if context.options.quick else 300)
    columns = asyncio.run(_measure_modes(context, size, seconds))
    print_table(
        "Under load",
        f"""The real process, with {_CHANNEL_COUNT} channels of {size:,} messages and a budget
        that holds {_CACHED_FRACTION:.0%} of their chains and the mode's models. Each channel is
        used once. Then for {seconds} s, channels drawn evenly at random get
        {_COMMANDS_PER_SECOND * _MESSAGES_PER_COMMAND} messages and {_COMMANDS_PER_SECOND}
        `/generate` a second. The mock Discord server shares the machine.""",
        ["", *columns],
        [[name, *(c[name] for c in columns.values())] for name in columns[f"`{DEFAULT_MODE}`"]],
    )


async def _measure_cache_bytes(database, channels, mode):
    """Return the budget that would hold all `channels` after one request in `mode`."""
    async with open_services(database, _UNLIMITED_BUDGET_MB) as services:
        for channel in channels:
            ref = ChannelRef(channel.guild.id, channel.id)
            await services.sentences.generate_sentences(ref, SentenceRequest(mode=mode))
        return services.corpus_cache.nbytes


async def _measure_modes(context, size, seconds):
    text = context.get_messages(max(size, len(context.real_messages)))
    stride = (len(text) - size) // _CHANNEL_COUNT
    chats = [text[n * stride : n * stride + size] for n in range(_CHANNEL_COUNT)]
    columns = {}
    async with prepare_server(context, chats) as (server, original, channels):
        for mode in (DEFAULT_MODE, Mode.COHERENT, Mode.CLASSIC):
            database = original.copy(context.make_path(".db"))
            columns[f"`{mode}`"] = await _measure_load(
                server, database, channels, text, seconds, mode
            )
    return columns


async def _measure_load(server, database, channels, text, seconds, mode):
    cache_bytes = await _measure_cache_bytes(database, channels, mode)
    budget_mb = math.ceil(cache_bytes * _CACHED_FRACTION / 2**20)
    async with run_bot(server, database, MEMORY_BUDGET_MB=budget_mb) as bot:
        for channel in channels:
            training = server.invoke_command(channel, "train", limit=1)
            await wait_for_response(training, "already known")
        idle, before = read_memory(bot.pid), read_stats(database)["messages"]
        for channel in channels:  # Fills the cache, so that only its steady state is measured.
            await wait_for_response(invoke_command(server, channel, "generate", mode=mode.value))
        interactions, resident = await _send_traffic(server, channels, text, seconds, mode, bot.pid)
        await wait_until(lambda: _is_finished(interactions), "the last answers", TIMEOUT_SECONDS)
        peak = read_memory(bot.pid, "VmHWM")
        assert await bot.stop() == 0
    posted = len(interactions) * _MESSAGES_PER_COMMAND
    learned = read_stats(database)["messages"] - before
    acknowledged = [interaction.acknowledgement_latency for interaction in interactions]
    answers = [
        interaction.response_latency
        for interaction in interactions
        if interaction.message and not interaction.message.ephemeral
    ]
    fifth = len(resident) // 5
    return {
        "Acknowledgement: median, p99, slowest": format_spread(acknowledged),
        "Answer: median, p99, slowest": format_spread(answers),
        "Commands answered with a sentence": f"{len(answers):,} of {len(interactions):,}",
        "Messages stored": f"{learned:,} of {posted:,}",
        "Idle process, and the budget": f"{format_megabytes(idle)}, {budget_mb} MB",
        "Peak resident memory": format_megabytes(peak),
        "The idle process plus twice the budget": format_megabytes(idle + 2 * budget_mb * 2**20),
        "Mean resident memory in each fifth of the run": ", ".join(
            format_megabytes(mean(resident[n * fifth : (n + 1) * fifth])) for n in range(5)
        ),
    }


async def _send_traffic(server, channels, text, seconds, mode, pid):
    """Send messages and commands at a fixed rate, whether or not the bot keeps up."""
    rng, messages, interactions, resident = Random(1), cycle(text), [], []
    started = time.monotonic()
    for step in range(seconds * _COMMANDS_PER_SECOND):
        await asyncio.sleep(started + step / _COMMANDS_PER_SECOND - time.monotonic())
        for _ in range(_MESSAGES_PER_COMMAND):
            server.post_message(rng.choice(channels), next(messages).text)
        interactions.append(
            invoke_command(server, rng.choice(channels), "generate", mode=mode.value)
        )
        resident.append(read_memory(pid))
    return interactions, resident


def _is_finished(interactions):
    """An interaction that was acknowledged too late can never be answered."""
    return all(
        interaction.response_latency or (interaction.acknowledgement_latency or 0) > 3
        for interaction in interactions
    )
