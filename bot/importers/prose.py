"""Detects hard-wrapped prose, and splits it and long lines into sentences."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import pairwise

from bot.importers.records import MAX_MESSAGE_CHARACTERS
from bot.text.cleaning import clean_text, to_display_text

_CLOSING_MARKS = "\"'”’»)\\]_*」』"
_SENTENCE_END = re.compile(rf"[.!?…:][{_CLOSING_MARKS}]*$")
_SENTENCE_BREAK = re.compile(
    rf"[.!?…][{_CLOSING_MARKS}]* (?=[\"'“‘«(\[_*¿¡]*(?P<next>\w))|[。！？]+[{_CLOSING_MARKS}]*"
)
_ABBREVIATION = re.compile(
    r"\b(Mrs?|Ms|Messrs|Mme|Mlle|Dr|Prof|St|Rev|Hon|Capt|Col|Gen|Lt|Sgt|Jr|Sr|Mt|vs"
    r"|mrs?|ms|dr|st|etc|approx|cf|viz|[a-z]\.[a-z]|[A-HJ-Z]|No(?=\. \d))\. .?$"
)
_UNSPACED_LINE_BREAK = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef])\n(?=[\u3000-\u9fff])")
_MAX_PARAGRAPH_LINES = 1000
# A line of plain text up to this length is one message, however many sentences it has.
_MAX_LINE_CHARACTERS = 200
# Longer text without punctuation is not one sentence. It is split at spaces, into short pieces.
_MAX_UNPUNCTUATED_CHARACTERS = 400
_PIECE_CHARACTERS = 100
_UNPUNCTUATED_RUN = re.compile(rf"(?:^|[,;:，、])[^,;:，、]{{{_MAX_UNPUNCTUATED_CHARACTERS}}}")


def is_hard_wrapped(lines: list[str]) -> bool:
    """Return whether `lines` break mid-sentence at a common width, except at paragraph ends."""
    lines = [line.rstrip() for line in lines]
    line_pairs = [(line, next_line) for line, next_line in pairwise(lines) if line and next_line]
    if len(line_pairs) < 4:
        return False
    width = sorted(len(line) for line, _ in line_pairs)[len(line_pairs) * 9 // 10]
    if not 35 <= width <= 130:
        return False

    def is_wrapped(line: str, next_line: str) -> bool:
        if not line or not next_line or len(line) > 1.15 * width:
            return False
        return len(line) + 1 + len(next_line.split()[0]) > 0.85 * width

    wrapped_flags = [is_wrapped(*pair) for pair in pairwise([*lines, ""])]
    wrapped_count = sum(wrapped_flags)
    mid_sentence_count = sum(
        is_wrapped(line, next_line)
        and not _SENTENCE_END.search(line)
        and not next_line[0].isupper()
        for line, next_line in line_pairs
    )
    # For the last line of each paragraph, whether it ends a sentence.
    sentence_end_flags = [
        bool(_SENTENCE_END.search(line))
        for line, (previous_wraps, wraps) in zip(lines[1:], pairwise(wrapped_flags), strict=True)
        if previous_wraps and not wraps
    ]
    is_lowercase = "".join(lines).replace("I", "").islower()
    inline_break_count = sum(
        is_lowercase or initial.isupper()
        for line in lines
        for initial in _SENTENCE_BREAK.findall(line)
    )
    # A few chat lines can have the same length by chance, but chat has no paragraphs.
    has_paragraphs = "" in "\n".join(lines).strip().split("\n")
    return (
        wrapped_count >= 0.7 * len(line_pairs)
        and mid_sentence_count >= 0.55 * wrapped_count
        and sum(sentence_end_flags) > 0.7 * len(sentence_end_flags)
        and (
            has_paragraphs or (mid_sentence_count >= 6 and inline_break_count >= wrapped_count / 5)
        )
    )


def split_sentences(lines: Iterable[str]) -> Iterator[str]:
    """Yield the sentences of the hard-wrapped `lines`."""
    for paragraph in _iter_paragraphs(lines):
        yield from _split_paragraph(paragraph)


def split_long_lines(lines: Iterable[str]) -> Iterator[str]:
    """Yield each non-blank line of `lines`, or its sentences if it is long."""
    for line in map(str.strip, lines):
        if len(line) > _MAX_LINE_CHARACTERS:
            if "||" in line or "`" in line:
                # Cleaning could not recognise a spoiler or code that was split across sentences.
                line = to_display_text(clean_text(line))
            yield from _split_paragraph(line)
        elif line:
            yield line


def _split_paragraph(paragraph: str) -> Iterator[str]:
    start = 0
    for match in _SENTENCE_BREAK.finditer(paragraph):
        if not _is_false_break(paragraph, start, match):
            yield from _split_run_on_sentence(paragraph[start : match.end()].strip())
            start = match.end()
    if remainder := paragraph[start:].strip():
        yield from _split_run_on_sentence(remainder)


def _split_run_on_sentence(sentence: str) -> list[str]:
    if len(sentence) < _MAX_UNPUNCTUATED_CHARACTERS or (
        len(sentence) <= MAX_MESSAGE_CHARACTERS and not _UNPUNCTUATED_RUN.search(sentence)
    ):
        return [sentence]
    # A link or a key must stay whole, so that cleaning recognises it.
    return textwrap.wrap(
        sentence, _PIECE_CHARACTERS, break_long_words=False, break_on_hyphens=False
    )


def _is_false_break(paragraph: str, sentence_start: int, match: re.Match[str]) -> bool:
    """Return whether the punctuation at `match` is inside the sentence at `sentence_start`."""
    if match["next"] is None:
        return False
    if _ABBREVIATION.search(paragraph, max(0, match.start() - 8), match.end() + 1):
        return True
    if not match["next"].islower():
        return False
    # Before lowercase, a quote or an ellipsis continues its sentence, as in “Is it?” she asked.
    if len(match[0]) > 2 or paragraph.endswith(("..", "…"), 0, match.start() + 1):
        return True
    # So does "Oh! how nice", in text that capitalises its sentences.
    return match[0] != ". " and not paragraph[sentence_start].islower()


def _iter_paragraphs(lines: Iterable[str]) -> Iterator[str]:
    paragraph_lines: list[str] = []
    for line in map(str.strip, lines):
        if line:
            paragraph_lines.append(line)
        if paragraph_lines and (not line or len(paragraph_lines) == _MAX_PARAGRAPH_LINES):
            yield _unwrap_lines(paragraph_lines)
            paragraph_lines = []
    yield _unwrap_lines(paragraph_lines)


def _unwrap_lines(lines: list[str]) -> str:
    text = "\n".join(lines)
    return " ".join((text if text.isascii() else _UNSPACED_LINE_BREAK.sub("", text)).split())
