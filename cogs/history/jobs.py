"""A /train job as the user sees it: progress, stopping, and the final message."""

import asyncio
import io
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress

import discord

from bot.concurrency import GuildLimiter
from bot.errors import BadInputError, MynahError
from bot.importers.detection import parse_file
from bot.importers.records import ParsedFile
from bot.models import BackfillJob, MessageCounts
from bot.services.file_import import UploadRequest, resolve_destination
from bot.services.history.backfill import BackfillRunner
from bot.text.plurals import format_count
from cogs.common.converters import Interaction, get_guild_id, to_channel_ref
from cogs.common.errors import REQUEST_ERRORS, format_user_error, log_unexpected_error
from cogs.history.api import retry_request, shield_request
from cogs.history.progress import ProgressBar, ProgressMessage

OPT_OUT_NOTICE = "To have your messages erased and not learned, use `/privacy optout`."
ALREADY_RUNNING_NOTICE = "/train is already running here, so this one was not started."
NOT_RUNNING_ERROR = "That /train is no longer running. Run it again to read more."
_NOT_STORED_NOTICE = "Nothing of the file was stored."
_UNEXPECTED_ERROR = "Something went wrong on my side. Run /train again."

_INITIAL_UPDATE_INTERVAL_SECONDS = 1.0
_MAX_UPDATE_INTERVAL_SECONDS = 10.0
_SHUTDOWN_NOTICE_TIMEOUT_SECONDS = 2.0


def format_learning_notice(chain_id: int) -> str:
    return (
        f"Learning is on in <#{chain_id}>: I store what people write there,"
        f" to make up new sentences. {OPT_OUT_NOTICE}"
    )


def describe_failure(error: Exception) -> str:
    """Return the cause of a job's `error` for the user. Log it if it is unexpected."""
    if isinstance(error, MynahError):
        return str(error)
    log_unexpected_error(error)
    return _UNEXPECTED_ERROR


class TrainJob(ABC):
    """One run of /train. `job_id` is the id of the interaction that started it."""

    def __init__(self, job_id: int, progress_message: ProgressMessage) -> None:
        self.id = job_id
        self.is_finished = False
        self._progress_message = progress_message
        self._is_stop_requested = False
        self._can_stop = True
        self._import_task: asyncio.Task[None] | None = None

    @abstractmethod
    def format_progress(self) -> str:
        """Return the current text of the progress message."""

    async def is_active(self) -> bool:
        """Return False if erasing the channel has invalidated this job."""
        return True

    def request_stop(self) -> bool:
        """Cancel the import. Return False if it is already committing and cannot be cancelled."""
        if self._can_stop:
            self._is_stop_requested = True
            if self._import_task:
                self._import_task.cancel()
        return self._can_stop

    async def run_import(self, view: discord.ui.View) -> None:
        """Import the messages while showing the progress with `view`, then report the outcome.

        Cancelling this coroutine means a shutdown. Unlike `request_stop`, it calls no outcome
        handler, so a history job keeps its checkpoint and resumes after the restart.
        """
        progress_task = asyncio.create_task(self._run_progress_loop(view))
        self._import_task = import_task = asyncio.create_task(self._import_messages())
        if self._is_stop_requested:
            import_task.cancel()
        try:
            await asyncio.gather(import_task, return_exceptions=True)
        finally:
            progress_task.cancel()
            self.is_finished = True
        if import_task.cancelled():
            await self._handle_stop()
        elif isinstance(error := import_task.exception(), Exception):
            await self._handle_failure(error)
        else:
            await self._handle_success()

    @abstractmethod
    async def _import_messages(self) -> None: ...

    @abstractmethod
    async def _handle_success(self) -> None: ...

    @abstractmethod
    async def _handle_stop(self) -> None: ...

    @abstractmethod
    async def _handle_failure(self, error: Exception) -> None: ...

    async def _show_progress(self, view: discord.ui.View) -> None:
        await self._progress_message.show_progress(self.format_progress(), view)

    async def _run_progress_loop(self, view: discord.ui.View) -> None:
        interval = _INITIAL_UPDATE_INTERVAL_SECONDS
        while True:
            await self._show_progress(view)
            await asyncio.sleep(interval)
            interval = min(interval * 1.2, _MAX_UPDATE_INTERVAL_SECONDS)


class HistoryTrainJob(TrainJob):
    """Presents a BackfillRunner, which reads a channel's history."""

    def __init__(
        self,
        runner: BackfillRunner,
        progress_message: ProgressMessage,
        build_read_on_view: Callable[[BackfillJob], discord.ui.View],
    ) -> None:
        super().__init__(runner.job.started_at, progress_message)
        self.chain_id = runner.job.chain_id
        self._build_read_on_view = build_read_on_view
        self._runner = runner
        self._progress_bar = ProgressBar(self._fraction)

    @property
    def _fraction(self) -> float:
        return self._runner.job.counts.total / self._runner.job.message_limit

    def format_progress(self) -> str:
        job = self._runner.job
        return (
            f"{format_learning_notice(self.chain_id)}\n"
            f"{self._progress_bar.format_progress(self._fraction)}\n"
            f"Reading history: {job.counts.total:,} of up to {job.message_limit:,} messages."
        )

    async def is_active(self) -> bool:
        return await self._runner.is_active()

    async def _import_messages(self) -> None:
        await self._runner.read_history(lambda: self._progress_message.message_id)

    async def _handle_success(self) -> None:
        await self._finish_job("Finished reading history")

    async def _handle_stop(self) -> None:
        await self._finish_job("Stopped, keeping what was read")

    async def _handle_failure(self, error: Exception) -> None:
        cause = describe_failure(error)
        if self._runner.job.counts.total:
            await self._finish_job(f"{cause}\nI kept what I had read")
        else:
            await self._finish_job(f"I could not read its history. {cause}", show_counts=False)
            await self._progress_message.send_ephemeral(cause)

    async def _finish_job(self, outcome: str, *, show_counts: bool = True) -> None:
        if not await self._runner.finish_job():
            await self._progress_message.show_result(
                f"Stopped, because <#{self.chain_id}> has been forgotten."
            )
            return
        job, view = self._runner.job, None
        counts = f": {job.counts}." if show_counts else ""
        content = f"{format_learning_notice(self.chain_id)}\n{outcome}{counts}"
        if self._runner.has_unread_history:
            limit = format_count(job.message_limit, "message")
            content += f"\nReached the limit of {limit}. Older messages are unread."
            view = self._build_read_on_view(job)
        await self._progress_message.show_result(content, view)


class UploadTrainJob(TrainJob):
    """Imports an uploaded file. Learning is turned on only once the whole file is stored."""

    def __init__(
        self,
        interaction: Interaction,
        request: UploadRequest,
        attachment: discord.Attachment,
        limiter: GuildLimiter,
        progress_message: ProgressMessage,
    ) -> None:
        super().__init__(request.timestamp, progress_message)
        self.chain_id = request.ref.chain_id
        self._interaction = interaction
        self._request = request
        self._attachment = attachment
        self._limiter = limiter
        self._progress_bar = ProgressBar()
        self._fraction = 0.0
        self._counts = MessageCounts()

    def format_progress(self) -> str:
        return (
            f"Reading a file into <#{self.chain_id}>. Once it is stored, learning is on there."
            f" {OPT_OUT_NOTICE}\n{self._progress_bar.format_progress(self._fraction)}\n"
            f"{self._counts.total:,} messages so far."
        )

    async def run_import(self, view: discord.ui.View) -> None:
        try:
            await super().run_import(view)
        except asyncio.CancelledError:
            # An upload cannot resume after a shutdown, so ask the user to repeat it.
            if self._can_stop and self._import_task and self._import_task.cancelled():
                notice = f"I had to restart. {_NOT_STORED_NOTICE} Run /train with it again."
                with suppress(TimeoutError):
                    await asyncio.wait_for(
                        self._progress_message.show_result(notice), _SHUTDOWN_NOTICE_TIMEOUT_SECONDS
                    )
            raise

    async def _import_messages(self) -> None:
        async with self._limiter.acquire_slot(get_guild_id(self._interaction)):
            data = await self._download_attachment()
            stream = io.BytesIO(data)
            parsed_file = await asyncio.to_thread(parse_file, stream, self._attachment.filename)
            self._progress_bar = ProgressBar()  # Excludes the download from the measured rate.

            def on_progress(counts: MessageCounts) -> None:
                self._counts, self._fraction = counts, stream.tell() / len(data)

            def on_commit() -> None:
                self._can_stop = False

            thread_id = await self._resolve_thread_id(parsed_file)
            self._counts = await self._interaction.client.services.uploads.import_upload(
                self._request, parsed_file, thread_id, on_progress, on_commit
            )

    async def _download_attachment(self) -> bytes:
        try:
            return await retry_request(self._attachment.read)
        except discord.HTTPException:
            raise BadInputError("Discord no longer has that file. Upload it again.") from None

    async def _resolve_thread_id(self, parsed_file: ParsedFile) -> int | None:
        """Return the public thread that `parsed_file` names, if it exists in this channel."""
        command_ref = self._request.ref
        file_ref = resolve_destination(parsed_file, command_ref.chain_id, command_ref.guild_id)
        if file_ref.thread_id is not None and file_ref.chain_id == command_ref.chain_id:
            with suppress(*REQUEST_ERRORS):
                thread = await shield_request(
                    self._interaction.client.fetch_channel(file_ref.thread_id)
                )
                if isinstance(thread, discord.Thread) and to_channel_ref(thread) == file_ref:
                    return file_ref.thread_id
        return None

    async def _handle_success(self) -> None:
        await self._progress_message.show_result(
            f"{format_learning_notice(self.chain_id)}\nFinished reading the file: {self._counts}."
        )

    async def _handle_stop(self) -> None:
        await self._progress_message.show_result(f"Stopped. {_NOT_STORED_NOTICE}")

    async def _handle_failure(self, error: Exception) -> None:
        cause = await format_user_error(self._interaction, error)
        is_sent = await self._progress_message.send_ephemeral(
            f"{cause} {_NOT_STORED_NOTICE}", delete_public=True
        )
        if not is_sent:
            await self._progress_message.show_result(
                f"{_NOT_STORED_NOTICE} Run /train with it again to see why."
            )
