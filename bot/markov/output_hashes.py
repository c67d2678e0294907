"""Hashes of a channel's most recent generated sentences. They are equal in every process."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from bot.text.tokens import WORDS, find_letter_runs

# Enough for 10,000 sentences, each with its form before a lead-in or opener was added.
MAX_HASH_COUNT = 20_000


def hash_sentence(text: str) -> int:
    """Return a signed 64-bit hash of `text` that ignores case, punctuation and emoji."""
    letters = "".join([*find_letter_runs(token) for token in WORDS.split(text)])
    return int.from_bytes(blake2b(letters.encode(), digest_size=8).digest(), signed=True)


class OutputHashes:
    """The last MAX_HASH_COUNT hashes, and those of them that the database does not have yet."""

    def __init__(self) -> None:
        self._hashes = np.zeros(0, np.int64)
        self._unsaved_count = 0
        self.is_loaded = False

    def __contains__(self, text_hash: int) -> bool:
        return bool((self._hashes == text_hash).any())

    @property
    def nbytes(self) -> int:
        return self._hashes.nbytes

    def load_hashes(self, stored_hashes: Iterable[int]) -> None:
        """Insert `stored_hashes`, oldest first, before those added so far."""
        hashes = np.append(np.fromiter(stored_hashes, np.int64), self._hashes)
        self._hashes = hashes[-MAX_HASH_COUNT:]
        self.is_loaded = True

    def add_hash(self, text_hash: int) -> None:
        self._hashes = np.append(self._hashes[1 - MAX_HASH_COUNT :], text_hash)
        self._unsaved_count = min(self._unsaved_count + 1, MAX_HASH_COUNT)

    def pop_unsaved_hashes(self) -> list[int]:
        """Return the hashes added since the last call, oldest first."""
        unsaved: list[int] = self._hashes[len(self._hashes) - self._unsaved_count :].tolist()
        self._unsaved_count = 0
        return unsaved
