"""The message that the bot posts on joining a guild, from which a manager starts learning."""

import logging
import re
from datetime import timedelta
from typing import Any, Self

import discord
from discord import ui
from discord.ext import commands

from bot.concurrency import TaskSet
from bot.runtime.client import Mynah
from cogs.common.audience import is_readable_by_everyone
from cogs.common.channel_flags import ChannelFlag, has_flag
from cogs.common.components import PersistentButton, build_view
from cogs.common.converters import Interaction
from cogs.common.errors import format_log_error, log_unexpected_error
from cogs.common.installation import check_installation
from cogs.common.responses import Responder, open_responder
from cogs.history.api import retry_request, shield_request
from cogs.history.server_train import send_server_prompt

log = logging.getLogger(__name__)

_GREETING = (
    "Hello! I learn how this server talks, and make up new sentences in its voice."
    " **I store nothing yet**, and never from a channel until I have posted a notice there.\n"
    "Someone with Manage Server can start me below, and I ask before I begin. `/help` has the rest."
)
# With a new database, every guild is unregistered. Only those joined recently are greeted.
_MAX_MEMBERSHIP_AGE = timedelta(days=7)
_MAX_PICKED_CHANNELS = 25  # Discord's limit.
_PICKER_CUSTOM_ID = "greeting:pick"


class StartButton(PersistentButton, template="greeting:start"):
    label = "Learn from public channels"
    style = discord.ButtonStyle.primary

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        await send_server_prompt(interaction, responder)


class ChannelSelect(ui.DynamicItem[ui.ChannelSelect[ui.View]], template=_PICKER_CUSTOM_ID):
    def __init__(self) -> None:
        super().__init__(
            ui.ChannelSelect(
                custom_id=_PICKER_CUSTOM_ID,
                placeholder="Or pick the channels",
                channel_types=[
                    discord.ChannelType.text,
                    discord.ChannelType.news,
                    discord.ChannelType.voice,
                    discord.ChannelType.stage_voice,
                ],
                max_values=_MAX_PICKED_CHANNELS,
            )
        )

    @classmethod
    async def from_custom_id(
        cls, interaction: discord.Interaction[Any], item: ui.Item[Any], match: re.Match[str], /
    ) -> Self:
        return cls()

    async def interaction_check(self, interaction: discord.Interaction[Any], /) -> bool:
        return await check_installation(interaction)

    async def callback(self, interaction: discord.Interaction[Any]) -> None:
        async with open_responder(interaction) as responder:
            selected_ids = [channel.id for channel in self.item.values]
            await send_server_prompt(interaction, responder, selected_ids=selected_ids)


class GreetingCog(commands.Cog):
    def __init__(self, bot: Mynah) -> None:
        self._bot = bot
        self._tasks = TaskSet(on_error=log_unexpected_error)

    async def cog_load(self) -> None:
        self._bot.add_dynamic_items(StartButton, ChannelSelect)

    async def cog_unload(self) -> None:
        self._bot.remove_dynamic_items(StartButton, ChannelSelect)
        await self._tasks.cancel_tasks()

    @commands.Cog.listener()
    async def on_guild_added(self, guild: discord.Guild) -> None:
        """Handle the custom event for the first registration of `guild`.

        Unlike `guild_join`, it is also dispatched for an invite accepted while the bot was off.
        """
        joined_at = guild.me.joined_at
        is_recent = joined_at and discord.utils.utcnow() - joined_at < _MAX_MEMBERSHIP_AGE
        if is_recent and (channel := _select_greeting_channel(guild)):
            self._tasks.start_task(_post_greeting(channel))


def _select_greeting_channel(guild: discord.Guild) -> discord.TextChannel | None:
    """Return the system channel, or else the best other text channel that the bot may post in.

    Channels where everyone can post rank next, so that #rules is not chosen over #general.
    """
    channels = [
        channel
        for channel in guild.text_channels
        if not has_flag(channel, ChannelFlag.HIDDEN)
        and channel.permissions_for(guild.me).send_messages
    ]
    return max(
        channels,
        key=lambda channel: (
            channel == guild.system_channel,
            is_readable_by_everyone(channel),
            channel.permissions_for(guild.default_role).send_messages,
            not (channel.is_news() or channel.nsfw),
        ),
        default=None,
    )


async def _post_greeting(channel: discord.TextChannel) -> None:
    view = build_view(StartButton("greeting:start")).add_item(ChannelSelect())
    nonce = discord.utils.time_snowflake(discord.utils.utcnow())  # Deduplicates the retries.
    try:
        await retry_request(lambda: shield_request(channel.send(_GREETING, view=view, nonce=nonce)))
    except discord.HTTPException as error:
        log.info("Could not greet guild %d (%s).", channel.guild.id, format_log_error(error))


async def setup(bot: Mynah) -> None:
    await bot.add_cog(GreetingCog(bot))
