"""Every slash command, through the real process, from the interaction to its response."""

import asyncio
import sys
from statistics import median

from benchmarks.speed.bot_process import invoke_command, prepare_server, run_bot, wait_for_response
from benchmarks.speed.context import find_top_authors, sample_seeds
from benchmarks.speed.measurement import NoResponseError, print_columns
from bot.names.themes import load_bundled_examples
from tests.loopback import Upload, User

_RUN_COUNT = 9
_HISTORY_SIZE = 5_000
_SLASH_COMMAND = _SUBCOMMAND = 1


def report_timings(context):
    print_columns(
        "Slash commands",
        f"""The real process against a mock Discord server on 127.0.0.1, from the event to the
        answer sent. Commands that read show the median of {_RUN_COUNT} runs; a first use,
        and commands that write, show one run. `/train` reads up to {_HISTORY_SIZE:,} messages with
        no rate limit. `/forget` adds up its question and its Erase button. Members are among the
        three busiest.""",
        {
            name: asyncio.run(_time_all(context, chat))
            for name, chat in context.get_channels().items()
        },
    )


class CommandTimer:
    def __init__(self, server, channel):
        self.server, self.channel = server, channel
        self.seconds, self._used = {}, set()

    async def time_once(self, label, expected_text="", **options):
        """Run, as the owner unless `invoker` is given, the command that `label` starts with."""
        interaction = self.server.invoke_command(
            self.channel, self._register_command(label), **options
        )
        await self.time_action(label, lambda _: interaction, expected_text, runs=1)
        return interaction.message

    async def time_repeatedly(self, label, expected_text="", **options):
        """Time a command several times. An option given as a list has one value for each run."""

        def send_interaction(run):
            run_options = {k: v[run] if isinstance(v, list) else v for k, v in options.items()}
            return invoke_command(
                self.server, self.channel, self._register_command(label), **run_options
            )

        await self.time_action(label, send_interaction, expected_text)

    async def time_action(self, label, send_interaction, expected_text="", runs=_RUN_COUNT):
        durations = []
        for run in range(runs):
            try:
                durations.append(await wait_for_response(send_interaction(run), expected_text))
            except NoResponseError as error:
                print(f"{label}: {error}", file=sys.stderr)
        self.seconds[label] = median(durations) if durations else None

    async def time_with_confirmation(self, label, **options):
        prompt = await self.time_once(label, "Erase", **options)
        self.seconds[label] += await wait_for_response(
            self.server.click_button(prompt, "Erase"), "Erased"
        )

    def find_untimed_commands(self):
        synced = set()
        for command in self.server.commands:
            if command["type"] != _SLASH_COMMAND:  # A context menu calls the same services.
                continue
            parts = [o["name"] for o in command.get("options", ()) if o["type"] == _SUBCOMMAND]
            synced.update([f"{command['name']} {part}" for part in parts] or [command["name"]])
        return synced - self._used

    def _register_command(self, label):
        command = label.removeprefix("/").split(",")[0]
        self._used.add(command)
        return command


async def _time_all(context, messages):
    async with prepare_server(context, [messages]) as (server, database, [channel]):
        members = [User("member", id=author) for author in find_top_authors(messages, 3)]
        channel.guild.members.update((member, []) for member in members)
        words = sample_seeds(messages, _RUN_COUNT)
        async with run_bot(server, database):
            timer = CommandTimer(server, channel)
            await _time_sentences(timer, words, *members[:2])
            await _time_names(timer)
            await _time_learning(timer, context, messages[-_HISTORY_SIZE:])
            await _time_settings(timer)
            await _time_erasing(timer, words[0], members)
    assert not timer.find_untimed_commands(), f"Not timed: {timer.find_untimed_commands()}"
    return timer.seconds


async def _time_sentences(timer, words, member, second_member):
    server, channel = timer.server, timer.channel
    answer = await timer.time_once("/generate, first use")
    await timer.time_repeatedly("/generate")
    await timer.time_repeatedly("/generate, seed", seed=words)
    await timer.time_repeatedly("/generate, count 5", count=5)
    await timer.time_repeatedly("/generate, coherent", mode="coherent")
    await timer.time_repeatedly("/generate, classic", mode="classic")
    await timer.time_once("/generate, letters, first use", mode="letters")
    await timer.time_repeatedly("/generate, letters", mode="letters")
    await timer.time_once("/generate, user, first use", user=member)
    await timer.time_repeatedly("/generate, user", user=member)
    await timer.time_action("Again", lambda _: server.click_button(answer, "Again"))
    await timer.time_action(
        "Sources", lambda _: server.click_button(answer, "Sources"), "came from"
    )
    await timer.time_action(
        "Autocomplete of a seed",
        lambda run: server.request_autocomplete(channel, "generate", "seed", words[run][: run % 4]),
    )
    await timer.time_repeatedly("/chain", seed=words)
    await timer.time_repeatedly("/chain, letters", seed=words, mode="letters")
    await timer.time_once("/chain, graph, first use", seed=words[0], view="graph")
    await timer.time_repeatedly("/chain, graph", seed=words, view="graph")
    await timer.time_repeatedly("/generate, second_user", user=member, second_user=second_member)
    await timer.time_repeatedly("/dialogue")
    await timer.time_once("/quiz play")
    await timer.time_once("/quiz scores", "score")
    await timer.time_repeatedly("/stats", "messages")
    await timer.time_repeatedly("/help", "/generate")


async def _time_names(timer):
    for theme in ("fantasy", "channel"):
        await timer.time_once(f"/name, {theme}, first use", theme=theme)
        await timer.time_repeatedly(f"/name, {theme}", theme=theme)
    await timer.time_action(
        "Autocomplete of a theme",
        lambda _: timer.server.request_autocomplete(timer.channel, "name", "theme", "d"),
    )
    examples = Upload("names.txt", "\n".join(load_bundled_examples("dwarf")).encode())
    await timer.time_once("/theme add", "Added", name="ours", file=examples)
    await timer.time_once("/theme remove", "Removed", name="ours")


async def _time_learning(timer, context, messages):
    timer.server.seed_history(timer.channel, [message.text for message in messages])
    await timer.time_once("/train", "already known", limit=_HISTORY_SIZE)
    upload = Upload("chat.jsonl", context.write_json_lines(messages, with_ids=False).read_bytes())
    await timer.time_once("/train, file", "already known", file=upload)
    await timer.time_once("/generate, after the file")


async def _time_settings(timer):
    await timer.time_once("/settings show", "Settings")
    await timer.time_once("/settings learning", enabled=False)
    await timer.time_once("/settings replies", "Learning", chance=0)
    await timer.time_once("/settings retention", "erased", days=3650)
    await timer.time_once("/settings block", "Blocked", word="grobnar")
    await timer.time_once("/settings unblock", "Unblocked", word="grobnar")
    await timer.time_once("/settings blocked", "Blocked")
    await timer.time_once("/settings filter", "filter", enabled=True)
    await timer.time_once("/settings gifs", "GIFs", enabled=False)
    await timer.time_once("/settings voice", "classic", mode="classic")
    await timer.time_once("/settings reset", "Learning")
    await timer.time_once("/settings ignore", "no longer", user=timer.channel.guild.member)
    await timer.time_once("/settings unignore", "again", user=timer.channel.guild.member)


async def _time_erasing(timer, phrase, members):
    await timer.time_once("/privacy export", "of yours stored", invoker=members[0])
    await timer.time_with_confirmation("/forget phrase", phrase=phrase)
    await timer.time_once("/privacy optout", "opted out", invoker=members[0])
    await timer.time_once("/privacy optin", "opted in", invoker=members[0])
    await timer.time_with_confirmation("/forget user", user=members[-1])
    await timer.time_with_confirmation("/forget channel")
