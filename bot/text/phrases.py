"""Finds whole words and phrases in text, for blocked words and /forget phrase."""

import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import product

import regex

from bot.text.tokens import NO_SPACE_MARKER, UNSPACED, WORDS, find_letter_runs, is_unspaced

_SPACED_LETTER = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}]"
_WORD_SEPARATOR = r"[^\p{L}\p{N}]*"
# "can" does not match in "can't", but "Sam" matches in "Sam's".
_NO_CONTRACTION = r"(?!'(?!s(?!\p{L}))\p{L})"
# Unifies apostrophes and removes emphasis delimiters, which can occur inside a word.
_REPLACEMENTS = [*product("‘’ʼ´", ["'"]), *product("*~\ufe0f", [""])]


def _normalize_text(text: str) -> str:
    text = text.casefold()
    for old, new in _REPLACEMENTS:  # str.translate is several times slower on non-ASCII text.
        text = text.replace(old, new)
    return unicodedata.normalize("NFKC", text).casefold()


def normalize_phrase(phrase: str) -> str:
    """Return the canonical form of `phrase`, shared by all phrases that match the same text."""
    tokens = WORDS.split(" ".join(_normalize_text(phrase).split()))
    return WORDS.join(
        NO_SPACE_MARKER * token.startswith(NO_SPACE_MARKER) + WORDS.fold(token) for token in tokens
    )


def _build_pattern(phrase: str, wildcard: bool) -> str:
    tokens = WORDS.split(" ".join(_normalize_text(phrase).split()))
    if not tokens:
        return regex.escape(phrase)
    pattern = ""
    for previous_token, token in zip([None, *tokens], tokens, strict=False):
        if previous_token is not None:
            pattern += _WORD_SEPARATOR + (
                _build_boundary("?<!", token) if _build_boundary("?!", previous_token) else ""
            )
        pattern += regex.escape(WORDS.fold(token))
    is_open_end = wildcard and phrase.endswith("*")
    end = "" if is_open_end else _build_boundary("?!", tokens[-1]) + _NO_CONTRACTION
    return _build_boundary("?<!", tokens[0]) + pattern + end


def _build_boundary(lookaround: str, token: str) -> str:
    """Return a word-boundary assertion, or "" unless `token` is a word in a script with spaces."""
    has_boundaries = find_letter_runs(token) and not is_unspaced(token)
    return f"({lookaround}{_SPACED_LETTER})" if has_boundaries else ""


@lru_cache(maxsize=256)
def compile_phrase_matcher(*phrases: str, wildcard: bool = False) -> Callable[[str], bool]:
    """Return a predicate that is true for text containing any of `phrases`.

    Matching is case-insensitive, and a phrase does not match inside a longer word. With
    `wildcard`, a phrase that ends in `*` also matches the start of a longer word.
    """
    if not phrases:
        return lambda text: False
    search = regex.compile(
        "|".join(_build_pattern(phrase, wildcard) for phrase in phrases), regex.V1
    ).search
    return lambda text: search(_normalize_text(text)) is not None
