"""/dialogue: an invented exchange between two members."""

import discord
from discord import app_commands
from discord.app_commands import Range
from discord.ext import commands

from bot.markov.request import MAX_SEED_LENGTH
from bot.runtime.client import Mynah
from bot.text.sanitization import MAX_MESSAGE_LENGTH
from cogs.common.audience import check_channel_access
from cogs.common.checks import MemberCooldown
from cogs.common.converters import Interaction
from cogs.common.responses import open_responder
from cogs.common.sentences import MAX_LABELS_LENGTH, format_imitation_label

MAX_TURN_COUNT = 8

_SPEAKER_PREFIX_LENGTH = 26

_cooldown = MemberCooldown(uses=10)


class DialogueCog(commands.Cog):
    @app_commands.command()
    @app_commands.describe(
        user="Who speaks first. A regular of this channel if you leave it out",
        second_user="Who answers. Another regular if you leave it out",
        seed="A word or phrase that the first line must contain",
        turns="How many lines",
    )
    async def dialogue(
        self,
        interaction: Interaction,
        user: discord.User | None = None,
        second_user: discord.User | None = None,
        seed: Range[str, 1, MAX_SEED_LENGTH] | None = None,
        turns: Range[int, 2, MAX_TURN_COUNT] = 4,
    ) -> None:
        """Invent a short exchange between two members."""
        async with open_responder(interaction) as responder:
            _cooldown.consume_token(interaction)
            access = await check_channel_access(interaction)
            max_length = (MAX_MESSAGE_LENGTH - MAX_LABELS_LENGTH) // turns - _SPEAKER_PREFIX_LENGTH
            lines = await interaction.client.services.imitation.generate_dialogue(
                access.ref,
                (user.id if user else None, second_user.id if second_user else None),
                seed or "",
                turns,
                max_length,
            )
            label = format_imitation_label([speaker_id for speaker_id, _ in lines[:2]])
            await responder.send_lines([label, *(f"<@{each}>: {text}" for each, text in lines)])


async def setup(bot: Mynah) -> None:
    await bot.add_cog(DialogueCog())
