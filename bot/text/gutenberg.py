"""Removes the Project Gutenberg header, credit and licence from a book."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice, takewhile

_MAX_HEADER_LINES = 600
_START = re.compile(r"(?i)\W*\*\*\* ?START OF (THE|THIS) PROJECT GUTENBERG|\*END\*THE SMALL PRINT")
_END = re.compile(r"(?i)\s*(\*\*\* ?)?END OF (THE |THIS )?PROJECT GUTENBERG")
_CREDIT = re.compile(r"(?i)\s*(produced by|(this )?e-?(text|book) (was )?(prepared|produced) by)")


def is_gutenberg(lines: Iterable[str]) -> bool:
    return any(map(_START.match, islice(lines, _MAX_HEADER_LINES)))


def strip_gutenberg(lines: Iterable[str]) -> Iterator[str]:
    """Yield `lines` without the header, credit and licence. Other text is yielded unchanged."""
    remaining_lines = iter(lines)
    header_lines = list(islice(remaining_lines, _MAX_HEADER_LINES))
    remaining_lines = chain(header_lines, remaining_lines)
    if not is_gutenberg(header_lines):
        yield from _take_until_licence(remaining_lines)
    # A file can contain several concatenated books.
    for line in remaining_lines:
        if _START.match(line):
            yield from _take_until_licence(_skip_credit(line, remaining_lines))


def _take_until_licence(lines: Iterator[str]) -> Iterator[str]:
    return takewhile(lambda line: not _END.match(line), lines)


def _skip_credit(start_line: str, lines: Iterator[str]) -> Iterator[str]:
    if not start_line.rstrip().endswith("*"):  # A long title wraps onto a second line.
        next(lines, None)
    first_line = next(filter(str.strip, lines), "")
    return dropwhile(str.strip, lines) if _CREDIT.match(first_line) else chain([first_line], lines)
