"""Refetches a message when edit times cannot tell which of two versions is current."""

from bot.errors import PermissionDeniedError
from bot.models import ChannelRef, Message
from bot.services.history.source import HistorySource, MessageDeletedError
from bot.services.history.store import HistoryStore
from bot.services.ingestion import MessageIngestor


class EditConflictResolver:
    def __init__(
        self, source: HistorySource, store: HistoryStore, ingestor: MessageIngestor
    ) -> None:
        self._source = source
        self._store = store
        self._ingestor = ingestor
        self._in_flight_ids: set[int] = set()
        self._stale_ids: set[int] = set()  # The in-flight requests that must be repeated.

    def invalidate_fetch(self, message_id: int) -> None:
        """Repeat any in-flight request for `message_id`, whose response may predate an edit."""
        if message_id in self._in_flight_ids:
            self._stale_ids.add(message_id)

    async def resolve_conflict(self, ref: ChannelRef, message_id: int) -> None:
        """Queue Discord's current version of `message_id`, or its deletion if it is gone."""
        if message_id in self._in_flight_ids:
            self.invalidate_fetch(message_id)
            return
        self._in_flight_ids.add(message_id)
        try:
            message = await self._fetch_current_version(ref, message_id)
        except MessageDeletedError:
            self._ingestor.enqueue_deletion(ref.channel_id, [message_id], ref.chain_id)
        except PermissionDeniedError:
            pass  # The channel is unreadable, so the stored version stays.
        else:
            if message:
                self._store.enqueue_overwrite(ref, message)
        finally:
            self._in_flight_ids.discard(message_id)
            self._stale_ids.discard(message_id)

    async def _fetch_current_version(self, ref: ChannelRef, message_id: int) -> Message | None:
        while True:
            self._stale_ids.discard(message_id)
            message = await self._source.fetch_message(ref, message_id)
            if message_id not in self._stale_ids:
                return message
