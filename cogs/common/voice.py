"""Selects the channels that a command or reply draws on."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import discord

from bot.errors import NothingLearnedError, PermissionDeniedError
from bot.models import ChannelRef, Scope
from bot.services.container import Services
from cogs.common.audience import ChannelAccess, check_member_access
from cogs.common.converters import Channel, to_channel_ref


async def list_accessible_channels(
    services: Services, member: discord.Member, destination: Channel
) -> list[ChannelAccess]:
    """Return the guild's stored channels whose text `member` may be shown in `destination`."""
    guild, accesses = destination.guild, []
    current_chain_id = to_channel_ref(destination).chain_id
    for state in await services.channels.list_guild_states(guild.id):
        # Other private threads and deleted channels are skipped without a request to Discord.
        if state.id == current_chain_id or guild.get_channel(state.id):
            with suppress(PermissionDeniedError):
                accesses.append(await check_member_access(member, destination, state.id))
    return accesses


async def list_public_refs(
    services: Services, member: discord.Member, destination: Channel
) -> list[ChannelRef]:
    """Return the channels of the server's voice: those whose text is public in `destination`."""
    accesses = await list_accessible_channels(services, member, destination)
    return [access.ref for access in accesses if access.is_public]


async def run_in_scope[T](
    scope: Scope | None,
    generate_from_channel: Callable[[], Awaitable[T]],
    generate_from_guild: Callable[[], Awaitable[T]],
) -> T:
    """Run the callback for `scope`. With None, use the server if the channel has no messages."""
    if scope is Scope.SERVER:
        return await generate_from_guild()
    try:
        return await generate_from_channel()
    except NothingLearnedError:
        if scope is None:
            with suppress(NothingLearnedError):
                return await generate_from_guild()
        raise
