"""Parses DiscordChatExporter's CSV and TXT, from any version, and CSV resaved by a spreadsheet.

Neither format marks mentions, system messages, the date order or the channel id, so these are
inferred from the content and the file name.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice, pairwise, takewhile
from operator import itemgetter

from bot import snowflakes
from bot.importers.csv_tables import CsvHeader, iter_header_candidates, iter_rows
from bot.importers.dates import DateParser
from bot.importers.input_file import MAX_LINE_BYTES, REEXPORT_HINT, InputFile
from bot.importers.mentions import MentionResolver, replace_channel_placeholders
from bot.importers.records import ParsedFile, Record, parse_discord_id

_SYSTEM_MESSAGE = re.compile(
    r"(Pinned a message|Joined the server|Started a thread|Left the group"
    r"|Changed the channel (icon|name)|(Added|Removed) a recipient"
    r"|Started a call that lasted [\d,.\s]+ minutes"
    r"|Added .{1,40} to the group|Removed .{1,40} from the group)\."
    r"|Changed the channel name: .+"
)
_DISCRIMINATOR = re.compile(r"#\d{4}$")
_CHANNEL_ID_IN_FILENAME = re.compile(r".*\[([1-9]\d{14,18})\]")
# Discord replaces the spaces in an uploaded file's name with underscores.
_DIRECT_MESSAGES_FILENAME = re.compile(r"(^|[/\\])Direct[ _]Messages[ _]-[ _][^/\\]*$")

_INVALID_ID_CAUSE = (
    "the AuthorID is not a whole Discord id, as happens when a spreadsheet rounds it"
)
_INVALID_ID_HINT = "Import the original export, without saving it from a spreadsheet."
# A spreadsheet keeps 15 digits of a number, and writes it without the exporter's quotes.
_ROUNDED_ID = re.compile(r"\d{15}0{2,4}")

_TXT_DIVIDER = "=" * 62
_TXT_HEADING = re.compile(
    r"\[(?P<date>\d{1,4}\W{1,3}\w{1,9}\W{1,3}\d{1,4}[^\]\d]{1,12}"
    r"\d{1,2}(?:[:.]| h )\d\d[^\]]{0,24})\] (?P<author>.{1,80}?)(?: \(pinned\))?"
)
_TXT_BLOCK_LABELS = {"{Forwarded Message}", "{Attachments}", "{Embed}", "{Stickers}", "{Reactions}"}
_TXT_FOOTER = re.compile(r"Exported [\d\W]+ message\(s\)")
_EXPORT_AS_JSON_HINT = "Export the channel again as JSON."

_NumberedLines = Iterator[tuple[int, str]]


# One message, as written in a CSV or TXT export: (content, author, date, author id).
type _Entry = tuple[str, str, str, int | None]


def _parse_entries(
    file: InputFile,
    format_name: str,
    iter_entries: Callable[[], Iterator[_Entry]],
    authors: Iterable[str],
) -> ParsedFile:
    """`authors` is a separate pass, because a mention can precede its user's first message."""
    if _DIRECT_MESSAGES_FILENAME.search(file.name):
        raise file.make_direct_messages_error()
    date_parser = DateParser()
    date_parser.add_samples(date for _, _, date, _ in iter_entries())
    names_by_author = {author: _DISCRIMINATOR.sub("", author) for author in set(authors)}
    resolver = MentionResolver(names_by_author.values())
    # Consecutive messages often share a date, which has no seconds in most versions.
    parse_time = lru_cache(maxsize=1)(date_parser.parse_time)
    records = (
        Record(
            _extract_text(content, resolver),
            author_id,
            None,
            parse_time(date),
            None,
            names_by_author.get(author),
        )
        for content, author, date, author_id in iter_entries()
    )
    return ParsedFile(format_name, records, channel_id=_find_channel_id(file.name))


def _extract_text(content: str, resolver: MentionResolver) -> str:
    """Return `content` with its mentions restored, or "" if it is a system message."""
    if _SYSTEM_MESSAGE.fullmatch(content.strip()):
        return ""
    content = replace_channel_placeholders(content)
    return resolver.replace_mentions(content) if "@" in content else content


def _find_channel_id(path: str) -> int | None:
    match = _CHANNEL_ID_IN_FILENAME.match(re.split(r"[/\\]", path)[-1])
    return snowflakes.parse_id(match[1], maximum=snowflakes.MAX_ID) if match else None


def find_csv_header(file: InputFile, lines: list[str]) -> CsvHeader | None:
    """Return the exporter's header in `lines`, if any. Reject a Discord data package's CSV."""
    for header in iter_header_candidates(lines):
        if {"author", "date", "content"} <= set(header.columns):
            return header
        if {"id", "timestamp", "contents", "attachments"} <= set(header.columns):
            raise file.make_data_package_error()
    return None


def parse_exporter_csv(file: InputFile, header: CsvHeader) -> ParsedFile:
    _reject_rounded_ids(file, header)
    index = header.columns.index("author")
    authors = (row[index].strip() for _, row in iter_rows(file, header) if len(row) > index)
    return _parse_entries(
        file, "DiscordChatExporter CSV", lambda: _iter_csv_entries(file, header), authors
    )


def _reject_rounded_ids(file: InputFile, header: CsvHeader) -> None:
    """Reject `file` if its author ids are unquoted and all end in zeros, as a few real ids do."""
    author_ids = {str(author_id) for *_, author_id in islice(_iter_csv_entries(file, header), 1000)}
    if author_ids and all(map(_ROUNDED_ID.fullmatch, author_ids)):
        first_row = next(filter(str.strip, islice(file.read_lines(), header.line_number, None)))
        if not any(f'"{author_id}"' in first_row for author_id in author_ids):
            raise file.make_error(_INVALID_ID_CAUSE, _INVALID_ID_HINT, header.line_number + 1)


def _iter_csv_entries(file: InputFile, header: CsvHeader) -> Iterator[_Entry]:
    columns = header.columns
    get_cells = itemgetter(*map(columns.index, ("content", "author", "date")))
    id_index = columns.index("authorid") if "authorid" in columns else None
    parse_author_id = lru_cache(maxsize=4096)(parse_discord_id)
    for line_number, row in iter_rows(file, header):
        row += [""] * (len(columns) - len(row))
        content, author, date = get_cells(row)
        date = date.strip()
        if date.lower() == "date":  # Concatenated parts of an export repeat the header.
            continue
        if not any(map(str.isdecimal, date)) or any(row[len(columns) :]):
            cause = "the row does not match the header's columns"
            raise file.make_error(cause, REEXPORT_HINT, line_number)
        try:
            author_id = None if id_index is None else parse_author_id(row[id_index])
        except ValueError:
            raise file.make_error(_INVALID_ID_CAUSE, _INVALID_ID_HINT, line_number) from None
        yield content, author.strip(), date, author_id


def is_exporter_txt(lines: list[str]) -> bool:
    return any(_is_txt_header_start(*pair) for pair in pairwise(lines[:10]))


def _is_txt_header_start(line: str, next_line: str) -> bool:
    return line == _TXT_DIVIDER and next_line.lower().startswith("guild:")


def reject_txt_excerpt(file: InputFile, lines: list[str]) -> None:
    """Reject a headerless TXT export: as plain text, its headings and embeds would be stored."""
    headings = [match for match in map(_TXT_HEADING.fullmatch, lines) if match]
    # An export's heading ends at the author. In other chat logs, the message follows on that line.
    author_only_count = sum(not re.search(" |:$", match["author"]) for match in headings)
    threshold = max(2, len(lines) / 10, 0.6 * len(headings))
    if author_only_count >= threshold and len(headings) < 0.8 * len(lines):
        raise file.make_error("this DiscordChatExporter TXT has lost its header", REEXPORT_HINT)


def parse_exporter_txt(file: InputFile) -> ParsedFile:
    headings = (
        _TXT_HEADING.fullmatch(line.rstrip()) for line in file.read_lines() if line[:1] == "["
    )
    authors = (heading["author"] for heading in headings if heading)
    return _parse_entries(file, "DiscordChatExporter TXT", lambda: _iter_txt_entries(file), authors)


def _iter_txt_entries(file: InputFile) -> Iterator[_Entry]:
    lines = enumerate(map(str.rstrip, file.read_lines()), 1)
    expected_count = _read_txt_header(file, lines)
    message_count = line_number = 0
    has_footer = False
    heading, body = None, [""]
    for line_number, heading, body in _iter_txt_sections(file, lines):
        footer_index = _find_txt_footer(body) if _TXT_DIVIDER in body else None
        has_footer = footer_index is not None
        if has_footer and any(
            _is_txt_header_start(*pair) for pair in pairwise(body[footer_index:])
        ):
            cause = "several exports are joined"
            raise file.make_error(cause, "Import each by itself.", line_number)
        body = body[:footer_index]
        if heading:
            message_count += 1
            if not _TXT_BLOCK_LABELS.isdisjoint(body):
                body = list(takewhile(lambda line: line not in _TXT_BLOCK_LABELS, body))
            yield "\n".join(body).strip("\n"), heading["author"], heading["date"], None
        # A divider in the channel topic ends the header early, and leaves the real one in `body`.
        elif any(body) and _TXT_DIVIDER not in body:
            cause = "no [date] and author stand above the first message"
            raise file.make_error(cause, _EXPORT_AS_JSON_HINT, line_number)
    # Versions up to 2.15 write the message count in the header, and no footer. Version 2.16 writes
    # neither, and is recognised by the discriminator that its authors always have.
    if expected_count is not None:
        is_complete = message_count >= expected_count
    else:
        is_complete = bool(heading and _DISCRIMINATOR.search(heading["author"]))
    if not (has_footer or is_complete):
        cause = "the file is cut short, before its footer"
        raise file.make_error(cause, REEXPORT_HINT, line_number or None)


def _read_txt_header(file: InputFile, lines: _NumberedLines) -> int | None:
    """Consume the header from `lines`, and return its message count if it has one."""
    expected_count = None
    is_in_header = False
    for _, line in lines:
        label, _colon, value = (part.strip() for part in line.lower().partition(":"))
        if label == "guild" and not is_in_header:
            is_in_header = True
            if value == "direct messages":
                raise file.make_direct_messages_error()
        elif label == "messages" and re.fullmatch(r"\d[\d,.\s]{0,12}", value):
            expected_count = int(re.sub(r"\D", "", value))
        elif is_in_header and line.strip() == _TXT_DIVIDER:
            break
    return expected_count


def _iter_txt_sections(
    file: InputFile, lines: _NumberedLines
) -> Iterator[tuple[int, re.Match[str] | None, list[str]]]:
    """Split `lines` at message headings, and yield (last line number, heading, body lines).

    The first section is the text before any heading, so its heading is None.
    """
    heading = None
    body: list[str] = []
    body_length = line_number = 0
    # If the first heading follows a blank line, all real ones do. Others are in a pasted chat log.
    requires_blank_line = False
    for line_number, line in lines:
        if line[:1] == "[" and (match := _TXT_HEADING.fullmatch(line)):
            follows_blank_line = bool(body) and not body[-1]
            if follows_blank_line or not requires_blank_line:
                yield line_number - 1, heading, body
                requires_blank_line |= heading is None and follows_blank_line
                heading, body, body_length = match, [], 0
                continue
        body.append(line)
        body_length += len(line) + 1
        if body_length > MAX_LINE_BYTES:
            cause = f"one message is longer than the limit of {MAX_LINE_BYTES:,} bytes"
            raise file.make_error(cause, _EXPORT_AS_JSON_HINT, line_number)
    yield line_number, heading, body


def _find_txt_footer(body: list[str]) -> int | None:
    """Return the index in `body` at which the footer starts, or None."""
    for index, (line, next_line) in enumerate(pairwise(body)):
        if line == _TXT_DIVIDER and _TXT_FOOTER.fullmatch(next_line):
            return index
    return None
