"""Measures the name generator. Run from the repository's root:

python -m benchmarks.names quality|speed|obscenity
"""

import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from functools import cache
from importlib.resources import files
from string import ascii_lowercase

import click

from bot.errors import NoResultError
from bot.names.definition import remove_joint
from bot.names.generator import generate_names
from bot.names.model import ThemeModel
from bot.names.request import Gender, Kind, NameRequest
from bot.names.themes import list_bundled_themes, load_bundled_examples, load_bundled_lines

app = click.Group()

WELL_FORMED = re.compile(r"(?=.*[aeiouyAEIOUY])(Mac|O')?[A-Z][a-z]+([ '-](Mac)?[A-Za-z][a-z]*)*")
AWKWARD = re.compile(r"(?i)(.)\1\1|[^aeiouy '-]{5}|[aeiou]{4}")


@cache
def load_model(theme):
    model = ThemeModel(load_bundled_lines(theme))
    model.train_sections()
    return model


def list_theme_kinds():
    themes = list_bundled_themes()
    return [(theme, kind) for theme in themes for kind in load_model(theme).definition.kinds]


def generate_theme_names(theme, count, seed, **options):
    request = NameRequest(count=count, random_seed=seed, **options)
    return generate_names([load_model(theme)], request)


def list_examples(theme, kind):
    definition = load_model(theme).definition
    sections = definition.find_sections(kind, Gender.ANY)
    return [remove_joint(name) for section in sections for name in definition.get_examples(section)]


def generate_baseline_names(theme, kind, count):
    from markovname import Generator

    generator = Generator([name.lower() for name in list_examples(theme, kind)], order=3, prior=0)
    return [generator.generate().strip("#").title() for _ in range(count)]


def iter_single_edits(name):
    for index in range(len(name) + 1):
        for letter in ("", *ascii_lowercase):
            yield name[:index] + letter + name[index:]
            yield name[:index] + letter + name[index + 1 :]


@app.command()
def quality():
    """Count, of 1,000 names of each theme and kind, the new, distinct and well-formed ones.

    Also count those of 100 draws of ten in which two names share their last four letters.
    """
    random.seed(0)
    print(f"{'theme':10}{'kind':8}{'ours':>6}{'near-copies':>13}{'markovname':>12}{'shared':>8}")
    for theme, kind in list_theme_kinds():
        examples = {name.lower() for name in load_bundled_examples(theme)}
        own_examples = {name.lower() for name in list_examples(theme, kind)}
        generated = generate_theme_names(theme, 1000, 0, kind=kind)
        good = count_good_names(generated, examples)
        baseline = "-"
        if own_examples:
            baseline = count_good_names(generate_baseline_names(theme, kind, 1000), examples)
        near = sum(not own_examples.isdisjoint(iter_single_edits(n.lower())) for n in generated)
        draws = (generate_theme_names(theme, 10, seed, kind=kind) for seed in range(100))
        shared = sum(len({name[-4:].lower() for name in draw}) < 10 for draw in draws)
        print(f"{theme:10}{kind:8}{good:6}{near:13}{baseline:>12}{shared:8}", flush=True)


def count_good_names(names, examples):
    well_formed = (n for n in names if WELL_FORMED.fullmatch(n) and not AWKWARD.search(n))
    return len(set(map(str.lower, well_formed)) - examples)


def get_cpu_seconds():
    """Return the CPU time of this process and its finished children."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def time_call_ms(action, *arguments, **options):
    start = get_cpu_seconds()
    action(*arguments, **options)
    return (get_cpu_seconds() - start) * 1000


def report_timings(label, times):
    times = sorted(times)
    p99 = times[len(times) * 99 // 100]
    print(
        f"{label}: median {statistics.median(times):.1f} ms, "
        f"99th percentile {p99:.1f}, worst {times[-1]:.1f} (n={len(times)})"
    )


def run_command(arguments, expected_exit):
    command = [sys.executable, "-c", "from bot.cli import main; main()", "name", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != expected_exit or "Traceback" in result.stderr:
        raise RuntimeError(f"mynah name {arguments} exited {result.returncode}: {result.stderr}")


@app.command()
def speed():
    """Measure the CPU time of loading a theme, of requests, and of whole commands."""
    report_timings(
        "load a theme", [time_call_ms(load_model, theme) for theme in list_bundled_themes()]
    )
    generate_theme_names("fantasy", 1, 0)  # Reads the word list, which is part of loading.
    report_timings(
        "twenty full names",
        [
            time_call_ms(generate_theme_names, theme, 20, seed, kind=kind)
            for theme, kind in list_theme_kinds()
            if kind == Kind.FULL
            for seed in range(30)
        ],
    )
    rng = random.Random(0)
    times, satisfied_count = [], 0
    for theme in list_bundled_themes():
        for seed in range(50):
            first, last = rng.sample(list_examples(theme, load_model(theme).definition.kinds[0]), 2)
            request = NameRequest(first[:2], last[-2:], 5, len(first) - 1, len(first) + 2, seed)
            with suppress(NoResultError):
                start = get_cpu_seconds()
                satisfied_count += len(generate_names([load_model(theme)], request)) == 5
            times.append((get_cpu_seconds() - start) * 1000)
    report_timings(f"five constrained names ({satisfied_count} requests met in full)", times)
    for arguments, expected_exit in (
        (["fantasy"], 0),
        (["ship", "--seed", "Qxz", "--ends-with", "a", "--max-length", "20"], 1),
    ):
        times = [time_call_ms(run_command, arguments, expected_exit) for _ in range(10)]
        report_timings(f"mynah name {' '.join(arguments)}", times)


@app.command()
def obscenity():
    """Check 10,000 names of each theme and kind against two lists that the filter does not use.

    Words are also joined, so that a match can span the joint of a full name.
    """
    from wordfilter import Wordfilter

    words = set((files("better_profanity") / "profanity_wordlist.txt").read_text().split("\n"))
    fragments = re.compile("|".join(Wordfilter().blacklist))
    for theme, kind in list_theme_kinds():
        batches = [generate_theme_names(theme, 1000, seed, kind=kind) for seed in range(10)]
        distinct = {name.lower() for batch in batches for name in batch}
        whole = sorted(
            name for name in distinct if not words.isdisjoint([join_letters(name), *name.split()])
        )
        names_by_fragment = defaultdict(list)
        for name in sorted(distinct):
            if matches := fragments.search(join_letters(name)):
                names_by_fragment[matches[0]].append(name)
        print(
            f"{theme} {kind}: {sum(map(len, batches))} names, {len(distinct)} distinct; "
            f"listed words {whole}; fragments",
            {fragment: (len(hits), hits[0]) for fragment, hits in names_by_fragment.items()},
            flush=True,
        )


def join_letters(name):
    return "".join(filter(str.isalpha, name))


if __name__ == "__main__":
    app()
