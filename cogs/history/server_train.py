"""/train scope:server: its confirmation prompt, its buttons, and resuming it after a restart.

The prompt is public, because confirming it turns it into the progress message.
"""

import asyncio
import itertools
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from weakref import WeakValueDictionary

import discord
from discord.ext import commands

from bot.concurrency import TaskSet
from bot.errors import NoResultError, PermissionDeniedError
from bot.models import BackfillStatus, ServerBackfillChannel, ServerBackfillJob
from bot.runtime.client import Mynah
from bot.services.history.backfill import DEFAULT_LIMIT
from bot.services.history.server_backfill import RunnerFactory, ServerBackfillRunner
from bot.text.plurals import format_count
from bot.text.sanitization import MAX_MESSAGE_LENGTH
from cogs.common.checks import require_server_manager
from cogs.common.components import PersistentButton, build_view
from cogs.common.confirmation import CancelButton, require_caller
from cogs.common.converters import (
    Interaction,
    get_cog,
    get_current_channel,
    get_guild_id,
    get_member,
)
from cogs.common.errors import log_unexpected_error
from cogs.common.responses import Responder
from cogs.history.jobs import ALREADY_RUNNING_NOTICE, NOT_RUNNING_ERROR
from cogs.history.progress import ProgressMessage
from cogs.history.server_job import ServerTrainJob, post_learning_notice
from cogs.history.server_plan import (
    compute_plan_digest,
    filter_chain_ids,
    format_mentions,
    group_by_error,
    plan_channels,
)

_MENTIONS_PER_LINE = 60
_UNAVAILABLE_ERROR = "Discord has not sent me this server's channels yet. Try again in a moment."


class ConfirmButton(
    PersistentButton,
    template=r"train:server:start:(?P<caller>[0-9a-f]+):(?P<limit>\d+)"
    r":(?P<selection>public|picked):(?P<digest>[0-9a-f]+)",
):
    label = "Train"
    style = discord.ButtonStyle.primary
    in_place = True

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        require_server_manager(interaction)
        require_caller(interaction, fields)
        assert interaction.message is not None
        # A channel select submits at most 25 channels, so the prompt names all that were picked.
        is_picked, limit = fields["selection"] == "picked", int(fields["limit"])
        selected_ids = interaction.message.raw_channel_mentions if is_picked else None
        cog = get_cog(interaction, ServerTrainCog)
        async with cog.lock_guild(get_guild_id(interaction)):
            if await cog.report_running_job(interaction, responder):
                return
            channels = await _plan_channels(interaction, selected_ids)
            if compute_plan_digest(channels) == fields["digest"]:
                await cog.start_job(interaction, responder, channels, limit)
                return
        await responder.edit_message("The channels have changed, so nothing was started.")
        await _send_plan(interaction, responder, channels, limit, is_picked=is_picked)


class ServerStopButton(PersistentButton, template=r"train:server:stop:(?P<job_id>\d+)"):
    label = "Stop"
    style = discord.ButtonStyle.danger

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        responder.private = True
        require_server_manager(interaction)
        cog, guild_id = get_cog(interaction, ServerTrainCog), get_guild_id(interaction)
        async with cog.lock_guild(guild_id):
            job = cog.jobs_by_guild.get(guild_id)
        if job is None or job.is_finished or job.id != int(fields["job_id"]):
            raise PermissionDeniedError(NOT_RUNNING_ERROR)
        job.request_stop()
        await responder.send_message("Stopped.")


class ServerReadOnButton(
    PersistentButton, template=r"train:server:more:(?P<job_id>\d+):(?P<limit>\d+)"
):
    label = "Read on"
    in_place = True

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        require_server_manager(interaction)
        cog, guild_id = get_cog(interaction, ServerTrainCog), get_guild_id(interaction)
        service = interaction.client.services.server_backfills
        async with cog.lock_guild(guild_id):
            if await cog.report_running_job(interaction, responder):
                return
            channels = [
                ServerBackfillChannel(channel.chain_id, before=channel.before)
                for channel in await service.list_channels(guild_id, int(fields["job_id"]))
                if channel.status is BackfillStatus.LIMIT_REACHED
            ]
            if not channels:
                raise NoResultError(
                    "Those channels have been erased or trained again since."
                    " Run /train with a higher limit to read more."
                )
            await cog.start_job(interaction, responder, channels, int(fields["limit"]))


_BUTTON_TYPES = (ConfirmButton, ServerStopButton, ServerReadOnButton)


async def send_server_prompt(
    interaction: Interaction,
    responder: Responder,
    *,
    limit: int = DEFAULT_LIMIT,
    selected_ids: Sequence[int] | None = None,
) -> None:
    """List the channels to train, and ask to confirm. The default is every public channel."""
    require_server_manager(interaction)
    cog = get_cog(interaction, ServerTrainCog)
    async with cog.lock_guild(get_guild_id(interaction)):
        if await cog.report_running_job(interaction, responder):
            return
    channels = await _plan_channels(interaction, selected_ids)
    await _send_plan(interaction, responder, channels, limit, is_picked=selected_ids is not None)


async def _plan_channels(
    interaction: Interaction, selected_ids: Sequence[int] | None
) -> list[ServerBackfillChannel]:
    member = get_member(interaction)
    if member.guild.unavailable:
        raise NoResultError(_UNAVAILABLE_ERROR)
    return await plan_channels(interaction.client.services.server_backfills, member, selected_ids)


async def _send_plan(
    interaction: Interaction,
    responder: Responder,
    channels: Sequence[ServerBackfillChannel],
    limit: int,
    *,
    is_picked: bool,
) -> None:
    skipped_lines = [
        f"Skipping {mentions}: {error}"
        for (_, error), skipped_ids in group_by_error(channels).items()
        for mentions in _format_mention_lines(skipped_ids)
    ]
    if not (chain_ids := filter_chain_ids(channels, BackfillStatus.PENDING)):
        responder.private = True
        hint = "No channel here is readable by everyone. Run /train in each one that I may learn."
        await responder.send_lines(["There is nothing to train.", *(skipped_lines or [hint])])
        return
    qualifier = "that you picked" if is_picked else "that everyone can read"
    lines = [
        f"I would learn from {format_count(len(chain_ids), 'channel')} {qualifier}:",
        *_format_mention_lines(chain_ids),
        *skipped_lines,
    ]
    question = (
        "I will post a notice in each one that is new to me, read up to"
        f" {format_count(limit, 'message')} of its history, and store what people write there"
        " from now on. Go ahead?"
    )
    if len(content := "\n".join([*lines, question])) > MAX_MESSAGE_LENGTH:
        await responder.send_lines(lines)
        content = question
    caller, selection = f"{interaction.user.id:x}", "picked" if is_picked else "public"
    digest = compute_plan_digest(channels)
    view = build_view(
        ConfirmButton(f"train:server:start:{caller}:{limit}:{selection}:{digest}"),
        CancelButton(f"train:server:cancel:{caller}"),
    )
    await responder.send_message(content, view=view)


def _format_mention_lines(chain_ids: Sequence[int]) -> list[str]:
    batches = itertools.batched(chain_ids, _MENTIONS_PER_LINE, strict=False)
    return [format_mentions(batch, _MENTIONS_PER_LINE) for batch in batches]


def _build_stop_view(job: ServerTrainJob) -> discord.ui.View:
    return build_view(ServerStopButton(f"train:server:stop:{job.id}"))


def _build_read_on_view(job: ServerBackfillJob) -> discord.ui.View:
    return build_view(ServerReadOnButton(f"train:server:more:{job.started_at}:{job.message_limit}"))


class ServerTrainCog(commands.Cog):
    """Runs at most one server-wide job in each guild."""

    def __init__(self, bot: Mynah, create_runner: RunnerFactory) -> None:
        self.jobs_by_guild: dict[int, ServerTrainJob] = {}
        self._bot = bot
        self._service = bot.services.server_backfills
        self._create_runner = create_runner
        self._tasks = TaskSet(on_error=log_unexpected_error)
        self._resumed_guild_ids: set[int] = set()
        self._locks_by_guild: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def cog_load(self) -> None:
        self._bot.add_dynamic_items(*_BUTTON_TYPES)

    async def cog_unload(self) -> None:
        self._bot.remove_dynamic_items(*_BUTTON_TYPES)
        await self._tasks.cancel_tasks()

    @commands.Cog.listener()
    async def on_guild_connect(self, guild: discord.Guild) -> None:
        async with self.lock_guild(guild.id):
            pass

    @asynccontextmanager
    async def lock_guild(self, guild_id: int) -> AsyncIterator[None]:
        """Hold the guild's lock, with its stored job resumed and listed in `jobs_by_guild`.

        Resuming happens here because an interaction can arrive before `guild_connect`.
        """
        async with self._locks_by_guild.setdefault(guild_id, asyncio.Lock()):
            if guild_id not in self._resumed_guild_ids:
                await self._resume_job(guild_id)
                self._resumed_guild_ids.add(guild_id)
            yield

    async def report_running_job(self, interaction: Interaction, responder: Responder) -> bool:
        """If the guild has a running job, respond with its progress and return True."""
        if job := self.jobs_by_guild.get(get_guild_id(interaction)):
            responder.private = True
            await responder.send_message(
                f"{ALREADY_RUNNING_NOTICE}\n{job.format_progress()}", view=_build_stop_view(job)
            )
        return job is not None

    async def start_job(
        self,
        interaction: Interaction,
        responder: Responder,
        channels: Sequence[ServerBackfillChannel],
        limit: int,
    ) -> None:
        """Start a job whose progress replaces the clicked message. Requires `lock_guild`."""
        assert interaction.message is not None
        channel, message_id = get_current_channel(interaction), interaction.message.id
        backfill = ServerBackfillJob(
            channel.guild.id, interaction.id, channel.id, message_id, limit
        )
        await self._service.create_job(backfill, channels)
        job = self._create_job(backfill, channels, interaction)
        try:
            await responder.edit_message(job.format_progress(), view=_build_stop_view(job))
        finally:
            self._launch_job(channel.guild.id, job)

    async def _resume_job(self, guild_id: int) -> None:
        if backfill := await self._service.get_job(guild_id):
            channels = await self._service.list_channels(guild_id, backfill.started_at)
            self._launch_job(guild_id, self._create_job(backfill, channels, None))

    def _create_job(
        self,
        backfill: ServerBackfillJob,
        channels: Sequence[ServerBackfillChannel],
        interaction: Interaction | None,
    ) -> ServerTrainJob:
        runner = ServerBackfillRunner(
            backfill,
            channels,
            service=self._service,
            create_runner=self._create_runner,
            post_notice=partial(post_learning_notice, self._bot, backfill),
        )
        channel = self._bot.get_partial_messageable(backfill.progress_channel_id)
        message = ProgressMessage(channel, interaction, backfill.progress_message_id)
        return ServerTrainJob(runner, message, _build_read_on_view)

    def _launch_job(self, guild_id: int, job: ServerTrainJob) -> None:
        self.jobs_by_guild[guild_id] = job
        task = self._tasks.start_task(job.run_import(_build_stop_view(job)))
        task.add_done_callback(lambda _: self.jobs_by_guild.pop(guild_id))
