"""A server-wide /train job as the user sees it: each channel's notice, and the progress message."""

from collections.abc import Callable, Sequence

import discord

from bot.errors import PermissionDeniedError
from bot.models import BackfillStatus, MessageCounts, ServerBackfillChannel, ServerBackfillJob
from bot.runtime.client import Mynah
from bot.services.history.server_backfill import ServerBackfillRunner
from bot.text.plurals import format_count
from bot.text.sanitization import MAX_MESSAGE_LENGTH
from cogs.history.api import retry_request, shield_request
from cogs.history.jobs import OPT_OUT_NOTICE, TrainJob, describe_failure, format_learning_notice
from cogs.history.progress import ProgressBar, ProgressMessage
from cogs.history.server_plan import (
    CANNOT_POST_ERROR,
    UNKNOWN_CHANNEL_ERROR,
    filter_chain_ids,
    find_bot_access_error,
    format_mentions,
    group_by_error,
)

_UNFINISHED_STATUSES = (BackfillStatus.PENDING, BackfillStatus.READING)
_LEARNING_STATUSES = (
    BackfillStatus.READING,
    BackfillStatus.COMPLETE,
    BackfillStatus.LIMIT_REACHED,
    BackfillStatus.FAILED,
)
_MAX_MENTION_COUNT = MAX_MESSAGE_LENGTH // len(f"<#{10**18}> ")


async def post_learning_notice(bot: Mynah, job: ServerBackfillJob, chain_id: int) -> None:
    """Announce learning in `chain_id`. Raise PermissionDeniedError if that is not possible."""
    # Discord bans a bot that causes too many 403 responses, so check first. During an outage the
    # cached permissions are incomplete.
    guild = bot.get_guild(job.guild_id)
    if (
        guild
        and not guild.unavailable
        and (error := find_bot_access_error(guild.get_channel(chain_id)))
    ):
        raise PermissionDeniedError(error)
    channel, notice = bot.get_partial_messageable(chain_id), format_learning_notice(chain_id)
    nonce = job.started_at ^ chain_id  # Discord drops a retry that repeats a recent nonce.
    try:
        await retry_request(lambda: shield_request(channel.send(notice, nonce=nonce)))
    except discord.NotFound:
        raise PermissionDeniedError(UNKNOWN_CHANNEL_ERROR) from None
    except discord.HTTPException:
        raise PermissionDeniedError(CANNOT_POST_ERROR) from None


class ServerTrainJob(TrainJob):
    """Presents a ServerBackfillRunner."""

    def __init__(
        self,
        runner: ServerBackfillRunner,
        progress_message: ProgressMessage,
        build_read_on_view: Callable[[ServerBackfillJob], discord.ui.View],
    ) -> None:
        super().__init__(runner.job.started_at, progress_message)
        self._runner = runner
        self._build_read_on_view = build_read_on_view
        self._progress_bar = ProgressBar(self._compute_fraction(), is_upper_bound=False)

    def format_progress(self) -> str:
        channels = self._runner.list_channels()
        channel_count = len(filter_chain_ids(channels, BackfillStatus.PENDING, *_LEARNING_STATUSES))
        finished_count = channel_count - len(filter_chain_ids(channels, *_UNFINISHED_STATUSES))
        return (
            f"Training {format_count(channel_count, 'channel')}. {OPT_OUT_NOTICE}\n"
            f"{self._progress_bar.format_progress(self._compute_fraction())}\n"
            f"Reading history: {finished_count:,} of {channel_count:,} done,"
            f" {format_count(_sum_counts(channels).total, 'message')} so far."
        )

    def _compute_fraction(self) -> float:
        """Return the mean progress of the channels that are not skipped, from 0 to 1."""
        limit = self._runner.job.message_limit
        fractions = [
            channel.counts.total / limit if channel.status in _UNFINISHED_STATUSES else 1
            for channel in self._runner.list_channels()
            if channel.status is not BackfillStatus.SKIPPED
        ]
        return sum(fractions) / max(len(fractions), 1)

    async def _show_progress(self, view: discord.ui.View) -> None:
        await super()._show_progress(view)
        self._runner.set_progress_message(self._progress_message.message_id)

    async def _import_messages(self) -> None:
        await self._runner.read_histories()

    async def _handle_success(self) -> None:
        await self._finish_job("Finished reading history")

    async def _handle_stop(self) -> None:
        await self._finish_job("Stopped, keeping what was read")

    async def _handle_failure(self, error: Exception) -> None:
        await self._finish_job(f"{describe_failure(error)}\nI kept what I had read")

    async def _finish_job(self, outcome: str) -> None:
        await self._runner.finish_job()
        job, channels = self._runner.job, self._runner.list_channels()
        can_read_on = filter_chain_ids(channels, BackfillStatus.LIMIT_REACHED)
        await self._progress_message.show_result(
            format_result(outcome, channels, job.message_limit),
            self._build_read_on_view(job) if can_read_on else None,
        )


def format_result(outcome: str, channels: Sequence[ServerBackfillChannel], limit: int) -> str:
    """Return the final text of the progress message, shortening its lists until it fits."""
    learning_count = len(filter_chain_ids(channels, *_LEARNING_STATUSES))
    lines = [f"{outcome}: {_sum_counts(channels)}."]
    if learning_count:
        lines.insert(
            0, f"Learning is on in {format_count(learning_count, 'channel')}. {OPT_OUT_NOTICE}"
        )
        lines.append("Try `/generate scope:server`, or mention me.")
    groups = group_by_error(channels)
    if chain_ids := filter_chain_ids(channels, BackfillStatus.PENDING):
        groups["Not started in", "Nothing has changed there."] = chain_ids
    if chain_ids := filter_chain_ids(channels, BackfillStatus.LIMIT_REACHED):
        label = f"Reached the limit of {format_count(limit, 'message')} in"
        groups[label, "Older messages are unread."] = chain_ids
    for max_count in range(_MAX_MENTION_COUNT, 0, -1):
        details = [
            f"{label} {format_mentions(chain_ids, max_count)}: {explanation}"
            for (label, explanation), chain_ids in groups.items()
        ]
        if len(content := "\n".join(lines + details)) <= MAX_MESSAGE_LENGTH:
            break
    return content[:MAX_MESSAGE_LENGTH]


def _sum_counts(channels: Sequence[ServerBackfillChannel]) -> MessageCounts:
    return sum((channel.counts for channel in channels), MessageCounts())
