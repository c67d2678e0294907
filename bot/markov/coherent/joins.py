"""Finds joins: pairs of tokens at which one sentence can continue with the end of another."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bot.markov.arrays import BoolArray, FloatArray, IntArray
from bot.markov.chain import Chain
from bot.markov.coherent.sample import DANGLING_PUNCTUATION, TokenFlag, TokenSample
from bot.markov.overlap import MAX_OVERLAP_RATIO, MAX_OVERLAP_WORDS
from bot.markov.validation import Candidate
from bot.text.tokens import WORDS, merge_spellings

_MAX_SHARED_TOKENS = 8
# A split point is paired with at most this many points on each side of it in sort order.
_MAX_RADIUS = 200
# Testing this many pairs at a time keeps temporary arrays small.
_PAIRS_PER_CHUNK = 30_000


class Joins(NamedTuple):
    """Parallel arrays of joins. `head` and `tail` are indexes into a TokenSample.

    A join outputs one sentence up to and including `head`, then another sentence after `tail`.
    The `shared_length` tokens that end at `head` equal those that end at `tail`.
    """

    head: IntArray
    tail: IntArray
    shared_length: IntArray

    def select_rows(self, rows: IntArray | BoolArray) -> Joins:
        return Joins(self.head[rows], self.tail[rows], self.shared_length[rows])


class SplitPoints(NamedTuple):
    """For each token of a sample, whether it can be the `head` or the `tail` of a join."""

    is_head: BoolArray
    is_tail: BoolArray


def find_split_points(sample: TokenSample, max_words: float) -> SplitPoints:
    """Return the points whose retained part is short enough and lost nothing in cleaning."""
    starts, ends = sample.sentence_starts, sample.sentence_ends
    prefix_words = sample.words_before[1:] - sample.words_before.take(starts)
    suffix_words = sample.words_before.take(ends) - sample.words_before[1:]
    removals = sample.compute_cumulative_sums(sample.has_flag(TokenFlag.PRECEDES_REMOVED))
    max_overlap = min(MAX_OVERLAP_WORDS, MAX_OVERLAP_RATIO * max_words)
    is_inner_word = (
        (sample.indexes + 1 < ends) & (suffix_words >= 1) & ~sample.has_flag(TokenFlag.NON_WORD)
    )
    is_prefix_intact = removals[1:] == removals.take(starts)
    is_suffix_intact = removals.take(ends) == removals[:-1]
    return SplitPoints(
        is_inner_word & (prefix_words >= 2) & (prefix_words <= max_overlap) & is_prefix_intact,
        is_inner_word & (suffix_words < max_overlap) & is_suffix_intact,
    )


def find_joins(
    sample: TokenSample,
    points: SplitPoints,
    required_points: SplitPoints | None,
    pair_budget: int,
    word_range: tuple[float, float],
    max_overlap_ratio: float,
) -> Joins:
    """Test about `pair_budget` pairs of `points`, and return the valid joins.

    If `required_points` is given, the head or the tail of each join is one of them.
    """
    is_head, is_tail = points
    index = _ContextIndex(sample, np.flatnonzero(is_head | is_tail))
    if required_points is None:
        pairs = index.iter_pairs(is_head, is_tail, pair_budget)
    else:
        by_head = index.iter_pairs(is_head & required_points.is_head, is_tail, pair_budget // 2)
        by_tail = index.iter_pairs(is_tail & required_points.is_tail, is_head, pair_budget // 2)
        pairs = itertools.chain(by_head, ((head, tail) for tail, head in by_tail))
    chunks = [
        _filter_joins(sample, build_joins(sample, head, tail), word_range, max_overlap_ratio)
        for head, tail in pairs
    ]
    return Joins(*map(np.concatenate, zip(*chunks, strict=True)))


class _ContextIndex:
    """Split points sorted by their word and the two before it, so that good pairs are adjacent.

    A *rank* is an index into that order. A *group* is the points that share their last two words.
    """

    def __init__(self, sample: TokenSample, points: IntArray) -> None:
        self._sample = sample
        previous_ids = np.where(sample.is_sentence_start, 0, np.roll(sample.word_ids, 1) + 1)
        # Pack the word, the two words before it and the point's index into one integer sort key.
        packed = sample.word_ids.take(points) << 47 | (previous_ids.take(points) & 0x7FFF) << 32
        packed = np.sort(packed | (previous_ids.take(points - 1) & 0xFFF) << 20 | points)
        self._points = packed & 0xFFFFF
        is_group_start = np.diff(packed >> 32, prepend=-1) != 0
        self._group_ids = np.cumsum(is_group_start) - 1
        self._group_offsets = np.append(np.flatnonzero(is_group_start), len(packed))

    def iter_pairs(
        self, is_source: BoolArray, is_target: BoolArray, pair_budget: int
    ) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield chunks of (source, target) points of nearby rank, mostly within one group."""
        ranks = np.flatnonzero(is_source.take(self._points))
        group_ids = self._group_ids.take(ranks)
        starts, ends = self._group_offsets.take(group_ids), self._group_offsets.take(group_ids + 1)
        radius = _MAX_RADIUS
        while radius > 1 and np.minimum(ends - starts, 2 * radius).sum() > pair_budget:
            radius = radius * 2 // 3
        # Points in different groups share only one word, which makes a worse join. They are
        # tested only when `pair_budget` is large for the number of sources.
        min_radius = min(pair_budget // (8 * len(ranks) + 1), radius)
        starts = np.clip(starts, ranks - radius, ranks - min_radius)
        sizes = np.clip(ends, ranks + min_radius + 1, ranks + radius + 1) - starts
        chunk_count = sizes.sum() // _PAIRS_PER_CHUNK + 1
        for chunk in np.array_split([ranks, starts, sizes], chunk_count, axis=1):
            yield self._match_pairs(is_target, *chunk)

    def _match_pairs(
        self, is_target: BoolArray, ranks: IntArray, starts: IntArray, sizes: IntArray
    ) -> tuple[IntArray, IntArray]:
        """Pair each of `ranks` with the targets of the same word in its window of ranks."""
        target_ranks = np.arange(sizes.sum()) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes)
        sources = np.repeat(self._points.take(ranks), sizes)
        targets = self._points.take(target_ranks, mode="wrap")
        word_ids = self._sample.word_ids
        is_match = (word_ids.take(sources) == word_ids.take(targets)) & is_target.take(targets)
        # Splitting at any of several shared words gives the same text, so keep only the last.
        rows = np.flatnonzero(is_match & (word_ids.take(sources + 1) != word_ids.take(targets + 1)))
        return sources.take(rows), targets.take(rows)


def build_joins(sample: TokenSample, head: IntArray, tail: IntArray) -> Joins:
    """Return the joins at `head` and `tail`, with the number of tokens that each pair shares."""
    word_ids, starts = sample.word_ids, sample.sentence_starts
    shared_length = np.ones(len(head), np.intp)
    max_offsets = np.minimum(head - starts.take(head), tail - starts.take(tail))
    rows = np.arange(len(head))
    for offset in range(1, _MAX_SHARED_TOKENS):
        is_same = word_ids.take(head.take(rows) - offset) == word_ids.take(tail.take(rows) - offset)
        rows = rows[is_same & (max_offsets.take(rows) >= offset)]
        shared_length[rows] += 1
    return Joins(head, tail, shared_length)


def count_join_words(sample: TokenSample, joins: Joins) -> tuple[FloatArray, FloatArray]:
    """Return each join's word count, and the most consecutive words that one source supplies."""
    head, tail, shared_length = joins
    words_before = sample.words_before
    head_words = words_before.take(head + 1) - words_before.take(sample.sentence_starts.take(head))
    words_at_end = words_before.take(sample.sentence_ends.take(tail))
    word_count = head_words + words_at_end - words_before.take(tail + 1)
    overlap = np.maximum(head_words, words_at_end - words_before.take(tail + 1 - shared_length))
    return word_count, overlap


def build_join_candidate(chain: Chain, first: int, head: int, tail: int, last: int) -> Candidate:
    """Return the tokens at the positions `first` to `head`, then those after `tail` to `last`."""
    positions = [*range(first, head + 1), *range(tail + 1, last + 1)]
    spellings = list(map(chain.get_spelling_at, positions))
    spellings[head - first] = merge_spellings(spellings[head - first], chain.get_spelling_at(tail))
    return Candidate(WORDS.join(spellings).rstrip(DANGLING_PUNCTUATION), [head, tail])


def _filter_joins(
    sample: TokenSample, joins: Joins, word_range: tuple[float, float], max_overlap_ratio: float
) -> Joins:
    """Keep the `joins` of two different messages that satisfy `word_range` and overlap limits."""
    word_count, overlap = count_join_words(sample, joins)
    is_valid = (word_count >= word_range[0]) & (word_count <= word_range[1])
    is_valid &= overlap <= np.minimum(max_overlap_ratio * word_count, MAX_OVERLAP_WORDS)
    is_valid &= sample.message_indexes.take(joins.head) != sample.message_indexes.take(joins.tail)
    return joins.select_rows(np.flatnonzero(is_valid))
