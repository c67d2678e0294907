"""The Markov chain: one incrementally updated model for words and letters."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from itertools import count, pairwise
from random import Random
from typing import NamedTuple, Self

import numpy as np

from bot.allocator import release_free_memory
from bot.markov.arrays import (
    CHUNK_SIZE,
    MAX_COMPARED_IDS,
    ArrayBuilder,
    GrowableArray,
    IntArray,
    TokenIndex,
    scan_positions,
)
from bot.markov.budget import run_checkpoint, spend_array_steps
from bot.markov.segment import Page, Segment, encode_pages
from bot.markov.vocabulary import BOUNDARY_ID, Vocabulary
from bot.text.tokens import Tokenizer

# An n-gram of keys (see Vocabulary). BOUNDARY_ID as the first key matches the start of a text,
# and as the last key its end.
State = tuple[int, ...]

UNKNOWN_AUTHOR_ID = 0

_BYTES_PER_TOKEN = 8
_BYTES_PER_MESSAGE = 20
_BYTES_PER_ADDED_MESSAGE = 120
_BYTES_PER_STATE = 350
_MIN_STATE_CACHE_BYTES = 1 << 20
_LARGE_TOKEN_COUNT = 2_000_000
# One bisection costs as much as sorting this many positions.
_POSITIONS_PER_BISECTION = 3000
_MAX_ALPHABET_SIZE = 10_000
_REJECTION_SAMPLE_SIZES = (40, 400)
_MAX_MERGE_BATCH_BYTES = 250_000
# In comparisons of every token with one id. A scan costs this much besides its comparisons.
_SCAN_BASE_COST = 2
_INDEX_COST = 140


class _StateCacheEntry(NamedTuple):
    positions: IntArray
    # The chain's version for which `positions` is valid.
    length: int
    removed_token_count: int


class Chain:
    """Stores the tokens of all messages in one array, and caches the positions of each state.

    A state's count is its number of positions, so sampling a position uniformly selects the next
    token with probability count(state, next) / count(state), in either direction and for any
    order. Adding a message appends its tokens, and removing one overwrites them with BOUNDARY_ID.
    A cached state is updated for both when it is next read. Not thread-safe.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        pages: Iterable[Page | Segment] = (),
        max_bytes: float = math.inf,
    ) -> None:
        """Load `pages`, newest page first. Stop and set `is_partial` if they exceed `max_bytes`."""
        self.tokenizer = tokenizer
        self.vocabulary = Vocabulary(tokenizer)
        self.is_partial = False
        # A message's *row* is its index in `_message_ids` and `_message_starts`.
        self._message_ids, self._author_ids, self._tokens = self._load_pages(pages, max_bytes)
        self._release_memory_if_large()
        self._counts = GrowableArray(self._count_keys())
        # The rows loaded here are sorted by id. Rows added later are found through a dict.
        self._loaded_row_count = len(self._message_ids.values)
        self._added_rows_by_id: dict[int, int] = {}
        self._is_sorted_by_id = True
        self._removed_token_count = 0
        boundaries = scan_positions(self.tokens, np.array([BOUNDARY_ID]))
        self._message_starts = GrowableArray(boundaries + 1)
        self._reset_index()

    @classmethod
    def from_texts(cls, tokenizer: Tokenizer, texts: Iterable[str]) -> Self:
        """Build a chain from the non-empty `texts`, with message ids counted from 0."""
        non_empty = [text for text in texts if text]
        page = range(len(non_empty)), non_empty, [UNKNOWN_AUTHOR_ID] * len(non_empty)
        return cls(tokenizer, [page] if non_empty else [])

    def __len__(self) -> int:
        """Return the number of messages."""
        return int(self.counts[BOUNDARY_ID])

    @property
    def tokens(self) -> IntArray:
        """The token id at each position, with BOUNDARY_ID before and after every message."""
        return self._tokens.values

    @property
    def counts(self) -> IntArray:
        """The number of occurrences of each key."""
        return self._counts.values

    @property
    def token_count(self) -> int:
        """The number of tokens in the current messages, including one boundary per message."""
        return len(self.tokens) - 1 - self._removed_token_count

    @property
    def version(self) -> tuple[int, int]:
        """(array length, removed token count), which every addition or removal changes."""
        return len(self._tokens.values), self._removed_token_count

    @property
    def needs_compaction(self) -> bool:
        """Whether removed tokens occupy enough of the array to justify reloading the chain."""
        return self._removed_token_count > len(self.tokens) // 2 + 100_000

    @property
    def nbytes(self) -> int:
        return (
            self._estimate_bytes(len(self.tokens), len(self._message_ids.values))
            + len(self._added_rows_by_id) * _BYTES_PER_ADDED_MESSAGE
            + self._state_cache_bytes
        )

    def update_messages(
        self, texts_by_id: Mapping[int, str], authors_by_id: Mapping[int, int | None] = frozendict()
    ) -> None:
        """Add or replace each message of `texts_by_id`. An empty text removes the message."""
        for message_id in texts_by_id:
            self.remove_message(message_id)
        message_ids = sorted(message_id for message_id, text in texts_by_id.items() if text)
        if not message_ids:
            return
        tokens = self.vocabulary.encode_texts([texts_by_id[i] for i in message_ids])
        row_count = len(self._message_ids.values)
        if row_count and message_ids[0] < self._message_ids.values[-1]:
            self._is_sorted_by_id = False
        self._added_rows_by_id.update(zip(message_ids, count(row_count)))
        self._message_ids.extend(message_ids)
        self._author_ids.extend([authors_by_id.get(i) or UNKNOWN_AUTHOR_ID for i in message_ids])
        self._message_starts.extend(np.flatnonzero(tokens == BOUNDARY_ID) + len(self.tokens) + 1)
        self._tokens.extend(tokens)
        self._counts.pad_to(len(self.vocabulary))
        self._update_counts(tokens, 1)

    def remove_message(self, message_id: int) -> None:
        """Remove the message with `message_id`, if the chain contains it."""
        positions = self.find_message_positions(message_id)
        self._added_rows_by_id.pop(message_id, None)
        if positions:
            tokens = self.tokens[positions.start : positions.stop + 1]
            self._update_counts(tokens, -1)
            self._removed_token_count += len(tokens)
            tokens[:] = BOUNDARY_ID

    def find_message_positions(self, message_id: int) -> range:
        """Return the positions of the tokens of `message_id`: none if the chain lacks it."""
        row = self._added_rows_by_id.get(message_id)
        if row is None:
            row = int(self._message_ids.values[: self._loaded_row_count].searchsorted(message_id))
            if row == self._loaded_row_count or self._message_ids.values[row] != message_id:
                return range(0)
        start, next_start = self._message_starts.values[row : row + 2].tolist()
        return range(start, next_start - 1) if self.tokens[start] != BOUNDARY_ID else range(0)

    def find_key(self, spelling: str) -> int | None:
        """Return the key of `spelling`, or None if no current message contains it."""
        key = self.vocabulary.find_key(spelling)
        return key if key and self.counts[key] else None

    def get_key_at(self, position: int) -> int:
        return self.vocabulary.keys.item(self.tokens.item(position))

    def get_keys_at(self, positions: IntArray) -> IntArray:
        return self.vocabulary.keys.take(self.tokens.take(positions, mode="clip"))

    def get_spelling_at(self, position: int) -> str:
        return self.vocabulary.spellings[self.tokens.item(position)]

    def get_message_ids(self, positions: IntArray) -> IntArray:
        message_ids: IntArray = self._message_ids.values
        return message_ids[self._find_rows(positions)]

    def get_author_ids(self, positions: IntArray) -> IntArray:
        author_ids: IntArray = self._author_ids.values
        return author_ids[self._find_rows(positions)]

    def get_message_ranks(self, positions: IntArray) -> IntArray:
        """Return, for each of `positions`, the number of current messages older than its own."""
        if not self._removed_token_count and self._is_sorted_by_id:
            return self._find_rows(positions)
        is_current = self.tokens.take(self._message_starts.values[:-1]) != BOUNDARY_ID
        current_ids: IntArray = self._message_ids.values[is_current]
        # The ids are nearly sorted, which only the stable sort exploits.
        return np.sort(current_ids, kind="stable").searchsorted(self.get_message_ids(positions))

    def get_message_spans(self, positions: IntArray) -> tuple[IntArray, IntArray]:
        """Return the start and the exclusive end of the message at each of `positions`."""
        rows = self._find_rows(positions)
        return self._message_starts.values[rows], self._message_starts.values[rows + 1] - 1

    def find_positions(self, state: State) -> IntArray:
        """Return the start positions of `state`, sorted by message id, not by insertion order."""
        if len(state) == 1 and self._index and self.version == self._exact_index_version:
            return self._index.get_positions(state[0])
        entry = self._state_cache.get(state)
        if entry is not None and entry[1:] == self.version:
            return entry.positions
        # Tokens appended since the index was built are scanned linearly, so limit their number.
        if self._index and len(self.tokens) > self._index.length * 33 // 32 + 4096:
            self._reset_index()
            entry = None
        positions = self._refresh_positions(state, entry or self._search_state(state))
        self._cache_positions(state, positions)
        return positions

    def sample_position(self, state: State, rng: Random) -> int:
        """Return one of the positions of `state`, chosen uniformly."""
        if len(state) == 1:
            positions = self.find_positions(state)
            return int(positions.item(rng.randrange(len(positions))))
        anchor, width = self._choose_anchor(state)
        candidates = self.find_positions(state[anchor : anchor + width])
        for sample_size in _REJECTION_SAMPLE_SIZES:
            if len(candidates) <= 3 * sample_size:
                positions = self._filter_anchor_positions(candidates, state, anchor, width)
                break
            # Rejection sampling is uniform too, and much cheaper than finding every position.
            random_values = np.frombuffer(rng.randbytes(8 * sample_size), "<u8")
            sampled = candidates.take(random_values % len(candidates))
            if len(positions := self._filter_anchor_positions(sampled, state, anchor, width)):
                return int(positions.item(0))
        else:
            spend_array_steps(len(candidates))  # Even if `state` is cached.
            positions = self.find_positions(state)
        return int(positions.item(rng.randrange(len(positions))))

    def count_transitions(self, state: State) -> dict[str | None, int]:
        """Return count(state, next) for each folded next token. None is the end of a text."""
        next_keys = self.get_keys_at(self.find_positions(state) + len(state))
        keys, counts = np.unique(next_keys, return_counts=True)
        spellings = self.vocabulary.spellings
        return {
            spellings[key] or None: key_count
            for key, key_count in zip(keys.tolist(), counts.tolist(), strict=True)
        }

    def _load_pages(
        self, pages: Iterable[Page | Segment], max_bytes: float
    ) -> tuple[GrowableArray, GrowableArray, GrowableArray]:
        """Return the message ids, author ids and tokens of the `pages` that fit in `max_bytes`."""
        message_ids, author_ids, tokens = map(ArrayBuilder, (np.int64, np.int64, np.int32))
        # The words of a batch stay in the vocabulary even if some of its pages do not fit.
        batch_bytes = min(_MAX_MERGE_BATCH_BYTES, max_bytes / 100)
        for page_ids, page_author_ids, page_tokens in encode_pages(
            self.vocabulary, pages, batch_bytes
        ):
            token_count = len(tokens) + len(page_tokens)
            size_bytes = self._estimate_bytes(token_count, len(message_ids) + len(page_ids))
            if tokens and size_bytes + self._get_state_cache_budget(token_count) > max_bytes:
                self.is_partial = True
                break
            message_ids.prepend(page_ids)
            author_ids.prepend(page_author_ids)
            tokens.prepend(page_tokens)
        tokens.prepend(np.array([BOUNDARY_ID], np.int32))
        return message_ids.build(), author_ids.build(), tokens.build()

    def _estimate_bytes(self, token_count: int, message_count: int) -> int:
        return (
            token_count * _BYTES_PER_TOKEN
            + message_count * _BYTES_PER_MESSAGE
            + self.vocabulary.nbytes
        )

    def _get_state_cache_budget(self, token_count: int) -> int:
        """Return the size limit of the state cache in bytes."""
        # With a small alphabet each state has many positions, which makes a cache miss expensive.
        return token_count * (5 if len(self.vocabulary) < _MAX_ALPHABET_SIZE else 1)

    def _count_keys(self) -> IntArray:
        """Count each spelling first, which is faster than looking up the key of every token."""
        spelling_counts = np.zeros(len(self.vocabulary), np.int32)
        for start in range(1, len(self.tokens), CHUNK_SIZE):
            np.add.at(spelling_counts, self.tokens[start : start + CHUNK_SIZE], np.int32(1))
        counts = np.zeros_like(spelling_counts)
        np.add.at(counts, self.vocabulary.keys, spelling_counts)
        return counts

    def _update_counts(self, tokens: IntArray, delta: int) -> None:
        np.add.at(self.counts, self.vocabulary.keys.take(tokens), np.int32(delta))

    def _reset_index(self) -> None:
        """Drop the index and the state cache."""
        self._index: TokenIndex | None = None
        self._scan_cost = 0  # The total for the keys that were found without the index.
        # While the chain has this version, the index needs no filtering, appending or sorting.
        self._exact_index_version: tuple[int, int] | None = None
        self._state_cache: dict[State, _StateCacheEntry] = {}
        self._state_cache_bytes = 0

    def _find_key_positions(self, key: int) -> tuple[IntArray, int]:
        """Return the positions of `key`, including removed ones, and the array length searched.

        Scan for them until the scans have cost as much as building the index. A chain that
        answers one request before it is evicted, or its process ends, then often needs none.
        """
        if self._index is None:
            if key == BOUNDARY_ID:
                starts: IntArray = self._message_starts.values
                return starts[:-1] - 1, len(self.tokens)
            if self._scan_cost < _INDEX_COST:
                token_ids = (self.vocabulary.keys == key).nonzero()[0]
                self._scan_cost += _SCAN_BASE_COST + min(len(token_ids), MAX_COMPARED_IDS)
                return scan_positions(self.tokens, token_ids), len(self.tokens)
            self._index = self._build_index()
        return self._index.get_positions(key), self._index.length + 1

    def _build_index(self) -> TokenIndex:
        self._release_memory_if_large()
        counts = self.counts.copy()
        counts[BOUNDARY_ID] += self._removed_token_count
        index = TokenIndex(self.tokens[:-1], self.vocabulary.keys, counts)
        if self._is_sorted_by_id and not self._removed_token_count:
            self._exact_index_version = self.version
        return index

    def _release_memory_if_large(self) -> None:
        """The arrays of a large chain are too long to fit in the gaps that temporaries leave."""
        if len(self.tokens) > _LARGE_TOKEN_COUNT:
            release_free_memory()

    def _find_rows(self, positions: IntArray) -> IntArray:
        # Adding 1 assigns a boundary to the message that follows it.
        starts: IntArray = self._message_starts.values
        return starts.searchsorted((positions + 1).astype(starts.dtype), "right") - 1

    def _search_state(self, state: State) -> _StateCacheEntry:
        """Look up a unigram. For a longer `state`, filter its anchor's positions."""
        if len(state) == 1:
            positions, length = self._find_key_positions(state[0])
            return _StateCacheEntry(self._sort_by_message_id(positions), length, 0)
        run_checkpoint()
        anchor, width = self._choose_anchor(state)
        candidates = self.find_positions(state[anchor : anchor + width])
        positions = self._filter_anchor_positions(candidates, state, anchor, width)
        return _StateCacheEntry(positions, *self.version)

    def _choose_anchor(self, state: State) -> tuple[int, int]:
        """Return the offset and the width of the anchor in `state`.

        The anchor is the rarer token of a bigram, or the rarest bigram of a longer state.
        """
        # The positions of BOUNDARY_ID are message starts only, so it cannot anchor a message end.
        get_count = self._counts.values.item
        counts = [math.inf if key == BOUNDARY_ID else get_count(key) for key in state]
        if len(state) == 2:
            return int(counts[1] < counts[0]), 1
        counts = [left * right for left, right in pairwise(counts)]
        return counts.index(min(counts)), 2

    def _filter_anchor_positions(
        self, anchor_positions: IntArray, state: State, anchor: int, width: int
    ) -> IntArray:
        """Return the start of each occurrence of `state` that has one of `anchor_positions`."""
        positions, tokens, keys = anchor_positions, self.tokens, self.vocabulary.keys
        for offset, key in enumerate(state, -anchor):
            if not 0 <= offset < width:
                token_ids = tokens.take(positions + offset, mode="clip")
                positions = positions[keys.take(token_ids) == key]
        return positions - anchor if anchor else positions

    def _refresh_positions(self, state: State, entry: _StateCacheEntry) -> IntArray:
        """Return `entry.positions`, updated for the messages added and removed since."""
        positions = entry.positions
        if entry.length != len(self.tokens):
            start = entry.length - 1
            keys = self.vocabulary.keys.take(self.tokens[start:-1])
            added: IntArray = (np.flatnonzero(keys == state[0]) + start).astype(np.int32)
            added = self._filter_anchor_positions(added, state, 0, 1)
            if len(added):
                positions = self._merge_by_message_id(positions, added)
        if entry.removed_token_count != self._removed_token_count:
            first_token_positions = positions + 1 if state[0] == BOUNDARY_ID else positions
            positions = positions[self.tokens.take(first_token_positions) != BOUNDARY_ID]
        return positions

    def _merge_by_message_id(self, positions: IntArray, added: IntArray) -> IntArray:
        """Merge `added` into `positions`, which are sorted by message id."""
        if self._is_sorted_by_id or len(added) * _POSITIONS_PER_BISECTION > len(positions):
            return self._sort_by_message_id(np.concatenate([positions, added]))
        added = self._sort_by_message_id(added)
        indexes = [
            bisect_right(positions, message_id, key=self.get_message_ids)
            for message_id in self.get_message_ids(added).tolist()
        ]
        return np.insert(positions, indexes, added)

    def _sort_by_message_id(self, positions: IntArray) -> IntArray:
        if self._is_sorted_by_id:
            return positions
        return positions[np.argsort(self.get_message_ids(positions), kind="stable")]

    def _cache_positions(self, state: State, positions: IntArray) -> None:
        budget_bytes = max(self._get_state_cache_budget(len(self.tokens)), _MIN_STATE_CACHE_BYTES)
        if self._state_cache_bytes > budget_bytes:
            self._state_cache.clear()
            self._state_cache_bytes = 0
        if state not in self._state_cache:
            owns_memory = positions.base is None
            self._state_cache_bytes += _BYTES_PER_STATE + positions.nbytes * owns_memory
        self._state_cache[state] = _StateCacheEntry(positions, *self.version)
