"""Streams a JSON document through ijson, enforces the limits, and locates syntax errors."""

from collections.abc import Callable, Iterator
from itertools import accumulate, islice
from typing import Any

lazy import ijson

from bot.errors import BadInputError
from bot.importers.input_file import (
    MAX_JSON_DEPTH,
    MAX_JSON_ENTRY_BYTES,
    REEXPORT_HINT,
    SUPPORTED_FORMATS_HINT,
    InputFile,
)

_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_CHANGES = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}


class DepthTracker:
    """Tracks the nesting depth of JSON across chunks, because the parsers do not limit it."""

    def __init__(self) -> None:
        self._depth = 0
        self._carry = b""  # The quote of an unterminated string and a trailing backslash, if any.

    def scan_chunk(self, chunk: bytes) -> int:
        """Consume the next `chunk`, and return the maximum depth within it."""
        chunk = (self._carry + chunk).replace(b"\\\\", b"").replace(b'\\"', b"")
        # The segments at even indexes are outside strings.
        segments = chunk.translate(None, _NON_STRUCTURAL_BYTES).replace(b'""', b"").split(b'"')
        self._carry = b'"' * (len(segments) % 2 == 0) + b"\\" * chunk.endswith(b"\\")
        changes = map(_DEPTH_CHANGES.__getitem__, b"".join(segments[::2]))
        depths = list(accumulate(changes, initial=self._depth))
        self._depth = depths[-1]
        return max(depths)


def make_depth_error(file: InputFile, line_number: int | None = None) -> BadInputError:
    cause = f"the JSON is nested deeper than the limit of {MAX_JSON_DEPTH} levels"
    return file.make_error(cause, SUPPORTED_FORMATS_HINT, line_number)


def iter_events(file: InputFile) -> Iterator[tuple[str, str, Any]]:
    """Yield each ijson (path, event, value) of `file`."""
    return _run_parser(file, lambda results: ijson.parse_coro(results, use_float=True))


def iter_items(file: InputFile, path: str) -> Iterator[Any]:
    """Yield each value of `file` at the ijson prefix `path`."""
    return _run_parser(file, lambda results: ijson.items_coro(results, path, use_float=True))


def _run_parser(file: InputFile, make_parser: Callable[[Any], Any]) -> Iterator[Any]:
    results = ijson.sendable_list()
    parser = make_parser(results)
    depth_tracker = DepthTracker()
    entry_bytes = 0
    line_number = 1
    for chunk_index, chunk in enumerate(file.read_chunks()):
        if depth_tracker.scan_chunk(chunk) > MAX_JSON_DEPTH:
            raise make_depth_error(file)
        try:
            parser.send(chunk)
        except ijson.JSONError, ValueError:
            raise _locate_error(file, chunk_index, line_number) from None
        line_number += chunk.count(b"\n")
        entry_bytes = 0 if results else entry_bytes + len(chunk)
        if entry_bytes > MAX_JSON_ENTRY_BYTES:
            cause = f"one entry is larger than the limit of {MAX_JSON_ENTRY_BYTES:,} bytes"
            raise file.make_error(cause, "Remove that entry and try again.", line_number)
        yield from results
        results.clear()
    try:
        parser.close()
    except ijson.JSONError, ValueError:
        raise file.make_truncation_error(line_number) from None


def _locate_error(file: InputFile, chunk_index: int, first_line_number: int) -> BadInputError:
    """Return the error for the invalid chunk at `chunk_index`, with its line number.

    ijson reports no position, so parse `file` again and send that chunk one line at a time.
    """
    results = ijson.sendable_list()
    parser = ijson.basic_parse_coro(results, use_float=True)
    chunks = file.read_chunks()
    for chunk in islice(chunks, chunk_index):
        parser.send(chunk)
        results.clear()
    lines = next(chunks, b"").splitlines(keepends=True)
    for line_number, line in enumerate(lines, first_line_number):
        try:
            parser.send(line)
        except (ijson.JSONError, ValueError) as error:
            if isinstance(error, UnicodeDecodeError) or "invalid bytes in UTF8" in str(error):
                return file.make_encoding_error(line_number)
            return file.make_error("the JSON is malformed", REEXPORT_HINT, line_number)
    return file.make_error("the JSON is malformed", REEXPORT_HINT)
