"""Detects a file's format from its content, then calls its parser or rejects it by format name."""

import codecs
import json
import re
from typing import BinaryIO

from bot.importers import chat_logs, csv_tables, exporter_text, prefixes, prose, subtitles
from bot.importers.input_file import SUPPORTED_FORMATS_HINT, InputFile, normalize_spacing
from bot.importers.json_formats import parse_json_object
from bot.importers.markup import decode_entities
from bot.importers.record_fields import TEXT_FIELDS
from bot.importers.record_files import (
    find_csv_header,
    parse_csv,
    parse_json_array,
    parse_json_lines,
)
from bot.importers.records import ParsedFile, Record
from bot.text.gutenberg import is_gutenberg, strip_gutenberg

# Detection reads only the head of a file, up to these limits.
_HEAD_BYTES = 131_072
_HEAD_LINES = 2000

_TEXT_KEY = re.compile(rf'(?i)[{{,]\s*"({"|".join(TEXT_FIELDS)})"\s*:')
_OBJECT_LINE = re.compile(r"""\{\s*["'][^"']*["']\s*:.*\},?$""")
_JSON_EXPORT_START = re.compile(
    r'(?i)\{\s*"(guild|channel)"\s*:\s*\{|\[\s*\{\s*"(message|attachments)"\s*:'
    r'|\{\s*"name"\s*:.{0,300}?\s*"type"\s*:.{0,100}?\s*"messages"\s*:'
)
_JSON_FRAGMENT = re.compile(r'[\[\]{}]+,?$|"[^"]*"\s*:|".*",$|[\[{]+\s*".*[\]}],?$')
_JSON_PREAMBLE = re.compile(r"(?:(?:```|//|#).*\n\s*)++(?=[\[{])")
# Chat can start with a bracket, but it does not remain valid JSON for this many characters.
_MIN_JSON_PREFIX_LENGTH = 64

_UTF16_OR_UTF32_START = re.compile(rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|(?:[^\0]\0){4}|(?:\0[^\0]){4}")
_UNPACK_HINT = "Unpack it and import the files inside."
# Each item is (signature, description, hint).
_BINARY_FORMATS = (
    (
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0|II\*\0|MM\0\*|....ftyp(avif|hei)",
        "a picture, not text",
        SUPPORTED_FORMATS_HINT,
    ),
    (
        rb"PK\x03\x04.*(\[Content_Types\]\.xml|mimetypeapplication/)|\xd0\xcf\x11\xe0",
        "an office document or e-book, not plain text",
        "Save it as UTF-8 text and try again.",
    ),
    (rb"PK\x03\x04|PK\x05\x06", "a ZIP archive", _UNPACK_HINT),
    (
        rb"\x1f\x8b|\xfd7zXZ|BZh\d|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!|.{257}ustar",
        "a compressed file or archive",
        _UNPACK_HINT,
    ),
)
_DATA_PACKAGE_ZIP = re.compile(rb"(?is)PK\x03\x04.*(messages/(c?\d+/|index\.json)|account/user\.j)")
_PDF_OR_RTF_START = re.compile(r"%PDF-\d|\{\\rtf\d")
_MARKUP_START = re.compile(
    r"(?is)\s*(<!--.*?-->\s*)?<(!doctype|\?xml|html|svg)\b[^>]*(>\s*(<|\Z)|\Z)"
)
_MARKUP_LINE = re.compile(r"(?i)</?[a-z][\w-]*(\s[^<>]*)?>(.*</[a-z][\w-]*>)?")


def parse_file(stream: BinaryIO, filename: str) -> ParsedFile:
    """Detect the format of the seekable `stream`, and return its metadata and lazy records.

    An invalid file raises BadInputError, either here or during iteration over `records`.
    """
    file = InputFile(stream, filename)
    stream.seek(0)
    head_bytes = stream.read(_HEAD_BYTES)
    _reject_binary(file, head_bytes)
    head = head_bytes.decode("utf-8-sig", errors="replace")
    if not head.strip():
        raise file.make_error("the file is empty", "Choose a file with messages in it.")
    parsed_file = _dispatch_parser(file, head)
    stream.seek(0)
    return parsed_file


def _dispatch_parser(file: InputFile, head: str) -> ParsedFile:
    lines = re.split(r"\r\n?|\n", normalize_spacing(head))
    nonblank_lines = [line.strip() for line in lines if line.strip()][:_HEAD_LINES]
    lines = lines[:_HEAD_LINES]
    if parsed_file := _try_parse_json(file, head.strip(), nonblank_lines):
        return parsed_file
    if exporter_text.is_exporter_txt(nonblank_lines):
        return exporter_text.parse_exporter_txt(file)
    if header := exporter_text.find_csv_header(file, lines):
        return exporter_text.parse_exporter_csv(file, header)
    if header := find_csv_header(file, lines):
        return parse_csv(file, header)
    if subtitles.is_subtitles(nonblank_lines):
        return ParsedFile("subtitles", subtitles.parse_subtitles(file))
    _reject_markup(file, head, nonblank_lines)
    exporter_text.reject_txt_excerpt(file, nonblank_lines)
    if parsed_file := chat_logs.try_parse_log(file, lines):
        return parsed_file
    return _parse_unstructured_text(file, lines, nonblank_lines)


def _parse_unstructured_text(
    file: InputFile, lines: list[str], nonblank_lines: list[str]
) -> ParsedFile:
    is_prose = is_gutenberg(lines) or prose.is_hard_wrapped(lines)
    prefix = prefixes.find_prefix(list(strip_gutenberg(lines)))
    is_log = prefix == prefixes.TIMESTAMP and not csv_tables.has_table_extension(file)
    if not (is_prose or is_log) and csv_tables.is_table(file, nonblank_lines):
        raise file.make_error(
            "this is a CSV table without a column named text, message or content",
            "Add a header row that gives the messages' column one of those names.",
        )
    if prefix:
        raise file.make_prefix_error(prefix)
    if is_prose:
        sentences = prose.split_sentences(strip_gutenberg(file.read_text_lines()))
        return ParsedFile("prose", map(Record, sentences))
    messages = prose.split_long_lines(map(decode_entities, file.read_text_lines()))
    return ParsedFile("plain text", map(Record, messages))


def _try_parse_json(file: InputFile, head: str, lines: list[str]) -> ParsedFile | None:
    """Parse `file` as one of the JSON formats, or return None if it does not resemble JSON.

    Malformed JSON counts as JSON, so that it is rejected rather than imported as plain text.
    """
    if preamble := _JSON_PREAMBLE.match(head):
        head = head[preamble.end() :].removesuffix("```").strip()
        if (
            _is_json_prefix(head) and head[1:].lstrip().startswith(('"', "{"))
        ) or _is_json_lines_entry(head.partition("\n")[0]):
            cause = "the JSON is malformed: a comment or code fence precedes it"
            raise file.make_error(cause, "Remove everything outside the JSON.", 1)
        return None
    is_export = _JSON_EXPORT_START.match(head) is not None
    has_object_lines = len(lines) > 1 and head[0] != "[" and _matches_majority(_OBJECT_LINE, lines)
    if _is_json_lines_entry(lines[0]) or (has_object_lines and not is_export):
        return parse_json_lines(file)
    if not (is_export or _is_json_prefix(head) or _matches_majority(_JSON_FRAGMENT, lines)):
        return None
    if head.startswith("["):
        return parse_json_array(file)
    return parse_json_object(file)


def _is_json_lines_entry(line: str) -> bool:
    """Return whether `line` is an object with one of `TEXT_FIELDS`, possibly truncated."""
    if not line.startswith("{") or not _TEXT_KEY.search(line):
        return False
    try:
        return any(key.lower() in TEXT_FIELDS for key in json.loads(line))
    except ValueError, RecursionError:
        return bool(_TEXT_KEY.match(line)) and "}" not in line


def _matches_majority(pattern: re.Pattern[str], lines: list[str]) -> bool:
    return sum(1 for line in lines if pattern.match(line)) > len(lines) / 2


def _is_json_prefix(head: str) -> bool:
    """Return whether `head` is a JSON object or array, or plausibly the start of one."""
    if not head.startswith(("{", "[")):
        return False
    try:
        _, end = json.JSONDecoder().raw_decode(head)
    except json.JSONDecodeError as error:
        is_truncated = error.pos == len(head) or error.msg.startswith("Unterminated string")
        return is_truncated or error.pos > _MIN_JSON_PREFIX_LENGTH
    except ValueError, RecursionError:
        return True
    return end == len(head)


def _reject_binary(file: InputFile, head: bytes) -> None:
    # Some signatures consist of ASCII letters, so check them only if `head` is not text.
    if _is_utf8_text(head):
        return
    if _DATA_PACKAGE_ZIP.match(head):
        raise file.make_data_package_error()
    if _UTF16_OR_UTF32_START.match(head):
        raise file.make_encoding_error(cause="this is UTF-16 or UTF-32 text, not UTF-8")
    for signature, description, hint in _BINARY_FORMATS:
        if re.match(signature, head, re.DOTALL):
            raise file.make_error(f"this is {description}", hint)


def _is_utf8_text(head: bytes) -> bool:
    try:
        return "\0" not in codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return False


def _reject_markup(file: InputFile, head: str, lines: list[str]) -> None:
    if _PDF_OR_RTF_START.match(head):
        raise file.make_error("this is a PDF or RTF document", "Save it as UTF-8 plain text.")
    tag_line_count = sum(1 for line in lines if _MARKUP_LINE.fullmatch(line))
    if _MARKUP_START.match(head) or (tag_line_count > len(lines) / 2 and "</" in head):
        raise file.make_error(
            "this is HTML or XML, which cannot be imported",
            "Export the channel again as JSON, or save the text as plain text.",
        )
