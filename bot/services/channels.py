"""Channel lookup, registration and the learning state."""

from collections.abc import Mapping

from bot.errors import BadInputError
from bot.models import ChannelRef, ChannelState, LearningState, MessageTotals
from bot.services.deletion import DeletionService
from bot.storage import chains, messages, settings
from bot.storage.database import Database


class ChannelService:
    """Reads and changes the stored state of channels.

    A channel is registered once the bot has seen it on Discord. A file import can create a chain
    before that, possibly without a guild id. Registering such a chain assigns it to its guild,
    which deletes the messages of that guild's opted-out members.
    """

    def __init__(self, database: Database, deletion: DeletionService) -> None:
        self._database = database
        self._deletion = deletion

    async def get_state(self, chain_id: int) -> ChannelState:
        """Return the stored state of `chain_id`, or the defaults if it has none."""
        return await chains.get_state(self._database.reader, chain_id)

    async def list_states(self) -> list[ChannelState]:
        return await chains.list_chains(self._database.reader)

    async def list_guild_states(self, guild_id: int) -> list[ChannelState]:
        return await chains.list_guild_chains(self._database.reader, guild_id)

    async def get_totals(self, chain_id: int | None = None) -> MessageTotals:
        return await messages.get_totals(self._database.reader, chain_id)

    async def locate_channel(self, channel_id: int) -> ChannelRef:
        """Return a reference to the channel or thread `channel_id`, using stored data only."""
        return await self.resolve_ref(ChannelRef(None, channel_id))

    async def resolve_ref(self, ref: ChannelRef) -> ChannelRef:
        """Return `ref`, redirected to the parent's chain if `ref.chain_id` is a public thread."""
        chain_id = await chains.find_chain_id(self._database.reader, ref.chain_id)
        if chain_id is None or chain_id == ref.chain_id or ref.parent_id is not None:
            return ref
        return ChannelRef(ref.guild_id, chain_id, thread_id=ref.chain_id)

    async def register_channel(self, ref: ChannelRef) -> ChannelState:
        """Register `ref`, creating its chain if necessary, and return its state."""
        await self._deletion.assign_guild(ref, is_seen=True)
        return await self.get_state(ref.chain_id)

    async def register_if_imported(self, ref: ChannelRef) -> ChannelState:
        """Register `ref` if its chain exists but is not registered in `ref.guild_id`.

        Returns the channel's state in either case.
        """
        state = await self.get_state(ref.chain_id)
        if ref.guild_id is None:
            return state
        if state.revision is None:
            defaults = await settings.get_guild_settings(self._database.reader, ref.guild_id)
            return state._replace(
                replies_enabled=defaults.replies_enabled,
                reply_chance=defaults.reply_chance,
                retention_days=defaults.retention_days,
            )
        if state.is_seen and state.guild_id == ref.guild_id:
            return state
        return await self.register_channel(ref)

    async def register_imported_channels(
        self, guild_id: int, parent_ids: Mapping[int, int | None]
    ) -> None:
        """Register the imported chains that belong to `guild_id`.

        `parent_ids` maps each of the guild's chain ids to its parent channel's id, or to None.
        """
        for state in await chains.list_unseen_chains(self._database.reader):
            if state.id in parent_ids:
                ref = ChannelRef(guild_id, state.id, parent_id=parent_ids[state.id])
                await self.register_channel(ref)
            elif state.parent_id in parent_ids and state.guild_id != guild_id:
                # An archived private thread. It may no longer exist, so it is not marked as seen.
                await self._deletion.assign_guild(ChannelRef(guild_id, state.id), is_seen=False)

    async def start_learning(self, ref: ChannelRef, timestamp: int) -> None:
        """Enable learning from `timestamp`. Call this only on a moderator's request."""
        if (await self.register_channel(ref)).learning is LearningState.PAUSED:
            await self._deletion.set_paused(ref, False, timestamp)
        async with self._database.transaction() as db:
            await chains.start_learning(db, ref.chain_id, timestamp)

    async def set_learning(self, ref: ChannelRef, enabled: bool, timestamp: int) -> None:
        """Pause or resume learning in a channel where /train has enabled it."""
        if (await self.register_if_imported(ref)).learning is LearningState.OFF:
            raise BadInputError("Learning has not been turned on here. Run /train first.")
        await self._deletion.set_paused(ref, not enabled, timestamp)
