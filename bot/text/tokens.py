"""Splits cleaned text into tokens, and folds equivalent spellings to one form."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import regex

from bot.text.markup import ATOM, EMOTICON, LINE_BREAK, REMOVED_MARKER

# The token between two texts. No real token is empty, so it is unambiguous.
BOUNDARY = ""
# Prefix of a word token with no preceding space. Cleaned text never contains this character.
NO_SPACE_MARKER = "\x01"
_LETTER_SEPARATOR = "\x1f"

# A letter of a script that is written without spaces between words.
UNSPACED = (
    r"[\p{L}&&[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
)
_EMOJI = r"[\p{Extended_Pictographic}\p{Regional_Indicator}]"
_STANDALONE_CHARACTER = rf"[{UNSPACED}{_EMOJI}]"
_OPENER = r"[\p{Ps}\p{Pi}]"
# \X alone counts all preceding regional indicators at each flag, which takes quadratic time.
_GRAPHEME = r"(?:\p{Regional_Indicator}{1,2}[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]*|\X)"

# Fast pre-check: alphabets and typographic punctuation never match _STANDALONE_CHARACTER.
_may_contain_standalone = re.compile("[^\0-\xa8\xaf-\u0dff\u2000-\u203b]").search
_find_segments = regex.compile(
    rf" ?(?:{_OPENER}{{0,8}}(?={_STANDALONE_CHARACTER}){_GRAPHEME}"
    rf"[[\p{{P}}~～\t\n]--{_OPENER}]*"
    rf"|[^ {_STANDALONE_CHARACTER}]+)",
    regex.V1,
).findall
_find_graphemes = regex.compile(rf"{ATOM}|{_GRAPHEME}").findall
_find_symbol = re.compile(rf"{ATOM}|^{EMOTICON}$").search
_find_unspaced = regex.compile(UNSPACED, regex.V1).search
_find_letter_runs = regex.compile(
    r"[\p{L}\p{N}][\p{L}\p{N}\p{M}--[\ufe0f\u20e3]]*", regex.V1
).findall

_MARKERS = NO_SPACE_MARKER + REMOVED_MARKER + LINE_BREAK
_ASCII_PUNCTUATION = "!\"&'()*,-./:;<>?@[\\]^_`{|}~" + _MARKERS
_PUNCTUATION = (
    _ASCII_PUNCTUATION
    + "¡¿«»‹›“”„‟‚‘’…–—―·•、。，．！？：；「」『』（）【】〈〉《》〔〕［］｛｝・〜～،؛؟।॥"
)
_APOSTROPHES = "‘’ʼ´"
# The emoji selector, skin tones, and the combining dot left by lower-casing a Turkish İ.
_MODIFIERS = "\ufe0f🏻🏼🏽🏾🏿\u0307"
_FOLDING_TABLE = str.maketrans(_APOSTROPHES, "'" * len(_APOSTROPHES), _MODIFIERS)


class Tokenizer(NamedTuple):
    """The functions that convert between text and the tokens of a chain."""

    separator: str
    separate: Callable[[Sequence[str]], str]
    """Returns the tokens of non-empty texts, joined by `separator`, with BOUNDARY between texts."""
    fold: Callable[[str], str]
    """Returns the normalized form that all spellings of a token share."""
    join: Callable[[Iterable[str]], str]
    """Joins tokens into one line of display text."""

    def split(self, text: str) -> list[str]:
        return list(filter(None, self.separate([text]).split(self.separator)))


def _separate_standalone(text: str) -> str:
    """Insert separators so that each emoji and each UNSPACED character becomes its own token."""
    if not _may_contain_standalone(text):
        return text
    segments = _find_segments(" " + text)
    return "".join([part if part[0] == " " else f" {NO_SPACE_MARKER}{part}" for part in segments])[
        1:
    ]


def _separate_words(texts: Sequence[str]) -> str:
    return "  ".join([text if text.isascii() else _separate_standalone(text) for text in texts])


def _fold_word(spelling: str) -> str:
    if spelling.isalnum() and spelling.isascii():
        return spelling.lower()
    if spelling[0] in ":;<=>" or "<" in spelling:
        symbol = _find_symbol(spelling.strip(_MARKERS))
        if symbol:
            return symbol[0]
    folded = spelling.casefold()
    if folded.isascii():  # str.strip is faster with fewer characters to remove.
        word = folded.strip(_ASCII_PUNCTUATION)
    else:
        folded = folded.translate(_FOLDING_TABLE)
        word = folded.strip(_PUNCTUATION)
    return word.lstrip("#") or folded.strip(_MARKERS) or spelling


def _join_words(spellings: Iterable[str]) -> str:
    return _remove_markers(
        " ".join(spellings).replace(" " + NO_SPACE_MARKER, "").removeprefix(NO_SPACE_MARKER)
    )


def _remove_markers(text: str) -> str:
    return text.replace(REMOVED_MARKER, "").replace(LINE_BREAK, "")


def _separate_letters(texts: Sequence[str]) -> str:
    return (2 * _LETTER_SEPARATOR).join(
        _LETTER_SEPARATOR.join(
            text if text.isascii() and "<" not in text else _find_graphemes(text)
        )
        for text in map(_remove_markers, texts)
    )


def _fold_letter(letter: str) -> str:
    return letter if letter[0] == "<" else letter.lower().translate(_FOLDING_TABLE) or letter


WORDS = Tokenizer(" ", _separate_words, _fold_word, _join_words)
LETTERS = Tokenizer(_LETTER_SEPARATOR, _separate_letters, _fold_letter, "".join)


def find_letter_runs(spelling: str) -> list[str]:
    """Return the case-folded alphanumeric runs of `spelling`: ["don", "t"] for "Don't!"."""
    folded = _fold_word(spelling) if spelling else ""
    if folded.isascii() and folded.isalnum():
        return [folded]
    return [] if _find_symbol(folded) else _find_letter_runs(folded)


def is_unspaced(spelling: str) -> bool:
    return not spelling.isascii() and _find_unspaced(spelling) is not None


def get_word_weight(spelling: str) -> float:
    """Return the word count of a token: 1 for a word, 0.5 for an UNSPACED character, else 0."""
    if is_unspaced(spelling):
        return 0.5
    return 1.0 if find_letter_runs(spelling) else 0.0


def count_words(text: str) -> float:
    return sum(map(get_word_weight, WORDS.split(text)))


def strip_punctuation(spelling: str) -> str:
    """Return `spelling` without surrounding punctuation or markers, preserving its case."""
    if _find_symbol(spelling.strip(_MARKERS)):
        return _fold_word(spelling)
    return spelling.strip(_PUNCTUATION) or spelling.strip(_MARKERS)


def merge_spellings(first: str, second: str) -> str:
    """Combine two spellings of one word: `first` with the trailing punctuation of `second`."""
    stem = first.rstrip(_PUNCTUATION)
    if first == second or not stem or _find_symbol(_fold_word(first)):
        return first
    return stem + second[len(second.rstrip(_PUNCTUATION)) :]
