"""The `import`, `stats` and `forget` commands.

Their docstrings are the --help text.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from bot.cli import console, options
from bot.errors import BadInputError, NoDatabaseError
from bot.text.plurals import format_count
lazy from bot.cli.inputs import open_input, run_with_services
lazy from bot.importers.detection import parse_file
lazy from bot.markov.corpus import Corpus
lazy from bot.markov.queries import CorpusStats, get_corpus_stats
lazy from bot.models import ChannelState, MessageCounts, MessageTotals
lazy from bot.services.container import Services
lazy from bot.services.file_import import resolve_destination
lazy from bot.services.operator_deletion import DeletionOutcome

# The JSON object that `mynah stats --json` prints.
type StatsReport = dict[str, Any]


@click.command("import")
@click.argument("paths", type=options.input_path_type, nargs=-1, required=True, metavar="FILE...")
@options.make_id_option("--channel", "Where to, unless the file says.")
@options.make_id_option("--guild", "The channel's server.")
@options.encoding_option
def import_files(
    paths: tuple[Path, ...], channel_id: int | None, guild_id: int | None, encoding: str | None
) -> None:
    """Store files' messages, each file whole or not at all.

    A FILE is a chat export or log, CSV, JSON, subtitles or text. - is standard input.
    """
    rejected_count = 0
    for path in paths:
        try:
            console.print_result(f"{path}: {_import_file(path, channel_id, guild_id, encoding)}")
        except BadInputError as error:
            rejected_count += 1
            message = str(error)
            console.print_diagnostic(
                message if message.startswith(str(path)) else f"{path}: {message}"
            )
        except KeyboardInterrupt:
            console.print_diagnostic(f"Stopped. Nothing of {path} was stored.")
            raise
    if rejected_count:
        console.print_diagnostic(f"{rejected_count} of {len(paths)} not stored.")
        sys.exit(console.EXIT_BAD_INPUT)


def _import_file(
    path: Path, channel_id: int | None, guild_id: int | None, encoding: str | None
) -> str:
    """Import `path` and return a one-line summary."""
    with open_input(path, encoding) as stream, _show_progress_bar(path, stream) as on_progress:
        parsed_file = parse_file(stream, str(path))
        destination = resolve_destination(parsed_file, channel_id, guild_id)

        async def store_messages(services: Services) -> str:
            ref = await services.channels.resolve_ref(destination)
            counts = await services.file_import.import_file(
                parsed_file, ref, on_progress=on_progress
            )
            return f"{counts} ({parsed_file.format_name}, into channel {ref.chain_id})"

        return run_with_services(store_messages, create=True)


@contextmanager
def _show_progress_bar(path: Path, stream: BinaryIO) -> Iterator[Callable[[MessageCounts], None]]:
    """Yield a callback that shows the read position of `stream`, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield lambda counts: None
        return

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[read_count]:,} read"),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    ) as progress:
        size_bytes = os.fstat(stream.fileno()).st_size
        description = console.escape_control_characters(path.name)
        task = progress.add_task(description, total=size_bytes, read_count=0)
        yield lambda counts: progress.update(task, completed=stream.tell(), read_count=counts.total)


@click.command("stats")
@options.channel_option
@options.json_option
def print_stats(channel_id: int | None, as_json: bool) -> None:
    """Show what is stored, in all or for one channel."""

    async def fetch_report(services: Services) -> StatsReport:
        if channel_id is None:
            return await _fetch_database_report(services)
        return await _fetch_channel_report(services, channel_id)

    try:
        report = run_with_services(fetch_report)
    except NoDatabaseError as error:
        console.print_diagnostic(str(error))
        report = _build_empty_report(channel_id)
    if as_json:
        console.print_json(report)
    else:
        channel_reports = report.pop("by_channel", ())
        channel_lines = [", ".join(_format_fields(fields)) for fields in channel_reports]
        console.print_result(*_format_fields(report), *channel_lines)


async def _fetch_database_report(services: Services) -> StatsReport:
    channel_reports: list[StatsReport] = [
        {
            "channel": str(state.id),
            "guild": state.guild_id and str(state.guild_id),
            "learning": state.learning,
            "messages": (await services.channels.get_totals(state.id)).message_count,
        }
        for state in await services.channels.list_states()
    ]
    return _build_database_report(await services.channels.get_totals(), channel_reports)


async def _fetch_channel_report(services: Services, channel_id: int) -> StatsReport:
    ref = await services.channels.locate_channel(channel_id)
    totals, corpus_stats = await services.sentences.get_stats(ref)
    state = await services.channels.get_state(ref.chain_id)
    return _build_channel_report(totals, corpus_stats, state)


def _build_empty_report(channel_id: int | None) -> StatsReport:
    totals = MessageTotals(message_count=0, author_count=0, channel_count=0, imported_count=0)
    if channel_id is None:
        return _build_database_report(totals, [])
    corpus_stats = get_corpus_stats(Corpus.from_messages([]))
    return _build_channel_report(totals, corpus_stats, ChannelState(channel_id))


def _build_database_report(
    totals: MessageTotals, channel_reports: list[StatsReport]
) -> StatsReport:
    return {
        "messages": totals.message_count,
        "authors": totals.author_count,
        "channels": totals.channel_count,
        "from_files": totals.imported_count,
        "by_channel": channel_reports,
    }


def _build_channel_report(
    totals: MessageTotals, corpus_stats: CorpusStats, state: ChannelState
) -> StatsReport:
    return {
        "messages": totals.message_count,
        "authors": totals.author_count,
        "from_files": totals.imported_count,
        "messages_in_use": corpus_stats.message_count,
        "words": corpus_stats.word_count,
        "vocabulary": corpus_stats.vocabulary_size,
        "memory_bytes": corpus_stats.nbytes,
        "learning": state.learning,
    }


def _format_fields(report: StatsReport) -> list[str]:
    return [
        f"{key.replace('_', ' ')}: {'unknown' if value is None else value}"
        for key, value in report.items()
    ]


@click.command("forget")
@options.make_user_option("This author's messages, in every server.")
@options.make_id_option("--channel", "This channel or thread.")
@options.make_id_option("--guild", "This whole server.")
def forget_messages(
    author_ids: tuple[int, ...] | None, channel_id: int | None, guild_id: int | None
) -> None:
    """Erase a member's messages, a channel or a server."""
    if [author_ids, channel_id, guild_id].count(None) != 2:
        raise BadInputError("Give exactly one of --user, --channel and --guild.")

    async def delete_messages(services: Services) -> DeletionOutcome:
        if author_ids is not None:
            return await services.operator_deletion.forget_user(*author_ids)
        if channel_id is not None:
            return await services.operator_deletion.forget_channel(channel_id)
        assert guild_id is not None
        return await services.operator_deletion.forget_guild(guild_id)

    async def delete_and_report(services: Services) -> DeletionOutcome:
        outcome = await delete_messages(services)
        if services.deletion.has_uncleared_text:
            console.print_diagnostic(services.deletion.format_notice().strip())
        return outcome

    outcome = run_with_services(delete_and_report)
    for unassigned_id in outcome.unassigned_channel_ids:
        console.print_diagnostic(
            f"Channel {unassigned_id} was imported without a server, so it stays."
            " If it belongs to this one, erase it with --channel."
        )
    if not outcome.deleted_count:
        selected_id = author_ids[0] if author_ids else channel_id or guild_id
        console.print_diagnostic(
            f"No stored message matches the id {selected_id}. Check it:"
            " `mynah stats` lists the stored channels and their servers."
        )
    console.print_result(f"Erased {format_count(outcome.deleted_count, 'message')}.")
