"""The /settings subcommands for a guild's blocked words, slur filter and ignored members."""

import discord
from discord import app_commands
from discord.app_commands import Range
from discord.ext import commands

from bot.services.container import Services
from bot.text.plurals import format_count
from bot.text.sanitization import escape_text
from cogs.common.checks import require_server_manager
from cogs.common.converters import Interaction, get_guild_id
from cogs.common.responses import open_responder

_MAX_WORD_LIST_LENGTH = 4000


class ModerationCommands(commands.Cog):
    """A base class of SettingsCog."""

    services: Services

    @app_commands.command()
    @app_commands.describe(word="Words or phrases, with commas. grob* blocks all that start so")
    async def block(
        self, interaction: Interaction, word: Range[str, 1, _MAX_WORD_LIST_LENGTH]
    ) -> None:
        """Never say these words in this server. Needs Manage Server."""
        async with open_responder(interaction, private=True) as responder:
            require_server_manager(interaction)
            added_count = await self.services.moderation.block_words(
                get_guild_id(interaction), word
            )
            await responder.send_message(
                f"Blocked {format_count(added_count, 'new word')} in this server."
                " To erase the messages that hold one, use /forget phrase."
                if added_count
                else "That was blocked already, so 0 words were added."
            )

    @app_commands.command()
    @app_commands.describe(word="Words or phrases as they were blocked, with commas")
    async def unblock(
        self, interaction: Interaction, word: Range[str, 1, _MAX_WORD_LIST_LENGTH]
    ) -> None:
        """Allow blocked words again. Needs Manage Server."""
        async with open_responder(interaction, private=True) as responder:
            require_server_manager(interaction)
            removed_count = await self.services.moderation.unblock_words(
                get_guild_id(interaction), word
            )
            await responder.send_message(
                f"Unblocked {format_count(removed_count, 'word')}."
                if removed_count
                else "That word was not blocked. /settings blocked shows the list."
            )

    @app_commands.command()
    async def blocked(self, interaction: Interaction) -> None:
        """Show this server's blocked words to you alone. Needs Manage Server."""
        async with open_responder(interaction, private=True) as responder:
            require_server_manager(interaction)
            words = await self.services.moderation.get_blocked_words(get_guild_id(interaction))
            await responder.send_lines(
                [
                    f"Blocked in this server: {format_count(len(words), 'word')}.",
                    *(f"||{escape_text(word)}||" for word in words),
                ],
                separator=" ",
            )

    @app_commands.command()
    @app_commands.describe(enabled="False allows slurs. Your own blocked words stay blocked")
    async def filter(self, interaction: Interaction, enabled: bool) -> None:
        """Turn the built-in list of slurs on or off for this server. Needs Manage Server."""
        async with open_responder(interaction, private=True) as responder:
            require_server_manager(interaction)
            await self.services.moderation.set_slur_filter(get_guild_id(interaction), enabled)
            await responder.send_message(f"The slur filter is {'on' if enabled else 'off'}.")

    @app_commands.command()
    @app_commands.describe(user="The member not to learn from")
    async def ignore(self, interaction: Interaction, user: discord.User) -> None:
        """Stop learning from a member in this server. Needs Manage Server."""
        async with open_responder(interaction, private=True) as responder:
            require_server_manager(interaction)
            await self.services.moderation.ignore_user(
                get_guild_id(interaction), user.id, interaction.id
            )
            await responder.send_message(
                f"I no longer learn from {user.mention} in this server."
                " To erase what I have learned, use /forget user."
            )

    @app_commands.command()
    @app_commands.describe(user="The member to learn from again")
    async def unignore(self, interaction: Interaction, user: discord.User) -> None:
        """Learn from an ignored member again. Needs Manage Server."""
        async with open_responder(interaction, private=True) as responder:
            require_server_manager(interaction)
            guild_id = get_guild_id(interaction)
            was_ignored = await self.services.moderation.unignore_user(
                guild_id, user.id, interaction.id
            )
            await responder.send_message(
                f"I learn from {user.mention} again from now on, unless they have opted out."
                if was_ignored
                else f"{user.mention} was not ignored."
            )
