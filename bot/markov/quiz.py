"""Finds a real message that cannot be told from a generated sentence by length or formatting."""

from collections.abc import Callable
from random import Random

import numpy as np

from bot.markov.chain import Chain
from bot.markov.request import Sentence
from bot.markov.vocabulary import BOUNDARY_ID
from bot.text.markup import LINE_BREAK, REMOVED_MARKER
from bot.text.sanitization import sanitize_sentence
from bot.text.tokens import WORDS

# Messages of the right length that are compared. With more, the same few would win too often.
_MAX_COMPARED_COUNT = 60
_MAX_SAMPLED_COUNT = 5000


def find_similar_message(
    chain: Chain, text: str, rng: Random, is_blocked: Callable[[str], bool]
) -> Sentence | None:
    """Return a postable message of `chain` with the token count and formatting of `text`."""
    starts = chain.find_positions((BOUNDARY_ID,)) + 1
    sampled_indexes = rng.sample(range(len(starts)), min(len(starts), _MAX_SAMPLED_COUNT))
    starts, ends = chain.get_message_spans(starts.take(sampled_indexes))
    token_count = len(WORDS.split(text))
    ranked = []
    for start in starts[ends - starts == token_count][:_MAX_COMPARED_COUNT].tolist():
        spellings = [chain.get_spelling_at(start + offset) for offset in range(token_count)]
        message = WORDS.join(spellings)
        is_intact = not {LINE_BREAK, REMOVED_MARKER} & set("".join(spellings))
        if is_intact and _extract_format_features(message) == _extract_format_features(text):
            distance = abs(_measure_rarity(chain, message) - _measure_rarity(chain, text))
            ranked.append((distance, start, message))
    for _, start, message in sorted(ranked):
        if sanitize_sentence(message) == message and not is_blocked(message):
            return Sentence(message, tuple(chain.get_message_ids(np.array([start])).tolist()))
    return None


def _extract_format_features(text: str) -> tuple[object, ...]:
    """Return what a player could notice without reading: case, punctuation, markdown and emoji."""
    return (
        text[0].isupper(),
        text[-1] if text[-1] in ".?!" else text[-1].isalnum(),
        any(stop in text for stop in (". ", "? ", "! ")),
        not set(text).isdisjoint('*_~("<'),
    )


def _measure_rarity(chain: Chain, text: str) -> float:
    """Return the mean of the inverse square roots of the counts of the tokens of `text`."""
    keys = map(chain.find_key, WORDS.split(text))
    return float(np.mean([chain.counts.item(key) ** -0.5 if key else 1 for key in keys]))
