"""Prints the tables of docs/performance.md: `make bench CHAT="chat.jsonl ..."`."""

import argparse
import os
import platform
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed import (
    command_line,
    encryption,
    importing,
    load,
    noisy,
    restart,
    sentences,
    server_voice,
    slash,
    startup,
    updates,
)
from benchmarks.speed.context import BenchmarkContext

SECTIONS = {
    "startup": startup.report_timings,
    "sentences": sentences.report_timings,
    "learning": updates.report_learning,
    "erasure": updates.report_erasure,
    "import": importing.report_timings,
    "export": importing.report_large_export,
    "encryption": encryption.report_overhead,
    "cli": command_line.report_timings,
    "slash": slash.report_timings,
    "server": server_voice.report_timings,
    "cold": load.report_cold,
    "load": load.report_load,
    "restart": restart.report_requests,
    "noisy": noisy.report_timings,
}


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    add("--chat", action="append", type=Path, default=[], help="a .jsonl or .jsonl.xz; repeatable")
    add("--unspaced", action="append", type=Path, default=[], help="chat without spaces, likewise")
    add("--quick", action="store_true", help="a fiftieth of every size, to see that it all runs")
    add("--load-seconds", type=int, help="seconds of load for each mode; 300 by default")
    add("--plot", type=Path, default=Path("docs/performance.png"), help="not drawn with --quick")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section called {', '.join(unknown)}")
    if not options.chat:
        parser.error('name real chat, in lines of {"channel", "author", "text"}: CHAT="chat.jsonl"')
    if missing := [str(path) for path in options.chat + options.unspaced if not path.is_file()]:
        parser.error(f"there is no file at {', '.join(missing)}")
    return options


def main():
    options = parse_options()
    with tempfile.TemporaryDirectory(prefix="mynah-bench-") as directory:
        context = BenchmarkContext(options, Path(directory))
        print(
            f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores."
            f" {len(context.real_messages):,} real messages; a channel takes the last ones."
            " A larger channel repeats them with their rarest words respelled, and is synthetic.\n"
        )
        for name in options.sections or SECTIONS:
            started = time.monotonic()
            SECTIONS[name](context)
            print(f"[{name} took {time.monotonic() - started:.0f} s]\n", file=sys.stderr)


main()
