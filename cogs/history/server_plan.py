"""Decides which channels a server-wide /train covers, and formats lists of them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

import discord
from discord.abc import GuildChannel

from bot.models import BackfillStatus, ServerBackfillChannel
from bot.services.history.server_backfill import ServerBackfillService
from cogs.common.audience import get_read_permissions, is_readable_by_everyone
from cogs.common.channel_flags import ChannelFlag, has_flag

CANNOT_POST_ERROR = "I cannot post my notice there. I need Send Messages."
UNKNOWN_CHANNEL_ERROR = "I cannot see it, or it has been deleted."
_CANNOT_READ_ERROR = (
    "I cannot read there. I need View Channel, Read Message History and, in voice, Connect."
)
_MEMBER_ACCESS_ERROR = "You cannot read there."
_RESTRICTED_ERROR = "Some roles or members cannot read there. Run /train there to include it."
_FORUM_ERROR = "A forum has nowhere to post my notice. Run /train in one of its posts."


def find_bot_access_error(channel: GuildChannel | None) -> str | None:
    """Return why the bot cannot both read `channel` and post in it, or None."""
    if channel is None or has_flag(channel, ChannelFlag.HIDDEN):
        return UNKNOWN_CHANNEL_ERROR
    if not isinstance(channel, discord.abc.Messageable):
        return _FORUM_ERROR
    permissions = channel.permissions_for(channel.guild.me)
    if not permissions >= get_read_permissions(channel):
        return _CANNOT_READ_ERROR
    return None if permissions.send_messages else CANNOT_POST_ERROR


async def plan_channels(
    service: ServerBackfillService, member: discord.Member, selected_ids: Sequence[int] | None
) -> list[ServerBackfillChannel]:
    """Return each of `picked_ids` as pending, or as skipped with the reason.

    With None, return the channels that are open to @everyone and that `member` can read. Of
    those, any that an overwrite hides from somebody is skipped.
    """
    guild, planned = member.guild, []
    for channel_id in _list_open_channel_ids(member) if selected_ids is None else selected_ids:
        channel = guild.get_channel(channel_id)
        error = find_bot_access_error(channel)
        if channel and not _can_read(member, channel):
            error = _MEMBER_ACCESS_ERROR
        elif channel and selected_ids is None and not is_readable_by_everyone(channel):
            error = error or _RESTRICTED_ERROR
        error = error or await service.find_conflict(channel_id)
        status = BackfillStatus.SKIPPED if error else BackfillStatus.PENDING
        planned.append(ServerBackfillChannel(channel_id, status, error))
    return planned


def _list_open_channel_ids(member: discord.Member) -> list[int]:
    return [
        channel.id
        for _, channels in member.guild.by_category()
        for channel in channels
        if not has_flag(channel, ChannelFlag.HIDDEN)
        and _can_read(member.guild.default_role, channel)
        and _can_read(member, channel)
    ]


def _can_read(reader: discord.Member | discord.Role, channel: GuildChannel) -> bool:
    return channel.permissions_for(reader) >= get_read_permissions(channel)


def filter_chain_ids(
    channels: Iterable[ServerBackfillChannel], *statuses: BackfillStatus
) -> list[int]:
    return [channel.chain_id for channel in channels if channel.status in statuses]


def compute_plan_digest(channels: Iterable[ServerBackfillChannel]) -> str:
    """Hash the ids of the pending `channels`, which are too many for a `custom_id`."""
    chain_ids = sorted(filter_chain_ids(channels, BackfillStatus.PENDING))
    return hashlib.blake2b(repr(chain_ids).encode(), digest_size=8).hexdigest()


def format_mentions(chain_ids: Sequence[int], max_count: int) -> str:
    mentions = " ".join(f"<#{chain_id}>" for chain_id in chain_ids[:max_count])
    omitted_count = len(chain_ids) - max_count
    return f"{mentions} and {omitted_count:,} more" if omitted_count > 0 else mentions


def group_by_error(channels: Iterable[ServerBackfillChannel]) -> dict[tuple[str, str], list[int]]:
    """Map each (label, error) to the ids of the skipped or failed `channels` that have it."""
    groups = defaultdict(list)
    for channel in channels:
        if channel.error:
            label = "Skipped" if channel.status is BackfillStatus.SKIPPED else "Could not finish"
            groups[label, channel.error].append(channel.chain_id)
    return groups
