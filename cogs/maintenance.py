"""Runs the due maintenance tasks, such as retention, once a minute."""

import logging

from discord.ext import commands, tasks

from bot.errors import StorageError
from bot.runtime.client import Mynah
from cogs.common.errors import log_unexpected_error

log = logging.getLogger(__name__)


class MaintenanceCog(commands.Cog):
    def __init__(self, bot: Mynah) -> None:
        self.bot = bot
        self._last_error: str | None = None  # Kept so that a repeated error is logged only once.

    async def cog_load(self) -> None:
        self.run_maintenance.start()

    async def cog_unload(self) -> None:
        self.run_maintenance.cancel()

    @tasks.loop(minutes=1)
    async def run_maintenance(self) -> None:
        # An uncaught exception would stop the loop, and retention would no longer be enforced.
        try:
            await self.bot.services.maintenance.run_due_tasks(self.bot.owns_guild)
        except Exception as error:
            if str(error) != self._last_error:
                if isinstance(error, StorageError):
                    log.error("Maintenance is postponed: %s", error)
                else:
                    log_unexpected_error(error)
            self._last_error = str(error)
        else:
            if self._last_error is not None:
                log.info("Maintenance has resumed.")
            self._last_error = None


async def setup(bot: Mynah) -> None:
    await bot.add_cog(MaintenanceCog(bot))
