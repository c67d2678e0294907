"""NumPy containers for the chain: growable arrays, and token search by scan or by index."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bot.markov.budget import run_checkpoint

IntArray = NDArray[np.signedinteger[Any]]
FloatArray = NDArray[np.float32]
BoolArray = NDArray[np.bool]

# Processing tokens in chunks keeps temporary arrays small and lets other threads run in between.
CHUNK_SIZE = 1 << 16
_MIN_OFFSET_BITS = 13
_MAX_OFFSET_BITS = 16
_SMALL_BUILDER_BYTES = 1 << 19
_LARGE_BUILDER_SPARE_BYTES = 64 << 20
_MAX_COPIED_BYTES = 8 << 20
# Above this many token ids, a lookup table is faster than one comparison for each.
MAX_COMPARED_IDS = 8


class GrowableArray:
    """An array with spare capacity, so that appending takes amortized constant time."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._buffer = values
        self.values = values

    def extend(self, values: NDArray[Any] | list[int]) -> None:
        start = len(self.values)
        self.pad_to(start + len(values))
        self.values[start:] = values

    def pad_to(self, length: int) -> None:
        """Append zeros until the array has `length` elements."""
        if length > len(self._buffer):
            self._buffer = np.zeros(length + length // 4 + 64, self._buffer.dtype)
            self._buffer[: len(self.values)] = self.values
        self.values = self._buffer[:length]


class ArrayBuilder:
    """Builds an array from its last chunk to its first.

    The chunks share one buffer, because freeing many small ones would not shrink the process. It
    grows in large steps, since the part that is never written takes no physical memory.
    """

    def __init__(self, dtype: DTypeLike) -> None:
        self._buffer = np.empty(0, dtype)
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def prepend(self, values: IntArray) -> None:
        length = self._length + len(values)
        if length > len(self._buffer):
            old_values = self._get_values()
            is_small = length * old_values.itemsize < _SMALL_BUILDER_BYTES
            spare_length = length if is_small else _LARGE_BUILDER_SPARE_BYTES // old_values.itemsize
            self._buffer = np.empty(length + spare_length, old_values.dtype)
            self._get_values()[:] = old_values
        self._length = length
        self._get_values()[: len(values)] = values

    def build(self) -> GrowableArray:
        self._buffer = self._get_values()
        # Even a partly written huge page takes 2 MB, which matters for a small array.
        if self._buffer.nbytes <= _MAX_COPIED_BYTES:
            self._buffer = self._buffer.copy()
        return GrowableArray(self._buffer)

    def _get_values(self) -> NDArray[Any]:
        return self._buffer[len(self._buffer) - self._length :]


def scan_positions(tokens: IntArray, token_ids: IntArray) -> IntArray:
    """Return the positions in `tokens` of any of `token_ids`, in ascending order."""
    is_selected = None
    if len(token_ids) > MAX_COMPARED_IDS:
        is_selected = np.zeros(token_ids.max() + 2, np.bool)  # Larger ids are clipped to the last.
        is_selected[token_ids] = True
    positions = []
    for start in range(0, len(tokens), CHUNK_SIZE):
        run_checkpoint()
        chunk = tokens[start : start + CHUNK_SIZE]
        if is_selected is None:
            is_match = np.zeros(len(chunk), np.bool)
            for token_id in token_ids.tolist():
                is_match |= chunk == token_id
        else:
            is_match = is_selected.take(chunk, mode="clip")
        positions.append(is_match.nonzero()[0] + start)
    return np.concatenate(positions, dtype=np.int32)


class TokenIndex:
    """An immutable inverted index from each key to its positions in a token array."""

    def __init__(self, tokens: IntArray, keys: IntArray, counts: IntArray) -> None:
        """Index `tokens` by counting sort.

        `keys` maps each token id to its key. `counts[key]` must be the number of occurrences of
        that key in `tokens`.
        """
        self.length = len(tokens)
        self._offsets = np.zeros(len(counts) + 1, np.int32)
        np.cumsum(counts, out=self._offsets[1:])
        self._positions = np.empty(len(tokens), np.int32)
        # Each chunk is sorted as integers with a key's rank in the high bits, and an offset into
        # the chunk in the low bits. Sorting is twice as fast if they fit in 32 bits.
        write_offsets = self._offsets[:-1][counts > 0]
        offset_bits = min(32 - len(write_offsets).bit_length(), _MAX_OFFSET_BITS)
        dtype: type[np.unsignedinteger[Any]] = np.uint32
        if offset_bits < _MIN_OFFSET_BITS:
            dtype, offset_bits = np.uint64, _MAX_OFFSET_BITS
        high_bits = (np.cumsum(counts > 0, dtype=dtype) - 1 << offset_bits).take(keys)
        chunk_offsets = np.arange(min(1 << offset_bits, len(tokens)), dtype=dtype)
        for start in range(0, len(tokens), 1 << offset_bits):
            run_checkpoint()
            packed = high_bits.take(tokens[start : start + len(chunk_offsets)])
            packed |= chunk_offsets[: len(packed)]
            packed.sort()
            destinations = _allocate_destinations(packed >> offset_bits, write_offsets)
            self._positions[destinations] = (packed & (1 << offset_bits) - 1) + start

    def get_positions(self, key: int) -> IntArray:
        """Return the positions of `key` in ascending order: none if it is newer than the index."""
        if key + 1 >= len(self._offsets):
            return self._positions[:0]
        return self._positions[self._offsets[key] : self._offsets[key + 1]]


def _allocate_destinations(sorted_ranks: NDArray[Any], write_offsets: IntArray) -> IntArray:
    """Return the next free index for each of `sorted_ranks`, and advance `write_offsets`."""
    is_group_edge = np.ones(len(sorted_ranks) + 1, np.bool)
    np.not_equal(sorted_ranks[1:], sorted_ranks[:-1], out=is_group_edge[1:-1])
    edges = is_group_edge.nonzero()[0]
    starts, sizes = edges[:-1], edges[1:] - edges[:-1]
    group_ranks = sorted_ranks.take(starts).astype(np.intp)
    group_offsets = write_offsets.take(group_ranks)
    write_offsets[group_ranks] = group_offsets + sizes
    destinations: IntArray = (group_offsets - starts).repeat(sizes) + np.arange(len(sorted_ranks))
    return destinations
