"""/settings. A command group belongs to one cog, which inherits the subcommands."""

from discord import app_commands
from discord.ext import commands

from bot.runtime.client import Mynah
from cogs.settings.behavior import BehaviorCommands, DisableGifsButton, RetentionButton
from cogs.settings.moderation import ModerationCommands


@app_commands.default_permissions(manage_messages=True)
class SettingsCog(ModerationCommands, BehaviorCommands, commands.GroupCog, group_name="settings"):
    """Change how Mynah behaves here."""

    def __init__(self, bot: Mynah) -> None:
        self.services = bot.services


async def setup(bot: Mynah) -> None:
    bot.add_dynamic_items(DisableGifsButton, RetentionButton)
    await bot.add_cog(SettingsCog(bot))
