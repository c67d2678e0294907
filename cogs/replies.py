"""Replies to messages that address the bot, and to others with the channel's `reply_chance`."""

import logging
import random

import discord
from discord import app_commands
from discord.ext import commands

from bot.errors import MynahError, NothingLearnedError
from bot.models import ChannelState, LearningState
from bot.runtime.client import Mynah
from bot.text.cleaning import clean_message
from cogs.common.addressing import is_addressed_to_bot, remove_bot_name
from cogs.common.audience import check_member_access, resolve_permission_channel
from cogs.common.checks import MemberCooldown
from cogs.common.converters import (
    Channel,
    Interaction,
    get_current_channel,
    get_member,
    is_user_message,
    to_channel_ref,
)
from cogs.common.errors import REQUEST_ERRORS, format_log_error
from cogs.common.formatting import DIRECT_REPLY_LIMIT, RANDOM_REPLY_LIMIT
from cogs.common.replies import generate_reply
from cogs.common.responses import open_responder

log = logging.getLogger(__name__)

_HOW_TO_START = (
    "I have not learned anything yet. A moderator starts me with `/train`; `/help` has the rest."
)

_menu_cooldown = MemberCooldown()


class RepliesCog(commands.Cog):
    def __init__(self, bot: Mynah) -> None:
        self.bot = bot
        self._direct_cooldown = _create_chain_cooldown(*DIRECT_REPLY_LIMIT)
        self._random_cooldown = _create_chain_cooldown(*RANDOM_REPLY_LIMIT)

    @commands.Cog.listener()
    async def on_message(self, message: discord.Message) -> None:
        channel, author = message.channel, message.author
        if not (isinstance(channel, Channel) and isinstance(author, discord.Member)):
            return
        if not is_user_message(message):
            return
        try:
            state = await self.bot.services.channels.register_if_imported(to_channel_ref(channel))
            if self._try_reserve_reply(message, state):
                await self._send_reply(message, channel, author, state)
        except (MynahError, *REQUEST_ERRORS) as error:
            log.debug("Skipped a reply in channel %d: %s", channel.id, format_log_error(error))

    def _try_reserve_reply(self, message: discord.Message, state: ChannelState) -> bool:
        """Return whether to reply to `message`, and count the reply against its rate limit."""
        if not state.replies_enabled:
            return False
        if is_addressed_to_bot(message):
            return not self._direct_cooldown.update_rate_limit(state.id)
        # A guild's default chance must not make the bot speak where nobody has set it up.
        is_configured = state.learning is not LearningState.OFF or state.scope is not None
        is_selected = is_configured and random.random() * 100 < state.reply_chance
        if is_selected and clean_message(message.content):
            return not self._random_cooldown.update_rate_limit(state.id)
        return False

    async def _send_reply(
        self,
        message: discord.Message,
        channel: Channel,
        author: discord.Member,
        state: ChannelState,
    ) -> None:
        permissions = (await resolve_permission_channel(channel)).permissions_for(channel.guild.me)
        is_thread = isinstance(channel, discord.Thread)
        # Discord bans a bot that causes too many 403 responses, so check before sending.
        if not (permissions.send_messages_in_threads if is_thread else permissions.send_messages):
            return
        # Unlike a plain message, a reply requires Read Message History.
        send = message.reply if permissions.read_message_history else message.channel.send
        services = self.bot.services
        if permissions.embed_links and state.gifs_enabled:
            access = await check_member_access(author, channel, None)
            prompt = remove_bot_name(message.content, channel.guild)
            if gif_link := await services.gifs.choose_reply(access.ref, prompt):
                await send(gif_link)
                return
        try:
            content = await generate_reply(services, message, channel, author, state)
        except NothingLearnedError:
            if not is_addressed_to_bot(message):
                raise
            content = _HOW_TO_START
        await send(content, suppress_embeds=True)


async def reply_to_message(interaction: Interaction, message: discord.Message) -> None:
    """The context menu "Reply with Mynah"."""
    async with open_responder(interaction) as responder:
        _menu_cooldown.consume_token(interaction)
        services, channel = interaction.client.services, get_current_channel(interaction)
        state = await services.channels.register_if_imported(to_channel_ref(channel))
        content = await generate_reply(services, message, channel, get_member(interaction), state)
        await responder.send_message(f"-# In reply to {message.jump_url}\n{content}")


def _create_chain_cooldown(reply_count: int, seconds: int) -> commands.CooldownMapping[int]:
    return commands.CooldownMapping(
        commands.Cooldown(reply_count, seconds), lambda chain_id: chain_id
    )


async def setup(bot: Mynah) -> None:
    bot.tree.add_command(
        app_commands.ContextMenu(name="Reply with Mynah", callback=reply_to_message)
    )
    await bot.add_cog(RepliesCog(bot))
