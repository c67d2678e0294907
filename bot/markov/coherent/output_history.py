"""Tracks the scored modes' recent sentences, so that they can avoid repeating them."""

from collections import Counter, deque
from itertools import islice
from typing import NamedTuple

from bot.markov.output_hashes import OutputHashes, hash_sentence
from bot.markov.overlap import MIN_CHECKED_WORDS
from bot.markov.playful.usage import Usage
from bot.markov.request import Sentence
from bot.text.tokens import WORDS, count_words
lazy from bot.markov.coherent.candidate_cache import CandidateCache

MAX_HISTORY_SIZE = 300

_PREFIX_TOKEN_COUNT = 4
_ENDING_TOKEN_COUNT = 2
_MAX_PREFIX_USES = 4
# Users see about this many sentences at once, so no two of them may share a prefix or an ending.
_UNIQUE_WINDOW = 10
_BYTES_PER_ENTRY = 1000


class _HistoryEntry(NamedTuple):
    """Holds only hashes and ids, so that the history retains no text of a deleted message."""

    prefix_hash: int
    ending_hash: int
    source_ids: tuple[int, ...]
    join_words: tuple[int, ...]


def _hash_prefix(text: str) -> int:
    return hash(tuple(map(WORDS.fold, WORDS.split(text)[:_PREFIX_TOKEN_COUNT])))


def _hash_ending(text: str) -> int:
    return hash(tuple(map(WORDS.fold, WORDS.split(text)[-_ENDING_TOKEN_COUNT:])))


class OutputHistory:
    """What a channel's scored modes keep between requests.

    `hashes` prevents repeats. The counts cover the last MAX_HISTORY_SIZE sentences, and lower the
    scores of similar ones.
    """

    def __init__(self) -> None:
        self._entries: deque[_HistoryEntry] = deque()
        self._prefix_counts: Counter[int] = Counter()
        self.source_counts: Counter[int] = Counter()
        self.join_word_counts: Counter[int] = Counter()
        self.candidate_cache: CandidateCache | None = None
        self.hashes = OutputHashes()
        self.usage = Usage()

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def nbytes(self) -> int:
        cache_bytes = self.candidate_cache.nbytes if self.candidate_cache else 0
        return len(self) * _BYTES_PER_ENTRY + self.hashes.nbytes + self.usage.nbytes + cache_bytes

    def contains_text(self, text: str) -> bool:
        """Return whether `text` repeats a sentence of MIN_CHECKED_WORDS or more words."""
        return hash_sentence(text) in self.hashes

    def is_prefix_overused(self, text: str) -> bool:
        """Return whether the first words of `text` began a sentence too often or too recently."""
        prefix_hash = _hash_prefix(text)
        newest_entries = islice(reversed(self._entries), _UNIQUE_WINDOW)
        return self._prefix_counts[prefix_hash] >= _MAX_PREFIX_USES or any(
            entry.prefix_hash == prefix_hash for entry in newest_entries
        )

    def is_ending_overused(self, text: str) -> bool:
        """Return whether the last words of `text` ended one of the newest sentences."""
        ending_hash = _hash_ending(text)
        newest_entries = islice(reversed(self._entries), _UNIQUE_WINDOW)
        return any(entry.ending_hash == ending_hash for entry in newest_entries)

    def add_sentence(self, sentence: Sentence, join_words: tuple[int, ...] = ()) -> None:
        if count_words(sentence.text) >= MIN_CHECKED_WORDS:
            self.hashes.add_hash(hash_sentence(sentence.text))
        entry = _HistoryEntry(
            _hash_prefix(sentence.text),
            _hash_ending(sentence.text),
            sentence.source_ids,
            join_words,
        )
        self._entries.append(entry)
        self._update_counts(entry, 1)
        if len(self._entries) > MAX_HISTORY_SIZE:
            self._update_counts(self._entries.popleft(), -1)

    def _update_counts(self, entry: _HistoryEntry, delta: int) -> None:
        for counter, keys in [
            (self._prefix_counts, [entry.prefix_hash]),
            (self.source_counts, entry.source_ids),
            (self.join_word_counts, entry.join_words),
        ]:
            for key in keys:
                counter[key] += delta
                if not counter[key]:
                    del counter[key]
