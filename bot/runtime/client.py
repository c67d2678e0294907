"""The Discord client: its intents, extensions, shards and slash command registration."""

import asyncio
import hashlib
import json
import logging

import discord
from discord import app_commands
from discord.ext import commands

from bot.errors import StorageError
from bot.runtime.discord_clock import create_clock_trace
from bot.services.container import Services
from bot.settings import Settings
from bot.storage import metadata

log = logging.getLogger(__name__)

EXTENSIONS: list[str] = [
    "cogs.info",
    "cogs.chain",
    "cogs.replies",
    "cogs.common",
    "cogs.common.error_handler",
    "cogs.common.installation",
    "cogs.dialogue",
    "cogs.forget",
    "cogs.generate",
    "cogs.greeting",
    "cogs.history",
    "cogs.names",
    "cogs.privacy",
    "cogs.quiz",
    "cogs.settings",
    "cogs.maintenance",
]


class Mynah(commands.AutoShardedBot):
    def __init__(self, services: Services, settings: Settings) -> None:
        super().__init__(
            command_prefix=(),
            help_command=None,
            intents=discord.Intents(guilds=True, guild_messages=True, message_content=True),
            allowed_mentions=discord.AllowedMentions.none(),
            allowed_contexts=app_commands.AppCommandContext(guild=True),
            allowed_installs=app_commands.AppInstallationType(guild=True),
            max_messages=None,
            http_trace=create_clock_trace(),
            chunk_guilds_at_startup=False,
            shard_count=settings.shard_count,
        )
        self.shard_ids = list(settings.shard_ids) if settings.shard_ids else None
        self.services = services
        self.settings = settings
        self.in_flight_tasks: set[asyncio.Task[object]] = set()
        self._connected_shard_ids: set[int] = set()

    def get_shard_id(self, guild_id: int) -> int:
        return (guild_id >> 22) % (self.shard_count or 1)

    def owns_guild(self, guild_id: int | None) -> bool:
        """Return whether this process runs the shard of `guild_id`. None belongs to shard 0."""
        return self.settings.owns_guild(guild_id or 0)

    def register_in_flight_task(self) -> None:
        """Make shutdown wait, up to a short timeout, for the current task to finish."""
        if task := asyncio.current_task():
            self.in_flight_tasks.add(task)
            task.add_done_callback(self.in_flight_tasks.discard)

    def is_connected(self) -> bool:
        """Return whether every shard of this process is connected to the gateway."""
        return self.is_ready() and self._connected_shard_ids.issuperset(self.shards)

    async def setup_hook(self) -> None:
        assert self.application_id is not None
        # Check ownership before loading the cogs, which delete the guilds that the bot is not in.
        await metadata.claim_database(self.services.database, self.application_id)
        for extension in EXTENSIONS:
            await self.load_extension(extension)
        if self.owns_guild(None):  # Commands are global, so only shard 0 registers them.
            await self._sync_commands_if_changed()

    async def on_message(self, message: discord.Message, /) -> None:
        """Disable the default handler, which parses prefix commands. Mynah has none."""

    async def on_shard_connect(self, shard_id: int) -> None:
        self._connected_shard_ids.add(shard_id)

    async def on_shard_resumed(self, shard_id: int) -> None:
        self._connected_shard_ids.add(shard_id)

    async def on_shard_disconnect(self, shard_id: int) -> None:
        self._connected_shard_ids.discard(shard_id)

    async def _sync_commands_if_changed(self) -> None:
        payloads = [command.to_dict(self.tree) for command in self.tree.get_commands()]
        full_digest = hashlib.sha256(json.dumps(payloads, sort_keys=True).encode()).digest()
        digest = int.from_bytes(full_digest[:7])  # Seven bytes fit in a signed 64-bit column.
        if await metadata.are_commands_synced(self.services.database.reader, digest):
            return
        await self.tree.sync()
        log.info("Registered %d slash commands with Discord.", len(payloads))
        try:
            async with self.services.database.transaction() as db:
                await metadata.mark_commands_synced(db, digest)
        except StorageError as error:
            log.warning("%s The commands will be registered again at the next start.", error)
