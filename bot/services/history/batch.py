"""Stores the entries that a HistoryReader returns."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence

from bot.models import ChannelRef, Message, MessageCounts, WriteResult
from bot.services.history.conflicts import EditConflictResolver
from bot.services.history.source import HistoryEntry

type StoreMessages = Callable[[ChannelRef, Sequence[Message]], Awaitable[WriteResult]]


class MessageBatch:
    """History entries grouped by channel or thread, with the counts of what has been stored."""

    def __init__(self, entries: Iterable[HistoryEntry], store_messages: StoreMessages) -> None:
        self._store_messages = store_messages
        self._pending: defaultdict[ChannelRef, list[Message]] = defaultdict(list)
        self._conflicts: list[tuple[ChannelRef, int]] = []
        self.counts = MessageCounts()
        for entry in entries:
            if entry.message:
                self._pending[entry.ref].append(entry.message)
            else:
                self.counts += MessageCounts(skipped=1)

    async def write_messages(self) -> None:
        """Store the pending messages. A retry after a failure skips the groups already stored."""
        for ref, messages in list(self._pending.items()):
            result = await self._store_messages(ref, messages)
            del self._pending[ref]
            self.counts += result.counts
            self._conflicts += [(ref, message_id) for message_id in result.conflicting_ids]

    async def resolve_conflicts(self, resolver: EditConflictResolver) -> None:
        """Refetch the messages that conflicted with their stored versions.

        This is separate from `write_messages` so that no request blocks the write queue.
        """
        for ref, message_id in self._conflicts:
            await resolver.resolve_conflict(ref, message_id)
