"""Parses example names from a list or table, or example words from prose."""

import csv
import html
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse

import regex

from bot.errors import SAVE_AS_UTF8_HINT, BadInputError
from bot.names.definition import JOINT, remove_joint
from bot.names.normalization import MAX_NAME_LENGTH, is_name, normalize_text
from bot.text.gutenberg import strip_gutenberg
from bot.text.tokens import is_unspaced

MAX_LIST_BYTES = 2_000_000
MIN_EXAMPLES = 10
MAX_TITLE_ROWS = 5

_MAX_WORDS_PER_NAME = 4
_MAX_UNSPACED_NAME_LENGTH = 30
_MAX_MULTILINE_CELL_LENGTH = 999
# A list can mix delimiters, but csv.reader accepts only one.
_DELIMITERS_TO_COMMAS = str.maketrans(dict.fromkeys(";\t|，、", ","))
_NAME_HEADING = re.compile(r"(?i)(\w+[ _])?(first|last|sur|nick|fore)?names?")
_CATEGORY_HEADING = re.compile(r"(?i)(word|town|place|character|title|value|item)s?")
_TITLE = re.compile(rf"{_CATEGORY_HEADING.pattern}|.*\b(names?|list|examples?)\b.*|sep")
_SUMMARY_ROW = re.compile(r"(?i)\W*((grand |sub-? ?)?totals?|sum|average)\b[^\w,;]*(?:[,;\t|\d]|$)")
# Code fences, ANSI colour codes and HTML tags, left by copying from a chat, terminal or web page.
_MARKUP = re.compile(r"(?m)^```\w*(?=\s*$)|\x1b\[[\d;]*m|</?(?:[biup]|br|em|li|ol|ul|span|strong)>")
_HTML_ENTITY = re.compile(r"&#?\w+;")
# "Male:" in "Male: Borin, Dain".
_ROW_LABEL = re.compile(r"^[^:,;\t]{1,40}:(?=[^,]*,|\s*$)")
# The text after the name in "Borin - a smith" and "Borin: a smith".
_DESCRIPTION = re.compile(r"(?<=[^\W\d])( [-–—] |:).*")
_SPACED_JOINT = re.compile(rf" {re.escape(JOINT)} ")
_PARENTHESIZED = re.compile(r"\([^()]*\)")
# Removed so that a stem such as "couldn" does not become an example.
_NEGATIVE_CONTRACTION = re.compile(r"(?i)n't\b")
# Matches from the first letter to the last.
_find_letter_span = regex.compile(r"\p{L}(?:.*[\p{L}\p{M}])?").search
find_words = regex.compile(r"\p{L}[\p{L}\p{M}]*").findall
# Japanese writes names and loanwords in katakana, so a katakana run is a whole word.
find_katakana_words = re.compile("[ァ-ヺ][ァ-ヺー]*").findall


def parse_examples(text: str, filename: str) -> list[str]:
    """Return the distinct examples in `text`, in file order.

    Raise BadInputError, naming `filename`, if there are fewer than MIN_EXAMPLES.
    """
    lines = [
        line
        for line in strip_gutenberg(_join_multiline_rows(text.splitlines()))
        if any(map(str.isalpha, line))
    ]
    rows = [
        _parse_row(line) for line in lines if not (_is_comment(line) or _SUMMARY_ROW.match(line))
    ]
    name_cells = _find_name_column(rows)
    if name_cells is not None:
        examples = _select_examples(map(_extract_name, filterfalse(_SUMMARY_ROW.match, name_cells)))
    elif _is_unspaced_prose(rows):
        examples = _select_examples(find_katakana_words(normalize_text(" ".join(lines))))
        if len(examples) < MIN_EXAMPLES:
            raise BadInputError(
                f"{filename} is running text without spaces, so its words cannot be told apart. "
                "Use a list of examples, one a line."
            )
    elif _is_prose(rows):
        prose = _NEGATIVE_CONTRACTION.sub("", normalize_text(" ".join(lines)))
        examples = _select_examples(find_words(prose))
    else:
        examples = _select_examples(_extract_list_names(rows))
    if len(examples) < MIN_EXAMPLES:
        raise BadInputError(
            f"{filename} has too few examples: {len(examples)} different, and at least "
            f"{MIN_EXAMPLES} are needed. Add more, one a line or separated by commas."
        )
    return examples


def parse_words(lines: Iterable[str]) -> list[str]:
    """Return the distinct names in the cells of `lines`, without detecting titles or prose."""
    cells = (*_parse_row(line) for line in lines)
    return _select_examples(remove_joint(_extract_name(cell)) for cell in cells)


def decode_list(data: bytes, filename: str) -> str:
    """Return `data` without markup. Raise BadInputError if it is too large or is not UTF-8."""
    if len(data) > MAX_LIST_BYTES:
        raise BadInputError(
            f"{filename} is larger than the limit of {MAX_LIST_BYTES // 1_000_000} MB. "
            "Use a shorter list: a few hundred examples are plenty."
        )
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInputError(f"{filename} is not UTF-8 text. {SAVE_AS_UTF8_HINT}") from error
    if "\0" in text:
        raise BadInputError(f"{filename} is binary data, not UTF-8 text. {SAVE_AS_UTF8_HINT}")
    return _strip_markup(text)


def _strip_markup(text: str) -> str:
    return _HTML_ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub("", text))


def _join_multiline_rows(lines: list[str]) -> Iterator[str]:
    """Yield `lines`, joining those of a CSV row whose quoted cell contains line breaks."""
    reader = csv.reader(map(_normalize_delimiters, lines), strict=True)
    while (start := reader.line_num) < len(lines):
        try:
            cells = next(reader)
        except csv.Error:
            cells = []
        row_lines = lines[start : reader.line_num]
        # A lone cell or a very long one comes from quotation marks in the text, not from a table.
        if len(cells) > 1 and max(map(len, cells)) <= _MAX_MULTILINE_CELL_LENGTH:
            yield " ".join(row_lines)
        else:
            yield from row_lines


def _normalize_delimiters(line: str) -> str:
    return line.translate(_DELIMITERS_TO_COMMAS)


def _is_comment(line: str) -> bool:
    """Return whether `line` starts with a # that is not an item number or a column heading."""
    return re.match(r"\s*#(?![\d,;\t])", line) is not None


def _parse_row(line: str) -> list[str]:
    cells = split_cells(_PARENTHESIZED.sub("", _ROW_LABEL.sub("", line)))
    # If only the first cell has a description, it extends to the end of the line, commas included.
    if _DESCRIPTION.search(cells[0]) and not any(map(_DESCRIPTION.search, cells[1:])):
        return cells[:1]
    return cells


def split_cells(line: str) -> list[str]:
    """Split `line` as a CSV row. If its quoting is malformed, quotes are ordinary characters."""
    line = _normalize_delimiters(line)
    if '"' in line:
        with suppress(csv.Error):
            return next(csv.reader([line], skipinitialspace=True, strict=True))
    return line.split(",")


def _find_name_column(rows: list[list[str]]) -> list[str] | None:
    """Return the cells under a heading such as "Name", or None if `rows` is not such a table."""
    # A "Name" heading has priority, because a row above it can group the columns under "Values".
    for pattern, max_columns in ((_NAME_HEADING, None), (_CATEGORY_HEADING, 1)):
        for row_index, row in enumerate(rows[:MAX_TITLE_ROWS]):
            headings = [_extract_name(cell.replace("_", " ")) for cell in row]
            columns = _find_columns(pattern, headings)[:max_columns]
            body = rows[row_index + 1 :]
            is_table = sum(len(cells) == len(row) for cells in body) * 2 > len(body)
            if columns and is_table and sum(map(bool, headings)) > 1:
                return [
                    cells[column] for cells in body for column in columns if column < len(cells)
                ]
    return None


def _find_columns(pattern: re.Pattern[str], headings: list[str]) -> list[int]:
    return [column for column, heading in enumerate(headings) if pattern.fullmatch(heading)]


def _is_unspaced_prose(rows: list[list[str]]) -> bool:
    """Return whether over a third of the text is sentences in a script written without spaces."""
    cells = [_DESCRIPTION.sub("", cell) for row in rows for cell in row]
    sentences = [
        cell
        for cell in filter(is_unspaced, cells)
        if len(cell) > _MAX_UNSPACED_NAME_LENGTH or not set(cell).isdisjoint("。！？")
    ]
    return len("".join(sentences)) * 3 > len("".join(cells))


def _is_prose(rows: list[list[str]]) -> bool:
    """Return whether over a quarter of the non-title words are in cells too long for names."""
    body = rows[MAX_TITLE_ROWS:] if len(rows) >= MIN_EXAMPLES else rows
    word_counts = [len(_DESCRIPTION.sub("", cell).split()) for row in body for cell in row]
    return sum(count for count in word_counts if count > _MAX_WORDS_PER_NAME) * 4 > sum(word_counts)


def _extract_list_names(rows: list[list[str]]) -> list[str]:
    """Return the name in every cell of `rows`, except titles and headings."""
    name_rows = [names for row in rows if (names := list(filter(None, map(_extract_name, row))))]
    # Rows above a "Name" heading are titles.
    first_rows = [" ".join(row).lower() for row in name_rows[:MAX_TITLE_ROWS]]
    if "name" in first_rows:
        name_rows = name_rows[first_rows.index("name") :]
    # A first item with more words than any name in the second half of the list is a title.
    sample = [name for row in name_rows[len(name_rows) // 2 :][:1000] for name in row]
    max_spaces = max((name.count(" ") for name in sample), default=0)

    def is_title(index: int, name: str) -> bool:
        if index >= MAX_TITLE_ROWS:
            return False
        return bool(_TITLE.fullmatch(name)) or (index == 0 and name.count(" ") > max_spaces)

    all_names = (name for row in name_rows for name in row)
    return [name for index, name in enumerate(all_names) if not is_title(index, name)]


def _extract_name(cell: str) -> str:
    """Return `cell` without its item number, bullet, quotes and description."""
    match = _find_letter_span(_DESCRIPTION.sub("", normalize_text(cell)))
    return _SPACED_JOINT.sub(JOINT, match[0]).replace(".", "") if match else ""


def _select_examples(candidates: Iterable[str]) -> list[str]:
    """Return the `candidates` that are valid names, deduplicated case-insensitively."""
    examples: dict[str, str] = {}
    for name in candidates:
        plain_name = remove_joint(name)
        if 1 < len(plain_name) <= MAX_NAME_LENGTH and is_name(plain_name):
            examples.setdefault(plain_name.lower(), name)
    return list(examples.values())
