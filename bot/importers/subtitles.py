"""Parses SubRip (SRT) and WebVTT subtitles, and keeps only the speech."""

import re
from collections.abc import Iterator

from bot.importers.input_file import InputFile
from bot.importers.markup import decode_entities
from bot.importers.records import MAX_MESSAGE_CHARACTERS, Record

_TIMING = re.compile(r"[\d:]{4,9}[,.:]\d{1,3} *--> *[\d:]{4,9}")
_MAX_HEADER_LINES = 20
# Tags, positioning codes, sound descriptions and music notes.
_NON_SPEECH = re.compile(r"</?[a-zA-Z\d][^<>]*>|\{\\[^{}]*\}|\[[^\[\]]*\]|\([^()]*\)|[♪♫]")
# A dash, >> or a name, at the start of a line.
_SPEAKER_MARK = re.compile(
    r"^ *(?:(?:[-–—]|>>) *|(?=[A-Z]))(?:(?:[A-Z][\w.']{0,20} ?){1,3}: +)?", re.M
)
_may_contain_markup = re.compile(r"[-–—<>{\[(♪♫:&]").search


def is_subtitles(lines: list[str]) -> bool:
    timing_count = sum(1 for line in lines if _TIMING.match(line))
    return timing_count >= len(lines) / 10 and any(map(_TIMING.match, lines[:_MAX_HEADER_LINES]))


def parse_subtitles(file: InputFile) -> Iterator[Record]:
    """Yield a record for each cue, or for each speaker in it."""
    text = None  # None outside a cue, where lines are counters, headers and comments.
    for line in map(str.strip, file.read_text_lines()):
        if "-->" in line and _TIMING.match(line):
            if text:  # No blank line ended the last cue, so its text includes this one's counter.
                yield from _parse_cue(re.sub(r"(?m)^\d+\n\Z", "", text))
            text = ""
        elif text is None:
            continue
        elif not line:
            if text:
                yield from _parse_cue(text)
                text = None
        elif len(text) <= MAX_MESSAGE_CHARACTERS:
            text += f"{line}\n"
    if text:
        yield from _parse_cue(text)


def _parse_cue(text: str) -> list[Record]:
    # A cue's lines are wrapped to the screen's width, so their breaks are not kept.
    if not _may_contain_markup(text):
        return [Record(text[:-1].replace("\n", " "))]
    text = decode_entities(_NON_SPEECH.sub("", text))
    # The reader rejects NUL in a file, so it can separate the speakers.
    turns = _SPEAKER_MARK.sub(lambda match: "\0" if match[0].strip() else "", text).split("\0")
    return [Record(" ".join(turn.split())) for turn in turns if turn.strip()] or [Record("")]
