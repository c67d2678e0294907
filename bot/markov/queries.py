"""Read-only queries on a corpus: transition probabilities, seed completions and statistics."""

from collections.abc import Callable
from enum import Enum, auto
from itertools import islice, takewhile
from typing import NamedTuple

from bot.errors import BadInputError
from bot.markov.chain import Chain, State
from bot.markov.corpus import Corpus
from bot.markov.generation import get_author_chain
from bot.markov.request import MAX_SEED_LENGTH, SCORED_MODES, Mode
from bot.markov.seeds import (
    build_unknown_seed_error,
    can_suggest,
    clean_seed,
    expand_emoji_names,
    find_known_suffix,
    get_frequent_words,
    reject_blocked_seed,
)
from bot.markov.vocabulary import BOUNDARY_ID
from bot.text.cleaning import clean_text
from bot.text.tokens import LETTERS, NO_SPACE_MARKER, WORDS, Tokenizer, is_unspaced

MAX_COMPLETIONS = 25
# Some candidates are filtered out, so consider more than are returned.
_MAX_COMPLETION_CANDIDATES = MAX_COMPLETIONS * 4
_MAX_CHECKED_OCCURRENCES = 20
_MAX_WORD_RADIUS = 60


class Transition(NamedTuple):
    token: str | None  # None for the end of a text.
    count: int  # type: ignore[assignment]
    probability: float


class TransitionTable(NamedTuple):
    history: str
    total: int  # The number of occurrences of `history`.
    transitions: list[Transition]
    is_partial: bool


class SeedMatch(Enum):
    NONE = auto()
    SUFFIX = auto()
    WHOLE = auto()


class CorpusStats(NamedTuple):
    message_count: int
    word_count: int
    vocabulary_size: int
    is_partial: bool
    nbytes: int


def get_transitions(
    corpus: Corpus,
    history: str,
    mode: Mode,
    is_blocked: Callable[[str], bool] = lambda text: False,
    limit: int | None = None,
) -> TransitionTable:
    """Return up to `limit` tokens that follow `history`, most frequent first.

    Blocked tokens are omitted from `transitions` but included in `total`.
    """
    if mode in SCORED_MODES:
        raise BadInputError(f"The mode “{mode}” has no probabilities. Choose classic or letters.")
    if not 0 < len(history) <= MAX_SEED_LENGTH:
        raise BadInputError(
            f"Give a history of 1 to {MAX_SEED_LENGTH} characters, got {len(history)}."
        )
    reject_blocked_seed(history, is_blocked)
    word_chain = get_author_chain(corpus, None)
    if mode is Mode.LETTERS:
        # Leading and trailing spaces are tokens here, so `history` is not cleaned.
        chain, text = corpus.get_chain(LETTERS), history
    else:
        chain, text = word_chain, clean_seed(history)
    tokens = chain.tokenizer.split(text)
    state = find_known_suffix(chain, tokens)
    if not tokens or len(state) < len(tokens):
        raise build_unknown_seed_error(word_chain, WORDS.split(clean_text(history)), is_blocked)
    counts = chain.count_transitions(state)
    total = sum(counts.values())
    transitions = (
        Transition(token, count, count / total)
        for token, count in sorted(counts.items(), key=lambda row: (-row[1], row[0] or ""))
        if token is None or not _is_transition_blocked(chain, state, text, token, is_blocked)
    )
    return TransitionTable(history, total, list(islice(transitions, limit)), chain.is_partial)


def complete_seed(
    corpus: Corpus, partial_seed: str, user_id: int | None, is_blocked: Callable[[str], bool]
) -> list[str]:
    """Return seeds that complete the last word of `partial_seed`, or append a word to it."""
    chain = get_author_chain(corpus, user_id)
    tokens = WORDS.split(clean_text(partial_seed))
    is_mid_word = tokens and not partial_seed.endswith(" ") and not is_unspaced(tokens[-1])
    prefix = WORDS.fold(tokens.pop()) if is_mid_word else ""
    words = []
    state = find_known_suffix(chain, tokens)
    if state and (len(state) == len(tokens) or not is_unspaced(tokens[-1])):
        counts = chain.count_transitions(state)
        words = [word for word in counts if word and counts[word] > 1 and word.startswith(prefix)]
        words.sort(key=lambda word: (-counts[word], word))
        # Suggesting what follows in only one message would recite that message word by word.
        words = [
            w
            for w in words[:_MAX_COMPLETION_CANDIDATES]
            if _follows_in_two_messages(chain, state, w)
        ]
    if not words and (prefix or not tokens):
        words = get_frequent_words(chain, _MAX_COMPLETION_CANDIDATES, prefix)
    preceding_text = WORDS.join(tokens)
    seeds = dict.fromkeys(
        append_token(chain.tokenizer, preceding_text, word)
        for word in words[:_MAX_COMPLETION_CANDIDATES]
    )
    valid_seeds = (
        seed for seed in seeds if len(seed) <= MAX_SEED_LENGTH and can_suggest(seed, is_blocked)
    )
    return list(islice(valid_seeds, MAX_COMPLETIONS))


def match_seed(corpus: Corpus, seed: str, user_id: int | None) -> SeedMatch:
    """Return how much of `seed` occurs in the messages of `user_id` (None: of anyone)."""
    chain = corpus.get_chain(WORDS, user_id)
    tokens = WORDS.split(expand_emoji_names(chain, clean_text(seed)))
    state = find_known_suffix(chain, tokens)
    if len(state) == len(tokens):
        return SeedMatch.WHOLE
    return SeedMatch.SUFFIX if state else SeedMatch.NONE


def get_corpus_stats(corpus: Corpus) -> CorpusStats:
    chain = corpus.get_chain()
    counts = chain.counts[1:]
    return CorpusStats(
        len(chain), int(counts.sum()), int((counts > 0).sum()), chain.is_partial, corpus.nbytes
    )


def _follows_in_two_messages(chain: Chain, state: State, token: str) -> bool:
    positions = chain.find_positions((*state, chain.find_key(token) or BOUNDARY_ID))
    first_id, last_id = chain.get_message_ids(positions[[0, -1]]).tolist()
    return bool(first_id != last_id)


def _is_transition_blocked(
    chain: Chain, state: State, text: str, token: str, is_blocked: Callable[[str], bool]
) -> bool:
    """Return whether `token` after `text` is blocked, or occurs only inside blocked words."""
    if is_blocked(append_token(chain.tokenizer, text, token)):
        return True
    if chain.tokenizer is not LETTERS:
        return False
    # Otherwise a short history, moved along letter by letter, would spell out a blocked word.
    positions = chain.find_positions((*state, chain.find_key(token) or BOUNDARY_ID))
    last_positions = (positions[:_MAX_CHECKED_OCCURRENCES] + len(state) - (token == " ")).tolist()
    return all(is_blocked(_read_word_at(chain, position)) for position in last_positions)


def _read_word_at(letter_chain: Chain, position: int) -> str:
    def read_letters(positions: range) -> list[str]:
        letters = map(letter_chain.get_spelling_at, positions)
        return list(takewhile(lambda letter: letter.strip() and not is_unspaced(letter), letters))

    before = read_letters(range(position - 1, position - _MAX_WORD_RADIUS, -1))
    return "".join([*reversed(before), *read_letters(range(position, position + _MAX_WORD_RADIUS))])


def append_token(tokenizer: Tokenizer, text: str, token: str) -> str:
    """Return `text` followed by `token`, with a space if the tokenizer and script need one."""
    if tokenizer is LETTERS or not text:
        return text + token
    if is_unspaced(token) and is_unspaced(WORDS.split(text)[-1]):
        token = NO_SPACE_MARKER + token
    return WORDS.join([text, token])
