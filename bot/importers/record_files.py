"""Reads the entries of a CSV table, a JSON array or JSON Lines, and converts each to a record."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice

from bot.importers import csv_tables, json_stream, prefixes
from bot.importers.csv_tables import CsvHeader
from bot.importers.dates import DateParser
from bot.importers.input_file import MAX_JSON_DEPTH, InputFile
from bot.importers.record_fields import TEXT_FIELDS, DirectMessageError, Entry, get_schema
from bot.importers.records import ParsedFile, Record

_JSON_LINES_HINT = 'Write each line like {"text": "hello", "author": "123"}.'
_SAMPLE_ENTRY_COUNT = 200
# A Slack export names the directory of a DM by its id, and that of a group DM "mpdm-...".
_SLACK_DIRECT_PATH = re.compile(r"(^|[/\\])(D[A-Z\d]{8,}|mpdm-[^/\\]+)[/\\][^/\\]+$")

# Each entry with its number: that of its line, or its position in a JSON array.
type _NumberedEntries = Iterator[tuple[int, Entry]]


def parse_json_lines(file: InputFile) -> ParsedFile:
    def make_error(line_number: int, cause: str) -> Exception:
        return file.make_error(cause, _JSON_LINES_HINT, line_number)

    return _parse_entries(file, "JSON Lines", lambda: _iter_json_lines(file), make_error)


def parse_json_array(file: InputFile) -> ParsedFile:
    def make_error(entry_number: int, cause: str) -> Exception:
        return file.make_error(f"in entry {entry_number}, {cause}", "Correct or remove that entry.")

    return _parse_entries(file, "JSON array", lambda: _iter_json_array(file), make_error)


def parse_csv(file: InputFile, header: CsvHeader) -> ParsedFile:
    def make_error(line_number: int, cause: str) -> Exception:
        return file.make_error(cause, "Correct or remove that row.", line_number)

    return _parse_entries(file, "CSV", lambda: _iter_csv_entries(file, header), make_error)


def find_csv_header(file: InputFile, lines: list[str]) -> CsvHeader | None:
    """Return the header in `lines` that has one of `TEXT_FIELDS`, if they are a table."""
    headers = [
        header
        for header in csv_tables.iter_header_candidates(lines)
        if any(field in header.columns for field in TEXT_FIELDS)
    ]
    if not headers:
        return None
    header = headers[0]
    if len(header.columns) == 1:
        is_first_line = not "".join(lines[: header.line_number - 1]).strip()
        return header if is_first_line and csv_tables.has_table_extension(file) else None
    schema = get_schema(tuple(header.columns))
    table_lines = list(filter(str.strip, lines[header.line_number - 1 :]))
    is_table = schema.author or schema.date or csv_tables.is_table(file, table_lines)
    return header if is_table or csv_tables.has_table_extension(file) else None


def _parse_entries(
    file: InputFile,
    format_name: str,
    iter_entries: Callable[[], _NumberedEntries],
    make_error: Callable[[int, str], Exception],
) -> ParsedFile:
    """Call `iter_entries` to sample the dates, to sample the text, and then for the records."""
    date_parser = DateParser()
    date_parser.add_samples(_iter_dates(iter_entries()))

    def iter_records() -> Iterator[Record]:
        for number, entry in iter_entries():
            schema = get_schema(tuple(entry))
            try:
                yield schema.convert(entry, schema, date_parser)
            except ValueError as error:
                raise make_error(number, str(error)) from None
            except DirectMessageError:
                raise file.make_direct_messages_error() from None

    first_entry = next(iter_entries(), None)
    if first_entry is None:
        raise file.make_error(f"the {format_name} is empty", "Choose a file with messages in it.")
    schema = get_schema(tuple(first_entry[1]))
    if schema.platform == "data package":
        raise file.make_data_package_error()
    if schema.platform == "Slack" and _SLACK_DIRECT_PATH.search(file.name):
        raise file.make_direct_messages_error()
    sample = [record.text for record in islice(iter_records(), _SAMPLE_ENTRY_COUNT)]
    if not schema.platform and prefixes.has_timestamps([text for text in sample if text]):
        raise file.make_prefix_error(prefixes.TIMESTAMP)
    return ParsedFile(f"{schema.platform} {format_name}".strip(), iter_records())


def _iter_dates(entries: _NumberedEntries) -> Iterator[str]:
    for _, entry in entries:
        if not (key := get_schema(tuple(entry)).date):
            return
        yield str(entry[key] or "").strip()


def _iter_json_lines(file: InputFile) -> _NumberedEntries:
    decode = json.JSONDecoder().raw_decode
    for line_number, line in enumerate(file.read_lines(), 1):
        line = line.strip()
        if not line:
            continue
        if (
            line.count("{") + line.count("[") > MAX_JSON_DEPTH
            and json_stream.DepthTracker().scan_chunk(line.encode()) > MAX_JSON_DEPTH
        ):
            raise json_stream.make_depth_error(file, line_number)
        try:
            entry, end = decode(line)
        except ValueError:
            cause = "the JSON is malformed or cut short"
            raise file.make_error(cause, _JSON_LINES_HINT, line_number) from None
        if end != len(line) or type(entry) is not dict:
            raise file.make_error("the line is not one JSON object", _JSON_LINES_HINT, line_number)
        yield line_number, entry


def _iter_json_array(file: InputFile) -> _NumberedEntries:
    for entry_number, entry in enumerate(json_stream.iter_items(file, "item"), 1):
        if type(entry) is not dict:
            hint = 'Write each entry like {"text": "hello"}.'
            raise file.make_error(f"entry {entry_number} of the array is not an object", hint)
        yield entry_number, entry


def _iter_csv_entries(file: InputFile, header: CsvHeader) -> _NumberedEntries:
    # A spreadsheet rounds long message ids, and equal ids would make rows count as duplicates.
    columns = ["" if column == "id" else column for column in header.columns]
    column_count = len(columns)
    text_index = columns.index(get_schema(tuple(columns)).text or "")
    for line_number, row in csv_tables.iter_rows(file, header):
        if len(row) != column_count:
            if any(row[column_count:]):
                cause = f"the row has {len(row)} cells, but the header has {column_count}"
                hint = f"Put quotes around each value that contains {header.delimiter!r}."
                raise file.make_error(cause, hint, line_number)
            row += [""] * (column_count - len(row))
        # Concatenated files repeat the header.
        if row[text_index].lower() != columns[text_index] or (
            list(map(csv_tables.normalize_field_name, row)) != header.columns
        ):
            yield line_number, dict(zip(columns, row, strict=False))
