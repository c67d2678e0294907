"""Parses chat logs that have a prefix on each message, in any of `LOG_LAYOUTS`."""

from collections.abc import Iterable, Iterator
from itertools import islice

from bot.importers import prefixes
from bot.importers.dates import DateParser, parse_time_of_day
from bot.importers.input_file import InputFile
from bot.importers.log_layouts import DATE_LINE, LOG_LAYOUTS, TRANSCRIPT_LAYOUT, LogLayout
from bot.importers.records import MAX_MESSAGE_CHARACTERS, ParsedFile, Record

# A log may start with a title, or in the middle of a message.
_MAX_PREAMBLE_LINES = 8
# The minimum share of lines with a timestamp prefix. The others continue a message.
_MIN_TIMESTAMP_SHARE = 0.15
# The minimum share of messages among the entries. The others are system lines.
_MIN_MESSAGE_SHARE = 0.5
# The minimum share of lines with a prefix, if that is only a name.
_MIN_SPEAKER_SHARE = 0.7
_SAMPLE_MESSAGE_COUNT = 200


def try_parse_log(file: InputFile, head_lines: list[str]) -> ParsedFile | None:
    """Parse `file` in the layout that fits `head_lines`, or return None if none does."""
    lines = [line for line in map(str.strip, head_lines) if line and not DATE_LINE.match(line)]
    layout = max(LOG_LAYOUTS, key=lambda layout: _count_messages(layout, lines))
    if not _count_messages(layout, lines):
        return None
    # A layout can match part of a longer prefix, and so leave the rest in the text.
    records = _iter_records(layout, lines, DateParser())
    texts = islice((record.text for record in records if record.text), _SAMPLE_MESSAGE_COUNT)
    first_lines = [text.partition("\n")[0] for text in texts]
    if prefixes.has_timestamps(first_lines) or prefixes.has_inline_speakers(first_lines):
        return None
    # In "From: kit" above "Text: hi", the names are field labels and half the texts are speakers.
    if layout is TRANSCRIPT_LAYOUT and prefixes.find_prefix(first_lines):
        return None
    return ParsedFile(layout.name, _read_records(file, layout))


def _count_messages(layout: LogLayout, lines: list[str]) -> int:
    """Return the number of messages that `layout` finds in `lines`, or 0 if it does not fit."""
    matches = list(filter(None, map(layout.prefix.match, lines)))
    authors = [match["author"] for match in matches if match["author"]]
    if not authors:
        return 0
    if not matches[0]["time"]:
        is_log = len(matches) >= _MIN_SPEAKER_SHARE * len(lines) and prefixes.are_speakers(authors)
    else:
        starts_as_log = any(map(layout.prefix.match, lines[:_MAX_PREAMBLE_LINES]))
        min_count = 1 if matches[0]["date"] and matches[0].string == lines[0] else 3
        is_log = len(matches) > len(lines) / 2 or (
            starts_as_log and len(matches) >= max(min_count, _MIN_TIMESTAMP_SHARE * len(lines))
        )
        # Joins and quits can outnumber the messages of an IRC channel.
        if layout.is_multiline and len(authors) < _MIN_MESSAGE_SHARE * len(matches):
            is_log = is_log and bool(matches[0]["date"]) and prefixes.are_speakers(authors)
    return len(authors) if is_log else 0


def _read_records(file: InputFile, layout: LogLayout) -> Iterator[Record]:
    date_parser = DateParser()
    matches = filter(None, map(layout.prefix.match, map(str.strip, file.read_text_lines())))
    date_parser.add_samples(match["date"] or "none" for match in matches)
    yield from _iter_records(layout, file.read_text_lines(), date_parser)


def _iter_records(
    layout: LogLayout, lines: Iterable[str], date_parser: DateParser
) -> Iterator[Record]:
    """Yield a record for each entry of `lines`. That of a system line has no text."""
    match_prefix, clean_text = layout.prefix.match, layout.clean_text
    authors: set[str] = set()
    midnight = sent_at = author = text = None

    def make_record(text: str) -> Record:
        text = text.strip()
        return Record(clean_text(text, authors) if clean_text else text, author, None, sent_at)

    for line in map(str.strip, lines):
        match = match_prefix(line)
        if match is None:
            if date_line := DATE_LINE.match(line):
                midnight = date_parser.parse_date(date_line[1])
            elif layout.is_multiline and text is not None and len(text) <= MAX_MESSAGE_CHARACTERS:
                text += f"\n{line}"
            continue
        if text is not None:
            yield make_record(text)
        date, time, author, text = match.group("date", "time", "author", "text")
        if author is None:
            yield Record("")
            continue
        authors.add(author)
        if date:
            midnight = date_parser.parse_date(date)
        sent_at = midnight and midnight + parse_time_of_day(time)
    if text is not None:
        yield make_record(text)
