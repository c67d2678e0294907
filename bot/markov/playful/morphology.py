"""What a word's letters say about it: its length, suffixes and inflection."""

import numpy as np

from bot.markov.arrays import BoolArray, IntArray
from bot.markov.playful.sample import MISSING_WORD, FloatArray, Sample

_MAX_LETTERS = 16
_FAMILY_LETTERS = 5
# Letters are folded onto this many codes, so that a table of their pairs is small.
_CODE_COUNT = 64


class Morphology:
    """Arrays indexed by word. `is_plain` marks the words that consist of letters."""

    def __init__(self, sample: Sample, is_plain: BoolArray) -> None:
        spellings = sample.spellings
        self.spellings = np.array(spellings, f"U{_MAX_LETTERS}")
        reversed_words = np.array([word[::-1] for word in spellings], self.spellings.dtype)
        letters = reversed_words.view(np.int32).reshape(-1, _MAX_LETTERS)  # Last letter first.
        self.length = np.strings.str_len(self.spellings)
        self.has_apostrophe = np.strings.find(self.spellings, "'") >= 0
        # Equal for words with the same last two letters, or three.
        codes = letters[:, 0].astype(np.int64) << 21 | letters[:, 1]
        self.short_suffixes = np.unique(codes, return_inverse=True)[1]
        self.long_suffixes = np.unique(codes << 21 | letters[:, 2], return_inverse=True)[1]
        is_long = is_plain & (self.length > 7)
        long_counts = np.bincount(self.long_suffixes, is_long)[self.long_suffixes] - is_long
        self.suffix_frequency = np.log(long_counts / (is_long.sum() + 1) + 0.002)
        self._counts, self._families = sample.counts, self._group_by_prefix(_FAMILY_LETTERS)
        self.log_family_size = np.log(np.bincount(self._families)[self._families])
        self.has_hyphen = np.strings.find(self.spellings, "-") >= 0
        self._count_letter_pairs(letters, is_plain)
        self._find_affixes(spellings, letters, is_plain)

    def average_by_family(self, values: FloatArray) -> FloatArray:
        """Each word's mean of `values` over the occurrences of the words that begin as it does."""
        prior = 2 * np.average(values, weights=np.minimum(self._counts, 5))
        totals = np.bincount(self._families, values * self._counts) + prior
        averages: FloatArray = totals / (np.bincount(self._families, self._counts) + 2)
        return averages[self._families]

    def _group_by_prefix(self, length: int) -> IntArray:
        letters = self.spellings.view(np.int32).reshape(-1, _MAX_LETTERS)[:, :length]
        return np.unique(letters @ 4099 ** np.arange(length), return_inverse=True)[1]

    def _count_letter_pairs(self, letters: IntArray, is_plain: BoolArray) -> None:
        codes = (letters % _CODE_COUNT).astype(np.int16)
        pairs, is_pair = codes[:, :-1] * _CODE_COUNT + codes[:, 1:], letters[:, :-1] > 0
        counts = np.bincount(pairs[is_pair & is_plain[:, None]], minlength=_CODE_COUNT**2)
        log_shares = np.log(counts / (counts.sum() + 1) + 1e-5).astype(np.float32)
        lengths = np.maximum(self.length, 1)
        # How typical the word's letter pairs are of the sample's words.
        self.letter_typicality: FloatArray = (log_shares[pairs] * is_pair).sum(1) / lengths
        self.has_double_letter = ((letters[:, :-1] == letters[:, 1:]) & is_pair).any(1)
        is_vowel = _find_vowels(counts.reshape(_CODE_COUNT, _CODE_COUNT))
        self.vowel_share: FloatArray = is_vowel[codes].sum(1) / lengths

    def _find_affixes(self, spellings: list[str], letters: IntArray, is_plain: BoolArray) -> None:
        words_by_spelling = dict(zip(spellings, range(len(spellings)), strict=True))
        stems = np.array([words_by_spelling.get(word[:-1], MISSING_WORD) for word in spellings])
        has_stem = (stems != MISSING_WORD) & (self.length > 3)
        # The inflection ("s") is the last letter whose removal most often leaves a known word.
        inflection = np.bincount(letters[:, 0], has_stem & is_plain).argmax()
        self.is_inflected: BoolArray = (letters[:, 0] == inflection) & (letters[:, 1] != inflection)
        self.has_inflection = np.zeros(len(spellings), bool)
        self.has_inflection[stems[has_stem & self.is_inflected]] = True
        # How often the word's first two letters ("re", "un") are followed by a known word.
        has_prefix = np.array([word[2:].lstrip("-") in words_by_spelling for word in spellings])
        groups = self._group_by_prefix(2)
        prefix_counts = np.bincount(groups, has_prefix & (self.length > 5))
        self.prefix_productivity = (prefix_counts / (np.bincount(groups) + 10))[groups]


def _find_vowels(pair_counts: IntArray) -> BoolArray:
    """Sukhotin's algorithm: vowels are the letters that most often adjoin other letters."""
    adjacency = pair_counts + pair_counts.T
    np.fill_diagonal(adjacency, 0)
    adjacency[0] = adjacency[:, 0] = 0  # The code of the padding.
    scores, is_vowel = adjacency.sum(1), np.zeros(_CODE_COUNT, bool)
    while scores.max() > 0.004 * adjacency.sum():
        vowel = scores.argmax()
        is_vowel[vowel] = True
        scores = np.where(is_vowel, 0, scores - 2 * adjacency[vowel])
    return is_vowel
