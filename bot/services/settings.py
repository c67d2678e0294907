"""Reply, retention and voice settings: a guild's defaults and its channels' overrides."""

from bot import snowflakes
from bot.markov.request import Mode
from bot.models import ChannelRef, GuildSettings, MessageFilter, Scope
from bot.services.channels import ChannelService
from bot.services.deletion import DeletionService
from bot.storage import chains, settings
from bot.storage.database import Database
from bot.storage.settings import SettingValues

MAX_RETENTION_DAYS = 3650


class SettingsService:
    """A `scope` of SERVER changes the default of `ref`'s guild instead of `ref`'s own setting."""

    def __init__(
        self, database: Database, channels: ChannelService, deletion: DeletionService
    ) -> None:
        self._database = database
        self._channels = channels
        self._deletion = deletion

    async def get_guild_settings(self, guild_id: int | None) -> GuildSettings:
        return await settings.get_guild_settings(self._database.reader, guild_id)

    async def set_replies(
        self,
        ref: ChannelRef,
        enabled: bool | None,
        chance: float | None,
        scope: Scope = Scope.CHANNEL,
    ) -> None:
        """Update the reply settings. An argument of None leaves that setting unchanged."""
        await self._update_settings(
            ref, scope, settings.omit_none({"replies": enabled, "chance": chance})
        )

    async def set_voice(self, ref: ChannelRef, mode: Mode | None, scope: Scope | None) -> None:
        """Set the default `mode` and `scope` of /generate and replies. None changes nothing."""
        await self._update_settings(
            ref, Scope.CHANNEL, settings.omit_none({"mode": mode, "scope": scope})
        )

    async def reset_replies(self, ref: ChannelRef) -> None:
        await self._update_settings(ref, Scope.CHANNEL, {"replies": None, "chance": None})

    async def reset_voice(self, ref: ChannelRef) -> None:
        await self._update_settings(ref, Scope.CHANNEL, {"mode": None, "scope": None})

    async def has_own_retention(self, ref: ChannelRef) -> bool:
        return ref.chain_id in await settings.list_retention_overrides(
            self._database.reader, ref.guild_id
        )

    async def count_expiring_messages(
        self, ref: ChannelRef, days: int, timestamp: int, scope: Scope = Scope.CHANNEL
    ) -> int:
        """Return how many messages a retention of `days` would delete at `timestamp`."""
        if not days:
            return 0
        expired = MessageFilter(before=timestamp - days * snowflakes.DAY)
        chain_ids = await self._list_affected_chains(ref, scope)
        return sum([await self._deletion.count_messages(each, expired) for each in chain_ids])

    async def set_retention(
        self, ref: ChannelRef, days: int | None, scope: Scope = Scope.CHANNEL
    ) -> int:
        """Set the retention to `days`. Returns the number of messages deleted.

        0 is unlimited, and None removes the channel's override.
        """
        await self._update_settings(ref, scope, {"retention_days": days})
        deleted_count = 0
        for chain_id in await self._list_affected_chains(ref, scope):
            deleted_count += await self._deletion.delete_expired_messages(chain_id)
        return deleted_count

    async def _list_affected_chains(self, ref: ChannelRef, scope: Scope) -> list[int]:
        if scope is Scope.CHANNEL or ref.guild_id is None:
            return [ref.chain_id]
        db = self._database.reader
        overridden_ids = await settings.list_retention_overrides(db, ref.guild_id)
        states = await chains.list_guild_chains(db, ref.guild_id)
        return [state.id for state in states if state.id not in overridden_ids]

    async def _update_settings(self, ref: ChannelRef, scope: Scope, values: SettingValues) -> None:
        await self._channels.register_channel(ref)
        async with self._database.transaction() as db:
            if scope is Scope.SERVER and ref.guild_id is not None:
                await settings.update_guild_settings(db, ref.guild_id, values)
            else:
                await settings.update_chain_settings(db, ref.chain_id, values)
