"""Tells HistorySyncService about the events that may start or end a gap in received messages."""

import discord
from discord.ext import commands, tasks

from bot.runtime.client import Mynah
from bot.services.history.sync import HistorySyncService

RETRY_INTERVAL_MINUTES = 30


class CatchUpCog(commands.Cog):
    def __init__(self, bot: Mynah, sync: HistorySyncService) -> None:
        self._bot = bot
        self._sync = sync

    async def cog_load(self) -> None:
        self.update_cursors.start()
        self.resume_pending_work.start()

    async def cog_unload(self) -> None:
        self.update_cursors.cancel()
        self.resume_pending_work.cancel()
        await self._sync.close()

    @tasks.loop(minutes=1)
    async def update_cursors(self) -> None:
        await self._sync.update_cursors()

    @tasks.loop(minutes=RETRY_INTERVAL_MINUTES)
    async def resume_pending_work(self) -> None:
        """Run on a timer, because no event marks the end of a failure or an audit's due time."""
        self._sync.resume_pending_work()

    @commands.Cog.listener()
    async def on_message(self, message: discord.Message) -> None:
        if guild := message.guild:
            self._sync.record_message(guild.id, message.id)

    @commands.Cog.listener()
    async def on_shard_connect(self, shard_id: int) -> None:
        """Handle a new session. A resumed session replays its events, and does not call this."""
        self._sync.reset_shard(shard_id)

    @commands.Cog.listener()
    async def on_guild_connect(self, guild: discord.Guild) -> None:
        self._sync.mark_guild_connected(guild.id, guild.shard_id)

    @commands.Cog.listener("on_guild_unavailable")
    @commands.Cog.listener("on_guild_remove")
    async def on_guild_disconnect(self, guild: discord.Guild) -> None:
        self._sync.mark_guild_disconnected(guild.id)

    @commands.Cog.listener()
    async def on_guild_channel_update(
        self, before: discord.abc.GuildChannel, after: discord.abc.GuildChannel
    ) -> None:
        # If the bot has lost access, the catch-up fails, which keeps the cursor from advancing.
        if before.overwrites != after.overwrites:
            self._sync.request_catch_up(after.guild.id, after.id)

    @commands.Cog.listener()
    async def on_guild_role_update(self, before: discord.Role, after: discord.Role) -> None:
        if before.permissions != after.permissions and after in after.guild.me.roles:
            self._sync.request_catch_up(after.guild.id)

    @commands.Cog.listener()
    async def on_guild_role_delete(self, role: discord.Role) -> None:
        self._sync.request_catch_up(role.guild.id)

    @commands.Cog.listener()
    async def on_member_update(self, before: discord.Member, after: discord.Member) -> None:
        if after == self._bot.user and before.roles != after.roles:
            self._sync.request_catch_up(after.guild.id)

    @commands.Cog.listener("on_thread_join")
    @commands.Cog.listener("on_thread_remove")
    async def on_thread_membership_change(self, thread: discord.Thread) -> None:
        if thread.is_private():
            self._sync.request_catch_up(thread.guild.id, thread.id)
