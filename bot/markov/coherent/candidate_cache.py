"""Caches the best joins of one search, so that the search can produce several sentences."""

import weakref
from collections.abc import Iterator, Mapping
from itertools import repeat

import numpy as np
from numpy.random import Generator

from bot.markov.arrays import FloatArray, IntArray
from bot.markov.chain import Chain
from bot.markov.coherent.joins import build_join_candidate
from bot.markov.coherent.search import SOURCE_REUSE_PENALTY, ScoredJoins
from bot.markov.validation import Candidate
from bot.markov.vocabulary import BOUNDARY_ID, hash_spelling

# The penalty for a join word that every recent sentence used. It scales with the word's use.
_JOIN_WORD_REUSE_PENALTY = 4.0
# A sample that covers the whole channel always has the same best joins, so up to this many of
# them are shuffled.
_MAX_SHUFFLED_JOINS = 250


class CandidateCache:
    """Scored joins, stored as chain positions. *Join words* are the first and last shared word."""

    def __init__(self, scored_joins: ScoredJoins, word_range: tuple[float, float]) -> None:
        sample, (head, tail, shared_length), self._scores, _ = scored_joins
        chain = sample.chain
        self._chain_ref = weakref.ref(chain)
        self._chain_length = len(chain.tokens)
        self._word_range = word_range
        self._coverage = len(sample.message_ranks) / len(chain)
        first, last = sample.sentence_starts.take(head), sample.sentence_ends.take(tail) - 1
        self._spans = sample.positions.take([first, head, tail, last]).T
        self._source_ids = sample.message_ids.take(sample.message_indexes.take([head, tail]))
        # These are hashes, since the history outlives the chain and its keys.
        keys = chain.get_keys_at(sample.positions.take([head + 1 - shared_length, head]))
        self._join_words = chain.vocabulary.map_spellings(hash_spelling, keys)
        self._is_unused = np.ones(len(head), bool)
        self.sentence_count = 0  # The number of candidates that were accepted.

    @property
    def nbytes(self) -> int:
        return 2 * self._spans.nbytes

    def is_valid_for(self, chain: Chain, word_range: tuple[float, float]) -> bool:
        """Return whether the cached joins can be reused for `chain` and `word_range`."""
        return (
            self._chain_ref() is chain
            and self._word_range == word_range
            # New messages barely affect a channel that is much larger than the sample.
            and (len(chain.tokens) == self._chain_length or self._coverage < 0.5)
        )

    def pop_candidates(
        self,
        chain: Chain,
        rng: Generator,
        source_counts: Mapping[int, int],
        join_word_counts: Mapping[int, int],
        history_size: int,
        *,
        shuffle: bool,
    ) -> Iterator[tuple[Candidate, tuple[int, ...]]]:
        """Yield each unused candidate with its join words, best first, and mark it as used.

        `source_counts` and `join_word_counts` count uses in the last `history_size` sentences,
        and lower the scores. `shuffle` randomizes the order of the best candidates.
        """
        source_uses = _lookup_counts(self._source_ids, source_counts).sum(0)
        scores = self._scores - SOURCE_REUSE_PENALTY * source_uses
        reuse_rate = _lookup_counts(self._join_words, join_word_counts).max(0) / (history_size + 10)
        rows = np.argsort(_JOIN_WORD_REUSE_PENALTY * reuse_rate - scores, kind="stable")
        rows = rows[self._is_unused.take(rows)]
        max_shuffled = min(_MAX_SHUFFLED_JOINS * self._coverage**2, len(rows) / 4) if shuffle else 0
        rng.shuffle(rows[: 1 + int(max_shuffled / (1 + history_size))])
        for row in rows.tolist():
            self._is_unused[row] = False
            first, head, tail, last = self._spans[row].tolist()
            if BOUNDARY_ID in (chain.tokens[head], chain.tokens[tail]):
                continue  # A source message was removed after the search.
            join_words = tuple(set(self._join_words[:, row].tolist()))
            yield build_join_candidate(chain, first, head, tail, last), join_words


def _lookup_counts(keys: IntArray, counts: Mapping[int, int]) -> FloatArray:
    """Return `counts.get(key, 0)` for each of `keys`, in an array of the same shape."""
    values = map(counts.get, keys.ravel().tolist(), repeat(0))
    return np.fromiter(values, np.float32, keys.size).reshape(keys.shape)
