"""Reads the tokens that table rows refer to, and edits them into a candidate."""

import math
from typing import NamedTuple

from bot.markov.chain import Chain
from bot.markov.coherent.sample import DANGLING_PUNCTUATION
from bot.markov.overlap import MAX_OVERLAP_RATIO
from bot.markov.playful.message_index import MessageIndex
from bot.markov.validation import Candidate
from bot.text.tokens import (
    NO_SPACE_MARKER,
    WORDS,
    get_word_weight,
    merge_spellings,
    strip_punctuation,
)


class Token(NamedTuple):
    spelling: str
    position: int | None = None  # None for an inserted function word, which has no one source.


class TokenReader(NamedTuple):
    chain: Chain
    message_index: MessageIndex

    def read_tokens(self, start: int, last: int) -> list[Token]:
        """Return the tokens at sample indexes `start` to `last`: none if they are gone."""
        positions = self.message_index.find_positions(self.chain, start, last)
        return [Token(self.chain.get_spelling_at(position), position) for position in positions]

    def read_words(self, start: int, last: int) -> list[Token]:
        """Like `read_tokens`, in lower case and without punctuation."""
        return [
            Token(strip_punctuation(spelling).lower(), position)
            for spelling, position in self.read_tokens(start, last)
        ]


def build_candidate(tokens: list[Token]) -> Candidate:
    """The text has no comma or dash at its end."""
    text = WORDS.join(token.spelling for token in tokens).rstrip(DANGLING_PUNCTUATION)
    return Candidate(text, [token.position for token in tokens if token.position is not None])


def replace_tokens(tokens: list[Token], first: int, last: int, phrase: list[Token]) -> list[Token]:
    """Put `phrase` in place of `tokens[first : last + 1]`, with their case and punctuation."""
    spelling = merge_spellings(strip_punctuation(phrase[-1].spelling), tokens[last].spelling)
    phrase = [*phrase[:-1], phrase[-1]._replace(spelling=spelling)]
    if first == 0 and tokens[0].spelling[0].isupper():
        phrase[0] = phrase[0]._replace(spelling=phrase[0].spelling.capitalize())
    if WORDS.fold(phrase[0].spelling) == WORDS.fold(tokens[first].spelling):
        # It continues the copied run.
        phrase[0] = phrase[0]._replace(position=tokens[first].position)
    return [*tokens[:first], *phrase, *tokens[last + 1 :]]


def count_missing_words(tokens: list[Token]) -> int:
    """Return how many words `tokens` must gain to satisfy MAX_OVERLAP_RATIO."""
    total = run = longest_run = 0.0
    next_position = None
    for spelling, position in tokens:
        weight = get_word_weight(spelling)
        run = weight + run * (position is not None and position == next_position)
        total, longest_run = total + weight, max(longest_run, run)
        next_position = position and position + 1
    return max(math.ceil(longest_run / MAX_OVERLAP_RATIO - total - 1e-9), 0)


def prepend_lead_in(lead_in: list[Token], tokens: list[Token], keeps_capital: bool) -> list[Token]:
    first = tokens[0].spelling
    if not keeps_capital and first[1:] == first[1:].lower():
        first = first.lower()
    return [*lead_in, tokens[0]._replace(spelling=first), *tokens[1:]]


def append_clause(tokens: list[Token], clause: list[Token]) -> list[Token]:
    """Return `tokens` with a comma for their final punctuation, and then `clause`."""
    spelling = tokens[-1].spelling.rstrip(".!…" + DANGLING_PUNCTUATION)
    return [*tokens[:-1], tokens[-1]._replace(spelling=spelling + ","), *clause]


def append_tag(tokens: list[Token], tag: Token) -> list[Token]:
    """Return `tokens` with an emoji or a word such as "lol", unless they end in an emoji."""
    if not get_word_weight(tokens[-1].spelling):
        return tokens
    last = tokens[-1]._replace(spelling=tokens[-1].spelling.rstrip("." + DANGLING_PUNCTUATION))
    spelling = tag.spelling.removeprefix(NO_SPACE_MARKER)
    if strip_punctuation(spelling).isalpha() and get_word_weight(spelling):
        spelling = strip_punctuation(spelling).lower()
    return [*tokens[:-1], last, tag._replace(spelling=spelling)]
