"""Converts between the indexes of a sample and the positions of any chain with its messages."""

from collections.abc import Collection

import numpy as np

from bot.markov.arrays import IntArray
from bot.markov.chain import Chain, State
from bot.markov.playful.sample import Sample

# Of a commoner state, evenly spaced occurrences are used.
_MAX_STATE_POSITIONS = 20_000


class MessageIndex:
    """The id and the first sample index of each sampled message, in ascending order."""

    def __init__(self, sample: Sample) -> None:
        boundaries = np.flatnonzero(sample.is_boundary)
        # The last start is that of the padding, so that it marks where the last message ends.
        message_count = np.count_nonzero(np.diff(boundaries) > 1)
        self._starts = (boundaries[: message_count + 1] + 1).astype(np.int32)
        self._message_ids = sample.chain.get_message_ids(sample.positions[self._starts[:-1]])

    @property
    def nbytes(self) -> int:
        return self._starts.nbytes + self._message_ids.nbytes

    def contains_any(self, message_ids: Collection[int]) -> bool:
        ids = np.fromiter(message_ids, np.int64)
        rows = self._message_ids.searchsorted(ids)
        return bool((self._message_ids.take(rows, mode="clip") == ids).any())

    def find_positions(self, chain: Chain, start: int, last: int) -> range:
        """Return the positions of the indexes `start` to `last`, which are in one message.

        They are none if `chain` was loaded after a change of which the model has yet to be told.
        """
        row = int(self._starts.searchsorted(np.int32(start), "right")) - 1
        first, next_first = self._starts[row : row + 2].tolist()
        positions = chain.find_message_positions(self._message_ids.item(row))
        if len(positions) != next_first - first - 1:
            return range(0)
        return positions[start - first : last + 1 - first]

    def find_indexes(self, chain: Chain, state: State) -> IntArray:
        """Return the sorted indexes at which `state` starts."""
        positions = chain.find_positions(state)
        positions = positions[:: len(positions) // _MAX_STATE_POSITIONS + 1]
        ids = chain.get_message_ids(positions)
        rows = self._message_ids.searchsorted(ids)
        is_sampled = self._message_ids.take(rows, mode="clip") == ids
        positions = positions[is_sampled]
        offsets = positions - chain.get_message_spans(positions)[0]
        indexes: IntArray = np.sort(self._starts[rows[is_sampled]] + offsets)
        return indexes
