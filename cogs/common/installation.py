"""Rejects interactions from a guild that added the commands without the bot user.

Such a guild sends no gateway events, so data stored for it would never be updated or deleted.
"""

import discord

from bot.runtime.client import Mynah
from bot.runtime.login import build_invite_url
from cogs.common.converters import Interaction
from cogs.common.responses import open_responder


async def check_installation(interaction: Interaction) -> bool:
    """Return whether `interaction` may be handled. If not, respond with the invite link."""
    # The cache lists every guild that the bot is in, including unavailable ones.
    if interaction.guild_id is None or interaction.client.get_guild(interaction.guild_id):
        return True
    if interaction.type is discord.InteractionType.autocomplete:
        await interaction.response.autocomplete([])
        return False
    async with open_responder(interaction, private=True) as responder:
        await responder.send_message(
            "My commands are in this server, but I am not, so I cannot work here and store nothing."
            " Someone with Manage Server can add me with this link:"
            f" <{build_invite_url(interaction.application_id)}>"
        )
    return False


async def setup(bot: Mynah) -> None:
    # This covers commands and autocomplete. Components call the check themselves.
    bot.tree.interaction_check = check_installation  # type: ignore[method-assign]
