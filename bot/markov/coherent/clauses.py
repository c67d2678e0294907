"""Finds clauses, and estimates whether each can stand alone.

A *clause* is a span within one sentence. It is *cut* on each side where the sentence goes on.
Feature names are the keys in data/clause_weights.json.
"""

from typing import NamedTuple

import numpy as np

from bot.markov.arrays import BoolArray, FloatArray, IntArray
from bot.markov.budget import spend_array_steps
from bot.markov.coherent.linear_model import Features, compute_log_odds
from bot.markov.coherent.sample import (
    CLAUSE_END_RATE,
    RARITY,
    SENTENCE_START_RATE,
    TokenFlag,
    TokenSample,
)
from bot.markov.coherent.scoring import compute_connective_scores, to_stat_features
from bot.markov.overlap import MAX_OVERLAP_WORDS, MIN_CHECKED_WORDS

_MIN_CONNECTIVE_SCORE = 0.23
_MIN_SUBJECT_START_RATE = 0.15
_BIGRAM_TABLE_SIZE = 131_071
_MAX_CLAUSE_TOKENS = 2 * MAX_OVERLAP_WORDS
_PASSES_PER_SCORE = 150


class Clauses(NamedTuple):
    """Parallel arrays of indexes into a TokenSample. `ends` are exclusive."""

    starts: IntArray
    ends: IntArray

    def select_rows(self, rows: IntArray | BoolArray) -> Clauses:
        return Clauses(self.starts[rows], self.ends[rows])

    def sum_tokens(self, cumulative_sums: FloatArray) -> FloatArray:
        """Return each clause's sum, given the result of `TokenSample.compute_cumulative_sums`."""
        return cumulative_sums.take(self.ends) - cumulative_sums.take(self.starts)


class ClauseFinder:
    """Finds and scores the clauses of one sample."""

    def __init__(self, sample: TokenSample) -> None:
        self.sample = sample
        word_ids, accumulate = sample.word_ids, sample.compute_cumulative_sums
        self._connective_scores = compute_connective_scores(sample).take(word_ids)
        self._is_connective = self._connective_scores > _MIN_CONNECTIVE_SCORE
        self.is_clause_end = sample.is_sentence_end | sample.is_pause
        self.rarity_sums = accumulate(sample.word_stats[RARITY].clip(0).take(word_ids))
        self._code_sums = accumulate(sample.has_flag(TokenFlag.CODE_LIKE))
        self._bracket_sums = accumulate(sample.has_flag(TokenFlag.BRACKET))
        self._pause_sums = accumulate(sample.is_pause)
        self._removal_sums = accumulate(sample.has_flag(TokenFlag.PRECEDES_REMOVED))
        self._start_rate_sums = accumulate(sample.word_stats[SENTENCE_START_RATE].take(word_ids))
        # For each token, the index of the nearest subject or connective at or before it.
        is_subject = sample.word_stats[SENTENCE_START_RATE].take(word_ids) > _MIN_SUBJECT_START_RATE
        self._last_indexes = {
            name: np.maximum.accumulate(sample.indexes * is_marked)
            for name, is_marked in [("subject", is_subject), ("connective", self._is_connective)]
        }
        # The hash of the bigram that starts at each token.
        self._bigrams = (word_ids * 7919 + np.roll(word_ids, -1)) % _BIGRAM_TABLE_SIZE
        self._bigram_counts, self._bigram_start_counts, self._bigram_end_counts = (
            np.bincount(bigrams, minlength=_BIGRAM_TABLE_SIZE)
            for bigrams in (
                self._bigrams,
                self._bigrams[sample.is_sentence_start],
                self._bigrams[np.roll(self.is_clause_end, -1)],
            )
        )

    def find_delimited_clauses(self, is_included: BoolArray) -> Clauses:
        """Return the clauses that start at an included token and are cut at delimiters only.

        A delimiter is a pause or a connective. A clause contains at most one.
        """
        sample = self.sample
        is_connective = self._is_connective & ~sample.has_flag(TokenFlag.UNSPACED)
        is_start = np.roll(self.is_clause_end | is_connective, 1)
        starts = np.flatnonzero(is_start & is_included & ~sample.is_boundary)
        ends = np.flatnonzero(self.is_clause_end | np.roll(is_connective, -1)) + 1
        rows = ends.searchsorted(starts, "right")[:, None] + np.arange(2)
        return self._filter_clauses(Clauses(starts.repeat(2), ends.take(rows.ravel(), mode="clip")))

    def find_enclosing_clauses(self, spans: Clauses) -> Clauses:
        """Return the clauses that contain one of `spans`, and are cut between any two words."""
        sample, offsets = self.sample, np.arange(_MAX_CLAUSE_TOKENS)
        starts = (spans.starts[:, None] - offsets).clip(0)
        ends = (spans.ends[:, None] + offsets).clip(max=sample.size - 1)
        can_end = self.is_clause_end | ~sample.has_flag(TokenFlag.UNSPACED)
        is_start = can_end[starts - 1] & (starts >= sample.sentence_starts[spans.starts, None])
        is_end = can_end[ends - 1] & (ends <= sample.sentence_ends[spans.starts, None])
        rows, lefts, rights = np.nonzero(is_start[:, :, None] & is_end[:, None])
        return self._filter_clauses(Clauses(starts[rows, lefts], ends[rows, rights]))

    def score_clauses(self, clauses: Clauses) -> FloatArray:
        """Return each clause's log-odds of being rated a complete utterance."""
        spend_array_steps(_PASSES_PER_SCORE * len(clauses.starts))
        return compute_log_odds("clause_weights", "clause", self.extract_features(clauses))

    def extract_features(self, clauses: Clauses) -> Features:
        sample, (starts, ends) = self.sample, clauses
        lasts = ends - 1
        is_start_cut, is_end_cut = ~sample.is_sentence_start[starts], ~sample.is_sentence_end[lasts]
        follows_pause, ends_with_pause = sample.is_pause[starts - 1], sample.is_pause[lasts]
        # A *bare* cut has no punctuation.
        is_start_bare, is_end_bare = is_start_cut & ~follows_pause, is_end_cut & ~ends_with_pause
        word_counts = clauses.sum_tokens(sample.words_before)
        features: Features = {
            "is_start_cut": is_start_cut,
            "is_end_cut": is_end_cut,
            "is_start_bare": is_start_bare,
            "is_end_bare": is_end_bare,
            "drops_first_word_only": starts == sample.sentence_starts[starts] + 1,
            "drops_last_word_only": ends == sample.sentence_ends[starts] - 1,
            "starts_message": sample.is_boundary[starts - 1],
            "ends_message": sample.is_boundary[ends],
            "connective_before": self._connective_scores[starts - 1] * is_start_cut,
            "connective_first": self._connective_scores[starts],
            "connective_last": self._connective_scores[lasts],
            "connective_after": self._connective_scores[ends] * is_end_cut,
            "log_word_count": np.log1p(word_counts),
            "is_short": word_counts < MIN_CHECKED_WORDS,
            "mean_rarity": clauses.sum_tokens(self.rarity_sums) / (word_counts + 1),
            "mean_start_rate": clauses.sum_tokens(self._start_rate_sums) / (word_counts + 1),
            "code_like_count": clauses.sum_tokens(self._code_sums).clip(max=3),
            "has_bracket": clauses.sum_tokens(self._bracket_sums) > 0,
            "inner_pause_count": clauses.sum_tokens(self._pause_sums) - ends_with_pause,
            "is_cut_question": self.is_in_question(clauses) & is_end_cut,
            "ends_with_colon": sample.has_flag(TokenFlag.COLON, lasts),
            "has_end_mark": sample.has_flag(TokenFlag.SENTENCE_END, lasts),
            "first_is_capitalized": sample.has_flag(TokenFlag.CAPITALIZED, starts),
            "first_is_contraction": sample.has_flag(TokenFlag.CONTRACTION, starts),
            "after_is_capitalized": sample.has_flag(TokenFlag.CAPITALIZED, ends) & is_end_bare,
            "log_start_rate": self._estimate_log_rate(
                SENTENCE_START_RATE, starts, self._bigram_start_counts, starts, ~is_start_cut
            ),
            "log_end_rate": self._estimate_log_rate(
                CLAUSE_END_RATE, lasts, self._bigram_end_counts, lasts - 1, ~is_end_bare
            ),
        }
        # A clause is seldom complete just after a subject or a connective.
        for name, last_indexes in self._last_indexes.items():
            distances = lasts - np.maximum(last_indexes[lasts], starts - 1)
            features[f"cut_near_{name}"] = is_end_cut / (1 + distances).astype(np.float32)
        prefixes = Clauses(sample.sentence_starts[starts], starts)
        prefix_lengths = (starts - prefixes.starts).astype(np.float32)
        features["bare_log_prefix_length"] = np.log1p(prefix_lengths) * is_start_bare
        features["bare_prefix_rarity"] = (
            prefixes.sum_tokens(self.rarity_sums).clip(max=1) * is_start_bare
        )
        suffix_lengths = sample.sentence_ends[starts] - ends
        features["bare_log_suffix_length"] = (
            np.log1p(suffix_lengths, dtype=np.float32) * is_end_bare
        )
        features["cut_connective_first"] = features["connective_first"] * is_end_cut
        features["is_cut_twice"] = is_start_cut & is_end_cut
        features["cut_log_start_rate"] = features["log_start_rate"] * is_start_cut
        features["bare_log_end_rate"] = features["log_end_rate"] * is_end_bare
        for name, indexes, mask in [
            ("before", starts - 1, is_start_bare),
            ("first", starts, True),
            ("cut_first", starts, is_start_cut),
            ("bare_second_last", lasts - 1, is_end_bare),
            ("bare_last", lasts, is_end_bare),
            ("after", ends, is_end_bare),
        ]:
            stats = sample.word_stats.take(sample.word_ids.take(indexes), axis=1)
            features |= to_stat_features(name, stats * mask)
        return features

    def is_in_question(self, clauses: Clauses) -> BoolArray:
        sample = self.sample
        return sample.has_flag(TokenFlag.QUESTION, sample.sentence_ends[clauses.starts] - 1)

    def _estimate_log_rate(
        self,
        stat: int,
        word_indexes: IntArray,
        counts: IntArray,
        bigram_indexes: IntArray,
        is_counted: BoolArray,
    ) -> FloatArray:
        """Return the log rate of `counts` in each bigram's other occurrences.

        It is smoothed towards the word's `stat`. `is_counted` marks the occurrences in `counts`.
        """
        sample, bigrams = self.sample, self._bigrams[bigram_indexes]
        priors = sample.word_stats[stat].take(sample.word_ids[word_indexes])
        rates = (counts[bigrams] - is_counted + 2 * priors) / (self._bigram_counts[bigrams] + 1)
        return np.asarray(np.log(rates + 0.01), np.float32)

    def _filter_clauses(self, clauses: Clauses) -> Clauses:
        """Keep the `clauses` that an output may contain."""
        sample, (starts, ends) = self.sample, clauses
        word_counts = clauses.sum_tokens(sample.words_before)
        is_valid = (word_counts >= 1) & (word_counts <= MAX_OVERLAP_WORDS)
        is_valid &= (ends <= sample.sentence_ends[starts]) & (ends < sample.size)
        is_valid &= clauses.sum_tokens(self._removal_sums) == 0
        is_valid &= ~sample.has_flag(TokenFlag.NON_WORD, starts)
        boundaries = np.flatnonzero(sample.is_boundary)
        message_word_counts = np.diff(sample.words_before[boundaries])
        is_whole_message = word_counts == message_word_counts[sample.message_indexes[starts]]
        is_valid &= ~is_whole_message | (word_counts <= MIN_CHECKED_WORDS)
        return clauses.select_rows(is_valid)
