"""Extracts example words from a chat's chain, and tests whether a name is a word of that chat."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bot.errors import NoResultError
from bot.markov.chain import Chain
from bot.markov.seeds import get_frequent_words
from bot.names.examples import MIN_EXAMPLES, find_katakana_words, find_words
from bot.names.model import MAX_TRAINING_EXAMPLES
from bot.names.normalization import is_word
from bot.text.tokens import WORDS, get_word_weight, is_unspaced

_MIN_WORD_LENGTH = 3
_find_katakana = re.compile("[ァ-ヺー]").search

WordPredicate = Callable[[str], bool]


class ChatVocabulary(NamedTuple):
    examples: list[str]
    """The most frequent words that are valid examples."""
    contains: WordPredicate
    """Tests for any word of the chat, or a letter run in one: "quokka's" contains "quokka"."""


def extract_chat_vocabulary(
    chain: Chain, hint: str, is_blocked: WordPredicate = lambda word: False
) -> ChatVocabulary:
    """Return the vocabulary of `chain`, omitting examples for which `is_blocked` is true.

    Raise NoResultError if there are too few examples. `hint` tells the user how to get more.
    """
    words = get_frequent_words(chain, MAX_TRAINING_EXAMPLES)
    used_ids = chain.counts.nonzero()[0].tolist()
    spellings = (chain.vocabulary.spellings[token_id] for token_id in used_ids)
    known_words = set(find_words(" ".join(spellings)))
    error_message = f"There are too few different words to invent more from. {hint}"
    # Text without spaces is tokenized into single characters, and its occasional Latin words are
    # not representative, so only its katakana words can be examples.
    if _is_mostly_unspaced(chain, words):
        counts = _count_katakana_words(chain)
        words = sorted(counts, key=lambda word: (-counts[word], word))[:MAX_TRAINING_EXAMPLES]
        known_words.update(counts)
        error_message = (
            "This chat is mostly written without spaces, so its words cannot be told apart."
            " Pick another theme, or one made from a list of examples."
        )
    examples = [
        word
        for word in words
        if len(word) >= _MIN_WORD_LENGTH and is_word(word) and not is_blocked(word)
    ]
    if len(examples) < MIN_EXAMPLES:
        raise NoResultError(error_message)
    return ChatVocabulary(
        examples, lambda name: name.casefold() in known_words or bool(chain.find_key(name))
    )


def _is_mostly_unspaced(chain: Chain, words: list[str]) -> bool:
    """Return whether most occurrences of `words` are in scripts written without spaces."""
    totals = {True: 0.0, False: 0.0}
    for word in words:
        if token_id := chain.find_key(word):
            totals[is_unspaced(word)] += get_word_weight(word) * chain.counts.item(token_id)
    return totals[True] > totals[False]


def _count_katakana_words(chain: Chain) -> Counter[str]:
    spellings = list(chain.vocabulary.spellings.iter_from(0))
    is_katakana = np.array([bool(_find_katakana(spelling)) for spelling in spellings])[chain.tokens]
    # Also select the token after each katakana run, to separate that run from the next.
    token_ids = chain.tokens[is_katakana | np.roll(is_katakana, 1)]
    return Counter(find_katakana_words(WORDS.join(map(spellings.__getitem__, token_ids.tolist()))))
