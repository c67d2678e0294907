"""Measures time and memory, and prints the results as Markdown tables."""

import inspect
import json
import math
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

_CHECKOUT = Path(__file__).parents[2]

# The peak that wait4 reports starts from the parent's size, so the child reads its own.
_RUN_MODULE = """
import atexit, runpy, sys
atexit.register(lambda: sys.stderr.write(open("/proc/self/status").read()))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


class NoResponseError(Exception):
    """Mynah explained why there is no result, so there is no time to report."""


class ProcessResult(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str


def run_module(module, *arguments, directory, **settings):
    """Time a module as a whole process, with `settings` as its only configuration."""
    command = [sys.executable, "-c", _RUN_MODULE, module, *map(str, arguments)]
    inherited = {
        name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ
    }
    env = inherited | {"PYTHONPATH": str(_CHECKOUT)} | settings
    started = time.perf_counter()
    completed = subprocess.run(
        command, cwd=directory, env=env, capture_output=True, encoding="utf-8"
    )
    seconds = time.perf_counter() - started
    if completed.returncode:
        stderr = completed.stderr.split("Name:")[0]
        has_no_result = completed.returncode == 1 and "Traceback" not in stderr
        raise (NoResponseError if has_no_result else RuntimeError)(f"{arguments}: {stderr}")
    return ProcessResult(seconds, _parse_memory_field(completed.stderr, "VmHWM"), completed.stdout)


def run_mynah(*arguments, database):
    return run_module("bot", *arguments, directory=database.parent, DATABASE_PATH=str(database))


def run_baseline(*arguments, directory):
    return run_module("benchmarks.speed.baselines", *arguments, directory=directory)


def read_stats(database, *options):
    return json.loads(run_mynah("stats", "--json", *options, database=database).output)


def measure_median(run, *arguments, runs=3, **options):
    completed = [run(*arguments, **options) for _ in range(runs)]
    return ProcessResult(
        median(r.seconds for r in completed),
        median(r.peak_bytes for r in completed),
        completed[0].output,
    )


def read_memory(pid, field="VmRSS"):
    return _parse_memory_field(Path(f"/proc/{pid}/status").read_text(), field)


def _parse_memory_field(status, name):
    return int(re.search(rf"{name}:\s+(\d+) kB", status)[1]) * 1024


def time_call(function, *arguments):
    """Return the seconds that `function` takes, and its result."""
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def compute_p99(values):
    return sorted(values)[math.ceil(len(values) * 0.99) - 1]


def format_duration(seconds):
    if seconds is None:
        return "no result"
    return (
        f"{_format_number(seconds)} s" if seconds >= 1 else f"{_format_number(seconds * 1000)} ms"
    )


def format_spread(durations):
    return ", ".join(format_duration(f(durations)) for f in (median, compute_p99, max))


def format_megabytes(size):
    return f"{_format_number(size / 2**20)} MB"


def format_ratio(ratio):
    return f"{_format_number(ratio)}x"


def _format_number(number):
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}" if number < 1 else f"{number:.1f}"


def print_table(title, method, headings, rows):
    print(f"## {title}\n\n{inspect.cleandoc(method)}\n")
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


def print_columns(title, method, columns):
    """Print a row for each command. `columns` maps each heading to seconds by command."""
    commands = next(iter(columns.values()))
    rows = [
        [name, *(format_duration(column[name]) for column in columns.values())] for name in commands
    ]
    print_table(title, method, ["Messages", *columns], rows)
