"""Implements HistorySource with discord.py: converts its messages, and explains its errors."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import discord

from bot import snowflakes
from bot.errors import PermissionDeniedError
from bot.models import ChannelRef, Message
from bot.services.history.budget import Priority
from bot.services.history.source import (
    HistoryChannel,
    HistoryEntry,
    MessageDeletedError,
    ThreadInfo,
)
from cogs.common.addressing import is_addressed_to_bot
from cogs.common.audience import get_read_permissions
from cogs.common.converters import (
    Channel,
    Interaction,
    get_current_channel,
    is_user_message,
    to_channel_ref,
)
from cogs.common.errors import REQUEST_ERRORS
from cogs.history.api import (
    UNKNOWN_CHANNEL,
    UNKNOWN_MESSAGE,
    ArchivedThreadPager,
    DiscordApi,
    ThreadParent,
    read_page,
    shield_request,
)

_NO_ACCESS_ERROR = (
    "Discord does not let me read this channel. Give me View Channel and Read Message History"
    " here, or mention me to add me to a private thread. Then run /train again."
)
_MISSING_INTENT_ERROR = (
    "Discord sends me these messages blank, because my Message Content intent is off."
    " Whoever runs this bot can turn it on in the Developer Portal, under Bot."
    " Then run /train again."
)
_CHANNEL_DELETED_ERROR = "This channel has been deleted."
_PROBE_TIMEOUT_SECONDS = 2.0


class DiscordHistorySource:
    """See `bot.services.history.source.HistorySource` for the contract of each method."""

    def __init__(self, api: DiscordApi) -> None:
        self._api = api

    def get_last_message_id(self, guild_id: int, chain_id: int) -> int | None:
        try:
            _check_cached_permissions(self._api, guild_id, chain_id)
        except PermissionDeniedError:
            return None
        channel = self._api.get_cached_channel(guild_id, chain_id)
        return max(
            getattr(source, "last_message_id", None) or 0
            for source in (channel, *_get_cached_threads(self._api, guild_id, chain_id))
        )

    async def open_channel(self, guild_id: int, chain_id: int) -> HistoryChannel:
        with _translate_errors(self._api, guild_id, chain_id):
            channel = await self._api.get_or_fetch_channel(guild_id, chain_id)
        _check_cached_permissions(self._api, guild_id, chain_id)
        ref = to_channel_ref(channel) if isinstance(channel, discord.abc.Messageable) else None
        threads = _ThreadPager(self._api, channel) if isinstance(channel, ThreadParent) else None
        return HistoryChannel(ref, threads)

    async def fetch_page(self, ref: ChannelRef, before_id: int) -> list[HistoryEntry]:
        assert ref.guild_id is not None
        with _translate_errors(self._api, ref.guild_id, ref.chain_id):
            try:
                messages = await self._api.fetch_messages(ref.guild_id, ref.channel_id, before_id)
            except discord.NotFound as error:
                if not _is_thread_deleted(ref, error):
                    raise
                messages = []
        if not messages:  # Without Read Message History, Discord returns an empty page.
            _check_cached_permissions(self._api, ref.guild_id, ref.chain_id)
        if _is_content_missing(messages, self._api.bot.user):
            _require_content_intent(await self._api.fetch_application_flags(ref.guild_id))
        return [HistoryEntry(message.id, ref, parse_message(message)) for message in messages]

    async def fetch_message(self, ref: ChannelRef, message_id: int) -> Message | None:
        assert ref.guild_id is not None
        with _translate_errors(self._api, ref.guild_id, ref.chain_id):
            try:
                message = await self._api.fetch_message(ref.guild_id, ref.channel_id, message_id)
            except discord.NotFound as error:
                if error.code == UNKNOWN_MESSAGE or _is_thread_deleted(ref, error):
                    raise MessageDeletedError from None
                raise
        return parse_message(message)


class _ThreadPager:
    """Lists the active public threads of `parent` with the first page of its archived ones."""

    def __init__(self, api: DiscordApi, parent: ThreadParent) -> None:
        self._api = api
        self._parent = parent
        self._archive = ArchivedThreadPager(api, parent)
        self._listed_ids: set[int] = set()

    @property
    def is_complete(self) -> bool:
        return self._archive.is_complete

    @property
    def max_unlisted_id(self) -> int:
        # Posting unarchives a thread, so none of its messages is later than its archive time.
        archive_time = self._archive.oldest_archive_time
        if archive_time is None:
            return snowflakes.MAX_ID
        return snowflakes.from_unix_time(archive_time.timestamp()) + snowflakes.MILLISECOND

    async def fetch_next_page(self) -> list[ThreadInfo]:
        guild_id, parent_id = self._parent.guild.id, self._parent.id
        active = _get_cached_threads(self._api, guild_id, parent_id)
        # The cache lacks a channel's threads for a moment after access is granted. An audit starts
        # later than that, and saves the request.
        needs_active_threads = (
            self._archive.oldest_archive_time is None and self._api.priority is not Priority.AUDIT
        )
        with _translate_errors(self._api, guild_id, parent_id):
            if needs_active_threads:
                active = await self._api.fetch_active_threads(self._parent)
            archived = await self._archive.fetch_next_page()
        # A thread that was unarchived after the first page is in neither response, but is cached.
        cached = _get_cached_threads(self._api, guild_id, parent_id)
        new_threads = {
            thread.id: ThreadInfo(to_channel_ref(thread), thread.last_message_id)
            for thread in (*cached, *active, *archived)
            if thread.id not in self._listed_ids and not thread.is_private()
        }
        self._listed_ids.update(new_threads)
        return list(new_threads.values())


def _get_cached_threads(api: DiscordApi, guild_id: int, parent_id: int) -> list[discord.Thread]:
    """Return the active public threads of `parent_id` that the gateway has sent."""
    parent = api.get_cached_channel(guild_id, parent_id)
    threads = parent.threads if isinstance(parent, ThreadParent) else []
    return [thread for thread in threads if not thread.is_private()]


def _is_thread_deleted(ref: ChannelRef, error: discord.NotFound) -> bool:
    return ref.thread_id is not None and error.code == UNKNOWN_CHANNEL


def parse_message(message: discord.Message) -> Message | None:
    """Convert `message` for the ingestor. Return None if no person wrote it, or if it is blank."""
    if not is_user_message(message) or _is_blank(message):
        return None
    edited_at = snowflakes.from_unix_time(message.edited_at.timestamp()) if message.edited_at else 0
    # A message to the bot is not learned. If it became one by an edit, its old text is removed.
    text = "" if is_addressed_to_bot(message) else message.content
    return Message(message.id, message.author.id, text, edited_at)


def _is_blank(message: discord.Message) -> bool:
    """Whether Discord omitted the content of `message`, or it is of an unknown kind."""
    extras = (message.attachments, message.embeds, message.stickers, message.poll, message.activity)
    return not message.content and not any(extras)


def _is_content_missing(
    messages: Sequence[discord.Message], bot_user: discord.ClientUser | None
) -> bool:
    """Whether `messages` look as they would without the Message Content intent.

    Stickers and shared themes look like that too. A message that mentions `bot_user` is ignored,
    because it has content without the intent.
    """
    has_content = [
        bool(message.content or message.attachments or message.embeds)
        for message in messages
        if is_user_message(message) and bot_user not in message.mentions
    ]
    return bool(has_content) and not any(has_content)


def _require_content_intent(flags: discord.ApplicationFlags) -> None:
    if not (flags.gateway_message_content or flags.gateway_message_content_limited):
        raise PermissionDeniedError(_MISSING_INTENT_ERROR)


def require_permissions(
    channel: Channel, permissions: discord.Permissions, *, needs_history: bool
) -> None:
    """Raise PermissionDeniedError, naming what `permissions` lacks to read `channel`."""
    required = (
        get_read_permissions(channel) if needs_history else discord.Permissions(view_channel=True)
    )
    missing = required & ~permissions
    is_missing_by_name = {
        "View Channel": missing.view_channel,
        "Read Message History": missing.read_message_history,
        "Connect": missing.connect,
    }
    if names := " and ".join(name for name, is_missing in is_missing_by_name.items() if is_missing):
        raise PermissionDeniedError(
            f"I need {names} in this channel. Change its permissions, then run /train again."
        )


async def require_readable_history(interaction: Interaction) -> None:
    """Raise PermissionDeniedError if the bot cannot read history in the channel of `interaction`.

    This requests one page, because permissions show neither thread membership nor the intent.
    """
    channel, bot = get_current_channel(interaction), interaction.client
    require_permissions(channel, interaction.app_permissions, needs_history=True)
    messageable = bot.get_partial_messageable(channel.id, guild_id=channel.guild.id)
    try:
        async with asyncio.timeout(_PROBE_TIMEOUT_SECONDS):
            messages = await shield_request(read_page(messageable, snowflakes.MAX_ID))
            if _is_content_missing(messages, bot.user):
                _require_content_intent((await shield_request(bot.application_info())).flags)
    except discord.Forbidden:
        raise PermissionDeniedError(_NO_ACCESS_ERROR) from None
    except REQUEST_ERRORS:
        return  # The job retries without a timeout, and repeats these checks.


def _check_cached_permissions(api: DiscordApi, guild_id: int, channel_id: int) -> None:
    """Raise PermissionDeniedError if the cached permissions forbid reading `channel_id`."""
    channel = api.get_cached_channel(guild_id, channel_id)
    if channel and (permissions := _get_bot_permissions(channel)) is not None:
        require_permissions(channel, permissions, needs_history=True)


def _get_bot_permissions(channel: Channel) -> discord.Permissions | None:
    """Return None if the cache is incomplete, as it is during an outage."""
    guild_channel = channel.parent if isinstance(channel, discord.Thread) else channel
    bot_member: discord.Member | None = channel.guild.me
    if guild_channel is None or bot_member is None or channel.guild.unavailable:
        return None
    return guild_channel.permissions_for(bot_member)


@contextmanager
def _translate_errors(api: DiscordApi, guild_id: int, chain_id: int) -> Iterator[None]:
    """Convert status 403 and 404 to a PermissionDeniedError, naming any missing permission."""
    try:
        yield
    except discord.Forbidden:
        _check_cached_permissions(api, guild_id, chain_id)
        raise PermissionDeniedError(_NO_ACCESS_ERROR) from None
    except discord.NotFound as error:
        is_deleted = error.code == UNKNOWN_CHANNEL
        raise PermissionDeniedError(
            _CHANNEL_DELETED_ERROR if is_deleted else _NO_ACCESS_ERROR
        ) from None
