"""Detects text in which most messages carry a timestamp or a speaker, whatever its layout.

The tests are structural, so that chat that mentions times and prose with dialogue do not pass them.
"""

import re
from collections import Counter
from itertools import pairwise

from bot.importers.dates import parse_time_of_day
from bot.importers.log_layouts import DATE, TIME

TIMESTAMP = "a timestamp"
SPEAKER = "a speaker's name"

# Only this many characters at each end of a line are searched.
_SEARCH_LENGTH = 100
_MIN_ENTRY_COUNT = 3
_MAX_PREAMBLE_LINES = 10
# A message can take several lines: a heading, its text, reactions.
_MIN_HEADING_SHARE = 0.12
_MAX_HEADING_WORDS = 5

_TIMESTAMP_PATTERN = re.compile(
    rf"(?<![\w:.])(?:(?P<date>{DATE}|\d{{4}}[年년] ?\d\d?[月월] ?\d\d?[日일]|Today|Yesterday)"
    rf"(?:,? +|T|_| at |, at | - )(?:[^\W\d]{{2}} ?)?)?"
    rf"(?P<time>{TIME}|(?(date)\d\d?[.h-]\d\d|(?!)))(?!\d)"
    r"|(?<![\w.])(?P<machine>1\d{9}(?:\d{3}|\.\d+)?|\d{8}[T_-]?\d{6}Z?"
    rf"|^{DATE}$"
    r"|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)(?![\w/])"
    r"|(?P<relative>\b\d+ ?(?:[smhdwy]|mo|(?:sec|min|hour|hr|day|week|month|year|yr|mo)[a-z]*\.?) "
    r"ago\b"
    r"|[·•] ?(?:\d+[smhdw]|[A-Z][a-z]{2} \d\d?)\b)"
)
_FIELD_START = re.compile(r"(?:[\[(<|\t·•—–=@\"]|  | -|\]) ?(?:[^\W\d]{2} )?$")
_FIELD_END = re.compile(r"[\])>|\t;]|: |  | [-–—|>]")
_PREPOSITION = re.compile(
    r"(?i)\b(?:at|by|till?|until|from|to|around|about|before|after|is|it's|its|for|or|on|say)\s+$"
)
# A name in any of the usual delimiters, at the start of a line, or after a dash at its end.
_SPEAKER_PATTERN = re.compile(
    r"[-*>#\d.\s]{0,8}(?:\[[^\]]{1,30}\] ?|\w{1,12}\* ){0,3}(?:"
    r"[\[<(【]([^\[\]<>()【】@#:]{1,40})[\]>)】]:?\s*\S"
    r"|\*{0,2}([^\s:;*\"“]{1,40}(?: [^\s:;*\"“]{1,30}){0,3}?)\*{0,2}"
    r"(?: ?:\*{0,2}\s|:(?=[^\W\d]{2}|I )|：|\t| ?[>»|] | [-–—] |「)\s*\S"
    r"|([A-Z][A-Z\d_]{1,20}(?: [A-Z]{2,20})?)(?:\. +\S| +(?=.{0,3}[a-z])))"
    r"|.{1,500} [-–—] ?([^\s.!?]{1,30}(?: [^\s.!?]{1,30})?)$"
)
_SENTENCE_PUNCTUATION = re.compile(r"[\"“”!?]")


def find_prefix(lines: list[str]) -> str | None:
    """Return TIMESTAMP or SPEAKER if most messages in `lines` have one."""
    nonblank_lines = [line for line in map(str.strip, lines) if line]
    if has_timestamps(nonblank_lines):
        return TIMESTAMP
    if (
        has_inline_speakers(nonblank_lines)
        or has_inline_speakers(_get_block_starts(lines))
        or _has_speaker_headings(lines, nonblank_lines)
    ):
        return SPEAKER
    return None


def are_speakers(names: list[str]) -> bool:
    """Return whether `names`, one for each message, recur as the members of a conversation do."""
    repeated_count = sum(count for count in Counter(names).values() if count > 1)
    return len(names) >= _MIN_ENTRY_COUNT and repeated_count >= 0.5 * len(names)


def has_timestamps(lines: list[str]) -> bool:
    matches = {index: match for index, line in enumerate(lines) if (match := _find_timestamp(line))}
    field_indexes = [index for index, match in matches.items() if _is_delimited(match)]
    if _covers_most_messages(field_indexes, len(lines)):
        return True
    # An undelimited timestamp differs from a mentioned time in that the times are in order.
    matches = {
        index: match
        for index, match in matches.items()
        if match.string[match.end() : match.end() + 1] in ":"
        or not _PREPOSITION.search(match.string, 0, match.start())
    }
    times = [parse_time_of_day(match[0]) for match in matches.values()]
    increase_count = sum(first < second for first, second in pairwise(times))
    decrease_count = sum(first > second for first, second in pairwise(times))
    # A few mentioned times can be in order by chance.
    is_significant = len(times) >= 2 * _MIN_ENTRY_COUNT or not any(
        map(re.Match.start, matches.values())
    )
    is_ordered = min(increase_count, decrease_count) < 0.2 * max(increase_count, decrease_count)
    return is_significant and is_ordered and _covers_most_messages(list(matches), len(lines))


def _find_timestamp(line: str) -> re.Match[str] | None:
    return _TIMESTAMP_PATTERN.search(line, 0, _SEARCH_LENGTH) or (
        _TIMESTAMP_PATTERN.search(line, len(line) - _SEARCH_LENGTH)
        if len(line) > _SEARCH_LENGTH
        else None
    )


def _is_delimited(match: re.Match[str]) -> bool:
    """Return whether the timestamp at `match` is a field of its line, not part of a sentence."""
    before, after = match.string[: match.start()], match.string[match.end() :]
    has_seconds = (match["time"] or "").count(":") > 1
    if (match["date"] and match["date"][-1].isdecimal()) or has_seconds:
        return not _PREPOSITION.search(before) or after in ("", ":") or after.endswith("wrote:")
    if match["relative"]:
        return len(before.split()) <= _MAX_HEADING_WORDS and len(after.split()) <= 2
    return bool(
        _FIELD_START.search(before[-8:])
        or (not before and (not after or match["machine"] or _FIELD_END.match(after)))
    )


def _covers_most_messages(indexes: list[int], line_count: int) -> bool:
    """Return whether the lines at `indexes` are most lines, or recur from the first to the last."""
    if len(indexes) < _MIN_ENTRY_COUNT:
        return len(indexes) == line_count > 1
    return len(indexes) > line_count / 2 or (
        len(indexes) >= _MIN_HEADING_SHARE * line_count
        and indexes[0] < max(_MAX_PREAMBLE_LINES, line_count / 10)
        and indexes[-1] - indexes[0] >= 0.6 * line_count
        and (line_count >= 30 or len(indexes) >= line_count / 5)
    )


def has_inline_speakers(lines: list[str]) -> bool:
    matches = filter(None, map(_SPEAKER_PATTERN.match, lines))
    names = [match[match.lastindex or 0] for match in matches]
    # In a list of comments, every line has a name but few names recur.
    is_on_every_line = len(names) >= max(2 * _MIN_ENTRY_COUNT, 0.95 * len(lines))
    return is_on_every_line or (len(names) > 0.6 * len(lines) and are_speakers(names))


def _has_speaker_headings(lines: list[str], nonblank_lines: list[str]) -> bool:
    """Return whether short, recurring lines alternate with the messages."""
    line_counts = Counter(nonblank_lines)
    names = {
        line
        for line, count in line_counts.items()
        if count > 1
        and len(line.split()) <= _MAX_HEADING_WORDS
        and any(map(str.isalpha, line))
        and not _SENTENCE_PUNCTUATION.search(line)
    }
    heading_count = sum(
        line in names and next_line not in names for line, next_line in pairwise(nonblank_lines)
    )
    if len(names) < 2 or heading_count <= _MIN_ENTRY_COUNT:
        return False
    block_starts = _get_block_starts(lines)
    if _MIN_ENTRY_COUNT < len(block_starts) <= len(nonblank_lines) / 2 and (
        sum(line in names for line in block_starts) > 0.6 * len(block_starts)
    ):
        return True
    name_count = sum(line_counts[name] for name in names)
    return heading_count >= max(0.28 * len(nonblank_lines), 0.9 * name_count)


def _get_block_starts(lines: list[str]) -> list[str]:
    """Return the first line of each group of non-blank lines."""
    stripped_lines = ["", *map(str.strip, lines)]
    return [line for previous_line, line in pairwise(stripped_lines) if line and not previous_line]
