"""Resolves a seed to a state of a chain, and suggests alternatives to an unknown seed."""

import difflib
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bot.errors import NoResultError
from bot.markov.arrays import IntArray
from bot.markov.chain import Chain, State
from bot.markov.request import SeedPosition
from bot.text.cleaning import clean_text, contains_address
from bot.text.sanitization import sanitize_sentence
from bot.text.secrets import contains_secret
from bot.text.tokens import WORDS, is_unspaced

_EMPHASIS = re.compile(r"\*|~~|(?<![^\W_])_+|_+(?![^\W_])")
_ESCAPE = re.compile(r"\\(?=[*_])")
_EMOJI_NAME = re.compile(r"(?<!\S):(\w+):(?!\S)")
_CLOSE_MATCH_CANDIDATE_COUNT = 1500
_UNLEARNABLE_SEED_ERROR = (
    "That seed is not seen here: links, mentions, secrets, code and spoilers are never"
    " learned. Use plain words."
)


class Seed(NamedTuple):
    tokens: list[str]  # In the user's spelling.
    state: State  # The longest suffix of `tokens` that occurs in the chain.
    position: SeedPosition = SeedPosition.ANYWHERE

    @property
    def is_full_match(self) -> bool:
        """Whether all of `tokens` occur in the chain as one n-gram."""
        return len(self.state) == len(self.tokens)

    def is_contained_in(self, text: str) -> bool:
        """Return whether `text` has `tokens` at `position`, ignoring case and punctuation."""
        folded_seed = " ".join(map(WORDS.fold, self.tokens))
        folded_text = " ".join(map(WORDS.fold, WORDS.split(_ESCAPE.sub("", text))))
        prefix = "\n" if self.position is SeedPosition.START else ""
        suffix = "\n" if self.position is SeedPosition.END else ""
        return f"{prefix} {folded_seed} {suffix}" in f"\n {folded_text} \n"


def find_known_suffix(chain: Chain, tokens: list[str]) -> State:
    """Return the state of the longest suffix of `tokens` that occurs in `chain`."""
    state: State = ()
    for token in reversed(tokens):
        key = chain.find_key(token)
        if key is None or not len(chain.find_positions((key, *state))):
            break
        state = (key, *state)
    return state


def resolve_seed(chain: Chain, seed_text: str, is_blocked: Callable[[str], bool]) -> Seed:
    """Match `seed_text` to `chain`. Raise NoResultError if it is blocked or no suffix matches."""
    reject_blocked_seed(seed_text, is_blocked)
    tokens = WORDS.split(expand_emoji_names(chain, clean_seed(seed_text)))
    seed = Seed(tokens, find_known_suffix(chain, tokens))
    if not seed.is_full_match:
        # These tokens are copied to the output, so strip their Markdown emphasis.
        tokens = WORDS.split(" ".join(_EMPHASIS.sub("", WORDS.join(tokens)).split()))
        seed = Seed(tokens, find_known_suffix(chain, tokens))
    # In a script without spaces, one token is only part of a word.
    is_partial_word = len(seed.state) == 1 and not seed.is_full_match and is_unspaced(tokens[-1])
    if not seed.state or is_partial_word:
        raise build_unknown_seed_error(chain, tokens, is_blocked)
    return seed


def clean_seed(seed_text: str) -> str:
    """Clean `seed_text`. Raise NoResultError if that removes words, as no output could match."""
    cleaned = clean_text(seed_text)
    letter_count = _count_letters(unicodedata.normalize("NFC", seed_text))
    if (
        contains_address(seed_text)
        or contains_secret(seed_text)
        or _count_letters(cleaned) < letter_count
    ):
        raise NoResultError(_UNLEARNABLE_SEED_ERROR)
    return cleaned


def _count_letters(text: str) -> int:
    return sum(map(str.isalpha, text))


def expand_emoji_names(chain: Chain, text: str) -> str:
    return _EMOJI_NAME.sub(lambda match: _resolve_custom_emoji(chain, match), text)


def _resolve_custom_emoji(chain: Chain, match: re.Match[str]) -> str:
    """Expand ":wave:" to the custom emoji of that name in `chain`: users do not know its id."""
    static_emoji = get_frequent_words(chain, 1, f"<:{match[1]}:")
    emoji = static_emoji + get_frequent_words(chain, 1, f"<a:{match[1]}:")
    return emoji[0] if emoji else match[0]


def reject_blocked_seed(seed_text: str, is_blocked: Callable[[str], bool]) -> None:
    """Raise NoResultError if `seed_text` is blocked, before or after cleaning."""
    if is_blocked(seed_text) or is_blocked(clean_text(seed_text)):
        raise NoResultError(
            "That holds a word that is blocked in this server, or one that might be private"
            " because fewer than two members have used it. Try another seed."
        )


def build_unknown_seed_error(
    chain: Chain, tokens: list[str], is_blocked: Callable[[str], bool]
) -> NoResultError:
    """Return the error for unknown `tokens`, with up to three close matches for the last one."""
    if not tokens:
        return NoResultError(_UNLEARNABLE_SEED_ERROR)
    word = WORDS.fold(tokens[-1])
    candidates = get_frequent_words(chain, _CLOSE_MATCH_CANDIDATE_COUNT)
    candidates += get_frequent_words(chain, _CLOSE_MATCH_CANDIDATE_COUNT, word[:2])
    matches = difflib.get_close_matches(word, sorted(set(candidates)), n=8, cutoff=0.7)
    matches += get_frequent_words(chain, 3, word)
    if len(tokens) > 1 and chain.find_key(word):
        matches.insert(0, word)
    else:
        matches = [match for match in matches if match != word]
    matches = [match for match in dict.fromkeys(matches) if can_suggest(match, is_blocked)][:3]
    hint = f"Close matches: {', '.join(matches)}." if matches else "Try another word."
    return NoResultError(f"“{WORDS.join(tokens)}” is not seen here. {hint}")


def can_suggest(text: str, is_blocked: Callable[[str], bool]) -> bool:
    """Return whether `text` is safe to post unchanged and is not blocked."""
    return sanitize_sentence(text) == text and not is_blocked(text)


def get_frequent_words(chain: Chain, limit: int, prefix: str = "") -> list[str]:
    """Return up to `limit` folded words that start with `prefix`, most frequent first."""
    spellings, counts = chain.vocabulary.spellings, chain.counts
    keys: IntArray = np.flatnonzero(counts[1:]) + 1
    if prefix:
        keys = spellings.filter_by_prefix(prefix, keys)
    if len(keys) > limit:
        keys = keys[counts[keys] >= np.partition(counts[keys], -limit)[-limit]]
    ranked = zip((-counts[keys]).tolist(), map(spellings.__getitem__, keys.tolist()), strict=True)
    return [word for _, word in sorted(ranked)[:limit]]
