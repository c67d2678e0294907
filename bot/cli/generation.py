"""The `generate` and `chain` commands. Their docstrings are the --help text."""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click

from bot.cli import console, options
from bot.errors import BadInputError
from bot.markov.request import (
    DEFAULT_MODE,
    LENGTH_HELP,
    MAX_COUNT,
    MAX_ORDER,
    SCORED_MODES,
    Length,
    Mode,
    SeedPosition,
    Sentence,
    SentenceRequest,
)
lazy from bot.cli.inputs import run_with_corpus
lazy from bot.markov.corpus import Corpus
lazy from bot.markov.generation import SentenceStream
lazy from bot.markov.queries import Transition, get_transitions
lazy from bot.markov.visualization import StateNode, build_state_tree, format_dot
lazy from bot.services.graph_image import render_png

_BAR_WIDTH = 24


@click.command("generate")
@options.channel_option
@options.input_paths_option
@options.encoding_option
@click.option("--seed", default="", help="A word or phrase to include.")
@options.make_choice_option(
    "--position", SeedPosition, "Where the seed goes. The default is anywhere."
)
@options.make_choice_option("--mode", Mode, f"How to generate. The default is {DEFAULT_MODE}.")
@options.make_integer_option("--order", f"The plain modes' memory, 1 to {MAX_ORDER}.")
@options.make_choice_option("--length", Length, f"{LENGTH_HELP}.")
@options.make_integer_option(
    "--count", f"How many, up to {MAX_COUNT:,}. The default is 1.", default=1
)
@options.make_user_option("Imitate this author.")
@options.random_seed_option
@options.json_option
def print_sentences(
    channel_id: int | None,
    input_paths: tuple[Path, ...],
    encoding: str | None,
    seed: str,
    position: SeedPosition | None,
    mode: Mode | None,
    order: int | None,
    length: Length | None,
    count: int,
    author_ids: tuple[int, ...] | None,
    random_seed: int | None,
    as_json: bool,
) -> None:
    """Invent sentences from a channel, a file or the sample chat."""
    request = SentenceRequest(
        seed, mode, order, length, count, None, random_seed, position or SeedPosition.ANYWHERE
    )
    if position and not seed.strip():
        raise BadInputError(f"--position {position} applies only to a seed. Give one with --seed.")
    if order is not None and mode in SCORED_MODES:
        console.print_diagnostic(f"--order {order} is ignored, because --mode {mode} has no order.")
    stream = None
    texts: list[str] = []

    def generate_batch(corpus: Corpus, is_blocked: Callable[[str], bool]) -> list[Sentence]:
        nonlocal stream
        if stream is None:
            user_id = _select_author_id(corpus, author_ids) if author_ids else None
            stream = SentenceStream(replace(request, user_id=user_id))
        return stream.generate_batch(corpus, is_blocked)

    def handle_batch(sentences: list[Sentence]) -> bool:
        batch_texts = [sentence.text for sentence in sentences]
        texts.extend(batch_texts)
        return (as_json or console.print_result(*batch_texts)) and len(texts) < count

    run_with_corpus(channel_id, input_paths, encoding, generate_batch, handle_batch)
    if as_json:
        console.print_json({"sentences": texts})


def _select_author_id(corpus: Corpus, author_ids: tuple[int, ...]) -> int:
    """Return the first of `author_ids` that has messages in `corpus`, or else the last."""
    known_ids = (
        candidate for candidate in author_ids[:-1] if len(corpus.get_chain(author_id=candidate))
    )
    return next(known_ids, author_ids[-1])


@click.command("chain")
@click.argument("history")
@options.channel_option
@options.input_paths_option
@options.encoding_option
@options.make_choice_option(
    "--mode", (Mode.CLASSIC, Mode.LETTERS), "Count words (the default) or letters.", Mode.CLASSIC
)
@options.json_option
@click.option(
    "--output",
    "output_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw two steps as a graph, in a .png or .dot file.",
)
def print_transitions(
    history: str,
    channel_id: int | None,
    input_paths: tuple[Path, ...],
    encoding: str | None,
    mode: Mode,
    as_json: bool,
    output_path: Path | None,
) -> None:
    """Show what follows a history, with counts and probabilities.

    HISTORY is the words or letters so far.
    """
    if output_path and output_path.suffix.lower() not in (".png", ".dot"):
        raise BadInputError(f"--output must end in .png or .dot, got {output_path.name!r}.")
    table, tree = run_with_corpus(
        channel_id,
        input_paths,
        encoding,
        lambda corpus, is_blocked: (
            get_transitions(corpus, history, mode, is_blocked),
            output_path and build_state_tree(corpus, history, mode, is_blocked),
        ),
    )
    if output_path and tree:
        _write_graph(tree, output_path)
    if table.is_partial:
        console.print_diagnostic(
            "Counting only the newest messages. Raise MEMORY_BUDGET_MB to count them all."
        )
    if as_json:
        transitions = [transition._asdict() for transition in table.transitions]
        console.print_json({"history": table.history, "total": table.total, "next": transitions})
    else:
        console.print_result(*_format_bar_chart(table.transitions))


def _write_graph(tree: StateNode, path: Path) -> None:
    data = format_dot(tree).encode() if path.suffix.lower() == ".dot" else render_png(tree)
    if data is None:
        console.print_diagnostic(
            f"{path} was not written: the font lacks some of these characters. A .dot file has all."
        )
        return
    try:
        path.write_bytes(data)
    except OSError as error:
        raise BadInputError(f"--output {path} cannot be written: {error.strerror}.") from error


def _format_bar_chart(transitions: list[Transition]) -> list[str]:
    """Return one row per transition. The token is last, because its display width is unknown."""
    bar_character = "█" if str(sys.stdout.encoding).lower().startswith("utf") else "#"
    max_count = max((transition.count for transition in transitions), default=1)
    count_width = len(str(max_count))
    rows = []
    for token, count, probability in transitions:
        bar = bar_character * max(1, round(_BAR_WIDTH * count / max_count))
        label = "(end)" if token is None else json.dumps(token, ensure_ascii=False)
        rows.append(f"{bar:{_BAR_WIDTH}} {probability:6.1%} {count:{count_width}} {label}")
    return rows
