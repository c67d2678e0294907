"""What a channel's recent playful lines used. It stores no text."""

from collections import deque
from typing import NamedTuple

import numpy as np

from bot.markov.arrays import BoolArray, IntArray
from bot.markov.playful.sample import FloatArray

# Penalties are in the unit of the scores: natural logarithms of probability.
_RECENCY_PENALTY = 3.0
_KIND_WINDOW = 16
_SPENT_SET_SIZE = 65_521
_MAX_SPENT_COUNT = 10_000


class ReusePenalty(NamedTuple):
    """An entry costs `weight * log(1 + use count)`, and more until `window` others are used."""

    weight: float
    window: int


class UsageTable:
    """Use counts in a fixed-size hash table, which stays valid when the model is rebuilt."""

    def __init__(self, size: int) -> None:
        self.use_count = 0
        self._size = size
        # Each bucket's count and the number of its last use. Allocated on first use.
        self._buckets = np.zeros((2, 0), np.int32)

    @property
    def nbytes(self) -> int:
        return self._buckets.nbytes

    def record_use(self, content_hash: int) -> None:
        if not self.use_count:
            self._buckets = np.zeros((2, self._size), np.int32)
        self.use_count += 1
        self._buckets[0, content_hash % self._size] += 1
        self._buckets[1, content_hash % self._size] = self.use_count

    def is_recent(self, content_hashes: IntArray, window: int) -> BoolArray:
        """Return whether each of `content_hashes` is among the last `window` uses."""
        if not self.use_count:
            return np.zeros(len(content_hashes), bool)
        last_uses = self._buckets[1].take(content_hashes % self._size)
        return np.asarray(last_uses > max(self.use_count - window, 0))

    def compute_penalties(self, content_hashes: IntArray, penalty: ReusePenalty) -> FloatArray:
        if not self.use_count:
            return np.zeros(len(content_hashes))
        counts, last_uses = self._buckets.take(content_hashes % self._size, axis=1)
        recency = (1 - (self.use_count - last_uses) / penalty.window).clip(0) * (counts > 0)
        penalties: FloatArray = penalty.weight * np.log1p(counts)
        penalties += _RECENCY_PENALTY * np.sqrt(recency)
        return penalties


class SpentSet:
    """Hashes of the frames whose only line has been tried. It is emptied before it fills up."""

    def __init__(self) -> None:
        self._count = 0
        self._flags = np.zeros(0, bool)

    @property
    def nbytes(self) -> int:
        return self._flags.nbytes

    def add_hash(self, content_hash: int) -> None:
        if self._count % _MAX_SPENT_COUNT == 0:
            self._flags = np.zeros(_SPENT_SET_SIZE, bool)
        self._count += 1
        self._flags[content_hash % _SPENT_SET_SIZE] = True

    def contains_hashes(self, content_hashes: IntArray) -> BoolArray:
        if not self._count:
            return np.zeros(len(content_hashes), bool)
        return self._flags.take(content_hashes % _SPENT_SET_SIZE)


class Usage:
    def __init__(self) -> None:
        self.messages = UsageTable(8191)
        self.nouns, self.verbs, self.lead_ins = UsageTable(4093), UsageTable(2039), UsageTable(509)
        self.spent_frames = SpentSet()
        self.kinds: deque[int] = deque(maxlen=_KIND_WINDOW)

    @property
    def nbytes(self) -> int:
        tables = self.messages, self.nouns, self.verbs, self.lead_ins, self.spent_frames
        return sum(table.nbytes for table in tables)
