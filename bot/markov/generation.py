"""The entry points for generation: sentences for a request, and replies to a message."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from random import Random

import numpy as np

from bot.errors import NoResultError, NothingLearnedError
from bot.markov.budget import take_within_limit
from bot.markov.chain import Chain
from bot.markov.coherent.output_history import OutputHistory
from bot.markov.corpus import Corpus
from bot.markov.overlap import MIN_CHECKED_WORDS
from bot.markov.request import (
    DEFAULT_MODE,
    MAX_SEED_LENGTH,
    SCORED_MODES,
    Mode,
    SeedPosition,
    Sentence,
    SentenceRequest,
)
from bot.markov.seeds import Seed, find_known_suffix, resolve_seed
from bot.markov.validation import SentenceValidator
from bot.text.cleaning import clean_text
from bot.text.sanitization import MAX_MESSAGE_LENGTH
from bot.text.tokens import (
    LETTERS,
    WORDS,
    count_words,
    find_letter_runs,
    is_unspaced,
    strip_punctuation,
)
lazy from bot.markov.coherent.generator import iter_coherent_sentences
lazy from bot.markov.playful.generator import iter_playful_sentences
lazy from bot.markov.random_walk import iter_walk_sentences
lazy from bot.markov.replies import Prompt
lazy from bot.markov.reply_generator import iter_replies

_STREAM_BATCH_SIZE = 100
_MAX_REPLY_SEEDS = 3
# A reply's seed is chosen from this many tokens at the start of the message.
_MAX_KEYWORD_TOKENS = 200


def generate_sentences(
    corpus: Corpus,
    request: SentenceRequest,
    is_blocked: Callable[[str], bool] = lambda text: False,
    max_length: int = MAX_MESSAGE_LENGTH,
    is_excluded: Callable[[str], bool] = lambda text: False,
) -> list[Sentence]:
    """Return `request.count` valid sentences, or raise NoResultError with the reason.

    `is_blocked` applies to the seed, to suggestions and to sentences. `is_excluded` applies to
    sentences only. `max_length` is in characters.
    """
    # With a random seed, the output must not depend on earlier requests.
    history = corpus.output_history if request.random_seed is None else OutputHistory()
    return _generate_batch(
        corpus, request, history, is_blocked, max_length, is_excluded, request.count
    )


class SentenceStream:
    """Generates the sentences of `request` in batches, so that a caller can print as it goes."""

    def __init__(self, request: SentenceRequest) -> None:
        self._request = request
        self._total_count = self.remaining_count = request.count
        self._history = None if request.random_seed is None else OutputHistory()

    def generate_batch(
        self,
        corpus: Corpus,
        is_blocked: Callable[[str], bool] = lambda text: False,
        max_length: int = MAX_MESSAGE_LENGTH,
    ) -> list[Sentence]:
        """Return the next sentences. Call this only while `remaining_count` is positive."""
        request = replace(self._request, count=min(self.remaining_count, _STREAM_BATCH_SIZE))
        if request.random_seed is not None:
            self._request = replace(
                request, random_seed=Random(request.random_seed).getrandbits(64)
            )
        history = corpus.output_history if self._history is None else self._history
        self.remaining_count -= request.count
        return _generate_batch(
            corpus, request, history, is_blocked, max_length, lambda _: False, self._total_count
        )


def _generate_batch(
    corpus: Corpus,
    request: SentenceRequest,
    history: OutputHistory,
    is_blocked: Callable[[str], bool],
    max_length: int,
    is_excluded: Callable[[str], bool],
    total_count: int,
) -> list[Sentence]:
    """`total_count` covers all batches. The larger it is, the less often a mode searches."""
    chain = get_author_chain(corpus, request.user_id)
    seed = _resolve_request_seed(chain, request, is_blocked)
    validator = _build_validator(
        corpus, request, seed, max_length, lambda text: is_blocked(text) or is_excluded(text)
    )
    rng = Random(request.random_seed)
    if request.effective_mode is Mode.LETTERS:
        letter_chain = corpus.get_chain(LETTERS, request.user_id)
        letter_seed = seed and _to_letter_seed(seed, letter_chain)
        stream = iter_walk_sentences(letter_chain, request.order, validator, rng, letter_seed)
    elif request.effective_mode is Mode.CLASSIC:
        stream = iter_walk_sentences(chain, request.order, validator, rng, seed)
    elif request.effective_mode is Mode.PLAYFUL:
        allow_stale = request.random_seed is None
        model = corpus.models.load_model(chain, request.user_id, allow_stale=allow_stale)
        stream = iter_playful_sentences(chain, model, validator, rng, history, total_count)
    else:
        stream = iter_coherent_sentences(chain, validator, rng, history, total_count)
    sentences = take_within_limit(stream, request.count)
    if not sentences:
        raise NoResultError(_format_no_result_error(request))
    # If there are too few sentences, repeat some.
    return sentences + rng.choices(sentences, k=request.count - len(sentences))


def generate_reply(
    corpus: Corpus,
    message_id: int,
    raw_text: str,
    is_blocked: Callable[[str], bool],
    mode: Mode | None = None,
    user_id: int | None = None,
    max_length: int = MAX_MESSAGE_LENGTH,
) -> Sentence:
    """Return a sentence that answers `raw_text` and does not repeat it.

    The plain modes, and a chain too small for a scored reply, use its rarest usable word as the
    seed, or else no seed. With `user_id`, only that member's messages are used.
    """
    tokens = WORDS.split(clean_text(raw_text))
    message_words = _normalize_words(tokens)

    def is_echo(text: str) -> bool:
        reply_words = _normalize_words(WORDS.split(text))
        return reply_words in message_words or (
            len(tokens) >= MIN_CHECKED_WORDS and message_words in reply_words
        )

    def generate_with_seed(seed: str) -> Sentence:
        return generate_sentences(
            corpus, SentenceRequest(seed, mode, user_id=user_id), is_blocked, max_length, is_echo
        )[0]

    chain = get_author_chain(corpus, user_id)
    if (mode := mode or DEFAULT_MODE) in SCORED_MODES:
        history = corpus.output_history
        validator = _build_validator(
            corpus,
            SentenceRequest(user_id=user_id),
            None,
            max_length,
            lambda text: is_blocked(text) or is_echo(text),
        )
        model = None
        if mode is Mode.PLAYFUL:
            model = corpus.models.load_model(chain, user_id, allow_stale=True)
        prompt = Prompt(
            chain, message_id, tokens, lambda key: model.get_noun_score(chain, key) if model else 1
        )
        replies = iter_replies(chain, model, prompt, validator, history)
        with suppress(NoResultError):
            for reply in take_within_limit(replies, 1):
                return reply
    keywords = _rank_keywords(chain, message_id, tokens[:_MAX_KEYWORD_TOKENS])
    for keyword in keywords[:_MAX_REPLY_SEEDS]:
        with suppress(NoResultError):
            return generate_with_seed(keyword)
    return generate_with_seed("")


def get_author_chain(corpus: Corpus, user_id: int | None) -> Chain:
    """Return the word chain of `user_id` (None: all authors). Raise NoResultError if empty."""
    if not len(corpus.get_chain()):
        raise NothingLearnedError(
            "Nothing is learned from that channel yet. Mynah learns what people write there"
            " once a moderator has run /train."
        )
    chain = corpus.get_chain(WORDS, user_id)
    if not len(chain):
        raise NothingLearnedError(
            "Nothing is learned from that member here. Choose another member."
        )
    return chain


def _build_validator(
    corpus: Corpus,
    request: SentenceRequest,
    seed: Seed | None,
    max_length: int,
    is_excluded: Callable[[str], bool],
) -> SentenceValidator:
    word_chains = [corpus.get_chain()]
    # An author's chain can contain older messages that a partial channel chain lacks.
    if request.user_id is not None and word_chains[0].is_partial:
        word_chains.append(corpus.get_chain(WORDS, request.user_id))
    return SentenceValidator(word_chains, seed, request.word_range, max_length, is_excluded)


def _resolve_request_seed(
    chain: Chain, request: SentenceRequest, is_blocked: Callable[[str], bool]
) -> Seed | None:
    if not request.seed.strip():
        return None
    seed = resolve_seed(chain, request.seed, is_blocked)
    if request.user_id is not None and not seed.is_full_match:
        raise NoResultError(
            "That seed is not seen here in that member's messages. An imitation can only start"
            " from words that they wrote."
        )
    if count_words(WORDS.join(seed.tokens)) > request.word_range[1]:
        raise NoResultError(
            f"The seed alone is longer than the length “{request.length}”. Choose a longer length."
        )
    if request.position is SeedPosition.END and not seed.is_full_match:
        raise NoResultError(
            "The position “end” needs a seed that is seen here as a whole. Try a shorter seed, or"
            " another position."
        )
    return seed._replace(position=request.position)


def _to_letter_seed(seed: Seed, letter_chain: Chain) -> Seed:
    """Convert a `seed` of words to a seed of characters in `letter_chain`."""
    tokens = LETTERS.split(WORDS.join(seed.tokens))
    if seed.is_full_match and len(seed.tokens) == 1:
        tokens = LETTERS.split(strip_punctuation(seed.tokens[0]))
    state = find_known_suffix(letter_chain, tokens)
    while not state and tokens:  # Drop trailing punctuation that the chain does not contain.
        tokens = tokens[:-1]
        state = find_known_suffix(letter_chain, tokens)
    if not state:
        raise NoResultError("That seed is not seen here in the newest messages. Try another mode.")
    return Seed(tokens, state, seed.position)


def _format_no_result_error(request: SentenceRequest) -> str:
    hints = [
        hint
        for is_applicable, hint in [
            (request.seed, "another seed"),
            (request.position is not SeedPosition.ANYWHERE, "another position"),
            (request.length, "another length"),
            (request.order not in (None, 1), "a lower order"),
        ]
        if is_applicable
    ]
    if not hints:
        return "Nothing new can be made from so little text. Try again when more is learned."
    return f"Nothing new can be made with those options from this text. Try {' or '.join(hints)}."


def _normalize_words(tokens: list[str]) -> str:
    """Join the letter runs of `tokens`, padded with spaces so that `in` matches whole words."""
    return f" {' '.join(run for token in tokens for run in find_letter_runs(token))} "


def _rank_keywords(chain: Chain, message_id: int, tokens: list[str]) -> list[str]:
    """Return the words of `tokens` that occur outside message `message_id`, rarest first."""
    ranked = []
    for index, token in enumerate(tokens):
        word = tokens[index : index + 2] if is_unspaced(token) else [token]
        state = tuple(key for key in map(chain.find_key, word) if key)
        is_known = len(state) == len(word)
        if is_known and find_letter_runs(token) and len(token) < MAX_SEED_LENGTH // 2:
            positions = chain.find_positions(state)
            # If the chain already contains the message, it is among the newest.
            newest_ids = chain.get_message_ids(positions[-_MAX_KEYWORD_TOKENS:])
            other_count = len(positions) - np.count_nonzero(newest_ids == message_id)
            if other_count > 0:
                ranked.append((other_count, -len(token), WORDS.join(word)))
    return list(dict.fromkeys(word for *_, word in sorted(ranked)))
