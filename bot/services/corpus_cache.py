"""An LRU cache of channel corpora, kept consistent with the database and within a memory budget."""

import asyncio
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from bot.concurrency import TaskSet
from bot.markov.corpus import ALL_WORDS_KEY, ChainKey, Corpus, MessageChange
from bot.models import DeleteResult, MessageFilter
from bot.services.segments import SegmentStore
from bot.services.worker_pool import JobKind, WorkerPool
from bot.storage import chains, deletion
from bot.storage.database import Database

# Pending changes keep their text in memory, so above this count the corpus is evicted instead.
_MAX_PENDING_CHANGES = 20_000
_FULL_FRACTION = 0.9
_ENTRY_OVERHEAD_BYTES = 20_000
_IDLE_SECONDS = 600
# Corpora whose chains were evicted keep their model and history, within this part of the budget.
_UNLOADED_FRACTION = 0.25


@dataclass
class _CacheEntry:
    corpus: Corpus
    revision: int | None  # The database revision of the chain that `corpus` reflects.
    guild_id: int | None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    reference_count: int = 0  # Operations that are running or waiting for `lock`.
    last_use_time: float = field(default_factory=time.monotonic)

    @property
    def nbytes(self) -> int:
        return self.corpus.nbytes + _ENTRY_OVERHEAD_BYTES

    @property
    def is_unloaded(self) -> bool:
        """Whether it has no chain, and no operation is about to load one."""
        return not self.reference_count and not self.corpus.has_loaded(ALL_WORDS_KEY)


class CorpusCache:
    """Loads a corpus on first use, and evicts others to fit `budget_bytes`."""

    def __init__(self, database: Database, pool: WorkerPool, budget_bytes: int) -> None:
        self._database = database
        self._budget_bytes = budget_bytes
        # Not a cachetools cache: entries grow after insertion, and cannot be evicted while in use.
        self._entries: OrderedDict[int, _CacheEntry] = OrderedDict()
        self._pool = pool
        self._tasks = TaskSet()
        self._excluded_message_ids: set[int] = set()
        self._excluded_ids_by_thread: dict[int, set[int]] = {}
        self.change_listeners: list[Callable[[int], None]] = []
        """Called with the id of a chain whose messages change, to evict data derived from them."""
        self._segments = SegmentStore(database, self._excluded_message_ids)
        self._changed_chain_ids: set[int] = set()  # Their segments may be incomplete.

    @property
    def nbytes(self) -> int:
        return sum(entry.nbytes for entry in self._entries.values())

    def list_displacing_chains(self, chain_ids: Iterable[int]) -> set[int]:
        """Return those of `chain_ids` that are not loaded, if loading one would evict another."""
        is_full = self.nbytes > self._budget_bytes * _FULL_FRACTION
        loaded_ids = {i for i, entry in self._entries.items() if not entry.is_unloaded}
        return set(chain_ids) - loaded_ids if is_full else set()

    async def run_with_corpus[T](
        self, chain_id: int, operation: Callable[[Corpus], T], chain_key: ChainKey = ALL_WORDS_KEY
    ) -> T:
        """Call `operation` in a thread, with exclusive access to the up-to-date corpus.

        `chain_key` is the chain that `operation` will use. It selects the thread pool.
        """
        await self._exclude_thread_messages(chain_id)
        entry = await self._ensure_current_entry(chain_id)
        self._entries.move_to_end(chain_id)
        entry.last_use_time = time.monotonic()
        return await self._run_operation(
            entry,
            operation,
            lambda: JobKind.QUERY if entry.corpus.has_loaded(chain_key) else JobKind.LOAD,
        )

    def enqueue_changes(self, chain_id: int, changes: Iterable[MessageChange]) -> None:
        """Record `changes` written by this process. They apply before the corpus is next used."""
        for listener in self.change_listeners:
            listener(chain_id)
        self._changed_chain_ids.add(chain_id)
        if entry := self._entries.get(chain_id):
            entry.corpus.pending_changes.extend(
                change
                for change in changes
                if not (change.text and change.id in self._excluded_message_ids)
            )
            if len(entry.corpus.pending_changes) > _MAX_PENDING_CHANGES:
                self.evict_corpus(chain_id)
            elif entry.is_unloaded:  # With no chain to update, this is quick.
                entry.corpus.apply_changes()

    def exclude_messages(self, chain_id: int, message_ids: Collection[int]) -> None:
        """Stop using `message_ids` now, because a full disk can delay the deletion of the rows."""
        self._excluded_message_ids.update(message_ids)
        self.enqueue_changes(chain_id, map(MessageChange, message_ids))

    def clear_message_exclusions(self, message_ids: Collection[int]) -> None:
        """Stop tracking the excluded `message_ids`, after their rows have been deleted."""
        self._excluded_message_ids.difference_update(message_ids)

    def exclude_thread(self, thread_id: int) -> None:
        """Exclude the messages of `thread_id`. Their ids are queried when a corpus is next used."""
        self._excluded_ids_by_thread.setdefault(thread_id, set())

    def clear_thread_exclusion(self, thread_id: int) -> None:
        self.clear_message_exclusions(self._excluded_ids_by_thread.pop(thread_id, ()))

    def apply_deletion(self, result: DeleteResult) -> None:
        """Update the cached corpus and its revision after a deletion, to avoid a reload."""
        entry = self._entries.get(result.chain_id)
        if entry and entry.revision == result.old_revision:
            entry.revision = result.new_revision
        # One change over the limit evicts the corpus, so any further ids are unnecessary.
        message_ids = result.message_ids[: _MAX_PENDING_CHANGES + 1]
        self.enqueue_changes(result.chain_id, map(MessageChange, message_ids))

    def evict_corpus(self, chain_id: int) -> None:
        self._entries.pop(chain_id, None)

    def trim_to_budget(self) -> None:
        """Evict chains, which reload quickly, before the models and histories of their corpora."""
        excess_bytes = self.nbytes - self._budget_bytes
        if excess_bytes <= 0:
            return
        for chain_id in self._iter_eviction_order():
            entry = self._entries[chain_id]
            if excess_bytes > 0 and not entry.reference_count and not entry.is_unloaded:
                excess_bytes -= entry.nbytes
                entry.corpus.evict_chains()
                excess_bytes += entry.nbytes
        sizes = {i: entry.nbytes for i, entry in self._entries.items() if entry.is_unloaded}
        excess_bytes = max(
            excess_bytes, sum(sizes.values()) - int(self._budget_bytes * _UNLOADED_FRACTION)
        )
        for chain_id, size_bytes in sizes.items():
            if excess_bytes > 0:
                excess_bytes -= size_bytes
                self.evict_corpus(chain_id)

    async def store_segments(self, chain_id: int) -> None:
        """Store the token arrays that `chain_id` lacks, so that it loads without tokenizing."""
        self._changed_chain_ids.discard(chain_id)
        guild_id = (await chains.get_state(self._database.reader, chain_id)).guild_id
        run_in_thread = partial(self._pool.run_job, JobKind.MAINTENANCE, guild_id)
        while await self._segments.store_next_segment(chain_id, run_in_thread):
            pass

    async def store_changed_segments(self) -> None:
        """Call `store_segments` for each chain that this process has changed since."""
        for chain_id in list(self._changed_chain_ids):
            await self.store_segments(chain_id)

    async def refresh_models(self) -> None:
        """Call `Corpus.refresh_models` where one is due, in one channel at a time."""
        for chain_id, entry in list(self._entries.items()):
            if self._entries.get(chain_id) is entry and entry.corpus.models.list_due_authors():
                await self._run_operation(entry, Corpus.refresh_models, lambda: JobKind.MAINTENANCE)

    async def close(self) -> None:
        """Wait for the running operations. Closing the pool first cancels them."""
        await self._tasks.wait_for_tasks()

    def _iter_eviction_order(self) -> Iterator[int]:
        """Yield idle chains, then those of guilds above an equal share of the budget, then all.

        Each group is in LRU order. The second omits each guild's most recent chain, which would
        otherwise be reloaded for every request if it alone exceeded the share.
        """
        idle_time = time.monotonic() - _IDLE_SECONDS
        yield from [i for i, entry in self._entries.items() if entry.last_use_time < idle_time]
        newest_ids = {entry.guild_id: chain_id for chain_id, entry in self._entries.items()}
        guild_bytes: Counter[int | None] = Counter()
        for entry in self._entries.values():
            guild_bytes[entry.guild_id] += entry.nbytes
        for chain_id, entry in list(self._entries.items()):
            is_above_share = guild_bytes[entry.guild_id] * len(guild_bytes) > self._budget_bytes
            if is_above_share and chain_id != newest_ids[entry.guild_id]:
                guild_bytes[entry.guild_id] -= entry.nbytes
                yield chain_id
        yield from list(self._entries)

    async def _exclude_thread_messages(self, chain_id: int) -> None:
        for thread_id in list(self._excluded_ids_by_thread):
            message_ids = await deletion.find_message_ids(
                self._database.reader, chain_id, MessageFilter(thread_id=thread_id)
            )
            # The exclusion may have been cleared during the query.
            if (excluded_ids := self._excluded_ids_by_thread.get(thread_id)) is not None:
                self.exclude_messages(chain_id, set(message_ids) - excluded_ids)
                excluded_ids.update(message_ids)

    async def _ensure_current_entry(self, chain_id: int) -> _CacheEntry:
        """Return the entry of `chain_id`, creating one if it is missing or stale."""
        # Retry a mismatch once: this process may have committed a deletion during the query.
        for _ in range(2):
            state = await chains.get_state(self._database.reader, chain_id)
            entry = self._entries.get(chain_id)
            if entry is None:
                break
            if entry.revision == state.revision:
                entry.guild_id = state.guild_id
                return entry
        read_pages = partial(self._segments.read_pages, asyncio.get_running_loop(), chain_id)
        entry = _CacheEntry(Corpus(read_pages, self._budget_bytes), state.revision, state.guild_id)
        self._entries[chain_id] = entry
        return entry

    async def _run_operation[T](
        self, entry: _CacheEntry, operation: Callable[[Corpus], T], get_kind: Callable[[], JobKind]
    ) -> T:
        entry.reference_count += 1
        # A thread cannot be cancelled, so the lock must stay held if the caller is cancelled.
        task = self._tasks.start_task(self._run_exclusively(entry, operation, get_kind))
        task.add_done_callback(lambda _: self.trim_to_budget())
        return await asyncio.shield(task)

    async def _run_exclusively[T](
        self, entry: _CacheEntry, operation: Callable[[Corpus], T], get_kind: Callable[[], JobKind]
    ) -> T:
        def run_operation() -> T:
            entry.corpus.apply_changes()
            try:
                return operation(entry.corpus)
            finally:
                entry.corpus.trim_to_budget()

        try:
            async with entry.lock:
                return await self._pool.run_job(get_kind(), entry.guild_id, run_operation)
        finally:
            entry.reference_count -= 1
