"""Generates the coherent mode's sentences, each by joining two sentences from the chain.

The joins are ranked with fitted weights. A rare seed gets the candidates of `rare_seeds` first.
There are two fallbacks: a seed that the chain contains only in part is continued to the end of one
sentence, and if all else fails a random walk is used.
"""

from collections.abc import Iterator
from itertools import islice
from random import Random

import numpy as np

from bot.markov.budget import spend_steps
from bot.markov.chain import Chain
from bot.markov.coherent import search
from bot.markov.coherent.candidate_cache import CandidateCache
from bot.markov.coherent.output_history import OutputHistory
from bot.markov.coherent.rare_seeds import MAX_RARE_SEED_COUNT, iter_rare_seed_candidates
from bot.markov.coherent.sample import TokenFlag, compute_token_flags
from bot.markov.overlap import MAX_OVERLAP_WORDS, MIN_CHECKED_WORDS, Novelty
from bot.markov.random_walk import iter_walk_sentences
from bot.markov.request import Sentence
from bot.markov.seeds import Seed
from bot.markov.validation import Candidate, SentenceValidator
from bot.text.tokens import WORDS, count_words, merge_spellings

SENTENCES_PER_SEARCH = 6

_MAX_JOIN_ATTEMPTS = 80
# Each search that finds nothing new is followed by a wider one.
_SEARCH_NOISE_SCALES = (0, 1, 3)
# A join that begins or ends like a recent sentence is used after this many such joins.
_MAX_DEFERRED_JOINS = 150
_STEPS_PER_JOIN = 30
_MAX_WALKS_COMPARED = 12
# If nearly every walk is a copy, finding _MAX_WALKS_COMPARED valid ones would take seconds.
_MAX_WALK_ATTEMPTS = 100
_MAX_CONTINUATION_ATTEMPTS = 20
_MAX_PREFERRED_WALK_WORDS = 25
# After this many consecutive duplicates, assume that no new sentence is left.
_MAX_CONSECUTIVE_DUPLICATES = 5


def iter_coherent_sentences(
    chain: Chain, validator: SentenceValidator, rng: Random, history: OutputHistory, count: int
) -> Iterator[Sentence]:
    """Yield distinct sentences until none is left, avoiding those in `history` and adding to it.

    `count` is the number that the caller will take. It sets how often to search again.
    """
    generator = _CoherentGenerator(chain, validator, rng, history, count)
    duplicate_count = 0
    while duplicate_count < _MAX_CONSECUTIVE_DUPLICATES and (
        sentence := generator.generate_sentence()
    ):
        duplicate_count = duplicate_count + 1 if sentence.text in generator.yielded_texts else 0
        if not duplicate_count:
            generator.yielded_texts.add(sentence.text)
            yield sentence


class _CoherentGenerator:
    """The state of one request."""

    def __init__(
        self,
        chain: Chain,
        validator: SentenceValidator,
        rng: Random,
        history: OutputHistory,
        count: int,
    ) -> None:
        self._chain = chain
        self._validator = validator
        self._seed = seed = validator.seed
        self._numpy_rng = np.random.default_rng(rng.getrandbits(64))
        self._history = history
        # For a large `count`, throughput matters more than quality, so search less often.
        self._sentences_per_search = max(SENTENCES_PER_SEARCH, count // 100)
        min_words, max_words = validator.word_range
        self._word_range = (max(min_words, MIN_CHECKED_WORDS), max_words)
        self._cache = None if seed else history.candidate_cache
        self._can_join = seed is None or seed.is_full_match
        self._walks = iter_walk_sentences(chain, None, validator, rng, seed)
        self._rare_seed_candidates: Iterator[Candidate] = iter(())
        if (
            seed
            and seed.is_full_match
            and len(chain.find_positions(seed.state)) <= MAX_RARE_SEED_COUNT
        ):
            self._rare_seed_candidates = iter_rare_seed_candidates(
                chain, self._numpy_rng, self._word_range, seed, history.source_counts
            )
        self.yielded_texts: set[str] = set()

    def generate_sentence(self) -> Sentence | None:
        pairs = ((candidate, ()) for candidate in self._rare_seed_candidates)
        if sentence := self._select_candidate(pairs):
            return sentence
        if self._can_join and (sentence := self._generate_join()):
            return sentence
        self._can_join = False
        seed = self._seed
        continuation = (
            self._generate_continuation(seed) if seed and not seed.is_full_match else None
        )
        sentence = continuation or self._select_best_walk()
        if sentence:
            self._history.add_sentence(sentence)
        return sentence

    def _is_duplicate(self, text: str) -> bool:
        return text in self.yielded_texts or self._history.contains_text(text)

    def _generate_join(self) -> Sentence | None:
        """Select a join from the cache, or from a new search if the cache is stale or used up."""
        cache = self._cache
        if (
            cache
            and cache.sentence_count < self._sentences_per_search
            and cache.is_valid_for(self._chain, self._word_range)
            and (sentence := self._select_join(cache))
        ):
            return sentence
        limits = search.SEEDED_LIMITS if self._seed else search.UNSEEDED_LIMITS
        for noise_scale in _SEARCH_NOISE_SCALES:
            scored_joins = search.search_joins(
                search.draw_sample(self._chain, self._numpy_rng, limits, self._seed),
                self._numpy_rng,
                limits,
                self._word_range,
                self._seed,
                self._history.source_counts,
                noise_scale=noise_scale,
            )
            self._cache = CandidateCache(scored_joins, self._word_range)
            if not self._seed:
                self._history.candidate_cache = self._cache
            sentence = self._select_join(self._cache)
            if sentence or not scored_joins.is_truncated:
                return sentence
        return None

    def _select_join(self, cache: CandidateCache) -> Sentence | None:
        history = self._history
        candidates = cache.pop_candidates(
            self._chain,
            self._numpy_rng,
            history.source_counts,
            history.join_word_counts,
            len(history),
            shuffle=self._seed is None,
        )
        sentence = self._select_candidate(candidates)
        cache.sentence_count += sentence is not None
        return sentence

    def _select_candidate(
        self, candidates: Iterator[tuple[Candidate, tuple[int, ...]]]
    ) -> Sentence | None:
        """Return the first valid one of `candidates`, and add it to the history."""
        for candidate, join_words in islice(
            self._defer_similar_joins(candidates), _MAX_JOIN_ATTEMPTS
        ):
            if sentence := self._validate_candidate(candidate):
                self._history.add_sentence(sentence, join_words)
                return sentence
        return None

    def _defer_similar_joins[T](
        self, candidates: Iterator[tuple[Candidate, T]]
    ) -> Iterator[tuple[Candidate, T]]:
        """Drop the duplicates, and defer those that begin or end like a recent sentence."""
        history, deferred = self._history, []
        for item in candidates:
            spend_steps(_STEPS_PER_JOIN)
            text = item[0].text
            if self._is_duplicate(text):
                continue
            if history.is_prefix_overused(text) or history.is_ending_overused(text):
                deferred.append(item)
                if len(deferred) == _MAX_DEFERRED_JOINS:
                    break
            else:
                yield item
        yield from deferred

    def _validate_candidate(self, candidate: Candidate) -> Sentence | None:
        """Return the sentence for `candidate` if it is valid, fully new and not a duplicate."""
        result = self._validator.validate_candidate(self._chain, candidate)
        if (
            result
            and result.novelty is Novelty.NEW
            and not self._is_duplicate(result.sentence.text)
        ):
            return result.sentence
        return None

    def _generate_continuation(self, seed: Seed) -> Sentence | None:
        """Append the rest of one sentence to a partially matched `seed`, which is the prefix."""
        chain = self._chain
        positions = chain.find_positions(seed.state)
        for start in self._numpy_rng.choice(positions, _MAX_CONTINUATION_ATTEMPTS).tolist():
            last = start + len(seed.state) - 1
            last_spelling = merge_spellings(seed.tokens[-1], chain.get_spelling_at(last))
            spellings = [*seed.tokens[:-1], last_spelling]
            for position in range(last + 1, last + 2 * MAX_OVERLAP_WORDS):
                is_sentence_end = compute_token_flags(spellings[-1]) & TokenFlag.SENTENCE_END
                if is_sentence_end or not chain.get_spelling_at(position):
                    break
                spellings.append(chain.get_spelling_at(position))
            if sentence := self._validate_candidate(Candidate(WORDS.join(spellings), [last])):
                return sentence
        return None

    def _select_best_walk(self) -> Sentence | None:
        """Return the best of several random walks: new, of moderate length, with few sources."""

        def get_sort_key(sentence: Sentence) -> tuple[bool, bool, int]:
            word_count = count_words(sentence.text)
            is_good_length = MIN_CHECKED_WORDS <= word_count <= _MAX_PREFERRED_WALK_WORDS
            # Each change of source message can break the grammar.
            return self._is_duplicate(sentence.text), not is_good_length, len(sentence.source_ids)

        validator = self._validator
        sentences, max_candidate_count = [], validator.candidate_count + _MAX_WALK_ATTEMPTS
        for sentence in islice(self._walks, _MAX_WALKS_COMPARED):
            sentences.append(sentence)
            is_over_budget = validator.candidate_count > max_candidate_count
            if is_over_budget and not self._is_duplicate(sentence.text):
                break
        return min(sentences, key=get_sort_key, default=None)
