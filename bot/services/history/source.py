"""The interface through which this package reads Discord. `cogs.history.source` implements it."""

from typing import NamedTuple, Protocol

from bot.models import ChannelRef, Message

PAGE_SIZE = 100  # Discord's maximum, for both messages and archived threads.


class MessageDeletedError(Exception):
    """The requested message no longer exists."""


class HistoryEntry(NamedTuple):
    """One message of a channel's or thread's history."""

    id: int
    ref: ChannelRef
    message: Message | None  # None if no person wrote it, or if it arrived blank.


class ThreadInfo(NamedTuple):
    ref: ChannelRef
    last_message_id: int | None


class ThreadPager(Protocol):
    """Lists a channel's public threads one page at a time, most recently active first."""

    @property
    def is_complete(self) -> bool:
        """Whether every thread has been listed."""

    @property
    def max_unlisted_id(self) -> int:
        """An upper bound on the message ids in the threads that have not been listed yet."""

    async def fetch_next_page(self) -> list[ThreadInfo]:
        """Return the threads not listed yet. Raise PermissionDeniedError if access is lost."""


class HistoryChannel(NamedTuple):
    """Where the messages of one chain come from."""

    ref: ChannelRef | None  # None for a forum, which has no messages of its own.
    threads: ThreadPager | None  # None if the channel cannot have threads.


class HistorySource(Protocol):
    """Read access to Discord.

    Every method retries transient failures itself. It raises PermissionDeniedError, with text for
    the user, if the channel has been deleted or the bot may not read it or its messages' content.
    """

    def get_last_message_id(self, guild_id: int, chain_id: int) -> int | None:
        """Return, without a request, the newest id that the gateway has shown in `chain_id`.

        That covers no archived thread. Return 0 if there is no such id, and None if the bot's
        permissions forbid reading the channel.
        """

    async def open_channel(self, guild_id: int, chain_id: int) -> HistoryChannel:
        """Look up the channel of `chain_id`, and check that the bot may read its history."""

    async def fetch_page(self, ref: ChannelRef, before_id: int) -> list[HistoryEntry]:
        """Return up to PAGE_SIZE messages of `ref` below `before_id`, newest first.

        A deleted thread has none.
        """

    async def fetch_message(self, ref: ChannelRef, message_id: int) -> Message | None:
        """Return the current version of a message, or None if it has no text to learn.

        Raise MessageDeletedError if it or its thread no longer exists.
        """
