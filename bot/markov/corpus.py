"""The chains of one channel, loaded on demand within a memory budget."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

from bot.markov.budget import run_checkpoint
from bot.markov.chain import UNKNOWN_AUTHOR_ID, Chain
from bot.markov.coherent.output_history import OutputHistory
from bot.markov.playful.model_cache import ModelCache
from bot.markov.segment import Page, Segment
from bot.text.tokens import WORDS, Tokenizer

PAGE_SIZE = 2000

# A chain's tokenizer and author id. The author id is None for a chain of all authors.
type ChainKey = tuple[Tokenizer, int | None]
ALL_WORDS_KEY: ChainKey = (WORDS, None)

# Loading uses this fraction of the budget, so that a chain can grow, and other channels fit.
_LOAD_BUDGET_FRACTION = 0.9
_BYTES_PER_CHANGE = 300


class MessageChange(NamedTuple):
    """A new, edited or deleted message."""

    id: int
    text: str = ""  # Empty for a deletion.
    author_id: int | None = None


class Corpus:
    """A channel's word chain, and its letter chains and per-author chains.

    Any thread may append to `pending_changes`. Everything else requires exclusive access.
    """

    def __init__(
        self,
        read_pages: Callable[[ChainKey], Iterable[Page | Segment]],
        max_bytes: float = math.inf,
    ) -> None:
        """`read_pages(key)` yields the messages of that chain, newest page first."""
        self._read_pages = read_pages
        self._max_bytes = max_bytes
        self._chains: dict[ChainKey, Chain] = {}
        self.pending_changes: deque[MessageChange] = deque()
        self.output_history = OutputHistory()
        self.models = ModelCache()

    @classmethod
    def from_messages(
        cls, messages: Sequence[tuple[int | None, str]], max_bytes: float = math.inf
    ) -> Self:
        """Build a corpus from (author id, cleaned text) pairs. Each index is a message id."""

        def read_pages(key: ChainKey) -> Iterable[Page]:
            _, author_id = key
            message_ids = [
                index
                for index, (message_author_id, text) in enumerate(messages)
                if text and author_id in (None, message_author_id)
            ]
            for end in range(len(message_ids), 0, -PAGE_SIZE):
                page_ids = message_ids[max(0, end - PAGE_SIZE) : end]
                author_ids = [messages[index][0] or UNKNOWN_AUTHOR_ID for index in page_ids]
                yield page_ids, [messages[index][1] for index in page_ids], author_ids

        return cls(read_pages, max_bytes)

    @property
    def nbytes(self) -> int:
        pending_bytes = len(self.pending_changes) * _BYTES_PER_CHANGE
        return self.chain_bytes + pending_bytes + self.output_history.nbytes + self.models.nbytes

    @property
    def chain_bytes(self) -> int:
        return sum(chain.nbytes for chain in list(self._chains.values()))

    def has_loaded(self, key: ChainKey) -> bool:
        """Return whether both the chain for `key` and the channel's word chain are in memory."""
        return key in self._chains and ALL_WORDS_KEY in self._chains

    def get_chain(self, tokenizer: Tokenizer = WORDS, author_id: int | None = None) -> Chain:
        """Return the chain for `tokenizer` and `author_id`, which is cached after first use."""
        key = (tokenizer, author_id)
        chain = self._chains.get(key)
        if chain is None:
            # The channel's word chain has priority. The other chains share the remaining budget.
            used_bytes = 0 if key == ALL_WORDS_KEY else self.get_chain().nbytes
            budget_bytes = max(
                self._max_bytes * _LOAD_BUDGET_FRACTION - used_bytes, self._max_bytes / 50
            )
            chain = Chain(tokenizer, self._read_pages(key), budget_bytes)
            self._chains[key] = chain
        return chain

    def apply_changes(self) -> None:
        """Apply `pending_changes` to every loaded chain."""
        while self.pending_changes:
            run_checkpoint()
            # Applying changes one at a time would be too slow to keep up with /train.
            batch_size = min(len(self.pending_changes), PAGE_SIZE)
            batch = [self.pending_changes.popleft() for _ in range(batch_size)]
            self.models.record_changes([change.id for change in batch])
            for (_, author_id), chain in self._chains.items():
                # An empty text removes the message, so other authors' messages stay out.
                chain.update_messages(
                    {
                        change.id: change.text if author_id in (None, change.author_id) else ""
                        for change in batch
                    },
                    {change.id: change.author_id for change in batch},
                )
        # Removed tokens occupy memory until their chain is evicted and reloaded.
        self._chains = {
            key: chain for key, chain in self._chains.items() if not chain.needs_compaction
        }

    def refresh_models(self) -> None:
        """Rebuild the models that are due, so that no request has to wait for that."""
        for author_id in self.models.list_due_authors():
            self.models.load_model(self.get_chain(WORDS, author_id), author_id, allow_stale=False)

    def trim_to_budget(self) -> None:
        """Evict letter and per-author chains, oldest first, while `nbytes` exceeds the budget."""
        for key in list(self._chains):
            if key != ALL_WORDS_KEY and self.nbytes > self._max_bytes:
                self._evict_chain(key)

    def evict_chains(self) -> None:
        """Keep only the channel's model and history, which are far smaller than its chains."""
        for key in list(self._chains):
            self._evict_chain(key)
        self.apply_changes()

    def _evict_chain(self, key: ChainKey) -> None:
        chain, (tokenizer, author_id) = self._chains.pop(key), key
        # A partial chain may be reloaded with other messages.
        if tokenizer is WORDS and (author_id is not None or chain.is_partial):
            self.models.discard_model(author_id)
