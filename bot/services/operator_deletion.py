"""Deletion by id for the command line, which cannot ask Discord what an id refers to."""

from typing import NamedTuple

from bot.errors import BadInputError
from bot.services.channels import ChannelService
from bot.services.deletion import DeletionService


class DeletionOutcome(NamedTuple):
    deleted_count: int
    unassigned_channel_ids: tuple[int, ...] = ()
    """The channels that were kept because their guild is unknown."""


class OperatorDeletionService:
    def __init__(self, deletion: DeletionService, channels: ChannelService) -> None:
        self._deletion = deletion
        self._channels = channels

    async def forget_user(self, *author_ids: int) -> DeletionOutcome:
        """`author_ids` is one Discord id, or the hashes of one author name."""
        deleted_count = 0
        for author_id in author_ids:
            deleted_count += await self._deletion.forget_user_everywhere(author_id)
        # A negative id is the hash of an author name. If it matches nothing, the user's messages
        # may still be stored under their Discord id, so do not report success.
        if max(author_ids) < 0 and not deleted_count:
            raise BadInputError(
                "No stored file names that author. For a member, give the number from Copy User ID."
            )
        return DeletionOutcome(deleted_count)

    async def forget_channel(self, channel_id: int) -> DeletionOutcome:
        """Delete the messages of `channel_id`. For a public thread, the parent's are kept."""
        ref = await self._channels.locate_channel(channel_id)
        if ref.thread_id is None:
            return DeletionOutcome(await self._deletion.forget_channel(ref.chain_id))
        return DeletionOutcome(await self._deletion.delete_channel(ref.thread_id))

    async def forget_guild(self, guild_id: int) -> DeletionOutcome:
        deleted_count = await self._deletion.forget_guild(guild_id)
        states = await self._channels.list_states()
        unassigned_ids = tuple(state.id for state in states if state.guild_id is None)
        return DeletionOutcome(deleted_count, unassigned_ids)
