"""Matches text against a list of words, however they are disguised.

An entry is a word or phrase. A `*` at its end or start matches any further letters there.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib import resources

lazy from bot.text.phrases import compile_phrase_matcher

WILDCARD = "*"

# Accents, invisible characters, variation selectors and emphasis delimiters.
_IGNORED = re.compile(
    "[*~\xad\u0300-\u036f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u1ab0-\u1aff\u1dc0-\u1dff\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u20d0-\u20e2\u3164\ufe00-\ufe0f\ufe20-\ufe2f\ufeff\U000e0000-\U000e01ef]"
)
_APOSTROPHES = str.maketrans("‘’ʼ´", "''''")
_DIGITS_AS_LETTERS = str.maketrans("013457", "oieast")
# Scripts without spaces have no word boundaries, so entries in them are matched as phrases.
_LETTER = r"[^\W_\u0900-\u109f\u1780-\u17ff\u2e80-\ua4cf\uf900-\ufaff\U00020000-\U0003ffff]"
# "can" does not match in "can't", but "Sam" matches in "Sam's".
_WORD = re.compile(rf"{_LETTER}+(?:'(?!s(?!\w)){_LETTER}+)*")
_MIN_SPACED_OUT_LENGTH = 3


def normalize_text(text: str) -> str:
    """Return `text` in lower case, without accents, invisible characters or full-width forms."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text.translate(_APOSTROPHES))
    return unicodedata.normalize("NFC", _IGNORED.sub("", text.casefold()))


class WordFilter:
    def __init__(self, entries: Iterable[str]) -> None:
        self._words: set[str] = set()
        self._phrases: list[str] = []
        self._substrings_by_initial: dict[str, tuple[str, ...]] = {}
        prefixes, suffixes = [], []
        for entry in entries:
            stem = normalize_text(entry)
            is_open_start, is_open_end = entry.startswith(WILDCARD), entry.endswith(WILDCARD)
            if not _WORD.fullmatch(stem):
                self._phrases.append(stem + WILDCARD * is_open_end)
            elif is_open_start and is_open_end:
                others = self._substrings_by_initial.get(stem[0], ())
                self._substrings_by_initial[stem[0]] = (*others, stem)
            elif is_open_start:
                suffixes.append(stem)
            elif is_open_end:
                prefixes.append(stem)
            else:
                self._words.add(stem)
        self._prefixes, self._suffixes = tuple(prefixes), tuple(suffixes)
        self._max_word_length = max(map(len, [*self._words, *prefixes, *suffixes]), default=0)

    def matches(self, text: str) -> bool:
        """Return whether `text` contains an entry, other than inside a longer word."""
        text = normalize_text(text)
        words = _WORD.findall(text)
        if any(map(self._matches_word, self._iter_readings(words))):
            return True
        return bool(self._phrases) and compile_phrase_matcher(*self._phrases, wildcard=True)(text)

    def matches_substring(self, letters: str) -> bool:
        """Return whether normalized `letters` contain an entry with a wildcard at both ends."""
        by_initial = self._substrings_by_initial
        return any(
            letters.startswith(by_initial[letter], index)
            for index, letter in enumerate(letters)
            if letter in by_initial
        )

    def _matches_word(self, word: str) -> bool:
        return (
            word in self._words
            or word.startswith(self._prefixes)
            or word.endswith(self._suffixes)
            or (bool(self._substrings_by_initial) and self.matches_substring(word))
        )

    def _iter_readings(self, words: list[str]) -> Iterator[str]:
        """Yield each word, its reading with digits as letters, and words spelled out by letter."""
        spaced_letters = ""
        for word in words:
            yield word
            if not word.isalpha() and sum(map(str.isalpha, word)) * 2 > len(word):
                yield word.translate(_DIGITS_AS_LETTERS)
            if len(word) > 1:
                spaced_letters = ""
                continue
            # Spaced-out letters have no visible start, so every suffix is a possible word.
            spaced_letters = (spaced_letters + word)[-self._max_word_length :]
            for start in range(len(spaced_letters) - _MIN_SPACED_OUT_LENGTH + 1):
                yield spaced_letters[start:]


@lru_cache(maxsize=256)
def build_word_filter(entries: tuple[str, ...], *, include_slurs: bool) -> WordFilter:
    return WordFilter([*entries, *(load_word_list("slurs") if include_slurs else ())])


@cache
def load_word_list(name: str) -> tuple[str, ...]:
    """Return the entries of the bundled list `name`. Lines that start with # are comments."""
    lines = (resources.files("bot") / "data" / f"{name}.txt").read_text("utf-8").splitlines()
    return tuple(entry for line in lines if not line.startswith("#") for entry in line.split())
