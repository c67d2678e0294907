"""The audience rule: who may see a chain's text, and whether it may be posted publicly."""

from typing import NamedTuple

import discord
from discord.abc import GuildChannel

from bot.errors import PermissionDeniedError
from bot.models import ChannelRef, ChannelState
from cogs.common.channel_flags import ChannelFlag, has_flag
from cogs.common.converters import (
    Channel,
    Interaction,
    get_current_channel,
    get_member,
    to_channel_ref,
)

READ_PERMISSIONS = discord.Permissions(view_channel=True, read_message_history=True)

_NO_HISTORY_ERROR = "You need Read Message History here to see what I learned. Ask a moderator."
_MEMBER_ACCESS_ERROR = (
    "You cannot read that channel, so I cannot use its text. Pick one that you can read."
)
_BOT_ACCESS_ERROR = "I cannot see that channel. Pick another, or ask a moderator to let me view it."
_AGE_RESTRICTED_ERROR = (
    "That channel is age-restricted. Ask for its text in an age-restricted channel."
)


class ChannelAccess(NamedTuple):
    """A channel whose text a member is allowed to see."""

    ref: ChannelRef
    is_public: bool  # If false, a response that uses its text must be ephemeral.


async def check_channel_access(
    interaction: Interaction, channel_id: int | None = None
) -> ChannelAccess:
    """Run `check_member_access` for the user and channel of `interaction`, on `channel_id`."""
    destination = get_current_channel(interaction)
    return await check_member_access(get_member(interaction), destination, channel_id)


async def list_visible_states(interaction: Interaction) -> list[ChannelState]:
    """Return the guild's stored chains that the caller can read, except other private threads."""
    guild, member = get_current_channel(interaction).guild, get_member(interaction)
    current_chain_id = to_channel_ref(get_current_channel(interaction)).chain_id

    def is_visible(chain_id: int) -> bool:
        channel = guild.get_channel(chain_id)
        if channel is None or has_flag(channel, ChannelFlag.HIDDEN):
            return chain_id == current_chain_id
        return channel.permissions_for(member) >= get_read_permissions(channel)

    states = await interaction.client.services.channels.list_guild_states(guild.id)
    return [state for state in states if is_visible(state.id)]


async def check_member_access(
    member: discord.Member, destination: Channel, source_id: int | None
) -> ChannelAccess:
    """Check that `member` may be shown text from the channel `source_id` in `destination`.

    A `source_id` of None means `destination` itself. The result is public only if everyone who
    can read `destination` can also read the source.
    """
    destination_ref = to_channel_ref(destination)
    if source_id in (None, destination.id, destination_ref.chain_id):
        # Posting in a private thread proves membership of it, but not Read Message History.
        permissions = member.resolved_permissions
        if permissions is None:
            permissions = (await resolve_permission_channel(destination)).permissions_for(member)
        if not (permissions.administrator or permissions >= READ_PERMISSIONS):
            raise PermissionDeniedError(_NO_HISTORY_ERROR)
        return ChannelAccess(destination_ref, is_public=True)

    assert source_id is not None
    source = await _get_or_fetch_channel(destination.guild, source_id)
    source_channel = await resolve_permission_channel(source)
    destination_channel = await resolve_permission_channel(destination)
    if has_flag(source_channel, ChannelFlag.HIDDEN) or source_channel.guild.unavailable:
        raise PermissionDeniedError(_BOT_ACCESS_ERROR)
    private_thread = source if isinstance(source, discord.Thread) and source.is_private() else None
    permissions = source_channel.permissions_for(member)
    if not permissions >= get_read_permissions(source_channel):
        raise PermissionDeniedError(_MEMBER_ACCESS_ERROR)
    if private_thread and not (
        permissions.manage_threads or await _is_thread_member(member, private_thread)
    ):
        raise PermissionDeniedError(_MEMBER_ACCESS_ERROR)
    if _is_age_restricted(source_channel) and not _is_age_restricted(destination_channel):
        raise PermissionDeniedError(_AGE_RESTRICTED_ERROR)
    # Readers opt in to each spoiler channel, so its text is never public elsewhere.
    is_spoiler = any(has_flag(each, ChannelFlag.SPOILER) for each in (source, source_channel))
    is_public = not (private_thread or is_spoiler) and (
        is_readable_by_everyone(source_channel)
        or _has_same_readers(source_channel, destination_channel)
    )
    return ChannelAccess(to_channel_ref(source), is_public)


def get_read_permissions(channel: Channel) -> discord.Permissions:
    """Return the permissions that are required to read the history of `channel`."""
    is_voice = isinstance(channel, discord.VoiceChannel | discord.StageChannel)
    return READ_PERMISSIONS | discord.Permissions(connect=is_voice)


async def resolve_permission_channel(channel: Channel) -> GuildChannel:
    """Return `channel`, or for a thread the parent whose permissions and age limit it inherits."""
    if isinstance(channel, discord.Thread):
        parent = await _get_or_fetch_channel(channel.guild, channel.parent_id)
        return await resolve_permission_channel(parent)
    return channel


async def _get_or_fetch_channel(guild: discord.Guild, channel_id: int) -> Channel:
    try:
        return guild.get_channel_or_thread(channel_id) or await guild.fetch_channel(channel_id)
    except discord.NotFound, discord.Forbidden, discord.InvalidData:
        raise PermissionDeniedError(_BOT_ACCESS_ERROR) from None


async def _is_thread_member(member: discord.Member, thread: discord.Thread) -> bool:
    # Always fetch: without the members intent, no event removes a member from the cache.
    try:
        await thread.fetch_member(member.id)
    except discord.NotFound:
        return False
    except discord.Forbidden:
        raise PermissionDeniedError(_BOT_ACCESS_ERROR) from None
    return True


def _is_age_restricted(channel: GuildChannel) -> bool:
    return bool(getattr(channel, "nsfw", False))


def _get_overwrites(channel: GuildChannel) -> dict[int, tuple[discord.Permissions, ...]]:
    """Return the (allowed, denied) permissions of `channel` by role or member id.

    The key is the id because discord.py uses a different type for a target that is not cached.
    """
    return {target.id: overwrite.pair() for target, overwrite in channel.overwrites.items()}


def is_readable_by_everyone(channel: GuildChannel) -> bool:
    required = get_read_permissions(channel)
    return channel.permissions_for(channel.guild.default_role) >= required and not any(
        (denied & required).value for _, denied in _get_overwrites(channel).values()
    )


def _has_same_readers(source: GuildChannel, destination: GuildChannel) -> bool:
    return get_read_permissions(source) <= get_read_permissions(destination) and (
        _get_overwrites(source) == _get_overwrites(destination)
    )
