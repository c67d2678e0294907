"""The /train command and a single channel's buttons. Also resumes its jobs after a restart."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from weakref import WeakValueDictionary

import discord
from discord import app_commands
from discord.ext import commands

from bot import snowflakes
from bot.concurrency import GuildLimiter, TaskSet
from bot.errors import BadInputError, PermissionDeniedError
from bot.models import BackfillJob, LearningState
from bot.runtime.client import Mynah
from bot.services.history.backfill import DEFAULT_LIMIT, MAX_LIMIT, BackfillRunner
from bot.services.history.conflicts import EditConflictResolver
from bot.services.history.source import HistorySource
from cogs.common.checks import require_moderator
from cogs.common.components import PersistentButton, build_view
from cogs.common.converters import (
    Interaction,
    ScopeOption,
    get_cog,
    get_current_channel,
    get_current_ref,
    get_guild_id,
)
from cogs.common.errors import log_unexpected_error
from cogs.common.responses import Responder, open_responder
from cogs.history.jobs import (
    ALREADY_RUNNING_NOTICE,
    NOT_RUNNING_ERROR,
    HistoryTrainJob,
    TrainJob,
    UploadTrainJob,
)
from cogs.history.progress import ProgressMessage
from cogs.history.server_train import ServerTrainCog, send_server_prompt
from cogs.history.source import require_permissions, require_readable_history

type _ChannelJob = HistoryTrainJob | UploadTrainJob


class StopButton(PersistentButton, template=r"train:stop:(?P<job_id>\d+)"):
    label = "Stop"
    style = discord.ButtonStyle.danger

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        responder.private = True
        require_moderator(interaction)
        job = await get_cog(interaction, TrainCog).reconcile_running_job(interaction)
        if job is None or job.id != int(fields["job_id"]) or not job.request_stop():
            raise PermissionDeniedError(NOT_RUNNING_ERROR)
        await responder.send_message("Stopped.")


class ReadOnButton(
    PersistentButton, template=r"train:more:(?P<job_id>\d+):(?P<before>\d+):(?P<limit>\d+)"
):
    label = "Read on"
    in_place = True

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        require_moderator(interaction)
        await get_cog(interaction, TrainCog).continue_job(
            interaction,
            responder,
            int(fields["job_id"]),
            int(fields["before"]),
            int(fields["limit"]),
        )


def _build_read_on_view(job: BackfillJob) -> discord.ui.View:
    return build_view(ReadOnButton(f"train:more:{job.started_at}:{job.before}:{job.message_limit}"))


def _build_stop_view(job: TrainJob) -> discord.ui.View:
    return build_view(StopButton(f"train:stop:{job.id}"))


class TrainCog(commands.Cog):
    def __init__(self, bot: Mynah, source: HistorySource, resolver: EditConflictResolver) -> None:
        self._bot = bot
        self._services = bot.services
        self._source = source
        self._resolver = resolver
        self._tasks = TaskSet(on_error=log_unexpected_error)
        self._jobs_by_chain: dict[int, TrainJob] = {}
        self._resumed_guild_ids: set[int] = set()
        self._locks_by_chain: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        # Each upload is held in memory while it is imported.
        self._upload_limiter = GuildLimiter(total_limit=2, guild_limit=1)

    async def cog_load(self) -> None:
        self._bot.add_dynamic_items(StopButton, ReadOnButton)
        await self._bot.add_cog(ServerTrainCog(self._bot, self._create_runner))

    async def cog_unload(self) -> None:
        self._bot.remove_dynamic_items(StopButton, ReadOnButton)
        await self._tasks.cancel_tasks()

    @app_commands.command()
    @app_commands.guild_only()
    @app_commands.default_permissions(manage_messages=True)
    @app_commands.describe(
        limit=f"How many messages of history to read (default {DEFAULT_LIMIT:,})",
        file="A chat export or a text file to read instead of history",
        scope="server trains every channel that everyone can read. Needs Manage Server",
    )
    async def train(
        self,
        interaction: Interaction,
        limit: app_commands.Range[int, 1, MAX_LIMIT] | None = None,
        file: discord.Attachment | None = None,
        scope: ScopeOption = "channel",
    ) -> None:
        """Turn learning on in this channel or server, and read its history or a file."""
        async with open_responder(interaction) as responder:
            if scope == "server":
                if file:
                    raise BadInputError(
                        "file cannot be combined with scope:server, because a file is stored in"
                        " one channel. Run /train with the file in that channel."
                    )
                await send_server_prompt(interaction, responder, limit=limit or DEFAULT_LIMIT)
                return
            require_moderator(interaction)
            create_job = partial(self._create_job, interaction, limit, file)
            await self._start_job(interaction, responder, create_job, responder.send_message)

    async def continue_job(
        self, interaction: Interaction, responder: Responder, job_id: int, before: int, limit: int
    ) -> None:
        """Read `limit` messages below the id `before`, where the job `job_id` stopped."""

        async def create_job() -> HistoryTrainJob:
            state = await self._services.channels.get_state(get_current_ref(interaction).chain_id)
            if state.learning is not LearningState.ON or (state.learning_since or 0) > job_id:
                raise PermissionDeniedError(
                    "This channel has been paused or erased since. Run /train to start again."
                )
            return await self._create_history_job(interaction, limit, before)

        await self._start_job(interaction, responder, create_job, responder.edit_message)

    @commands.Cog.listener()
    async def on_guild_connect(self, guild: discord.Guild) -> None:
        """Handle the custom event that `guild_events` dispatches when `guild` becomes available."""
        await self._resume_jobs(guild.id)

    async def reconcile_running_job(self, interaction: Interaction) -> TrainJob | None:
        """Update the jobs from the database, and return the one running in this channel, if any.

        This resumes the guild's stored jobs, because an interaction can arrive before
        `guild_connect`. It also stops the channel's job if the channel has been erased.
        """
        await self._resume_jobs(get_guild_id(interaction))
        job = self._jobs_by_chain.get(get_current_ref(interaction).chain_id)
        if job and not job.is_finished and not await job.is_active():
            job.request_stop()
            return None
        return job if job and not job.is_finished else None

    async def _start_job(
        self,
        interaction: Interaction,
        responder: Responder,
        create_job: Callable[[], Awaitable[_ChannelJob]],
        show_progress: Callable[..., Awaitable[None]],
    ) -> None:
        """Launch the result of `create_job`, unless a job is running in this channel."""
        chain_id = get_current_ref(interaction).chain_id
        async with self._locks_by_chain.setdefault(chain_id, asyncio.Lock()):
            if running_job := await self.reconcile_running_job(interaction):
                responder.private = True
                await responder.send_message(
                    f"{ALREADY_RUNNING_NOTICE}\n{running_job.format_progress()}",
                    view=_build_stop_view(running_job),
                )
                return
            job = await create_job()
            try:
                await show_progress(job.format_progress(), view=_build_stop_view(job))
            finally:
                # If the response failed, the progress message posts the learning notice.
                self._launch_job(job)

    async def _create_job(
        self, interaction: Interaction, limit: int | None, file: discord.Attachment | None
    ) -> _ChannelJob:
        if not file:
            return await self._create_history_job(interaction, limit or DEFAULT_LIMIT)
        if limit:
            raise BadInputError(
                f"limit ({limit}) cannot be combined with file, because a file is read whole."
                " Give either a limit or a file."
            )
        channel, ref = get_current_channel(interaction), get_current_ref(interaction)
        require_permissions(channel, interaction.app_permissions, needs_history=False)
        request = await self._services.uploads.create_request(ref, interaction.id, file.size)
        message = ProgressMessage(self._bot.get_partial_messageable(channel.id), interaction)
        return UploadTrainJob(interaction, request, file, self._upload_limiter, message)

    async def _create_history_job(
        self, interaction: Interaction, limit: int, before: int = snowflakes.MAX_ID
    ) -> HistoryTrainJob:
        await require_readable_history(interaction)
        channel, ref = get_current_channel(interaction), get_current_ref(interaction)
        backfill = BackfillJob(ref.chain_id, interaction.id, channel.id, limit, before=before)
        await self._services.backfills.start_job(ref, backfill)
        message = ProgressMessage(self._bot.get_partial_messageable(channel.id), interaction)
        runner = self._create_runner(channel.guild.id, backfill)
        return HistoryTrainJob(runner, message, _build_read_on_view)

    async def _resume_jobs(self, guild_id: int) -> None:
        """Restart the stored jobs of `guild_id` from their checkpoints, once in each process."""
        if guild_id in self._resumed_guild_ids:
            return
        backfills = await self._services.backfills.get_guild_jobs(guild_id)
        if guild_id in self._resumed_guild_ids:  # Another caller resumed them during the query.
            return
        self._resumed_guild_ids.add(guild_id)
        for backfill in backfills:
            channel = self._bot.get_partial_messageable(backfill.progress_channel_id)
            message = ProgressMessage(channel, message_id=backfill.progress_message_id)
            runner = self._create_runner(guild_id, backfill)
            self._launch_job(HistoryTrainJob(runner, message, _build_read_on_view))

    def _create_runner(self, guild_id: int, backfill: BackfillJob) -> BackfillRunner:
        return BackfillRunner(
            guild_id,
            backfill,
            source=self._source,
            resolver=self._resolver,
            store=self._services.history,
            backfills=self._services.backfills,
            ingestor=self._services.ingestor,
            write_queue=self._services.write_queue,
        )

    def _launch_job(self, job: _ChannelJob) -> None:
        def remove_job(_: object) -> None:
            if self._jobs_by_chain.get(job.chain_id) is job:
                del self._jobs_by_chain[job.chain_id]

        self._jobs_by_chain[job.chain_id] = job
        self._tasks.start_task(job.run_import(_build_stop_view(job))).add_done_callback(remove_job)
