"""Finds the header of a CSV table, and reads its rows."""

import csv
import os
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from bot.importers.input_file import REEXPORT_HINT, InputFile

_DELIMITERS = ",;\t|"
_MAX_HEADER_LINE = 20
_COLUMN_NAME = re.compile(
    r"(?i)(author|user|sender|channel|message)?[ _]?(id|name)|author|user|sender|channel"
    r"|text|message|contents?|body|date|time|timestamp"
)


class CsvHeader(NamedTuple):
    line_number: int
    delimiter: str
    columns: list[str]


def normalize_field_name(name: str) -> str:
    return re.sub(r'[\s"_.-]', "", name).lower()


def has_table_extension(file: InputFile) -> bool:
    return file.name.lower().endswith((".csv", ".tsv"))


def iter_header_candidates(lines: list[str]) -> Iterator[CsvHeader]:
    """Yield each of the first `lines` as a header, once for each delimiter."""
    for line_number, line in enumerate(lines[:_MAX_HEADER_LINE], 1):
        for delimiter in _DELIMITERS:
            columns = list(map(normalize_field_name, line.split(delimiter)))
            yield CsvHeader(line_number, delimiter, columns)


def iter_rows(file: InputFile, header: CsvHeader) -> Iterator[tuple[int, list[str]]]:
    """Yield (first line number, cells) for each non-empty row after `header`."""
    lines = (line + "\n" for line in islice(file.read_lines(), header.line_number, None))
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line_number = header.line_number + 1
    row = header.columns
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line_number, row
            line_number = header.line_number + reader.line_num + 1
    except csv.Error:
        cause = "a quoted value is malformed, or the file is cut short"
        raise file.make_error(cause, REEXPORT_HINT, line_number) from None
    # A spreadsheet may omit trailing empty cells, so a short last row indicates truncation only if
    # it has no line ending.
    if any(row) and len(row) < len(header.columns):
        file.stream.seek(-1, os.SEEK_END)
        if file.stream.read(1) not in b"\r\n":
            raise file.make_truncation_error(line_number - 1)


def is_table(file: InputFile, lines: list[str]) -> bool:
    """Return whether `lines`, the non-blank head of `file`, are rows of delimited cells."""
    has_extension = has_table_extension(file)
    if has_extension and _COLUMN_NAME.fullmatch(lines[0].strip('"')):
        return True
    return any(_has_regular_rows(lines, delimiter, has_extension) for delimiter in _DELIMITERS)


def _has_regular_rows(lines: list[str], delimiter: str, has_extension: bool) -> bool:
    """Return whether `lines` are rows of cells separated by `delimiter`.

    Chat also contains commas, but their count varies by line and a space follows them.
    """
    try:
        rows = list(islice(csv.reader(lines, delimiter=delimiter), 200))
    except csv.Error:
        return False
    # A title may precede the header.
    header_index = next((i for i, row in enumerate(rows[:5]) if sum(map(bool, row)) > 1), None)
    if header_index is None:
        return False
    header, rows = rows[header_index], rows[header_index:]
    full_rows = [row for row in rows if len(row) == len(header)]
    known_column_count = sum(1 for cell in header if _COLUMN_NAME.fullmatch(cell.strip()))
    if known_column_count == len(header):
        return len(full_rows) > 1 or header_index == 0
    if len(full_rows) < max(2, 0.8 * len(rows)):
        return False
    if sum(row[1].startswith(" ") for row in full_rows) > len(full_rows) / 2:
        return False
    return has_extension or known_column_count > 0 or len(full_rows) * (len(header) - 1) >= 12
