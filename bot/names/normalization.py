"""Unicode normalization, capitalization and character validation of names."""

import re
import unicodedata
from collections.abc import Container

WORD_SEPARATORS = " -'"
MAX_NAME_LENGTH = 40

_TO_ASCII_SEPARATORS = str.maketrans("‘’ʼ‐‑", "'''--")
_split_words = re.compile(f"[{re.escape(WORD_SEPARATORS)}]").split
_WORD = re.compile("[^ -]+")


def normalize_text(text: str) -> str:
    """Return `text` in NFC, with ASCII apostrophes and hyphens, and with whitespace collapsed."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_TO_ASCII_SEPARATORS)
    return " ".join(text.split())


def normalize_name(name: str) -> str:
    """Return `name` normalized and lowercased: the form that models store and compare."""
    return normalize_text(name).lower()


def capitalize_name(name: str, particles: Container[str] = ()) -> str:
    """Capitalize each word of `name`, except `particles` such as "and" between other words."""

    def capitalize_word(match: re.Match[str]) -> str:
        word = match[0]
        is_particle = word in particles and match.start() > 0 and match.end() < len(name)
        return word if is_particle else word[0].title() + word[1:]

    return _WORD.sub(capitalize_word, name)


def find_particles(name: str) -> list[str]:
    """Return the lowercase words between two others, if `name` is capitalized."""
    return list(filter(str.islower, _WORD.findall(name)[1:-1])) if name[:1].isupper() else []


def is_name(text: str) -> bool:
    """Return whether `text` is words joined by single spaces, hyphens or apostrophes."""
    return text.isalpha() or all(map(is_word, _split_words(text)))


def is_word(text: str) -> bool:
    """Return whether `text` is a letter followed only by letters and combining marks."""
    return text[:1].isalpha() and all(unicodedata.category(char)[0] in "LM" for char in text)
