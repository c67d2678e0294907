"""Tests whether a name is pronounceable, using the letter clusters of a theme's examples."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from bot.names.normalization import WORD_SEPARATORS
from bot.text.tokens import LETTERS

# Sound classes. The sound pattern of a text has one for each character: "thor" is "ccvc".
VOWEL, CONSONANT, SYLLABLE, SEPARATOR = "v", "c", "s", " "

_VOWELS = frozenset("aeiouyæøœıəаеиоуыэюяієαεηιουω")
_ALPHABETIC_SCRIPTS = ("LATIN", "CYRILLIC", "GREEK")
_JAPANESE_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "IDEOGRAPHIC")
# This many examples contain most of the trigrams that suit their theme.
_MIN_EXAMPLES_FOR_TRIGRAMS = 400
# These two match sound patterns; the others match letters.
_iter_cluster_matches = re.compile("c+|v{2,}").finditer
_find_overlong_cluster = re.compile("c{5}|v{4}").search
_find_tripled_letter = re.compile(r"(.)\1\1").search
_find_repetition = re.compile(r"(..)\1|(\w{3}).*\2").search
# What adds no difficulty to a cluster: an outer "s", a digraph or a doubled letter.
_REDUCIBLE_LETTERS = re.compile(r"^s(?=..)|(?<=..)s$|[cgkprstwz]h|ck|ng|(.)\1")


@lru_cache(maxsize=8192)
def get_script(letter: str) -> str:
    """Return the Unicode script of `letter`. All scripts of Japanese count as "CJK"."""
    script = unicodedata.name(letter[0], "").partition(" ")[0]
    return "CJK" if script in _JAPANESE_SCRIPTS else script


@lru_cache(maxsize=8192)
def get_sound_class(letter: str) -> str:
    """Return the sound class of `letter`: SYLLABLE in any script without vowel letters."""
    if letter in WORD_SEPARATORS:
        return SEPARATOR
    if get_script(letter) not in _ALPHABETIC_SCRIPTS:
        return SYLLABLE
    return VOWEL if unicodedata.normalize("NFD", letter)[0] in _VOWELS else CONSONANT


def count_letters(text: str) -> int:
    """Return the length of `text`, counting a letter and its combining marks as one."""
    return len(text) if text.isascii() else len(LETTERS.split(text))


def get_sound_pattern(text: str) -> str:
    return "".join(map(get_sound_class, text))


def get_onset(text: str) -> str:
    """Return the leading consonants of `text`."""
    return text[: len(text) - len(get_sound_pattern(text).lstrip(CONSONANT))]


def find_clusters(text: str) -> list[str]:
    """Return the runs of consonants or vowels in `text`. A space marks a word boundary."""
    padded = f" {text} "
    pattern = get_sound_pattern(padded)
    return [
        SEPARATOR * (pattern[match.start() - 1] == SEPARATOR)
        + padded[match.start() : match.end()]
        + SEPARATOR * (pattern[match.end()] == SEPARATOR)
        for match in _iter_cluster_matches(pattern)
    ]


def has_repetition(text: str) -> bool:
    """Return whether `text` repeats two letters consecutively, or three letters anywhere."""
    return _find_repetition(text) is not None


@dataclass(frozen=True)
class Phonotactics:
    """The letter combinations that a theme permits."""

    clusters: frozenset[str]
    codas: frozenset[str]
    """The trailing consonants of the examples' heads."""
    onsets: frozenset[str]
    """The leading consonants of the examples' tails."""
    trigrams: frozenset[str] = frozenset()
    """If not empty, the only trigrams that an ASCII name may contain."""

    @classmethod
    def from_splits(cls, splits: Sequence[tuple[str, str]]) -> Self:
        """Collect the combinations in `splits`, which has a (head, tail) pair for each example."""
        clusters: set[str] = set()
        codas: set[str] = set()
        onsets: set[str] = set()
        for head, tail in splits:
            clusters.update(find_clusters(head + tail))
            codas.add(head[len(get_sound_pattern(head).rstrip(CONSONANT)) :])
            onsets.add(get_onset(tail))
        ascii_names = [head + tail for head, tail in splits if (head + tail).isascii()]
        trigrams: frozenset[str] = frozenset()
        if len(ascii_names) >= _MIN_EXAMPLES_FOR_TRIGRAMS:
            trigrams = trigrams.union(*map(_get_trigrams, ascii_names))
        return cls(frozenset(clusters), frozenset(codas), frozenset(onsets), trigrams)

    def __or__(self, other: Self) -> Phonotactics:
        return Phonotactics(
            self.clusters | other.clusters, self.codas | other.codas, self.onsets | other.onsets
        )

    def with_affixes(self, prefix: str, suffix: str) -> Phonotactics:
        """Also permit clusters of up to two sounds in `prefix` and `suffix`: "Zh", not "Qxz"."""
        simple_clusters = {
            cluster
            for cluster in find_clusters(prefix + "a") + find_clusters("a" + suffix)
            if len(_REDUCIBLE_LETTERS.sub(_reduce_letters, cluster.strip())) <= 2
        }
        medial_clusters = {cluster for cluster in simple_clusters if SEPARATOR not in cluster}
        return Phonotactics(
            self.clusters | simple_clusters,
            self.codas | medial_clusters,
            self.onsets | medial_clusters,
        )

    def is_pronounceable(self, name: str) -> bool:
        word_patterns = [get_sound_pattern(word) for word in name.split(" ")]
        if _find_tripled_letter(name) or not all(map(_is_valid_word_pattern, word_patterns)):
            return False
        if not name.isascii():
            if len({get_script(letter) for letter in name if letter.isalpha()}) > 1:
                return False
        elif self.trigrams and not _get_trigrams(name) <= self.trigrams:
            return False
        return all(
            cluster in self.clusters or self._is_coda_and_onset(cluster)
            for cluster in find_clusters(name)
        )

    def _is_coda_and_onset(self, cluster: str) -> bool:
        """Return whether `cluster` is a known coda and then a known onset: "rgr" in Thor-grim."""
        return any(
            cluster[:index] in self.codas
            and cluster[index:] in self.onsets
            and cluster[index - 1] != cluster[index]
            for index in range(1, len(cluster))
        )


def _get_trigrams(name: str) -> set[str]:
    padded = f" {name} "
    return {padded[index : index + 3] for index in range(len(name))}


def _is_valid_word_pattern(pattern: str) -> bool:
    return (
        len(pattern) > 1
        and bool(pattern.strip(CONSONANT + SEPARATOR))
        and not _find_overlong_cluster(pattern)
    )


def _reduce_letters(match: re.Match[str]) -> str:
    return "" if match[0] == "s" else match[0][0]
