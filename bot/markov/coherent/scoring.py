"""Scores joins with a linear model over language-independent features.

A join reads well when its prefix resembles the dropped prefix, and its suffix the dropped suffix.
The package docstring defines these terms. Feature names are the keys in data/join_weights.json.
"""

from typing import Literal

import numpy as np

from bot.markov.arrays import BoolArray, FloatArray, IntArray
from bot.markov.coherent.joins import Joins
from bot.markov.coherent.linear_model import Features, compute_log_odds
from bot.markov.coherent.sample import (
    AFTER_PAUSE_RATE,
    NEXT_SENTENCE_START_RATE,
    PREVIOUS_CLAUSE_END_RATE,
    RARITY,
    WORD_STAT_NAMES,
    TokenFlag,
    TokenSample,
)

# The number of tokens compared on each side of the shared words.
_WINDOW_SIZE = 12
_FLAG_FEATURES = {
    "is_capitalized": TokenFlag.CAPITALIZED,
    "is_contraction": TokenFlag.CONTRACTION,
    "is_pause": TokenFlag.PAUSE,
}

# The prefix and the suffix must each have this many words that the part they replace lacks.
_MIN_UNMATCHED_WORDS = 2
# The fitted weights favour short, generic sentences. These bonuses counteract that.
_BONUS_PER_WORD = 0.15
_MAX_BONUS_WORDS = 7
_RARE_WORDS_BONUS = 0.15


def score_joins(stage: Literal["coarse", "fine"], features: Features) -> FloatArray:
    """Return each join's log-odds of being rated coherent, up to a constant, plus the bonuses."""
    word_count = features["prefix_word_count"] + features["suffix_word_count"]
    scores = np.minimum(word_count, _MAX_BONUS_WORDS, dtype=np.float32) * _BONUS_PER_WORD
    has_rare_words = np.minimum(features["prefix_rarity"], features["suffix_rarity"]) > 0.2
    scores += has_rare_words * np.float32(_RARE_WORDS_BONUS)
    scores += compute_log_odds("join_weights", stage, features)
    return np.asarray(scores, np.float32)


def is_distinct_from_sources(features: Features) -> BoolArray:
    """Return False for each join that equals one of its sources with one word replaced."""
    min_count = np.where(
        features["is_unspaced"], 2 * _MIN_UNMATCHED_WORDS - 1, _MIN_UNMATCHED_WORDS
    )
    unmatched_count = np.minimum(
        features["prefixes_unmatched_count"], features["suffixes_unmatched_count"]
    )
    return unmatched_count >= min_count


def compute_connective_scores(sample: TokenSample) -> FloatArray:
    """Score each word: a connective follows a clause, and precedes a word that can start one."""
    stats = sample.word_stats
    after_clause_rates = stats[PREVIOUS_CLAUSE_END_RATE] + stats[AFTER_PAUSE_RATE]
    scores: FloatArray = np.sqrt(after_clause_rates * stats[NEXT_SENTENCE_START_RATE])
    return scores * sample.is_common


class _JoinSpans:
    """The sample indexes that delimit each join's two sentences. Ends are exclusive."""

    def __init__(self, sample: TokenSample, joins: Joins) -> None:
        self.head, self.tail, shared_length = joins
        self.head_start = sample.sentence_starts.take(self.head)
        self.tail_start = sample.sentence_starts.take(self.tail)
        self.head_end = sample.sentence_ends.take(self.head)
        self.tail_end = sample.sentence_ends.take(self.tail)
        # The first shared token in each sentence.
        self.head_shared = self.head + 1 - shared_length
        self.tail_shared = self.tail + 1 - shared_length


class FeatureExtractor:
    """Computes the features of joins in one sample."""

    def __init__(self, sample: TokenSample) -> None:
        self._sample = sample
        stats, word_ids = sample.word_stats, sample.word_ids
        self._rarity = stats[RARITY].take(word_ids)
        next_start_rates = stats[NEXT_SENTENCE_START_RATE]
        self._connective_scores = compute_connective_scores(sample).take(word_ids)
        mean_rate = np.average(next_start_rates, weights=sample.word_frequencies)
        introduces_clause = (next_start_rates > 1.8 * mean_rate) & sample.is_common
        is_clause_break = sample.is_pause | introduces_clause.take(word_ids)
        is_clause_start = sample.is_sentence_start | np.roll(is_clause_break, 1)
        self._clause_starts = np.maximum.accumulate(sample.indexes * is_clause_start)
        # The logarithm of each token's distance from the start of its clause.
        self._clause_offsets = np.log1p(sample.indexes - self._clause_starts, dtype=np.float32)
        accumulate = sample.compute_cumulative_sums
        self._cumulative_sums = {
            "rarity": accumulate(np.maximum(self._rarity, 0)),
            "code_like_count": accumulate(sample.has_flag(TokenFlag.CODE_LIKE)),
            "bracket_count": accumulate(sample.has_flag(TokenFlag.BRACKET)),
            "clause_break_count": accumulate(is_clause_break),
            "word_count": sample.words_before,
        }

    def extract_coarse_features(self, joins: Joins) -> Features:
        """Return the features that are cheap enough to compute for every join."""
        sample, spans = self._sample, _JoinSpans(self._sample, joins)
        head, tail, word_ids, is_pause = spans.head, spans.tail, sample.word_ids, sample.is_pause
        shared_words = sample.words_before.take(head + 1) - sample.words_before.take(
            spans.head_shared
        )
        head_offset, tail_offset = self._clause_offsets.take(head), self._clause_offsets.take(tail)
        head_is_question = sample.has_flag(TokenFlag.QUESTION, spans.head_end - 1)
        tail_is_question = sample.has_flag(TokenFlag.QUESTION, spans.tail_end - 1)
        features: Features = {
            **{f"shared_words_at_least_{count}": shared_words >= count for count in (1, 2, 3, 4)},
            "connective_score": np.maximum(
                self._connective_scores.take(head), self._connective_scores.take(spans.head_shared)
            ),
            "shared_rarity": self._rarity.take(head),
            "head_clause_start_is_shared": self._clause_starts.take(head) >= spans.head_shared,
            "tail_clause_start_is_shared": self._clause_starts.take(tail) >= spans.tail_shared,
            "head_clause_offset": head_offset,
            "clause_offset_difference": np.abs(head_offset - tail_offset),
            "prefix_ends_with_pause": (
                is_pause.take(spans.head_shared - 1) & (spans.head_shared > spans.head_start)
            ),
            "pause_mismatch": is_pause.take(head) != is_pause.take(tail),
            "dropped_prefix_is_empty": spans.tail_shared == spans.tail_start,
            "tail_is_question": tail_is_question,
            "question_mismatch": head_is_question != tail_is_question,
            "same_first_word": word_ids.take(spans.head_start) == word_ids.take(spans.tail_start),
            "same_last_word": (
                word_ids.take(spans.head_end - 1) == word_ids.take(spans.tail_end - 1)
            ),
        }
        for name, sums in self._cumulative_sums.items():
            features[f"prefix_{name}"] = sums.take(spans.head_shared) - sums.take(spans.head_start)
            features[f"suffix_{name}"] = sums.take(spans.tail_end) - sums.take(tail + 1)
        return features

    def extract_fine_features(self, joins: Joins) -> Features:
        """Return the coarse features and word-by-word comparisons, for the best `joins` only."""
        sample, spans = self._sample, _JoinSpans(self._sample, joins)
        head_rank, tail_rank = sample.message_ranks.take(
            sample.message_indexes.take([spans.head, spans.tail])
        )
        return {
            **self.extract_coarse_features(joins),
            **self._extract_token_features(spans),
            **self._extract_window_features(spans),
            "message_proximity": 1 / np.log2(np.abs(head_rank - tail_rank) + 2, dtype=np.float32),
            "head_starts_message": sample.is_boundary.take(spans.head_start - 1),
            "tail_ends_message": sample.is_boundary.take(spans.tail_end),
            "tail_has_end_mark": sample.has_flag(TokenFlag.SENTENCE_END, spans.tail_end - 1),
            "tail_ends_with_colon": sample.has_flag(TokenFlag.COLON, spans.tail_end - 1),
            "head_is_question": sample.has_flag(TokenFlag.QUESTION, spans.head_end - 1),
            "is_unspaced": sample.has_flag(TokenFlag.UNSPACED, spans.head),
            "dropped_prefix_log_length": np.log1p(
                spans.tail_shared - spans.tail_start, dtype=np.float32
            ),
            "dropped_suffix_log_length": np.log1p(spans.head_end - spans.head, dtype=np.float32),
        }

    def _extract_token_features(self, spans: _JoinSpans) -> Features:
        """Return the word statistics and flags of the tokens at the ends of each part."""
        sample = self._sample
        features: Features = {}
        for token_name, indexes in {
            "prefix_first": spans.head_start,
            "prefix_last": spans.head_shared - 1,
            "shared_first": spans.head_shared,
            "shared_last": spans.head,
            "suffix_first": spans.tail + 1,
            "suffix_last": spans.tail_end - 1,
            "dropped_prefix_first": spans.tail_start,
            "dropped_prefix_last": spans.tail_shared - 1,
            "dropped_suffix_first": spans.head + 1,
        }.items():
            stats = sample.word_stats.take(sample.word_ids.take(indexes), axis=1)
            features |= to_stat_features(token_name, stats)
            for flag_name, flag in _FLAG_FEATURES.items():
                features[f"{token_name}_{flag_name}"] = sample.has_flag(flag, indexes)
        return features

    def _extract_window_features(self, spans: _JoinSpans) -> Features:
        sample, head, tail = self._sample, spans.head, spans.tail
        prefix = _Window(sample, spans.head_shared - 1, -1, spans.head_shared - spans.head_start)
        dropped_prefix = _Window(
            sample, spans.tail_shared - 1, -1, spans.tail_shared - spans.tail_start
        )
        suffix = _Window(sample, tail + 1, 1, spans.tail_end - tail - 1)
        dropped_suffix = _Window(sample, head + 1, 1, spans.head_end - head - 1)
        return {
            **prefix.summarize_words("prefix"),
            **suffix.summarize_words("suffix"),
            **prefix.compare_words("prefixes", dropped_prefix),
            **suffix.compare_words("suffixes", dropped_suffix),
            **prefix.compare_words("prefix_and_suffix", suffix),
            **prefix.compare_stats("prefixes", dropped_prefix),
            **suffix.compare_stats("suffixes", dropped_suffix),
        }


class _Window:
    """Up to _WINDOW_SIZE tokens on one side of each join's shared words.

    Arrays have one column per join and one row per token, nearest first. Each method prepends
    `name` to the names of the features that it returns.
    """

    def __init__(self, sample: TokenSample, start: IntArray, step: int, length: IntArray) -> None:
        offsets = np.arange(_WINDOW_SIZE)[:, None]
        indexes = np.clip(start + step * offsets, 0, sample.size - 1)
        self.mask = offsets < length
        self.word_ids = sample.word_ids.take(indexes).astype(np.int32)
        self.is_common = sample.is_common.take(self.word_ids) & self.mask
        self.is_capitalized = sample.has_flag(TokenFlag.CAPITALIZED, indexes) & self.mask
        self.stats = sample.word_stats.take(self.word_ids, axis=1) * self.mask
        self.stat_sums = self.stats.sum(1)

    def summarize_words(self, name: str) -> Features:
        return {
            **to_stat_features(f"{name}_sum", self.stat_sums),
            f"{name}_capitalized_count": _count_true(self.is_capitalized),
            f"{name}_max_rarity": self.stats[RARITY].max(0),
        }

    def compare_words(self, name: str, other: _Window) -> Features:
        """Return counts of this window's words that do and do not occur in `other`."""
        other_ids = np.where(other.mask, other.word_ids, -1)
        is_match = (self.word_ids[:, None] == other_ids).any(1) & self.mask
        common_matches = _count_true(is_match & self.is_common)
        common_total = _count_true(self.is_common) + _count_true(other.is_common)
        return {
            f"{name}_common_match_count": common_matches,
            f"{name}_common_match_ratio": common_matches / (common_total + 1),
            f"{name}_rare_match_count": np.minimum(_count_true(is_match) - common_matches, 2),
            f"{name}_unmatched_count": np.minimum(_count_true(self.mask & ~is_match), 4),
            f"{name}_same_second_word": (
                (self.word_ids[1] == other.word_ids[1]) & self.mask[1] & other.mask[1]
            ),
        }

    def compare_stats(self, name: str, other: _Window) -> Features:
        """Return the differences from `other` in word statistics: nearest token, and sums."""
        nearest_difference = np.abs(self.stats[:, 0] - other.stats[:, 0])
        sum_difference = np.abs(self.stat_sums - other.stat_sums)
        return {
            **to_stat_features(f"{name}_nearest_difference", nearest_difference),
            **to_stat_features(f"{name}_sum_difference", sum_difference),
        }


def to_stat_features(name: str, stats: FloatArray) -> Features:
    """Return one feature for each row of `stats`, named `name` plus the statistic's name."""
    return {f"{name}_{stat}": row for stat, row in zip(WORD_STAT_NAMES, stats, strict=True)}


def _count_true(mask: BoolArray) -> FloatArray:
    counts: FloatArray = mask.sum(0, dtype=np.float32)
    return counts
