"""An extension that reports errors raised outside `open_responder`, such as an unknown command."""

import discord
from discord import app_commands

from bot.runtime.client import Mynah
from cogs.common.converters import Interaction
from cogs.common.responses import open_responder


async def setup(bot: Mynah) -> None:
    @bot.tree.error
    async def on_error(interaction: Interaction, error: app_commands.AppCommandError) -> None:
        if interaction.type is discord.InteractionType.autocomplete:
            return
        # open_responder catches the exception and sends its error message.
        async with open_responder(interaction, private=True):
            raise error.original if isinstance(error, app_commands.CommandInvokeError) else error
