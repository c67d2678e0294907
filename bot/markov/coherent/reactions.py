"""Finds *reactions*: short clauses that open a message ("Oh, I see") and suit almost any context.

Feature names are the keys in data/clause_weights.json.
"""

import numpy as np

from bot.markov.arrays import BoolArray, FloatArray, IntArray
from bot.markov.budget import spend_array_steps
from bot.markov.coherent.clauses import ClauseFinder, Clauses
from bot.markov.coherent.linear_model import (
    Features,
    compute_log_odds,
    select_best_rows,
    to_log_probability,
)
from bot.markov.coherent.pairs import Partners
from bot.markov.coherent.sample import (
    CLAUSE_END_RATE,
    RARITY,
    SENTENCE_START_RATE,
    TokenFlag,
    TokenSample,
)
from bot.markov.vocabulary import BOUNDARY_ID

_OPENING_TOKEN_COUNT = 4
_MAX_REACTION_WORDS = 7
_MAX_REACTION_TOKENS = 2 * _MAX_REACTION_WORDS
_REACTIONS_PER_LENGTH = 25
# An author *arrives* with a message if none of this many before it is theirs.
_ARRIVAL_WINDOW = 8
# A word that is always capitalized and more frequent than this is a pronoun, not a name.
_MAX_NAME_FREQUENCY = 0.01
_PRIOR_COUNT = 3
_PASSES_PER_SEARCH = 20
_MAX_COMBINED_REACTIONS = 12
_COMBINATION_PENALTY = 0.1


def contains_name(sample: TokenSample, clauses: Clauses) -> BoolArray:
    """Return whether each clause has a capitalized word after its first, as "Hi Sam" does."""
    is_name = sample.has_flag(TokenFlag.CAPITALIZED) & ~sample.has_flag(TokenFlag.CONTRACTION)
    is_name &= sample.word_frequencies.take(sample.word_ids) < _MAX_NAME_FREQUENCY * sample.size
    return (
        clauses.sum_tokens(sample.compute_cumulative_sums(is_name & ~sample.is_sentence_start)) > 0
    )


def find_interjections(sample: TokenSample, reactions: Clauses) -> IntArray:
    """Return the word ids of the `reactions` that have one token."""
    return sample.word_ids[reactions.starts[reactions.ends - reactions.starts == 1]]


def combine_reactions(sample: TokenSample, reactions: Clauses, scores: FloatArray) -> Partners:
    """Return each of `reactions` as a partner, and the best of them two at a time.

    A long body needs a long partner, and a small channel has few long reactions. Only the first of
    two may start with an interjection: "Oh yeah, that makes sense", but not "Yep, oh no".
    """
    has_interjection = np.isin(
        sample.word_ids[reactions.starts], find_interjections(sample, reactions)
    )
    rows = select_best_rows(scores, len(scores))
    firsts = rows[has_interjection[rows]][:_MAX_COMBINED_REACTIONS]
    seconds = rows[~has_interjection[rows]][:_MAX_COMBINED_REACTIONS]
    pairs = np.stack([firsts.repeat(len(seconds)), np.tile(seconds, len(firsts))], 1)
    pair_scores = scores[pairs].sum(1) - _COMBINATION_PENALTY
    combined = Partners(*reactions.select_rows(pairs), pair_scores, np.zeros(len(pairs), bool))
    return Partners.from_clauses(reactions, scores).append_rows(combined)


class ReactionFinder:
    """Finds and scores the reactions of one sample.

    A message's *opening* is its first clause, up to _OPENING_TOKEN_COUNT tokens.
    """

    def __init__(self, finder: ClauseFinder) -> None:
        self._finder, self._sample = finder, finder.sample
        sample = finder.sample
        starts = np.flatnonzero(sample.is_boundary)[:-1] + 1
        clause_ends = np.flatnonzero(finder.is_clause_end) + 1
        ends = clause_ends[clause_ends.searchsorted(starts, "right")]
        indexes = starts[:, None] + np.arange(_OPENING_TOKEN_COUNT)
        indexes = indexes[indexes < ends[:, None]]
        self._opening_word_ids = sample.word_ids[indexes]
        self._opening_messages = sample.message_indexes[indexes]
        # For each message, whether its opening is a whole clause, and whether more text follows.
        self._is_short = ends - starts <= _OPENING_TOKEN_COUNT
        self._is_continued = ~sample.is_boundary[ends]

    def find_reactions(self) -> tuple[Clauses, FloatArray]:
        """Return the best reactions of each length, with the log-probability that each suits."""
        finder, sample = self._finder, self._sample
        spend_array_steps(_PASSES_PER_SEARCH * sample.size)
        clauses = finder.find_delimited_clauses(np.roll(sample.is_boundary, 1))
        lasts = clauses.ends - 1
        is_usable = finder.is_clause_end[lasts] & ~finder.is_in_question(clauses)
        is_usable &= ~sample.has_flag(TokenFlag.NON_WORD | TokenFlag.COLON, lasts)
        is_usable &= clauses.sum_tokens(sample.words_before) <= _MAX_REACTION_WORDS
        clauses = clauses.select_rows(is_usable)
        scores = compute_log_odds("clause_weights", "reaction", self.extract_features(clauses))
        rows = select_best_rows(scores, len(scores))
        # Of clauses with the same words, only the best is kept.
        rows = rows[np.sort(np.unique(_hash_words(sample, clauses)[rows], return_index=True)[1])]
        lengths = np.ceil(clauses.sum_tokens(sample.words_before))[rows]
        rows = np.concatenate(
            [
                rows[lengths == 1 + index][:_REACTIONS_PER_LENGTH]
                for index in range(_MAX_REACTION_WORDS)
            ]
        )
        return clauses.select_rows(rows), to_log_probability(scores[rows])

    def count_opening_words(self, message_weights: FloatArray | BoolArray) -> FloatArray:
        """Return, for each word, the sum of `message_weights` over the openings that contain it."""
        weights = message_weights[self._opening_messages]
        size = len(self._sample.word_frequencies)
        return np.bincount(self._opening_word_ids, weights, size).astype(np.float32)

    def extract_features(self, clauses: Clauses) -> Features:
        finder, sample = self._finder, self._sample
        word_ids, mask = _get_word_ids(sample, clauses)
        features: Features = {
            "clause_score": finder.score_clauses(clauses),
            "log_word_count": np.log(clauses.sum_tokens(sample.words_before)),
            "ends_message": sample.is_boundary[clauses.ends],
            "ends_sentence": sample.is_sentence_end[clauses.ends - 1],
            "has_name": contains_name(sample, clauses),
        }
        for name, word_values in self._compute_word_values().items():
            values = word_values[word_ids]
            features[f"first_{name}"] = values[0]
            features[f"last_{name}"] = word_values[sample.word_ids[clauses.ends - 1]]
            features[f"mean_{name}"] = values.mean(0, where=mask)
            features[f"min_{name}"] = values.min(0, where=mask, initial=np.inf)
            features[f"max_{name}"] = values.max(0, where=mask, initial=-np.inf)
        return features

    def _compute_word_values(self) -> dict[str, FloatArray]:
        sample = self._sample
        boundaries = sample.chain.find_positions((BOUNDARY_ID,))
        ranks = sample.message_ranks[:, None] - np.arange(_ARRIVAL_WINDOW + 1)
        authors = sample.chain.get_author_ids(boundaries.take(ranks, mode="clip"))
        is_arrival = (authors[:, 1:] != authors[:, :1]).all(1)
        opening_counts = self.count_opening_words(np.ones(len(ranks), bool))
        # The occurrence in the clause itself is no evidence.
        lead_counts = (self.count_opening_words(self._is_short & self._is_continued) - 1).clip(0)
        short_counts = (self.count_opening_words(self._is_short) - 1).clip(0)
        frequencies = (sample.word_frequencies + _PRIOR_COUNT).astype(np.float32)
        return {
            "lead_rate": np.sqrt(lead_counts / frequencies),
            "log_lead_count": np.log1p(lead_counts * np.float32(2000 / len(ranks))),
            "short_rate": np.sqrt(short_counts / frequencies),
            # This is high for a greeting.
            "arrival_excess": (
                self.count_opening_words(is_arrival - is_arrival.mean(dtype=np.float32))
                / (opening_counts + _PRIOR_COUNT)
            ),
            "rarity": sample.word_stats[RARITY],
            "start_rate": sample.word_stats[SENTENCE_START_RATE],
            "end_rate": sample.word_stats[CLAUSE_END_RATE],
        }


def _get_word_ids(sample: TokenSample, clauses: Clauses) -> tuple[IntArray, BoolArray]:
    """Return word ids with one column per clause, and a mask of those within the clause."""
    indexes = clauses.starts + np.arange(_MAX_REACTION_TOKENS)[:, None]
    return sample.word_ids.take(indexes, mode="clip"), indexes < clauses.ends


def _hash_words(sample: TokenSample, clauses: Clauses) -> IntArray:
    word_ids, mask = _get_word_ids(sample, clauses)
    hashes: IntArray = 100_003 ** np.arange(_MAX_REACTION_TOKENS) @ ((word_ids + 1) * mask)
    return hashes
