"""/privacy: lets any member opt out, opt in or export their stored messages."""

from io import BytesIO

import discord
from discord import app_commands
from discord.ext import commands

from bot.errors import NoResultError
from bot.runtime.client import Mynah
from bot.text.plurals import format_count
from cogs.common.checks import MemberCooldown
from cogs.common.converters import Interaction, get_current_channel, get_guild_id, get_parent_ids
from cogs.common.responses import open_responder

# Discord limits a request to 25 MiB, whatever `filesize_limit` says. The rest of the multipart
# body takes far less than the margin.
_MAX_FILE_BYTES = 25 * 2**20 - 2**16

_export_cooldown = MemberCooldown(uses=5, seconds=60)


class PrivacyCog(commands.GroupCog, group_name="privacy"):
    """Control what Mynah keeps of your messages."""

    @app_commands.command()
    async def optout(self, interaction: Interaction) -> None:
        """Erase your messages in this server at once, and stop learning from you."""
        async with open_responder(interaction, private=True) as responder:
            guild = get_current_channel(interaction).guild
            deleted_count = await interaction.client.services.privacy.opt_out(
                guild.id, get_parent_ids(guild), interaction.user.id, interaction.user.name
            )
            await responder.send_message(
                f"You have opted out. I erased {format_count(deleted_count, 'message')} of yours,"
                " and will learn nothing from you in this server unless you run /privacy optin."
                + interaction.client.services.deletion.format_notice()
            )

    @app_commands.command()
    async def optin(self, interaction: Interaction) -> None:
        """Let Mynah learn from your messages again, from now on."""
        async with open_responder(interaction, private=True) as responder:
            was_opted_out = await interaction.client.services.deletion.opt_in(
                get_guild_id(interaction),
                interaction.user.id,
                interaction.id,
                interaction.user.name,
            )
            await responder.send_message(
                "You have opted in. I will learn what you write from now on, and nothing earlier."
                if was_opted_out
                else "You had not opted out, so nothing has changed."
            )

    @app_commands.command()
    async def export(self, interaction: Interaction) -> None:
        """Get your stored messages in this server as a private file."""
        async with open_responder(interaction, private=True) as responder:
            _export_cooldown.consume_token(interaction)
            guild = get_current_channel(interaction).guild
            message_count, files = await interaction.client.services.privacy.export_messages(
                guild.id,
                get_parent_ids(guild),
                interaction.user.id,
                min(interaction.filesize_limit, _MAX_FILE_BYTES),
            )
            score_note = await _format_score(interaction)
            if not files:
                raise NoResultError(
                    f"I have no messages of yours stored in this server.{score_note}"
                )
            # An upload can exceed Discord's deadline for the initial response.
            await responder.defer_response()
            for part_number, csv_bytes in enumerate(files, 1):
                part_note = (
                    f" This is part {part_number} of {len(files)}." if len(files) > 1 else ""
                )
                await responder.send_message(
                    f"I have {format_count(message_count, 'message')} of yours stored in this"
                    f" server.{part_note}{score_note}",
                    file=discord.File(BytesIO(csv_bytes), f"mynah-messages-{part_number}.csv"),
                )


async def _format_score(interaction: Interaction) -> str:
    scores = await interaction.client.services.quiz.list_scores(get_guild_id(interaction))
    return "".join(
        f" You got {score.correct_count:,} of {format_count(score.vote_count, 'quiz vote')} right."
        for score in scores
        if score.user_id == interaction.user.id
    )


async def setup(bot: Mynah) -> None:
    await bot.add_cog(PrivacyCog())
