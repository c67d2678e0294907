"""`/generate scope:server` in a guild with many channels, through the real process."""

import asyncio
from statistics import median

from benchmarks.speed.bot_process import invoke_command, prepare_server, run_bot, wait_for_response
from benchmarks.speed.context import sample_seeds
from benchmarks.speed.measurement import NoResponseError, compute_p99, format_duration, print_table

_CHANNEL_COUNT = 50
_CALL_COUNT = 200


def report_timings(context):
    size = context.scale_size(1_000_000)
    print_table(
        f"The server's voice, at {context.format_size(size)} messages",
        f"""The real process under the default memory budget, with {_CHANNEL_COUNT} channels of
        equal size that have each been used once. {_CALL_COUNT} calls of `/generate scope:server`.
        Each seed is a different word met at random in the text.""",
        ["", "Median", "p99", "Answered"],
        asyncio.run(_measure_responses(context, context.get_messages(size))),
    )


async def _measure_responses(context, messages):
    size = len(messages) // _CHANNEL_COUNT
    chats = [messages[index * size : (index + 1) * size] for index in range(_CHANNEL_COUNT)]
    option_sets = {
        "Unseeded": [{}] * _CALL_COUNT,
        "Seeded": [{"seed": seed} for seed in sample_seeds(messages, _CALL_COUNT)],
    }
    rows = []
    async with (
        prepare_server(context, chats) as (server, database, channels),
        run_bot(server, database),
    ):
        for channel in channels:
            await wait_for_response(invoke_command(server, channel, "generate"))
        for label, calls in option_sets.items():
            durations, failure_count = [], 0
            for options in calls:
                call = invoke_command(server, channels[0], "generate", scope="server", **options)
                try:
                    await wait_for_response(call)
                except NoResponseError:
                    failure_count += 1
                durations.append(call.response_latency)
            cells = (format_duration(statistic(durations)) for statistic in (median, compute_p99))
            rows.append([label, *cells, f"{1 - failure_count / len(calls):.0%}"])
    return rows
