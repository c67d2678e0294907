"""Maps a chain's tokens to integer ids."""

from collections.abc import Callable, Sequence
from zlib import crc32

import numpy as np

from bot.markov.arrays import GrowableArray, IntArray
from bot.markov.string_table import StringTable
from bot.text.tokens import BOUNDARY, Tokenizer

# The token id and key of the boundary between texts. It is both the start and the end marker.
BOUNDARY_ID = 0

# An entry's key, count, index offset and cached attributes.
_BYTES_PER_ENTRY = 24


def hash_spelling(spelling: str) -> int:
    """Return a positive 31-bit hash, which unlike a token id is the same in every chain."""
    return crc32(spelling.encode()) >> 1 or 1


class Vocabulary:
    """Gives each spelling a token id and a key.

    A *spelling* is a token as it was written, such as "Hello,". Its *key* is the token id of its
    folded form, "hello". Ids depend on insertion order, so no output may depend on their values.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self.spellings = StringTable()
        self._keys = GrowableArray(self.spellings.intern_strings(BOUNDARY, tokenizer.separator))
        self._attribute_caches: dict[Callable[[str], int], GrowableArray] = {}

    def __len__(self) -> int:
        return len(self.spellings)

    @property
    def nbytes(self) -> int:
        return self.spellings.nbytes + len(self) * _BYTES_PER_ENTRY

    @property
    def keys(self) -> IntArray:
        """The key of each spelling, indexed by token id."""
        return self._keys.values

    def encode_texts(self, texts: Sequence[str]) -> IntArray:
        """Intern the tokens of `texts` and return their ids, with BOUNDARY_ID after each text."""
        tokenizer, spellings = self._tokenizer, self.spellings
        separator = tokenizer.separator
        token_ids = spellings.intern_strings(
            tokenizer.separate(texts) + separator + BOUNDARY, separator
        )
        if len(self) > len(self.keys):
            folded = separator.join(map(tokenizer.fold, spellings.iter_from(len(self.keys))))
            self._keys.extend(spellings.intern_strings(folded, separator))
            # A folded form that was just added is its own key.
            self._keys.extend(np.arange(len(self.keys), len(self)))
        return token_ids

    def merge_vocabularies(self, vocabularies: Sequence[tuple[bytes, IntArray]]) -> list[IntArray]:
        """Add other vocabularies, as (joined spellings, keys). Return their token ids here."""
        separator = self._tokenizer.separator
        joined = separator.encode().join(spellings for spellings, _ in vocabularies)
        remaining_ids = self.spellings.intern_utf8(joined, separator)
        self._keys.pad_to(len(self))
        results = []
        for _, keys in vocabularies:
            token_ids, remaining_ids = remaining_ids[: len(keys)], remaining_ids[len(keys) :]
            self.keys.put(token_ids, token_ids.take(keys))
            results.append(token_ids)
        return results

    def find_key(self, spelling: str) -> int | None:
        return self.spellings.find_id(self._tokenizer.fold(spelling))

    def map_spellings(
        self, function: Callable[[str], int], token_ids: IntArray, *, by_shape: bool = False
    ) -> IntArray:
        """Return `function(spelling)` for each of `token_ids`, memoized per function.

        `function` must never return 0, which marks a cache miss. With `by_shape`, it is called
        once per word shape, which saves most calls; its result must depend on the shape alone.
        """
        cache = self._attribute_caches.get(function)
        if cache is None:
            cache = self._attribute_caches[function] = GrowableArray(np.zeros(0, np.int32))
        cache.pad_to(len(self))
        values: IntArray = cache.values
        cached_values = values.take(token_ids)
        if cached_values.all():
            return cached_values
        missing_ids = np.sort(token_ids[cached_values == 0])  # np.unique takes twice as long.
        missing_ids = missing_ids[np.diff(missing_ids, prepend=-1) != 0]
        if by_shape:
            shapes, shape_indexes = self.spellings.compute_shapes(missing_ids)
            values[missing_ids] = np.take(list(map(function, shapes)), shape_indexes)
        else:
            values[missing_ids] = [function(self.spellings[i]) for i in missing_ids.tolist()]
        return values.take(token_ids)
