"""Interns strings in bulk, without a Python object for each string.

A dict of a large channel's spellings would take a third of its memory and half its loading time.
"""

from collections.abc import Iterator
from itertools import islice
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bot.markov.arrays import GrowableArray, IntArray
from bot.text.markup import SYMBOL_CHARACTERS

# One row for each string: its 16-byte record as a low and a high 64-bit integer.
_Records = NDArray[np.uint64]

# A string of up to 16 bytes is its own record. The record of a longer string holds its first 8
# bytes, its index in `_long_strings`, and the byte 0xFF, which never occurs in UTF-8.
_RECORD_SIZE = 16
_LONG_STRING_TAG = 0xFF << 56
_BYTES_PER_LONG_STRING = 160
# Row n is the mask for the first n bytes of a record.
_RECORD_MASKS = (np.tri(_RECORD_SIZE + 1, _RECORD_SIZE, -1, np.uint8) * 0xFF).view("<u8")
_EMPTY_SLOT = -1

_SHAPE_TRANSLATION = bytes.maketrans(
    (ascii_lowercase + ascii_uppercase + digits).encode(), b"a" * 26 + b"A" * 26 + b"0" * 10
)
# By byte value: whether a record that contains the byte is exempt from _SHAPE_TRANSLATION.
_IS_VERBATIM_BYTE = np.isin(np.arange(256), [*SYMBOL_CHARACTERS.encode(), 0xFF])


def _hash_record(low: Any, high: Any) -> Any:
    """Return a 64-bit hash of `low` and `high`, which are both ints or both arrays."""
    return (low + high * 0xC2B2AE3D27D4EB4F) * 0x9E3779B97F4A7C15 & 0xFFFFFFFFFFFFFFFF


class StringTable:
    """Distinct strings with consecutive ids, and an open-addressing hash table to find each id.

    Probing is quadratic, because a batch takes one iteration per slot of its longest probe.
    """

    def __init__(self) -> None:
        self._records = GrowableArray(np.zeros(0, f"S{_RECORD_SIZE}"))
        self._long_strings: list[bytes] = []
        self._long_string_indexes: dict[bytes, int] = {}
        self._resize_table(bits=8)

    def __len__(self) -> int:
        return len(self._records.values)

    def __getitem__(self, string_id: int) -> str:
        return self._decode_record(self._records.values.item(string_id))

    def iter_from(self, first_id: int) -> Iterator[str]:
        """Iterate over the strings whose id is at least `first_id`, in id order."""
        return map(bytes.decode, self.list_utf8(first_id))

    def list_utf8(self, first_id: int = 0) -> list[bytes]:
        """Like `iter_from`, without decoding."""
        strings: list[bytes] = self._records.values[first_id:].tolist()
        tagged_indexes = self._get_records()[first_id:, 1]
        long_rows = (tagged_indexes >= _LONG_STRING_TAG).nonzero()[0]
        long_indexes = tagged_indexes[long_rows] - _LONG_STRING_TAG
        for row, index in zip(long_rows.tolist(), long_indexes.tolist(), strict=True):
            strings[row] = self._long_strings[index]
        return strings

    @property
    def nbytes(self) -> int:
        long_string_bytes = _BYTES_PER_LONG_STRING * len(self._long_strings)
        return self._records.values.nbytes + self._slots.nbytes + long_string_bytes

    def find_id(self, string: str) -> int | None:
        """Return the id of `string`, or None if it is not in the table."""
        record = string.encode(errors="replace")
        if len(record) > _RECORD_SIZE:
            if record not in self._long_string_indexes:
                return None
            tagged_index = _LONG_STRING_TAG | self._long_string_indexes[record]
            record = record[:8] + tagged_index.to_bytes(8, "little")
        high, low = divmod(int.from_bytes(record, "little"), 1 << 64)
        slot, distance = _hash_record(low, high) >> self._hash_shift, 0
        while (string_id := self._slots.item(slot)) != _EMPTY_SLOT:
            if self._records.values.item(string_id) == record:
                return int(string_id)
            distance += 1
            slot = (slot + distance) % len(self._slots)
        return None

    def filter_by_prefix(self, prefix: str, string_ids: IntArray) -> IntArray:
        """Return those of `string_ids` whose string starts with `prefix`."""
        # The record of a long string contains only its first 8 bytes.
        leading_bytes = prefix.encode(errors="replace")[:8]
        is_match = np.strings.startswith(self._records.values.take(string_ids), leading_bytes)
        matches: IntArray = string_ids[is_match]
        if len(leading_bytes) < 8:
            return matches
        return np.array([i for i in matches.tolist() if self[i].startswith(prefix)], np.intp)

    def compute_shapes(self, string_ids: IntArray) -> tuple[list[str], IntArray]:
        """Return the distinct word shapes of `string_ids`, and each string's index into them.

        The shape of "Don't!" is "Aaa'a!". A long string is its own shape, and so is a string
        that may be an emoticon or Discord markup such as a custom emoji.
        """
        records = self._records.values.take(string_ids)
        shapes = np.frombuffer(records.tobytes().translate(_SHAPE_TRANSLATION), records.dtype)
        is_verbatim = (
            _IS_VERBATIM_BYTE.take(records.view(np.uint8)).reshape(-1, _RECORD_SIZE).any(1)
        )
        distinct, indexes = np.unique(np.where(is_verbatim, records, shapes), return_inverse=True)
        return list(map(self._decode_record, distinct.tolist())), indexes

    def intern_strings(self, text: str, separator: str) -> IntArray:
        """Return the id of each string in `text.split(separator)`, adding those that are new."""
        return self.intern_utf8(text.encode(), separator)

    def intern_utf8(self, data: bytes, separator: str) -> IntArray:
        """Like `intern_strings`, for the encoded text `data`."""
        records = self._pack_records(data, ord(separator))
        if 2 * len(self) + len(records) >= len(self._slots):
            self._resize_table(bits=(2 * len(self) + len(records)).bit_length())
        return self._intern_records(records)

    def _decode_record(self, data: bytes) -> str:
        if len(data) == _RECORD_SIZE and data[-1] == 0xFF:
            data = self._long_strings[int.from_bytes(data[8:-1], "little")]
        return data.decode()

    def _pack_records(self, data: bytes, separator: int) -> _Records:
        """Split `data` at the byte `separator`, and return one record for each string."""
        padded = b"%c%b%c%b" % (separator, data, separator, bytes(_RECORD_SIZE))
        edges = (np.frombuffer(padded, np.uint8, len(data) + 2) == separator).nonzero()[0]
        starts, ends = edges[:-1], edges[1:] - 1  # As offsets into `data`.
        sizes = ends - starts
        # The 16 bytes that begin at each offset.
        windows = np.ndarray(len(data) + 1, f"V{_RECORD_SIZE}", padded, offset=1, strides=(1,))
        records: _Records = windows[starts].view("<u8").reshape(-1, 2)
        records &= _RECORD_MASKS.take(sizes, axis=0, mode="clip")
        if len(long_rows := (sizes > _RECORD_SIZE).nonzero()[0]):
            spans = zip(starts[long_rows].tolist(), ends[long_rows].tolist(), strict=True)
            indexes = self._intern_long_strings([data[start:end] for start, end in spans])
            records[long_rows, 1] = np.array(indexes, np.uint64) | _LONG_STRING_TAG
        return records

    def _intern_long_strings(self, strings: list[bytes]) -> list[int]:
        """Return the index of each of `strings` in `_long_strings`, adding those that are new."""
        known = self._long_string_indexes
        indexes = [known.setdefault(string, len(known)) for string in strings]
        new_strings = list(islice(reversed(known), len(known) - len(self._long_strings)))
        self._long_strings += reversed(new_strings)
        return indexes

    def _intern_records(self, records: _Records) -> IntArray:
        """Find or insert all `records` by vectorized probing, one slot per iteration."""
        string_ids = np.empty(len(records), np.int32)
        pending = np.arange(len(records))
        slots, distance = self._compute_initial_slots(records), 0
        while len(pending):
            stored_ids = self._slots.take(slots)
            if len(empty := (stored_ids == _EMPTY_SLOT).nonzero()[0]):
                empty_slots = slots.take(empty)
                self._fill_slots(empty_slots, records.take(empty, axis=0))
                stored_ids[empty] = self._slots.take(empty_slots)
            string_ids[pending] = stored_ids
            differences = self._get_records().take(stored_ids, axis=0) ^ records
            collisions = (differences[:, 0] | differences[:, 1]).nonzero()[0]
            pending, records = pending.take(collisions), records.take(collisions, axis=0)
            distance += 1
            slots = (slots.take(collisions) + distance) & (len(self._slots) - 1)
        return string_ids

    def _fill_slots(self, slots: IntArray, records: _Records) -> None:
        """Insert `records` at the empty `slots`. Where a slot repeats, insert only one record."""
        rows = np.arange(len(slots))
        self._slots[slots] = rows
        inserted_rows = (self._slots.take(slots) == rows).nonzero()[0]
        self._slots[slots.take(inserted_rows)] = len(self) + rows[: len(inserted_rows)]
        self._records.extend(records.take(inserted_rows, axis=0).view(f"S{_RECORD_SIZE}").ravel())

    def _resize_table(self, bits: int) -> None:
        """Rehash every record into a table of `2 ** bits` slots."""
        self._hash_shift = 64 - bits
        self._slots = np.full(1 << bits, _EMPTY_SLOT, np.int32)
        string_ids = np.arange(len(self), dtype=np.int32)
        slots, distance = self._compute_initial_slots(self._get_records()), 0
        while len(string_ids):
            is_empty = self._slots.take(slots) == _EMPTY_SLOT
            self._slots[slots[is_empty]] = string_ids[is_empty]
            is_collision = self._slots.take(slots) != string_ids
            string_ids = string_ids[is_collision]
            distance += 1
            slots = (slots[is_collision] + distance) & (len(self._slots) - 1)

    def _get_records(self) -> _Records:
        return self._records.values.view("<u8").reshape(-1, 2)

    def _compute_initial_slots(self, records: _Records) -> IntArray:
        return np.asarray(_hash_record(records[:, 0], records[:, 1]) >> self._hash_shift, np.intp)
