"""The limits on how much one guild and one upload can store."""

import logging
from collections.abc import Awaitable, Callable, Collection

from bot.errors import BadInputError, PermissionDeniedError
from bot.models import ChannelRef
from bot.storage import usage
from bot.storage.database import Connection, Database

log = logging.getLogger(__name__)

type UsageCheck = Callable[[Connection], Awaitable[None]]

_TOMBSTONE_BYTES = 40  # Its row and its entry in the erasure log.
# With usage.ROW_OVERHEAD_BYTES, this rejects a large file whose lines average under 14 bytes.
_MAX_UPLOAD_EXPANSION = 8
_UPLOAD_ALLOWANCE_BYTES = 2**20  # In addition, so that no small file is rejected.


class StorageQuota:
    """The operator's own imports count towards a guild's usage, but are never rejected."""

    def __init__(self, database: Database, guild_limit_mb: float) -> None:
        self._database = database
        self._guild_limit_mb = guild_limit_mb
        self._guild_limit_bytes = int(guild_limit_mb * 2**20)
        self._reported_guild_ids: set[int] = set()

    async def find_full_guilds(self, db: Connection, guild_ids: Collection[int | None]) -> set[int]:
        """Return those `guild_ids` that have reached the limit, and log each one once."""
        bytes_by_guild = await usage.get_guild_bytes(db, guild_ids)
        full_ids = {key for key, size in bytes_by_guild.items() if size >= self._guild_limit_bytes}
        for guild_id in full_ids - self._reported_guild_ids:
            log.warning(
                "Server %d has reached SERVER_STORAGE_LIMIT_MB (%g), so it learns nothing new.",
                guild_id,
                self._guild_limit_mb,
            )
        self._reported_guild_ids |= full_ids
        return full_ids

    async def require_capacity(self, guild_id: int | None) -> None:
        """Raise PermissionDeniedError if `guild_id` has reached the limit."""
        if await self.find_full_guilds(self._database.reader, [guild_id]):
            raise self._make_limit_error("This server has reached")

    async def create_upload_check(self, ref: ChannelRef, file_bytes: int) -> UsageCheck:
        """Return a function that raises if an upload into `ref` has stored too much so far."""
        reader = self._database.bulk_reader
        max_chain_bytes = await usage.get_chain_bytes(reader, ref.chain_id)
        max_chain_bytes += _MAX_UPLOAD_EXPANSION * file_bytes + _UPLOAD_ALLOWANCE_BYTES
        # Otherwise, uploading and erasing repeatedly would add tombstones without limit.
        tombstone_bytes = await usage.count_tombstones(reader, ref.guild_id) * _TOMBSTONE_BYTES

        async def check_usage(db: Connection) -> None:
            if await usage.get_chain_bytes(db, ref.chain_id) > max_chain_bytes:
                raise BadInputError(
                    f"That file's lines are so short that it would take over"
                    f" {_MAX_UPLOAD_EXPANSION} times its size to store, so nothing was stored."
                    " Upload a chat or a text with whole sentences."
                )
            guild_bytes = sum((await usage.get_guild_bytes(db, [ref.guild_id])).values())
            if guild_bytes + tombstone_bytes > self._guild_limit_bytes:
                raise self._make_limit_error("That file would take this server over")

        return check_usage

    def _make_limit_error(self, cause: str) -> PermissionDeniedError:
        return PermissionDeniedError(
            f"{cause} its storage limit of {self._guild_limit_mb:g} MB. Make room"
            " with /settings retention or /forget, or ask whoever runs this bot to raise"
            " SERVER_STORAGE_LIMIT_MB."
        )
