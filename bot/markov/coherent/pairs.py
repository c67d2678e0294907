"""Pairs a *body*, which is a clause or a join, with a *partner* from other messages.

The partner's words count towards the overlap limit, so the body may keep nearly all of one
sentence, and with it that sentence's grammar.
"""

from collections.abc import Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from bot.markov.arrays import BoolArray, FloatArray, IntArray
from bot.markov.budget import spend_array_steps
from bot.markov.chain import Chain
from bot.markov.coherent.clauses import Clauses
from bot.markov.coherent.joins import Joins, build_join_candidate, count_join_words
from bot.markov.coherent.linear_model import select_best_rows
from bot.markov.coherent.sample import (
    DANGLING_PUNCTUATION,
    TokenFlag,
    TokenSample,
    compute_token_flags,
)
from bot.markov.overlap import MAX_OVERLAP_RATIO, MIN_CHECKED_WORDS
from bot.markov.validation import Candidate
from bot.text.tokens import WORDS, count_words

_MAX_PARTNERS_PER_BODY = 3
_PASSES_PER_PAIR = 50
_MAX_WORDS_BEFORE_COMMA = 2
_CASE_SAMPLE_SIZE = 50
_MIN_LOWERCASE_FRACTION = 0.35
_TRAILING_PUNCTUATION = DANGLING_PUNCTUATION + ":"
_UNSPACED_PAUSE_MARKS = "、，"
# These map a join's score to the log-odds that it is rated coherent, like a clause's score.
_JOIN_SCORE_SLOPE = 1.8
_JOIN_SCORE_OFFSET = 1.0


class Bodies(NamedTuple):
    """Parallel arrays of indexes into a TokenSample, with each body's overlap and score.

    A body runs from `starts` through `heads`, then from after `tails` to the exclusive `ends`.
    In a clause, `heads` and `tails` are both its last token.
    """

    starts: IntArray
    heads: IntArray
    tails: IntArray
    ends: IntArray
    overlaps: FloatArray  # The most consecutive words from one source.
    scores: FloatArray  # The log-odds of being rated coherent.

    @classmethod
    def from_clauses(cls, sample: TokenSample, clauses: Clauses, scores: FloatArray) -> Bodies:
        starts, ends = clauses
        word_counts = clauses.sum_tokens(sample.words_before)
        return cls(starts, ends - 1, ends - 1, ends, word_counts, scores)

    @classmethod
    def from_joins(cls, sample: TokenSample, joins: Joins, scores: FloatArray) -> Bodies:
        starts, ends = sample.sentence_starts[joins.head], sample.sentence_ends[joins.tail]
        log_odds = _JOIN_SCORE_SLOPE * (scores - _JOIN_SCORE_OFFSET)
        _, overlaps = count_join_words(sample, joins)
        return cls(starts, joins.head, joins.tail, ends, overlaps, log_odds)

    def append_rows(self, other: Bodies) -> Bodies:
        return Bodies._make(map(np.append, self, other, strict=True))

    def select_rows(self, rows: IntArray | BoolArray) -> Bodies:
        return Bodies._make(values[rows] for values in self)

    def sum_tokens(self, cumulative_sums: FloatArray) -> FloatArray:
        """Return each body's sum, given the result of `TokenSample.compute_cumulative_sums`."""
        prefixes, suffixes = (
            Clauses(self.starts, self.heads + 1),
            Clauses(self.tails + 1, self.ends),
        )
        return prefixes.sum_tokens(cumulative_sums) + suffixes.sum_tokens(cumulative_sums)


class Partners(NamedTuple):
    """Parallel arrays. A partner has up to two clauses, and an unused one is empty."""

    starts: IntArray  # With one column per clause, like `ends`.
    ends: IntArray
    scores: FloatArray  # Added to the body's score.
    is_after: BoolArray  # Whether the partner follows the body.

    @classmethod
    def from_clauses(cls, clauses: Clauses, scores: FloatArray) -> Partners:
        """Return partners that precede the body and have one clause each."""
        starts, ends = (np.stack([each, np.zeros_like(each)], 1) for each in clauses)
        return cls(starts, ends, scores, np.zeros(len(scores), bool))

    @classmethod
    def build_empty(cls, score: float) -> Partners:
        """Return the partner that stands for a body on its own."""
        indexes = np.zeros(1, np.intp)
        return cls.from_clauses(Clauses(indexes, indexes), np.full(1, score, np.float32))

    def append_rows(self, other: Partners) -> Partners:
        return Partners._make(map(np.concatenate, zip(self, other, strict=True)))


def iter_pairs(
    sample: TokenSample,
    bodies: Bodies,
    body_scores: FloatArray,
    partners: Partners,
    word_range: tuple[float, float],
) -> Iterator[Candidate]:
    """Yield each body with its best few partners, by descending sum of the two scores."""
    is_valid = _find_valid_pairs(sample, bodies, partners, word_range)
    scores = np.where(is_valid, body_scores[:, None] + partners.scores, -np.inf)
    columns = np.argsort(-scores, axis=1, kind="stable")[:, :_MAX_PARTNERS_PER_BODY]
    scores = np.take_along_axis(scores, columns, axis=1).ravel()
    for index in select_best_rows(scores, int(np.isfinite(scores).sum())).tolist():
        row, column = index // columns.shape[1], columns.item(index)
        body = _build_body(sample, *(indexes.item(row) for indexes in bodies[:4]))
        spans = zip(partners.starts[column].tolist(), partners.ends[column].tolist(), strict=True)
        parts = [build_clause(sample, start, end) for start, end in spans if start < end]
        if len(parts) == 2:
            parts[0] = parts[0]._replace(text=parts[0].text.rstrip(".!"))
        parts.insert(0 if partners.is_after[column] else len(parts), body)
        text, positions = reduce(partial(_concatenate_candidates, sample.chain), parts)
        yield Candidate(text.rstrip(_UNSPACED_PAUSE_MARKS), positions)


def prepend_clause(sample: TokenSample, start: int, end: int, candidate: Candidate) -> Candidate:
    return _concatenate_candidates(sample.chain, build_clause(sample, start, end), candidate)


def _find_valid_pairs(
    sample: TokenSample, bodies: Bodies, partners: Partners, word_range: tuple[float, float]
) -> BoolArray:
    """Return a matrix that marks the pairs within `word_range` and the overlap limit."""
    clause_words = Clauses(partners.starts, partners.ends).sum_tokens(sample.words_before)
    word_counts = bodies.sum_tokens(sample.words_before)[:, None] + clause_words.sum(1)
    spend_array_steps(_PASSES_PER_PAIR * word_counts.size)
    overlaps = np.maximum(bodies.overlaps[:, None], clause_words.max(1))
    is_valid: BoolArray = overlaps <= MAX_OVERLAP_RATIO * word_counts
    is_valid &= word_counts >= max(word_range[0], MIN_CHECKED_WORDS)
    is_valid &= word_counts <= word_range[1]
    for starts, ends in zip(partners.starts.T, partners.ends.T, strict=True):
        is_allowed = sample.message_indexes[starts] != sample.message_indexes[bodies.heads, None]
        is_allowed &= sample.message_indexes[starts] != sample.message_indexes[bodies.tails, None]
        # This prevents "Oh yeah. Yeah, I did".
        for indexes in (starts, ends - 1):
            is_allowed &= sample.word_ids[indexes] != sample.word_ids[bodies.starts, None]
        is_valid &= is_allowed | (starts == ends)
    return is_valid


def _build_body(sample: TokenSample, start: int, head: int, tail: int, end: int) -> Candidate:
    positions = sample.positions[[start, head, tail, end - 1]].tolist()
    candidate = build_join_candidate(sample.chain, *positions)
    return candidate._replace(text=candidate.text.rstrip(_TRAILING_PUNCTUATION))


def build_clause(sample: TokenSample, start: int, end: int) -> Candidate:
    return _build_body(sample, start, end - 1, end - 1, end)


def _concatenate_candidates(chain: Chain, first: Candidate, second: Candidate) -> Candidate:
    """Return `first` and `second` as one text, with the punctuation and case of one author."""
    flags = compute_token_flags(WORDS.split(first.text)[-1])
    text, word = second.text, WORDS.split(second.text)[0]
    if flags & TokenFlag.UNSPACED:
        separator = ""
    elif flags & (TokenFlag.NON_WORD | TokenFlag.SENTENCE_END | TokenFlag.PAUSE):
        separator = " "
    elif word.islower() or count_words(first.text) <= _MAX_WORDS_BEFORE_COMMA:
        separator = ", "
    else:
        separator = ". "
    if separator == ", " and word[1:].islower() and _is_often_lowercase(chain, word):
        text = text[0].lower() + text[1:]
    elif separator == " " and word.islower() and first.text[0].isupper():
        text = text[0].upper() + text[1:]
    return Candidate(first.text + separator + text, first.positions + second.positions)


def _is_often_lowercase(chain: Chain, word: str) -> bool:
    """Return whether `word` is written in lower case too often to be a name."""
    key = chain.find_key(word)
    if not key:
        return False
    token_ids = chain.tokens[chain.find_positions((key,))[-_CASE_SAMPLE_SIZE:]]
    flags = chain.vocabulary.map_spellings(compute_token_flags, token_ids)
    return bool(np.mean(flags & TokenFlag.CAPITALIZED == 0) > _MIN_LOWERCASE_FRACTION)
