"""A member's control over their own messages in a guild: opt-out and CSV export."""

import asyncio
import csv
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from io import StringIO
from typing import NamedTuple

from bot import snowflakes
from bot.models import Origin, StoredMessage
from bot.services.channels import ChannelService
from bot.services.deletion import DeletionService
from bot.services.write_queue import WriteQueue
from bot.storage import chains, messages
from bot.storage.database import Database
from bot.text.cleaning import to_display_text

_CSV_HEADER = ("sent_at", "channel_id", "message_id", "text")
# Spreadsheets evaluate a cell that starts with one of these as a formula.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


class MessageExport(NamedTuple):
    message_count: int
    files: list[bytes]


class PrivacyService:
    """`parent_ids` lists the guild's chains, as for `ChannelService.register_imported_channels`."""

    def __init__(
        self,
        database: Database,
        write_queue: WriteQueue,
        deletion: DeletionService,
        channels: ChannelService,
    ) -> None:
        self._database = database
        self._write_queue = write_queue
        self._deletion = deletion
        self._channels = channels

    async def opt_out(
        self, guild_id: int, parent_ids: Mapping[int, int | None], user_id: int, username: str
    ) -> int:
        """Opt `user_id` out in `guild_id`. Returns the number of messages deleted."""
        await self._sync_guild(guild_id, parent_ids)
        return await self._deletion.opt_out(guild_id, user_id, username)

    async def export_messages(
        self, guild_id: int, parent_ids: Mapping[int, int | None], user_id: int, max_bytes: int
    ) -> MessageExport:
        """Export the stored messages of `user_id` as CSV files of at most `max_bytes` each."""
        await self._sync_guild(guild_id, parent_ids)
        db = self._database.bulk_reader
        authored: list[StoredMessage] = []
        for state in await chains.list_guild_chains(db, guild_id):
            authored += await messages.fetch_by_author(db, state.id, user_id)
        # An upload can attribute any text to any id, so its author ids grant no read access.
        exportable = [message for message in authored if message.origin != Origin.UPLOAD]
        files = await asyncio.to_thread(_build_csv_files, exportable, max_bytes)
        return MessageExport(len(exportable), files)

    async def _sync_guild(self, guild_id: int, parent_ids: Mapping[int, int | None]) -> None:
        """Make queries by `guild_id` include queued writes and unregistered imported chains."""
        await self._write_queue.wait_for_writes()
        await self._channels.register_imported_channels(guild_id, parent_ids)


def _build_csv_files(stored_messages: Iterable[StoredMessage], max_bytes: int) -> list[bytes]:
    header = _format_csv_row(_CSV_HEADER).encode("utf-8-sig")
    files: list[bytearray] = []
    for message in stored_messages:
        row = _format_csv_row(_to_cells(message)).encode()
        if not files or len(files[-1]) + len(row) > max_bytes:
            files.append(bytearray(header))
        files[-1] += row
    return list(map(bytes, files))


def _to_cells(message: StoredMessage) -> Sequence[object]:
    sent_at = datetime.fromtimestamp(snowflakes.to_unix_time(message.sent_at), UTC)
    text = to_display_text(message.text)
    return (
        sent_at.isoformat(timespec="seconds"),
        message.channel_id,
        message.id if message.id > 0 else "",
        f"'{text}" if text.lstrip().startswith(_FORMULA_PREFIXES) else text,
    )


def _format_csv_row(cells: Sequence[object]) -> str:
    buffer = StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_ALL).writerow(cells)
    return buffer.getvalue()
