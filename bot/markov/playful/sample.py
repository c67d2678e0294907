"""A bounded sample of a chain's messages, as parallel arrays with one element per token."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bot.markov.arrays import BoolArray, IntArray
from bot.markov.budget import run_checkpoint
from bot.markov.chain import Chain
from bot.markov.vocabulary import BOUNDARY_ID, hash_spelling
from bot.text.markup import LINE_BREAK, REMOVED_MARKER
from bot.text.tokens import NO_SPACE_MARKER, get_word_weight, is_unspaced

type FloatArray = NDArray[np.floating[Any]]

MAX_TOKENS = 150_000
# A role or form for which the sample has no word. It equals no word of any token.
MISSING_WORD = -1
# Messages are sampled in consecutive blocks, so that recurrence within a conversation is countable.
_BLOCK_MESSAGES = 100
# Trailing BOUNDARY_ID tokens, so that an index plus a small offset needs no bounds check.
_PADDING = 4
_INDEX_BITS = 21

_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)?[.,!?…]*\s*").fullmatch
_SENTENCE_END = re.compile(r"[.!?…。！？][\"')*]*\s*$").search
_CLAUSE_END = re.compile(r"(?:[,;:、]|^[-–—]+)\s*$").search


class SpellingFlag:
    """Properties of a spelling that do not depend on which letters it has, as plain ints."""

    COMPUTED = 1  # Always set: `Vocabulary.map_spellings` reserves 0.
    WORD = 2
    PLAIN = 4  # Letters only, apart from one apostrophe or hyphen and trailing punctuation.
    CAPITALIZED = 8
    ENDS_SENTENCE = 16
    ENDS_CLAUSE = 32
    PRECEDES_REMOVED = 64
    QUESTION = 128
    APOSTROPHE = 256
    SYMBOL = 512  # An emoji or an emoticon.
    INNER_CAPITAL = 1024
    COLON = 2048


class Spans(NamedTuple):
    """Sample indexes of each span's first token, and its length in tokens."""

    starts: IntArray
    lengths: IntArray

    def get_indexes(self, row: int) -> range:
        return range(self.starts.item(row), self.starts.item(row) + self.lengths.item(row))

    def select_rows(self, rows: IntArray) -> Spans:
        return Spans(self.starts[rows], self.lengths[rows])


def compute_flags(spelling: str) -> int:
    text = spelling.removeprefix(NO_SPACE_MARKER)
    is_word = get_word_weight(spelling) > 0
    is_symbol = not is_word and bool(text.strip(" \t\n.,!?…-–—/&+*=>|:;\"'()[]{}"))
    conditions = (
        (SpellingFlag.COMPUTED, True),
        (SpellingFlag.WORD, is_word),
        (SpellingFlag.PLAIN, is_word and _PLAIN_WORD(spelling) and not is_unspaced(text)),
        (SpellingFlag.CAPITALIZED, text[:1].isupper()),
        (SpellingFlag.ENDS_SENTENCE, _SENTENCE_END(text) or LINE_BREAK in text),
        (SpellingFlag.ENDS_CLAUSE, _CLAUSE_END(text)),
        (SpellingFlag.PRECEDES_REMOVED, REMOVED_MARKER in text),
        (SpellingFlag.QUESTION, "?" in text),
        (SpellingFlag.APOSTROPHE, "'" in text or "’" in text),
        (SpellingFlag.SYMBOL, is_symbol or text.strip() in (":)", ":(", ";)", ":-)", ":/")),
        (SpellingFlag.INNER_CAPITAL, text[1:] != text[1:].lower()),
        (SpellingFlag.COLON, text.rstrip().endswith(":")),
    )
    return sum([flag for flag, is_set in conditions if is_set])


def compute_prefix_sums(values: NDArray[Any]) -> NDArray[Any]:
    """Sums such that `sums[end] - sums[start]` equals `values[start:end].sum()`."""
    sums = np.zeros(len(values) + 1, np.int32 if values.dtype == bool else values.dtype)
    sums[1:] = values
    return sums.cumsum(dtype=sums.dtype, out=sums)


def find_previous_boundaries(is_boundary: BoolArray, indexes: IntArray) -> IntArray:
    """Return the nearest marked index at or before each of `indexes`."""
    boundaries = np.flatnonzero(is_boundary)
    return boundaries[boundaries.searchsorted(indexes, "right") - 1]


def find_next_boundaries(is_boundary: BoolArray, indexes: IntArray) -> IntArray:
    """Return the nearest marked index at or after each of `indexes`."""
    boundaries = np.flatnonzero(is_boundary)
    return boundaries[boundaries.searchsorted(indexes)]


def _select_positions(chain: Chain, max_tokens: int) -> IntArray:
    """Return the positions of evenly spaced blocks of messages, including their boundaries."""
    boundaries = chain.find_positions((BOUNDARY_ID,))
    if chain.token_count > max_tokens:
        share = max_tokens / chain.token_count
        # Blocks are counted from the newest message.
        blocks = np.arange(len(boundaries) // _BLOCK_MESSAGES + 1)
        blocks = blocks[blocks * share % 1 < share]
        ages = (blocks[:, None] * _BLOCK_MESSAGES + np.arange(_BLOCK_MESSAGES)).ravel()
        boundaries = boundaries[::-1][ages[ages < len(boundaries)]][::-1]
    lengths = chain.get_message_spans(boundaries)[1] - boundaries
    # The selected blocks may be far longer than the average one.
    is_kept = lengths[::-1].cumsum()[::-1] <= 2 * max_tokens
    starts, lengths = boundaries[is_kept] + 1, lengths[is_kept]
    positions = np.repeat(starts - compute_prefix_sums(lengths)[:-1], lengths)
    positions += np.arange(len(positions), dtype=positions.dtype)
    return np.pad(positions, (1, _PADDING))


class Sample:
    """At most about `max_tokens` tokens, oldest message first, with a boundary around each message.

    A *word* is a folded token's frequency rank in the sample, with 0 for the boundary. Ties are
    ranked by first occurrence, so nothing depends on the order in which messages were learned.
    """

    def __init__(self, chain: Chain, max_tokens: int = MAX_TOKENS) -> None:
        self.chain = chain
        self.positions = _select_positions(chain, max_tokens)
        tokens = chain.tokens.take(self.positions)
        self.words, self.keys = self._rank_words(tokens)
        self.counts = np.bincount(self.words)
        flags = chain.vocabulary.map_spellings(compute_flags, tokens, by_shape=True)
        self.flags = flags.astype(np.int16)
        # The folded spelling and the hash of each word.
        self.spellings = list(map(chain.vocabulary.spellings.__getitem__, self.keys.tolist()))
        self.hashes = np.fromiter(map(hash_spelling, self.spellings), np.int32)
        self._clear_abbreviation_flags()
        self.is_boundary: BoolArray = self.words == BOUNDARY_ID
        self.messages = self.is_boundary.cumsum(dtype=np.int32)
        is_gap = self.is_boundary | self.has_flag(SpellingFlag.SYMBOL)
        self.ends_sentence = (
            self.has_flag(SpellingFlag.ENDS_SENTENCE) | is_gap | np.roll(is_gap, -1)
        )
        self.ends_clause = self.ends_sentence | self.has_flag(SpellingFlag.ENDS_CLAUSE)
        # The neighbouring word in the same clause, or BOUNDARY_ID.
        self.left, self.right = np.roll(self.words, 1), np.roll(self.words, -1)
        self.left[np.roll(self.ends_clause, 1)] = self.right[self.ends_clause] = BOUNDARY_ID
        self.word_sums = compute_prefix_sums(self.has_flag(SpellingFlag.WORD))
        # These overflow, which leaves their differences valid as hashes.
        self.hash_sums = compute_prefix_sums(self.hashes[self.words])
        # Indexed by the values of `messages`.
        self.message_hashes = np.diff(self.hash_sums[:-1][self.is_boundary], prepend=0, append=0)
        self._count_all_bigrams()

    def has_flag(self, flag: int, indexes: IntArray | int | slice = slice(None)) -> BoolArray:
        result: BoolArray = self.flags[indexes] & flag != 0
        return result

    def sum_by_word(self, values: NDArray[Any]) -> FloatArray:
        run_checkpoint()  # Building a model calls this every few milliseconds.
        return np.bincount(self.words, values, len(self.keys)).astype(float, copy=False)

    def average_by_word(self, values: NDArray[Any], prior_weight: float = 1) -> FloatArray:
        """Each word's mean of `values`, smoothed towards the mean over all tokens."""
        prior = prior_weight * float(values.mean())
        return (self.sum_by_word(values) + prior) / (self.counts + prior_weight)

    def count_bigrams(self, first: IntArray, second: IntArray) -> IntArray:
        """How often `second` follows `first` in a clause. The arguments are broadcast."""
        codes = first.astype(np.intp) * len(self.keys) + second
        rows = self._bigrams.searchsorted(codes).clip(max=len(self._bigrams) - 1)
        counts: IntArray = np.where(self._bigrams[rows] == codes, self._bigram_counts[rows], 0)
        return counts

    def count_left_neighbours(self, word: int) -> FloatArray:
        """How often each word precedes `word` in a clause."""
        return np.bincount(self.words[self.right == word], minlength=len(self.keys)).astype(float)

    def count_right_neighbours(self, word: int) -> FloatArray:
        return np.bincount(self.words[self.left == word], minlength=len(self.keys)).astype(float)

    def get_spelling(self, index: int) -> str:
        return self.chain.get_spelling_at(self.positions.item(index))

    def _clear_abbreviation_flags(self) -> None:
        """A word that nearly always has a period and more text after it ("Mr.") ends nothing."""
        has_period = self.has_flag(SpellingFlag.ENDS_SENTENCE) & ~self.has_flag(
            SpellingFlag.QUESTION
        )
        is_inner = has_period & (np.roll(self.words, -1) != BOUNDARY_ID)
        is_abbreviation = self.sum_by_word(is_inner) >= 0.75 * (self.counts + 1)
        self.flags[is_abbreviation[self.words]] &= ~SpellingFlag.ENDS_SENTENCE

    def _count_all_bigrams(self) -> None:
        """Sets `bigram_counts`: for each token, the count of its word and right neighbour."""
        size = len(self.words)
        # Sorting is several times faster than argsort, so each index is packed into its code.
        codes = self.words * len(self.keys)
        codes += self.right
        codes <<= _INDEX_BITS
        codes |= np.arange(size, dtype=np.int32)
        codes.sort()
        indexes = codes.astype(np.int32) & (1 << _INDEX_BITS) - 1
        codes >>= _INDEX_BITS
        firsts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1]))
        self._bigrams: IntArray = codes[firsts]
        self._bigram_counts: IntArray = np.diff(firsts, append=size).astype(np.int32)
        self.bigram_counts = np.empty(size, np.int32)
        self.bigram_counts[indexes] = np.repeat(self._bigram_counts, self._bigram_counts)

    def _rank_words(self, tokens: IntArray) -> tuple[IntArray, IntArray]:
        """Return the word of each of `tokens`, and the vocabulary key of each word."""
        token_keys = self.chain.vocabulary.keys.take(tokens)
        first_indexes = np.full(token_keys.max() + 1, len(tokens), np.int32)
        indexes = np.arange(len(tokens), dtype=np.int32)
        np.minimum.at(first_indexes, token_keys, indexes)
        keys = token_keys[first_indexes.take(token_keys) == indexes]  # By first occurrence.
        ranks = first_indexes  # Its memory is reused.
        ranks[keys] = np.arange(len(keys))
        counts = np.bincount(ranks.take(token_keys))
        counts[0] = len(tokens)  # The boundary is first.
        keys = keys[np.argsort(-counts, kind="stable")]
        ranks[keys] = np.arange(len(keys))
        return ranks.take(token_keys).astype(np.intp), keys
