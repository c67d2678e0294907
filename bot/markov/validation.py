"""The checks that every generated sentence must pass, in every mode."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bot.markov.chain import Chain
from bot.markov.overlap import Novelty, classify_novelty, contains_whole_message
from bot.markov.request import Sentence
from bot.markov.seeds import Seed
from bot.text.sanitization import sanitize_sentence
from bot.text.tokens import WORDS, count_words

_MAX_CACHED_RESULTS = 2048
# The punctuation and emoji after the last letter of a seed.
_match_seed_suffix = re.compile(r"(?:[^\w<]|<[^<> ]+>|[_<])*(?<! )").match


class Candidate(NamedTuple):
    """A generated text that has not been validated yet."""

    text: str
    positions: list[int]  # Positions in the chain that identify its source messages.


class ValidatedSentence(NamedTuple):
    sentence: Sentence
    novelty: Novelty


def _get_folded_words(text: str) -> set[str]:
    return set(map(WORDS.fold, WORDS.split(text)))


@dataclass
class SentenceValidator:
    """Validates the candidates of one request."""

    word_chains: Sequence[Chain]  # A sentence must not copy a message in any of these.
    seed: Seed | None
    word_range: tuple[float, float]
    max_length: int
    is_excluded: Callable[[str], bool]
    candidate_count: int = 0  # The number of candidates validated so far.
    # A small channel produces the same candidates repeatedly.
    _results_by_text: dict[str, tuple[str, Novelty] | None] = field(default_factory=dict)

    def validate_candidate(self, chain: Chain, candidate: Candidate) -> ValidatedSentence | None:
        """Return `candidate`, which was generated from `chain`, sanitized for posting.

        Return None if it is unsafe, excluded, a copy or the wrong length, or lacks the seed.
        """
        self.candidate_count += 1
        if candidate.text not in self._results_by_text:
            if len(self._results_by_text) == _MAX_CACHED_RESULTS:
                self._results_by_text.clear()
            self._results_by_text[candidate.text] = self._validate_text(candidate.text)
        if (result := self._results_by_text[candidate.text]) is None:
            return None
        text, novelty = result
        positions = np.array(candidate.positions, np.int32)
        seed_text = WORDS.join(self.seed.tokens) if self.seed else ""
        if contains_whole_message(chain, positions, text, seed_text):
            return None
        source_ids = tuple(dict.fromkeys(chain.get_message_ids(positions).tolist()))
        return ValidatedSentence(
            Sentence(text, source_ids, self._measure_supplied_prefix(text)), novelty
        )

    def _validate_text(self, raw_text: str) -> tuple[str, Novelty] | None:
        """Return the sanitized `raw_text` and its novelty, or None if it is invalid."""
        text, seed = sanitize_sentence(raw_text), self.seed
        if text is None or len(text) > self.max_length or not self._is_in_word_range(text):
            return None
        if self.is_excluded(text) or (seed and not seed.is_contained_in(text)):
            return None
        # Sanitizing can remove a character from a word, as in "$(ls". That would hide the word
        # from the overlap check, so check `raw_text` too.
        has_same_words = text == raw_text or _get_folded_words(text) <= _get_folded_words(raw_text)
        forms = [text] if has_same_words else [text, raw_text]
        novelty = min(classify_novelty(chain, form) for chain in self.word_chains for form in forms)
        if seed and not seed.is_full_match and len(WORDS.split(text)) <= len(seed.tokens):
            novelty = min(novelty, Novelty.NEAR_COPY)  # The text only repeats the seed.
        return None if novelty is Novelty.COPY else (text, novelty)

    def _measure_supplied_prefix(self, text: str) -> int:
        """Return the length of the start of `text` that is a seed the chain has never seen."""
        if self.seed is None or self.seed.is_full_match:
            return 0
        # Sanitizing changes only punctuation, so the seed's letters are all there, in order.
        letter_count = sum(map(str.isalnum, "".join(self.seed.tokens)))
        letter_ends = [index + 1 for index, character in enumerate(text) if character.isalnum()]
        letters_end = max(letter_ends[:letter_count], default=0)
        suffix = _match_seed_suffix(text, letters_end)
        return suffix.end() if suffix else letters_end

    def _is_in_word_range(self, text: str) -> bool:
        min_words, max_words = self.word_range
        if not min_words and max_words >= len(text):
            return True
        # A reader may or may not count a standalone emoji as a word, so both counts must fit.
        return text.count(" ") < max_words and min_words <= count_words(text) <= max_words
