"""Converts discord.py objects to the ids and models that the services accept."""

from typing import Literal, cast

import discord
from discord.ext import commands

from bot.errors import PermissionDeniedError
from bot.models import ChannelRef
from bot.runtime.client import Mynah

type Interaction = discord.Interaction[Mynah]
Channel = discord.abc.GuildChannel | discord.Thread
ModeOption = Literal["playful", "coherent", "classic", "letters"]
ScopeOption = Literal["channel", "server"]

_GUILD_ONLY_ERROR = "Mynah works only in servers. Use this command in a server's channel."
_USER_MESSAGE_TYPES = (discord.MessageType.default, discord.MessageType.reply)


def to_channel_ref(channel: Channel) -> ChannelRef:
    """Map `channel` to its chain.

    Public threads and forum posts share their parent's chain. A private thread has its own.
    """
    guild_id = channel.guild.id
    if not isinstance(channel, discord.Thread):
        return ChannelRef(guild_id, channel.id)
    if channel.is_private():
        return ChannelRef(guild_id, channel.id, parent_id=channel.parent_id)
    return ChannelRef(guild_id, channel.parent_id, thread_id=channel.id)


def get_parent_ids(guild: discord.Guild) -> dict[int, int | None]:
    """Map each channel id of `guild` to None, and each cached private thread id to its parent's."""
    thread_parent_ids = {
        thread.id: thread.parent_id for thread in guild.threads if thread.is_private()
    }
    return dict.fromkeys(channel.id for channel in guild.channels) | thread_parent_ids


def get_current_channel(interaction: Interaction) -> Channel:
    """Return the channel or thread of `interaction`. Raise if it is not in a guild."""
    if not isinstance(interaction.channel, Channel):
        raise PermissionDeniedError(_GUILD_ONLY_ERROR)
    return interaction.channel


def get_guild_id(interaction: Interaction) -> int:
    return get_current_channel(interaction).guild.id


def get_member(interaction: Interaction) -> discord.Member:
    if not isinstance(interaction.user, discord.Member):
        raise PermissionDeniedError(_GUILD_ONLY_ERROR)
    return interaction.user


def get_current_ref(interaction: Interaction) -> ChannelRef:
    return to_channel_ref(get_current_channel(interaction))


def is_user_message(message: discord.Message) -> bool:
    """Return False if `message` is from a bot, a webhook or the system, or is a forward."""
    is_forward = (
        message.reference and message.reference.type is discord.MessageReferenceType.forward
    )
    return message.type in _USER_MESSAGE_TYPES and not (
        message.author.bot or message.webhook_id or is_forward or message.message_snapshots
    )


def get_cog[T: commands.Cog](interaction: Interaction, cog_type: type[T]) -> T:
    return cast(T, interaction.client.get_cog(cog_type.__cog_name__))
