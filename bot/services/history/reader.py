"""Reads a chain's history newest first, merging the channel and its public threads by message id.

Because of the merge, a single message id records the reader's position for any number of threads.
"""

import heapq
from collections import deque
from dataclasses import dataclass, field

from bot import snowflakes
from bot.models import ChannelRef
from bot.services.history.source import (
    PAGE_SIZE,
    HistoryEntry,
    HistorySource,
    MessageDeletedError,
    ThreadInfo,
    ThreadPager,
)
from bot.services.history.store import HistoryStore


@dataclass
class _Stream:
    """The unread messages of one channel or thread."""

    ref: ChannelRef
    before_id: int  # The next page holds the messages below this id.
    next_id: int  # The heap key: the id of the next message, or an upper bound if none is buffered.
    buffer: deque[HistoryEntry] = field(default_factory=deque)
    has_more_pages: bool = True

    def __lt__(self, other: _Stream) -> bool:
        return self.next_id > other.next_id  # Reversed, so that the heap's root is the newest.


class HistoryReader:
    """Reads the messages of `chain_id` with ids from `min_id` up to, but excluding, `before_id`.

    It also queues the deletion of stored messages that a fetched page no longer contains. Below
    `stored_only_before_id`, it skips the ranges of history in which no message is stored.
    """

    def __init__(
        self,
        source: HistorySource,
        store: HistoryStore,
        guild_id: int,
        chain_id: int,
        *,
        min_id: int,
        before_id: int = snowflakes.MAX_ID,
        stored_only_before_id: int = snowflakes.MIN_ID,
    ) -> None:
        self._source = source
        self._store = store
        self._guild_id = guild_id
        self._chain_id = chain_id
        self._min_id = min_id
        self._before_id = before_id
        self._stored_only_before_id = stored_only_before_id
        self._stream_heap: list[_Stream] = []
        self._threads: ThreadPager | None = None
        self._is_open = False

    async def read_entries(self, max_count: int = PAGE_SIZE) -> list[HistoryEntry]:
        """Return the next `max_count` entries or fewer, newest first, or [] at the end.

        Raise PermissionDeniedError if access is lost or the Message Content intent is off.
        """
        if not self._is_open:
            await self._open_channel()
        while not (entries := self._pop_buffered_entries(max_count)):
            next_input = self._select_next_input()
            if next_input is None:
                break
            if isinstance(next_input, _Stream):
                await self._fill_buffer(next_input)
                self._reorder_heap(next_input)
            else:
                for thread in await next_input.fetch_next_page():
                    await self._add_thread(thread)
        return entries

    async def _open_channel(self) -> None:
        channel = await self._source.open_channel(self._guild_id, self._chain_id)
        if channel.ref is not None:
            self._add_stream(channel.ref, snowflakes.MAX_ID)
        self._threads = channel.threads
        self._is_open = True

    async def _add_thread(self, thread: ThreadInfo) -> None:
        # A stored message that is newer than the thread's last one may have been deleted.
        newest_stored_id = await self._store.get_newest_stored_id(thread.ref, self._before_id)
        last_message_id = thread.last_message_id or snowflakes.MAX_ID
        self._add_stream(thread.ref, max(last_message_id, newest_stored_id))

    def _add_stream(self, ref: ChannelRef, max_id: int) -> None:
        stream = _Stream(ref, self._before_id, next_id=min(max_id, self._before_id))
        heapq.heappush(self._stream_heap, stream)

    def _select_next_input(self) -> _Stream | ThreadPager | None:
        """Return the input that may hold the newest unread message, or None at the end.

        That is the thread pager if a thread that it has not listed yet may be newer than every
        stream. Old threads are therefore listed only when the reader gets that far back.
        """
        stream = self._stream_heap[0] if self._stream_heap else None
        if stream and stream.next_id < self._min_id:
            stream = None
        threads = self._threads
        if threads is None or threads.is_complete:
            return stream
        next_id = stream.next_id if stream else self._min_id
        return threads if threads.max_unlisted_id > next_id else stream

    def _pop_buffered_entries(self, max_count: int) -> list[HistoryEntry]:
        """Return up to `max_count` entries that are known to come next without another request."""
        entries: list[HistoryEntry] = []
        while len(entries) < max_count:
            stream = self._select_next_input()
            if not (isinstance(stream, _Stream) and stream.buffer):
                break
            entries.append(stream.buffer.popleft())
            self._reorder_heap(stream)
        return entries

    def _reorder_heap(self, root: _Stream) -> None:
        """Update the key of the heap's `root`, or remove it if it is exhausted."""
        if root.buffer or root.has_more_pages:
            root.next_id = root.buffer[0].id if root.buffer else root.before_id
            heapq.heapreplace(self._stream_heap, root)
        else:
            heapq.heappop(self._stream_heap)

    async def _fill_buffer(self, stream: _Stream) -> None:
        # A message that is posted and stored during the request is absent from the page, but was
        # not deleted. So the page covers only the ids that were stored before the request.
        max_id = await self._store.get_newest_stored_id(stream.ref, stream.before_id)
        if stream.next_id < self._stored_only_before_id:
            if max_id < max(self._min_id, 1):
                stream.has_more_pages = False
                return
            stream.before_id = max_id + 1
        entries = await self._source.fetch_page(stream.ref, stream.before_id)
        if max_id:
            await self._delete_missing_messages(stream, entries, max_id)
        stream.buffer.extend(entries)
        stream.has_more_pages = len(entries) == PAGE_SIZE
        if entries:
            stream.before_id = entries[-1].id

    async def _delete_missing_messages(
        self, stream: _Stream, entries: list[HistoryEntry], max_id: int
    ) -> None:
        """Delete the stored messages up to `max_id` that the page `entries` proves deleted."""
        page_ids = [entry.id for entry in entries]
        min_id = min(page_ids, default=max_id + 1)
        if len(entries) < PAGE_SIZE:
            # The history ends here, so any older stored message is missing from it.
            older_id = await self._store.get_newest_stored_id(stream.ref, min_id)
            if older_id and await self._confirm_deleted_range(stream.ref, older_id):
                min_id = 1
        await self._store.delete_missing_messages(
            stream.ref, page_ids, min_id=min_id, max_id=max_id
        )

    async def _confirm_deleted_range(self, ref: ChannelRef, max_id: int) -> bool:
        """Return whether `ref` has no message left with an id up to `max_id`.

        An empty page is no proof, because Discord also returns one if the bot may not read history.
        A request for a single message raises PermissionDeniedError in that case. The page is
        requested after it, in case the permission was granted just before.
        """
        try:
            await self._source.fetch_message(ref, max_id)
        except MessageDeletedError:
            return not await self._source.fetch_page(ref, max_id)
        return False
