"""Finds replies: a reaction that suits the prompt, then a clause about its subject."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from bot.markov.arrays import BoolArray, FloatArray
from bot.markov.budget import spend_array_steps
from bot.markov.chain import Chain
from bot.markov.coherent.clauses import ClauseFinder, Clauses
from bot.markov.coherent.linear_model import select_best_rows, to_log_probability
from bot.markov.coherent.pairs import Bodies, build_clause, iter_pairs, prepend_clause
from bot.markov.coherent.reactions import (
    ReactionFinder,
    combine_reactions,
    contains_name,
    find_interjections,
)
from bot.markov.coherent.sample import RARITY
from bot.markov.coherent.search import PAIR_LIMITS, count_source_uses, draw_sample
from bot.markov.overlap import MIN_CHECKED_WORDS
from bot.markov.replies import Prompt
from bot.markov.validation import Candidate
from bot.text.tokens import WORDS

_WORD_RANGE = (MIN_CHECKED_WORDS, 20)
_MIN_BODY_WORDS = 3
_MAX_BODIES = 80
_OCCURRENCES_PER_KEYWORD = 10
_MAX_OPENERS = 3
_PASSES_PER_SEARCH = 100
_LIFT_PRIOR_COUNT = 2
# A short prompt is often a greeting or thanks, which has a conventional response: a *formula*.
_MAX_FORMULA_PROMPT_TOKENS = 3
_MIN_FORMULA_LIFT = 1.5
_MAX_FORMULAS = 10

# These are on the scale of a log-probability.
_COHERENCE_WEIGHT = 3.0
_REACTION_WEIGHT = 0.7
_KEYWORD_WEIGHT = 3.5
_BIGRAM_WEIGHT = 0.7
_RESPONSE_WEIGHT = 0.8
_LIFT_WEIGHT = 0.8
_QUESTION_PENALTY = 2.5
_RARITY_PENALTY = 0.6
_BODY_REUSE_PENALTY = 1.0
_REACTION_REUSE_PENALTY = 0.1
_NOISE_SCALE = 0.05


class ReplySearch:
    """Scores the reactions and statements of one sample as parts of a reply to `prompt`."""

    def __init__(
        self, chain: Chain, rng: Generator, prompt: Prompt, source_counts: Mapping[int, int]
    ) -> None:
        """`source_counts` maps a message id to the number of recent sentences that used it."""
        self._rng, self._prompt = rng, prompt
        sample = draw_sample(chain, rng, PAIR_LIMITS, preferred_ranks=prompt.message_ranks)
        spend_array_steps(_PASSES_PER_SEARCH * sample.size)
        self._sample, self._finder = sample, ClauseFinder(sample)
        self._keys = chain.get_keys_at(sample.positions)
        self._use_counts = count_source_uses(sample, source_counts)
        reaction_finder = ReactionFinder(self._finder)
        self._lift_sums = self._sum_log_lifts(reaction_finder)
        self._reactions, scores = reaction_finder.find_reactions()
        scores += _LIFT_WEIGHT * self._compute_mean_lifts(self._reactions)
        scores += self._draw_variety_scores(self._reactions, _REACTION_REUSE_PENALTY)
        self._reaction_scores = scores - scores.max(initial=0)

    def iter_formulas(self) -> Iterator[Candidate]:
        """Yield short responses ("You're welcome") that are typical of the prompt, best first."""
        sample, finder, prompt = self._sample, self._finder, self._prompt
        if len(prompt.keys) > _MAX_FORMULA_PROMPT_TOKENS:
            return
        weights = prompt.get_response_weights(sample.message_ranks)[sample.message_indexes]
        clauses = finder.find_delimited_clauses((weights > 0) & np.roll(sample.is_boundary, 1))
        lifts = self._compute_mean_lifts(clauses)
        is_usable = clauses.sum_tokens(sample.words_before) < MIN_CHECKED_WORDS
        is_usable &= finder.is_clause_end[clauses.ends - 1] & (lifts > _MIN_FORMULA_LIFT)
        is_usable &= ~contains_name(sample, clauses) & ~finder.is_in_question(clauses)
        clauses = clauses.select_rows(is_usable)
        scores = lifts[is_usable] + self._draw_variety_scores(clauses, _BODY_REUSE_PENALTY)
        for row in select_best_rows(scores, _MAX_FORMULAS).tolist():
            yield build_clause(sample, clauses.starts.item(row), clauses.ends.item(row))

    def iter_pairs(self) -> Iterator[Candidate]:
        """Yield replies, best first."""
        bodies = self._find_bodies()
        scores = self._score_bodies(bodies)
        rows = select_best_rows(scores, _MAX_BODIES)
        partners = combine_reactions(self._sample, self._reactions, self._reaction_scores)
        partners.scores[:] *= _REACTION_WEIGHT
        bodies = bodies.select_rows(rows)
        return iter_pairs(self._sample, bodies, scores[rows], partners, _WORD_RANGE)

    def iter_opened_forms(self, candidate: Candidate) -> Iterator[Candidate]:
        """Yield `candidate` after each of the best few reactions, unless it starts with one."""
        key = self._sample.chain.find_key(WORDS.split(candidate.text)[0])
        word_ids = self._sample.word_ids[self._keys == key][:1]
        if np.isin(word_ids, find_interjections(self._sample, self._reactions)).any():
            return
        for row in select_best_rows(self._reaction_scores, _MAX_OPENERS).tolist():
            start, end = (indexes.item(row) for indexes in self._reactions)
            yield prepend_clause(self._sample, start, end, candidate)

    def _sum_log_lifts(self, finder: ReactionFinder) -> FloatArray:
        """Return cumulative sums of how much likelier each word is to open a fitting response."""
        sample = self._sample
        message_count = len(sample.message_ranks)
        rates = finder.count_opening_words(np.ones(message_count, bool)) / message_count
        log_lifts = np.zeros(len(rates), np.float32)
        for weights in self._prompt.iter_response_weights(sample.message_ranks):
            counts = finder.count_opening_words(weights) + _LIFT_PRIOR_COUNT
            log_lifts += np.log(counts / (rates * weights.sum() + _LIFT_PRIOR_COUNT))
        return sample.compute_cumulative_sums(log_lifts.take(sample.word_ids))

    def _compute_mean_lifts(self, clauses: Clauses) -> FloatArray:
        lengths = (clauses.ends - clauses.starts).astype(np.float32)
        return clauses.sum_tokens(self._lift_sums) / lengths

    def _draw_variety_scores(self, clauses: Clauses, reuse_penalty: float) -> FloatArray:
        """Return noise, less `reuse_penalty` for each recent use of a clause's message."""
        noise = self._rng.gumbel(0, _NOISE_SCALE, len(clauses.starts)).astype(np.float32)
        return noise - np.float32(reuse_penalty) * self._use_counts[clauses.starts]

    def _find_bodies(self) -> Bodies:
        """Return the clauses of the relevant messages, and more around each keyword."""
        sample, finder = self._sample, self._finder
        is_relevant = np.isin(sample.message_ranks, self._prompt.message_ranks)
        clauses = finder.find_delimited_clauses(is_relevant[sample.message_indexes])
        for key in self._prompt.keyword_weights:
            # The sample is shuffled, so the first occurrences are random ones.
            starts = np.flatnonzero(self._keys == key)[:_OCCURRENCES_PER_KEYWORD]
            enclosing = finder.find_enclosing_clauses(Clauses(starts, starts + 1))
            clauses = Clauses._make(map(np.append, clauses, enclosing, strict=True))
        is_usable = (
            sample.message_ids[sample.message_indexes[clauses.starts]] != self._prompt.message_id
        )
        is_usable &= clauses.sum_tokens(sample.words_before) >= _MIN_BODY_WORDS
        clauses = clauses.select_rows(is_usable)
        return Bodies.from_clauses(sample, clauses, finder.score_clauses(clauses))

    def _score_bodies(self, bodies: Bodies) -> FloatArray:
        sample, keys, prompt = self._sample, self._keys, self._prompt
        clauses = Clauses(bodies.starts, bodies.ends)

        def sum_tokens(values: FloatArray | BoolArray) -> FloatArray:
            return bodies.sum_tokens(sample.compute_cumulative_sums(values))

        scores = _COHERENCE_WEIGHT * to_log_probability(bodies.scores)
        response_weights = prompt.get_response_weights(sample.message_ranks)
        scores += _RESPONSE_WEIGHT * response_weights[sample.message_indexes[bodies.heads]]
        for key, weight in prompt.keyword_weights.items():
            scores += _KEYWORD_WEIGHT * weight * (sum_tokens(keys == key) > 0)
        ends_bigram = np.zeros(sample.size, bool)
        for left, right in set(pairwise(prompt.keys)):
            if left in prompt.keyword_weights or right in prompt.keyword_weights:
                ends_bigram[1:] |= (keys[:-1] == left) & (keys[1:] == right)
        scores += _BIGRAM_WEIGHT * sum_tokens(ends_bigram).clip(max=2)
        # An uncommon word that the prompt lacks changes the subject.
        rarities = sample.word_stats[RARITY].clip(0).take(sample.word_ids)
        scores -= _RARITY_PENALTY * sum_tokens(rarities * ~np.isin(keys, prompt.keys))
        scores -= _QUESTION_PENALTY * self._finder.is_in_question(clauses)
        # A question often lacks its mark, but its first word predicts one.
        scores -= (
            _QUESTION_PENALTY * sample.compute_question_rates()[sample.word_ids[bodies.starts]]
        )
        return scores + self._draw_variety_scores(clauses, _BODY_REUSE_PENALTY)
