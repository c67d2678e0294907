"""Every command of `mynah`, as a whole process."""

import asyncio
import shutil
import sys
import time

from benchmarks.speed.context import CHANNEL_ID, GUILD_ID, find_top_authors, sample_seeds
from benchmarks.speed.measurement import (
    NoResponseError,
    format_duration,
    measure_median,
    print_columns,
    print_table,
    read_stats,
    run_mynah,
)
from tests.loopback import BotProcess, LoopbackServer

_STANDALONE_COMMANDS = ("--help", "name fantasy", "name elf --blend orc --count 20", "generate")


def report_timings(context):
    unused = context.make_path(".db")
    print_table(
        "Commands that need no chat",
        "Whole processes, median of 9.",
        ["Command", "Time"],
        [
            [f"`mynah {command}`", format_duration(run.seconds)]
            for command in _STANDALONE_COMMANDS
            for run in [measure_median(run_mynah, *command.split(), database=unused, runs=9)]
        ],
    )
    print_columns(
        "The command line",
        """Whole processes: the median of 3 for commands that read, and one run for those that
        write. `--user` is the busiest author, and `doctor` asks a local mock Discord server.""",
        {
            heading: _time_all(context, messages)
            for heading, messages in context.get_channels().items()
        },
    )


def _time_all(context, messages):
    file, database, backup = (
        context.write_json_lines(messages),
        context.make_path(".db"),
        context.make_path(".db"),
    )
    [seed], [author] = sample_seeds(messages, 1), find_top_authors(messages, 1)
    channel_option, seconds = ("--channel", CHANNEL_ID), {}

    def time_command(label, *arguments, runs=3):
        try:
            run = measure_median(
                run_mynah, label.split()[0], *arguments, database=database, runs=runs
            )
            seconds[label] = run.seconds
        except NoResponseError as error:
            print(error, file=sys.stderr)
            seconds[label] = None

    time_command("import", file, *channel_option, "--guild", GUILD_ID, runs=1)
    time_command("import (already known)", file, *channel_option, runs=1)
    time_command("generate", *channel_option)
    time_command("generate --seed", *channel_option, "--seed", seed)
    time_command("generate --count 100", *channel_option, "--count", 100)
    time_command("generate --mode classic", *channel_option, "--mode", "classic")
    time_command("generate --mode letters", *channel_option, "--mode", "letters")
    time_command("generate --user", *channel_option, "--user", author)
    time_command("generate --from", "--from", file)
    time_command("name --from", "--from", file)
    time_command("chain", seed, *channel_option)
    time_command("chain --mode letters", seed, *channel_option, "--mode", "letters")
    time_command(
        "chain --output", seed, *channel_option, "--output", context.make_path(".png"), runs=1
    )
    time_command("stats")
    time_command("stats --channel", *channel_option)
    time_command("backup", backup, runs=1)
    time_command("restore", backup, runs=1)
    seconds["doctor"] = asyncio.run(_time_doctor(database))
    for option, value in {"--user": author, "--channel": CHANNEL_ID, "--guild": GUILD_ID}.items():
        database = shutil.copy(backup, context.make_path(".db"))
        time_command(f"forget {option}", option, value, runs=1)
        assert read_stats(database)["messages"] < len(messages)
    return {f"`{label}`": elapsed for label, elapsed in seconds.items()}


async def _time_doctor(database):
    async with LoopbackServer() as server:
        started = time.perf_counter()
        async with BotProcess(server, "doctor", env={"DATABASE_PATH": database}) as doctor:
            assert await doctor.wait_for_exit(timeout=300) == 0, doctor.output
            return time.perf_counter() - started
