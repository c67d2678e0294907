"""Detects slurs and obscenities in a name, including substrings and phonetic respellings."""

import re
from functools import cache

from bot.text.word_filter import WordFilter, load_word_list, normalize_text

# Matches only the first letter of a harmless word, so that the rest is still checked.
_FALSE_POSITIVE = re.compile(
    r"b(?=utter|utton)|c(?=oco)|\bg(?=aius)|n(?=ight)|\bs(?=pi[ck]e)|\bt(?=itan|itus)"
)


def is_profane(name: str) -> bool:
    phonetic_name = _to_phonetic(_FALSE_POSITIVE.sub("q", normalize_text(name)))
    word_filter = _build_filter()
    letters = "".join(filter(str.isalpha, phonetic_name))
    return word_filter.matches(phonetic_name) or (
        letters != phonetic_name and word_filter.matches_substring(letters)
    )


def _to_phonetic(text: str) -> str:
    return text.replace("ph", "f").replace("c", "k").replace("y", "i")


@cache
def _build_filter() -> WordFilter:
    return WordFilter(map(_to_phonetic, load_word_list("slurs") + load_word_list("obscenities")))
