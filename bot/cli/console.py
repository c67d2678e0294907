"""Exit codes, results on stdout and diagnostics on stderr. Control characters are escaped."""

import io
import json
import os
import re
import sys
from typing import TextIO

from bot.errors import BadInputError

EXIT_NO_RESULT = 1
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130

_CONTROL_PATTERN = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def configure_streams() -> None:
    """Use UTF-8 for pipes and files. A terminal keeps its encoding, with ? for other characters."""
    # A stream is None if the shell has closed its file descriptor.
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")


def print_result(*lines: str) -> bool:
    """Print `lines` on stdout. Return False if the reader has closed the pipe."""
    try:
        _write_escaped(sys.stdout, "".join(f"{line}\n" for line in lines))
    except OSError as error:
        # Redirect stdout, or Python's flush at exit fails with the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # A broken pipe is normal, as with `| head`.
            raise BadInputError(f"The output cannot be written: {error.strerror}.") from error
        return False
    return True


def print_json(value: object) -> None:
    print_result(json.dumps(value, ensure_ascii=False))


def print_diagnostic(text: str) -> None:
    _write_escaped(sys.stderr, f"{text}\n")


def escape_control_characters(text: str) -> str:
    """Replace control characters other than newline with JSON-style Unicode escapes."""
    return _CONTROL_PATTERN.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _write_escaped(stream: TextIO, text: str) -> None:
    print(escape_control_characters(text), end="", file=stream, flush=True)
