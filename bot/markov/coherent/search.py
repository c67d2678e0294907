"""Samples a chain, finds the joins in the sample, and scores them in two stages."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bot.markov.arrays import BoolArray, FloatArray, IntArray
from bot.markov.budget import spend_steps
from bot.markov.chain import Chain, State
from bot.markov.coherent.joins import Joins, SplitPoints, find_joins, find_split_points
from bot.markov.coherent.sample import TokenSample
from bot.markov.coherent.scoring import FeatureExtractor, is_distinct_from_sources, score_joins
from bot.markov.overlap import MAX_OVERLAP_RATIO
from bot.markov.request import SeedPosition
from bot.markov.seeds import Seed
from bot.markov.vocabulary import BOUNDARY_ID


class SearchLimits(NamedTuple):
    sample_token_count: int
    pair_budget: int  # The approximate number of pairs to test.
    fine_join_count: int  # The number of joins that pass from coarse to fine scoring.
    # Whether each join gets a partner (see `pairs`), and so may keep nearly all of one source.
    is_paired: bool = False


# An unseeded search is reused by several requests. A seeded search serves one request, and has
# fewer joins to choose from.
UNSEEDED_LIMITS = SearchLimits(100_000, 250_000, 2000)
SEEDED_LIMITS = SearchLimits(35_000, 100_000, 400)
PAIR_LIMITS = SearchLimits(35_000, 30_000, 300, is_paired=True)

# Messages are sampled in consecutive blocks, since those share a topic and so join better.
_BLOCK_SIZE = 20
_MAX_SEED_POSITIONS = 800
_MAX_SEED_BLOCKS = 30
_MIN_CLAUSE_CUTS = 3
_MAX_CONTEXT_BIGRAMS = 30
_MAX_POSITIONS_PER_BIGRAM = 100
# Subtracted from a join's score for each recent use of one of its source messages.
SOURCE_REUSE_PENALTY = 0.2
_TOKENS_PER_STEP = 4
_MAX_PAIRED_OVERLAP_RATIO = 0.95


class ScoredJoins(NamedTuple):
    sample: TokenSample
    joins: Joins
    scores: FloatArray
    is_truncated: bool  # Whether coarse scoring dropped any join.


def search_joins(
    sample: TokenSample,
    rng: Generator,
    limits: SearchLimits,
    word_range: tuple[float, float],
    seed: Seed | None,
    source_counts: Mapping[int, int],
    *,
    noise_scale: float = 0,
) -> ScoredJoins:
    """Return the best joins in `sample`. Each contains `seed`, if given.

    `source_counts` maps a message id to the number of recent sentences that used it.
    `noise_scale` widens the search, by randomizing which joins pass coarse scoring.
    """
    if seed and seed.position is not SeedPosition.ANYWHERE:
        _trim_sentences_to_seed(sample, seed)
    points = find_split_points(sample, word_range[1])
    required_points = seed and _find_seed_split_points(sample, seed)
    max_ratio = _MAX_PAIRED_OVERLAP_RATIO if limits.is_paired else MAX_OVERLAP_RATIO
    joins = find_joins(sample, points, required_points, limits.pair_budget, word_range, max_ratio)
    extractor = FeatureExtractor(sample)
    if is_truncated := len(joins.head) > (max_count := limits.fine_join_count):
        coarse_scores = score_joins("coarse", extractor.extract_coarse_features(joins))
        use_counts = count_source_uses(sample, source_counts)
        coarse_scores -= SOURCE_REUSE_PENALTY * (use_counts[joins.head] + use_counts[joins.tail])
        if noise_scale:
            coarse_scores += rng.gumbel(0, noise_scale, len(coarse_scores))
        joins = joins.select_rows(np.sort(np.argpartition(-coarse_scores, max_count)[:max_count]))
    features = extractor.extract_fine_features(joins)
    is_kept = is_distinct_from_sources(features) | limits.is_paired
    scores = score_joins("fine", features)
    return ScoredJoins(sample, joins.select_rows(is_kept), scores[is_kept], is_truncated)


def count_source_uses(sample: TokenSample, source_counts: Mapping[int, int]) -> FloatArray:
    """Return, for each token, the value in `source_counts` for its message id, or 0."""
    counts = np.zeros(len(sample.message_ids), np.float32)
    used = np.flatnonzero(np.isin(sample.message_ids, list(source_counts)))
    counts[used] = [source_counts[message_id] for message_id in sample.message_ids[used].tolist()]
    return counts.take(sample.message_indexes)


def draw_sample(
    chain: Chain,
    rng: Generator,
    limits: SearchLimits,
    seed: Seed | None = None,
    preferred_ranks: IntArray | None = None,
) -> TokenSample:
    """Sample messages at random, after those with `preferred_ranks` or those that suit `seed`."""
    max_tokens = limits.sample_token_count
    message_starts = chain.find_positions((BOUNDARY_ID,))
    block_count = len(message_starts) // _BLOCK_SIZE + 1
    sampled_count = min(block_count, max_tokens * block_count // chain.token_count + 2)
    blocks = rng.choice(block_count, sampled_count, replace=False)
    ranks = np.zeros(0, np.intp) if preferred_ranks is None else preferred_ranks
    if seed:
        ranks = chain.get_message_ranks(_sample_seed_positions(chain, rng, seed, max_tokens))
        blocks = np.append(ranks[:_MAX_SEED_BLOCKS] // _BLOCK_SIZE, blocks)
    ranks = np.append(ranks, (blocks[:, None] * _BLOCK_SIZE + np.arange(_BLOCK_SIZE)).ravel())
    ranks = ranks[np.sort(np.unique(ranks, return_index=True)[1])]
    ranks = ranks[ranks < len(message_starts)]
    starts, ends = chain.get_message_spans(message_starts.take(ranks))
    message_count = np.searchsorted(np.cumsum(ends - starts + 1), max_tokens)
    sample = TokenSample(chain, rng.permutation(ranks[: max(message_count, 1)]))
    spend_steps(sample.size // _TOKENS_PER_STEP)
    return sample


def _sample_seed_positions(chain: Chain, rng: Generator, seed: Seed, max_tokens: int) -> IntArray:
    """Sample positions of `seed` and, if it is rare, positions of the bigrams that surround it."""

    def sample_positions(state: State, limit: int) -> IntArray:
        positions = chain.find_positions(state)
        return rng.choice(positions, min(limit, len(positions)), replace=False)

    seed_positions = sample_positions(seed.state, _MAX_SEED_POSITIONS)
    is_rare = len(seed_positions) < _MAX_CONTEXT_BIGRAMS
    context_positions = []
    if is_rare and chain.token_count > max_tokens:
        offsets = np.array([0, -1, 1, -2, 2, -3, 3, -4, 4, -5, 5, -6, 6, -7, 7])
        nearby = offsets[:, None] + seed_positions
        # Which message adjoins another in the chain depends on the order of learning.
        starts, ends = chain.get_message_spans(seed_positions)
        nearby = nearby[(nearby >= starts) & (nearby + 1 < ends)][:_MAX_CONTEXT_BIGRAMS]
        bigrams = zip(
            chain.get_keys_at(nearby).tolist(), chain.get_keys_at(nearby + 1).tolist(), strict=True
        )
        context_positions = [
            sample_positions(bigram, _MAX_POSITIONS_PER_BIGRAM) for bigram in dict.fromkeys(bigrams)
        ]
    return np.concatenate([seed_positions, *context_positions])


def find_seed_starts(sample: TokenSample, seed: Seed) -> BoolArray:
    """Return whether an occurrence of `seed` starts at each token."""
    keys = sample.chain.get_keys_at(sample.positions)
    is_seed_start = np.ones(sample.size, bool)
    for offset, key in enumerate(seed.state):
        is_seed_start &= np.roll(keys, -offset) == key
    return is_seed_start


def _trim_sentences_to_seed(sample: TokenSample, seed: Seed) -> None:
    """Make the sentences of `sample` start or end at `seed`, as `seed.position` requires."""
    is_seed_start = find_seed_starts(sample, seed)
    is_clause_end = sample.is_sentence_end | sample.is_pause
    offset = -1 if seed.position is SeedPosition.START else len(seed.state) - 1
    is_cut = np.roll(is_seed_start, offset)
    # A cut inside a clause can break the grammar, so use those only if there are few others.
    if np.count_nonzero(is_cut & is_clause_end) >= _MIN_CLAUSE_CUTS:
        is_cut &= is_clause_end
    sample.set_sentence_ends(sample.is_sentence_end | is_cut)


def _find_seed_split_points(sample: TokenSample, seed: Seed) -> SplitPoints:
    """Return the split points whose retained part contains `seed` at its position."""
    is_seed_start = find_seed_starts(sample, seed)
    is_never = np.zeros(sample.size, bool)
    if seed.position is SeedPosition.START:
        is_past_seed = sample.indexes >= sample.sentence_starts + len(seed.state) - 1
        return SplitPoints(is_seed_start[sample.sentence_starts] & is_past_seed, is_never)
    if seed.position is SeedPosition.END:
        seed_starts = sample.sentence_ends - len(seed.state)
        return SplitPoints(is_never, is_seed_start[seed_starts] & (sample.indexes < seed_starts))
    seeds_before = sample.compute_cumulative_sums(is_seed_start)
    # A seed ends at or before a token if it starts before this index.
    start_limits = np.maximum(sample.indexes + 2 - len(seed.state), sample.sentence_starts)
    return SplitPoints(
        seeds_before.take(start_limits) > seeds_before.take(sample.sentence_starts),
        seeds_before.take(sample.sentence_ends) > seeds_before[1:],
    )
