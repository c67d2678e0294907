"""The classic and letters modes: independent random walks, retried only if validation fails.

Each token is sampled with probability count(state, next) / count(state).
"""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from bot.markov.budget import is_limit_near, spend_steps
from bot.markov.chain import Chain
from bot.markov.overlap import Novelty
from bot.markov.request import SeedPosition, Sentence
from bot.markov.seeds import Seed
from bot.markov.validation import Candidate, SentenceValidator
from bot.markov.vocabulary import BOUNDARY_ID
from bot.text.tokens import LETTERS, WORDS, is_unspaced, merge_spellings

# The orders to try in turn when the request specifies none.
_BACKOFF_ORDERS = {WORDS: (2, 1), LETTERS: (5, 4, 3, 2)}
# Upper bounds, used only to abort a walk that is certain to be too long.
_MAX_TOKENS_PER_WORD = {WORDS: 3, LETTERS: 15}

_STEPS_PER_TOKEN = 25

_MAX_ATTEMPTS = 100
# A very long walk, such as one through repeated spam, counts as several attempts.
_TOKENS_PER_ATTEMPT = 100
# The limit of the second and last search, after which the request is considered impossible.
_MAX_FINAL_ATTEMPTS = 500
# If this many searches find only near copies, another is unlikely to find a new sentence. Later
# searches then accept the first near copy.
_MAX_STRICT_SEARCHES = 10


def iter_walk_sentences(
    chain: Chain, order: int | None, validator: SentenceValidator, rng: Random, seed: Seed | None
) -> Iterator[Sentence]:
    """Yield valid sentences until a bounded search finds none."""
    orders = (order,) if order else _BACKOFF_ORDERS[chain.tokenizer]
    max_words = validator.word_range[1]
    max_tokens = int(min(validator.max_length, max_words * _MAX_TOKENS_PER_WORD[chain.tokenizer]))
    best_novelty = Novelty.COPY
    search_count = 0

    def find_sentence(max_attempts: int) -> Sentence | None:
        nonlocal best_novelty
        target_novelty = best_novelty if search_count > _MAX_STRICT_SEARCHES else Novelty.NEW
        fallback = None
        for order in orders:
            attempt_count = 0
            while attempt_count < max_attempts:
                # A near copy is a better result than reaching the work limit.
                if fallback and is_limit_near():
                    return fallback
                candidate = generate_walk(chain, order, rng, max_tokens, seed)
                attempt_count += 1 + len(candidate.positions) // _TOKENS_PER_ATTEMPT
                if (result := validator.validate_candidate(chain, candidate)) is None:
                    continue
                best_novelty = max(best_novelty, result.novelty)
                if result.novelty >= target_novelty:
                    return result.sentence
                fallback = fallback or result.sentence
        return fallback

    while sentence := find_sentence(_MAX_ATTEMPTS) or find_sentence(_MAX_FINAL_ATTEMPTS):
        search_count += 1
        yield sentence


def generate_walk(
    chain: Chain, order: int, rng: Random, max_tokens: int, seed: Seed | None
) -> Candidate:
    """Walk to the end of a text, and also back to its start if `seed` is a full match.

    A `seed` that must start or end the text is extended in one direction only.

    The candidate's text is empty if the walk exceeds `max_tokens`, or if it makes `seed` part of
    a longer word.
    """
    if seed is None:
        path = _Path(chain, [BOUNDARY_ID], [], [])
    elif seed.is_full_match:
        start = chain.sample_position(seed.state, rng)
        positions = list(range(start, start + len(seed.state)))
        spellings = list(map(chain.get_spelling_at, positions))
        path = _Path(chain, list(seed.state), spellings, positions)
    else:
        path = _Path(chain, list(seed.state), seed.tokens.copy(), [])
    position = seed.position if seed else SeedPosition.START
    is_bidirectional = bool(seed and seed.is_full_match) and position is not SeedPosition.START
    if seed and chain.tokenizer is LETTERS and not path.try_delimit_seed(is_bidirectional, rng):
        return Candidate("", path.positions)
    while position is not SeedPosition.END and (path.keys[-1] != BOUNDARY_ID or not path.spellings):
        path.append_token(order, rng)
        if len(path.spellings) > max_tokens:
            return Candidate("", path.positions)
    while is_bidirectional and path.keys[0] != BOUNDARY_ID:
        path.prepend_token(order, rng)
        if len(path.spellings) > max_tokens:
            return Candidate("", path.positions)
    return Candidate(chain.tokenizer.join(path.spellings), path.positions)


def _is_word_character(character: str) -> bool:
    return character.isalnum() and not is_unspaced(character)


class _Path(NamedTuple):
    """The tokens of a walk in progress.

    A word is spelled as in the message that supplies the previous word, with the trailing
    punctuation from the message that supplies the next word, so that it fits both neighbours.
    """

    chain: Chain
    keys: list[int]
    spellings: list[str]
    positions: list[int]

    def try_delimit_seed(self, is_bidirectional: bool, rng: Random) -> bool:
        """Add the characters adjacent to the seed. Return whether they form word boundaries."""
        self.append_token(len(self.keys), rng)
        pairs = [self.keys[-2:]]
        if is_bidirectional:
            self.prepend_token(len(self.keys), rng)
            pairs.append(self.keys[:2])
        spellings = self.chain.vocabulary.spellings
        return not any(all(_is_word_character(spellings[key]) for key in pair) for pair in pairs)

    def append_token(self, order: int, rng: Random) -> None:
        spend_steps(_STEPS_PER_TOKEN)
        chain, state = self.chain, tuple(self.keys[-order:])
        position = chain.sample_position(state, rng) + len(state)
        if self.spellings and chain.tokenizer is WORDS:
            source_spelling = chain.get_spelling_at(position - 1)
            self.spellings[-1] = merge_spellings(self.spellings[-1], source_spelling)
        self.keys.append(chain.get_key_at(position))
        if self.keys[-1] != BOUNDARY_ID:
            self.spellings.append(chain.get_spelling_at(position))
            self.positions.append(position)

    def prepend_token(self, order: int, rng: Random) -> None:
        spend_steps(_STEPS_PER_TOKEN)
        chain = self.chain
        start = chain.sample_position(tuple(self.keys[:order]), rng)
        if chain.tokenizer is WORDS:
            self.spellings[0] = merge_spellings(chain.get_spelling_at(start), self.spellings[0])
        self.keys.insert(0, chain.get_key_at(start - 1))
        if self.keys[0] != BOUNDARY_ID:
            self.spellings.insert(0, chain.get_spelling_at(start - 1))
            self.positions.insert(0, start - 1)
