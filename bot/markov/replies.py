"""Finds a prompt's keywords, and what people answered to similar messages.

A message's *response* is the first of the next few messages that has another author.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from bot.markov.arrays import BoolArray, FloatArray, IntArray
from bot.markov.budget import run_checkpoint
from bot.markov.chain import UNKNOWN_AUTHOR_ID, Chain, State
from bot.markov.coherent.linear_model import select_best_rows
from bot.markov.coherent.sample import TokenFlag, compute_token_flags
from bot.markov.vocabulary import BOUNDARY_ID
from bot.text.tokens import find_letter_runs, is_unspaced

_MAX_PROMPT_TOKENS = 60
_MAX_POSITIONS_PER_WORD = 3000  # The newest are used.
_SIMILAR_MESSAGE_COUNT = 150
_SAMPLED_SIMILAR_COUNT = 40
_MAX_RESPONSE_DISTANCE = 3
_KEYWORD_COUNT = 4
_MESSAGES_PER_KEYWORD = 200
_QUESTION_WORD_FACTOR = 0.3  # A question's first word is seldom its subject.
_MAX_KEYWORD_FREQUENCY = 1 / 100


class Prompt:
    """A message to reply to, with its keywords and the responses to similar messages."""

    def __init__(
        self,
        chain: Chain,
        message_id: int,
        tokens: list[str],
        get_noun_score: Callable[[int], float],
    ) -> None:
        """`chain` may contain the prompt itself, as `message_id`, which is then ignored.

        `get_noun_score(key)` scales the weight of that word as a keyword.
        """
        self._chain, self.message_id = chain, message_id
        self._message_starts = chain.find_positions((BOUNDARY_ID,)) + 1
        self.is_question = any(compute_token_flags(each) & TokenFlag.QUESTION for each in tokens)
        words = [token for token in tokens[:_MAX_PROMPT_TOKENS] if find_letter_runs(token)]
        # An unknown word has the key -1.
        self.keys = keys = [chain.find_key(word) or -1 for word in words]
        states = [(key,) for key in dict.fromkeys(keys) if key > 0]
        opening = (BOUNDARY_ID, keys[0]) if keys and keys[0] > 0 else None
        # The messages that begin with the prompt's first word, and those with each of its words.
        self._same_opening_ranks, *word_ranks = self._find_message_ranks([opening, *states])
        self._ranks_by_key = {
            key: ranks for (key,), ranks in zip(states, word_ranks, strict=True) if len(ranks)
        }
        self.keyword_weights = self._compute_keyword_weights(get_noun_score)
        similar_ranks, similarities = self._find_similar_messages()
        self._response_ranks, has_response = self._find_responses(similar_ranks)
        self._response_weights = similarities[has_response]
        keyword_ranks = [
            self._ranks_by_key[key][-_MESSAGES_PER_KEYWORD:] for key in self.keyword_weights
        ]
        same_ranks = self._same_opening_ranks[self._is_same_kind(self._same_opening_ranks)]
        self._same_opening_responses = self._find_responses(same_ranks[-_MESSAGES_PER_KEYWORD:])[0]
        # The messages that a search must sample.
        self.message_ranks = np.concatenate(
            [
                similar_ranks[:_SAMPLED_SIMILAR_COUNT],
                self._response_ranks,
                *keyword_ranks,
                self._same_opening_responses,
            ]
        )

    def get_response_weights(self, ranks: IntArray) -> FloatArray:
        """Return, for each of `ranks`, the similarity to the prompt of the message it answers."""
        weights = np.zeros(len(self._message_starts), np.float32)
        np.maximum.at(weights, self._response_ranks, self._response_weights)
        return weights[ranks]

    def iter_response_weights(self, ranks: IntArray) -> Iterator[FloatArray]:
        """Yield weights for `ranks` as responses to three kinds of message.

        Those are the similar ones, those with the same first word, and questions or statements.
        """
        yield self.get_response_weights(ranks) ** 2
        same_kind_responses, _ = self._find_responses(ranks[self._is_same_kind(ranks)])
        for responses in (self._same_opening_responses, same_kind_responses):
            yield np.isin(ranks, responses).astype(np.float32)

    def _find_message_ranks(self, states: list[State | None]) -> list[IntArray]:
        """Return, for each of `states`, the newest messages with it, apart from the prompt."""
        chain, groups = self._chain, []
        for state in states:
            positions = chain.find_positions(state) if state else np.zeros(0, np.int32)
            positions = positions[-_MAX_POSITIONS_PER_WORD:]
            run_checkpoint()
            groups.append(positions[chain.get_message_ids(positions) != self.message_id])
        # After a removal, each call of `get_message_ranks` sorts all message ids.
        ranks = chain.get_message_ranks(np.concatenate(groups))
        return list(map(np.unique, np.split(ranks, np.cumsum(list(map(len, groups)))[:-1])))

    def _compute_keyword_weights(self, get_noun_score: Callable[[int], float]) -> dict[int, float]:
        """Return the keys of the prompt's most specific words, with weights of at most 1."""
        chain, weights = self._chain, {}
        # In a small chain every word is frequent, so the prompt's rarest always qualifies.
        min_count = min(map(chain.counts.item, self._ranks_by_key), default=0)
        max_count = max(_MAX_KEYWORD_FREQUENCY * chain.token_count, min_count, 3)
        for key, ranks in self._ranks_by_key.items():
            if chain.counts[key] <= max_count:
                # A word that names a subject recurs within a conversation, unlike "anyone".
                chance = min(10 * len(ranks) / len(chain), 1)
                recurrence = (np.count_nonzero(np.diff(ranks) <= 10) + 0.3) / (len(ranks) + 1)
                word = chain.vocabulary.spellings[key]
                length_factor = 1 if is_unspaced(word) else min(len(word) / 5, 1)
                rarity = math.log(len(chain) / len(ranks) + 1)
                weights[key] = rarity * length_factor * (0.15 + max(recurrence - chance, 0))
                weights[key] *= get_noun_score(key)
                if self.is_question and key == self.keys[0]:
                    weights[key] *= _QUESTION_WORD_FACTOR
        best = islice(sorted(weights, key=weights.__getitem__, reverse=True), _KEYWORD_COUNT)
        return {key: weights[key] / max(weights.values()) for key in best}

    def _find_similar_messages(self) -> tuple[IntArray, FloatArray]:
        """Return the ranks of the messages most like the prompt, and similarities of at most 1."""
        chain = self._chain
        scores = np.zeros(len(self._message_starts), np.float32)
        for key, ranks in self._ranks_by_key.items():
            scores[ranks] += math.log(1 + len(chain) / chain.counts[key]) ** 2
        scores[self._same_opening_ranks] *= 1.5
        ranks = np.flatnonzero(scores)
        starts, ends = chain.get_message_spans(self._message_starts[ranks])
        kind_factors = np.where(self._is_same_kind(ranks), 1, 0.6)
        scores = scores[ranks] / np.sqrt(ends - starts + 3) * kind_factors
        best = select_best_rows(scores, _SIMILAR_MESSAGE_COUNT)
        return ranks[best], scores[best] / scores.max(initial=1e-9)

    def _is_same_kind(self, ranks: IntArray) -> BoolArray:
        """Return whether each message of `ranks` is a question exactly if the prompt is one."""
        chain = self._chain
        last_tokens = chain.tokens[chain.get_message_spans(self._message_starts[ranks])[1] - 1]
        flags = chain.vocabulary.map_spellings(compute_token_flags, last_tokens, by_shape=True)
        return np.asarray((flags & TokenFlag.QUESTION > 0) == self.is_question)

    def _find_responses(self, ranks: IntArray) -> tuple[IntArray, IntArray]:
        """Return the ranks of the responses to `ranks`, and the indexes of those that have one."""
        following = ranks[:, None] + np.arange(_MAX_RESPONSE_DISTANCE + 1)
        starts = self._message_starts.take(following, mode="clip")
        authors = self._chain.get_author_ids(starts)
        is_response = (authors != authors[:, :1]) | (authors == UNKNOWN_AUTHOR_ID)
        is_response &= (following > ranks[:, None]) & (following < len(self._message_starts))
        is_response &= self._chain.get_message_ids(starts) != self.message_id
        rows = np.flatnonzero(is_response.any(1))
        return following[rows, is_response[rows].argmax(1)], rows
