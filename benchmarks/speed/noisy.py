"""One server's answers while another server does the most expensive things that it can."""

import asyncio
import json
import string
import time
from contextlib import suppress
from itertools import count, cycle, islice

from benchmarks.speed.bot_process import (
    TIMEOUT_SECONDS,
    invoke_command,
    prepare_server,
    run_bot,
    wait_for_response,
)
from benchmarks.speed.context import ChatMessage
from benchmarks.speed.measurement import (
    NoResponseError,
    format_duration,
    format_spread,
    print_table,
)
from tests.loopback import Upload, wait_until

_COMMANDS_PER_SECOND = 10
_SPAM = [ChatMessage(1, "lol " * 490)] * 30


def report_timings(context):
    seconds = 2 if context.options.quick else 20
    sizes = context.scale_size(20_000), context.scale_size(1_000_000)
    print_table(
        "One server against another",
        f"""The real process. One server repeats each case for {seconds} s, and its large channel
        has {context.format_size(sizes[1])} messages. Meanwhile another server gets
        {_COMMANDS_PER_SECOND} `/generate` a second in a loaded channel of {sizes[0]:,} messages.
        SIGTERM is sent while the case is still running.""",
        ["Case", "The other server: median, p99, slowest", "Rounds finished", "SIGTERM to exit"],
        asyncio.run(_measure_cases(context, *sizes, seconds)),
    )


class NoisyGuild:
    """Each `run_` method is one round of a case."""

    def __init__(self, context, server, database, large_size):
        self._server, self._guild = server, server.add_guild()
        self._large, *self._spam_channels = (server.add_channel(self._guild) for _ in range(4))
        context.import_messages(
            database, context.get_messages(large_size), self._guild.id, self._large.id
        )
        for channel in self._spam_channels:
            context.import_messages(database, _SPAM, self._guild.id, channel.id)
        flags = json.dumps({"text": "🇫🇷" * context.scale_size(250_000)}, ensure_ascii=False)
        self._flags = Upload("flags.jsonl", flags.encode())
        letters = islice(cycle(string.ascii_lowercase), context.scale_size(5_000_000))
        self._letters = Upload("letters.txt", "\n".join(letters).encode())

    async def start_learning(self):
        await wait_for_response(
            self._server.invoke_command(self._large, "train", limit=1), "already known"
        )

    async def run_nothing(self):
        await asyncio.Event().wait()

    async def run_opt_out(self):
        server, channel, member = self._server, self._large, self._guild.member
        opt_in = server.invoke_command(channel, "privacy optin", invoker=member)
        await wait_for_response(opt_in, "opted")
        server.post_message(channel, "one more message", author=member)
        opt_out = server.invoke_command(channel, "privacy optout", invoker=member)
        await wait_for_response(opt_out, "opted out")

    async def run_spam(self):
        await self._generate_all(self._spam_channels * 10, count=5)

    async def run_letters_load(self):
        await self._generate_all([self._large], mode="letters")

    async def run_flag_upload(self):
        await self._upload_and_generate(self._flags)

    async def run_letter_upload(self):
        await self._upload_and_generate(self._letters)

    async def _upload_and_generate(self, upload):
        channels = [self._server.add_channel(self._guild) for _ in range(2)]
        for channel in channels:
            training = self._server.invoke_command(channel, "train", file=upload)
            await wait_until(
                lambda training=training: _is_training_finished(training), "/train", TIMEOUT_SECONDS
            )
        await self._generate_all(channels)

    async def _generate_all(self, channels, **options):
        interactions = [invoke_command(self._server, c, "generate", **options) for c in channels]
        for interaction in interactions:
            with suppress(NoResponseError):
                await wait_for_response(interaction)


_CASES = {
    "Nothing": NoisyGuild.run_nothing,
    "Opt in, post one message, opt out": NoisyGuild.run_opt_out,
    "30 `/generate count:5` in 3 channels of `lol` x 490": NoisyGuild.run_spam,
    "`/generate mode:letters` in the large channel, cold at first": NoisyGuild.run_letters_load,
    "Upload 250,000 flags to two channels, and `/generate`": NoisyGuild.run_flag_upload,
    "Upload 10 MB of one-letter lines, likewise": NoisyGuild.run_letter_upload,
}


def _is_training_finished(interaction):
    message = interaction.message
    return message and (message.ephemeral or "Finished" in message.text)


async def _measure_cases(context, size, large_size, seconds):
    rows = []
    async with prepare_server(context, [context.get_messages(size)]) as (server, database, [other]):
        noisy_guild = NoisyGuild(context, server, database, large_size)
        for name, run_round in _CASES.items():
            async with run_bot(server, database) as bot:
                await noisy_guild.start_learning()
                await wait_for_response(invoke_command(server, other, "generate"))
                finished_rounds = []
                noise = asyncio.create_task(_repeat_round(noisy_guild, run_round, finished_rounds))
                latencies = await _measure_latencies(server, other, seconds)
                if noise.done():
                    noise.result()
                started = time.monotonic()
                assert await bot.stop() == 0, bot.output
                stop_duration = format_duration(time.monotonic() - started)
                noise.cancel()
            rows.append([name, format_spread(latencies), len(finished_rounds), stop_duration])
    return rows


async def _repeat_round(noisy_guild, run_round, finished_rounds):
    for round_number in count():
        await run_round(noisy_guild)
        finished_rounds.append(round_number)


async def _measure_latencies(server, channel, seconds):
    interactions = []
    for _ in range(seconds * _COMMANDS_PER_SECOND):
        await asyncio.sleep(1 / _COMMANDS_PER_SECOND)
        interactions.append(invoke_command(server, channel, "generate"))
    return [await wait_for_response(interaction) for interaction in interactions]
