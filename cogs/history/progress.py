"""The public message that shows the progress of a /train job, and its progress bar."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

import discord

from cogs.common.converters import Interaction
from cogs.common.errors import REQUEST_ERRORS
from cogs.history.api import get_retry_after, is_transient, retry_request, shield_request

log = logging.getLogger(__name__)

_BAR_LENGTH = 20
_SUPERSEDED_NOTICE = "/train goes on in a newer message."


class ProgressBar:
    """Estimates the completion time from the rate of progress since the bar was created.

    With `is_upper_bound`, the estimate is presented as the latest time.
    """

    def __init__(self, initial_fraction: float = 0.0, *, is_upper_bound: bool = True) -> None:
        self._qualifier = "at the latest" if is_upper_bound else "or so"
        self._initial_fraction = initial_fraction
        self._start_time = time.monotonic()

    def format_progress(self, fraction: float) -> str:
        """Return the bar and the estimate for `fraction`, which is from 0 to 1."""
        filled_length = int(fraction * _BAR_LENGTH)
        bar = f"`{'█' * filled_length}{'░' * (_BAR_LENGTH - filled_length)}` {int(fraction * 100)}%"
        if fraction <= self._initial_fraction:
            return f"{bar}, working out the time left"
        elapsed_seconds = max(time.monotonic() - self._start_time, 0.001)
        rate = (fraction - self._initial_fraction) / elapsed_seconds
        end_time = discord.utils.utcnow() + timedelta(seconds=(1 - fraction) / rate)
        return f"{bar}, done {discord.utils.format_dt(end_time, 'R')} {self._qualifier}"


class ProgressMessage:
    """The response to `interaction` while that can be edited, then a message in `channel`.

    A resumed job has no interaction, and passes the `message_id` from its checkpoint.
    """

    def __init__(
        self,
        channel: discord.PartialMessageable,
        interaction: Interaction | None = None,
        message_id: int | None = None,
    ) -> None:
        self.message_id = message_id
        self._channel = channel
        self._interaction = interaction
        self._is_forbidden = False
        self._retry_time = 0.0  # The `time.monotonic()` at which the last Retry-After ends.
        self._lock = asyncio.Lock()

    async def show_progress(self, content: str, view: discord.ui.View) -> None:
        """Try once to show `content`, unless Discord rejected the previous attempt."""
        # Discord bans an IP address that sends too many rejected requests.
        if self._is_forbidden or time.monotonic() < self._retry_time:
            return
        try:
            await shield_request(self._show_content(content, view))
        except REQUEST_ERRORS as error:
            self._retry_time = time.monotonic() + get_retry_after(error)

    async def show_result(self, content: str, view: discord.ui.View | None = None) -> None:
        """Show the final `content` and `view`, retrying transient failures."""
        await retry_request(lambda: shield_request(self._show_content(content, view)))

    async def send_ephemeral(self, content: str, *, delete_public: bool = False) -> bool:
        """Send `content` to the user who ran /train. Return False if that is no longer possible.

        With `delete_public`, delete the public response first.
        """
        async with self._lock:
            if self._interaction is None:
                return False
            try:
                if delete_public:
                    with suppress(discord.NotFound):
                        await self._interaction.delete_original_response()
                await self._interaction.followup.send(content, ephemeral=True, suppress_embeds=True)
            except REQUEST_ERRORS:
                return False
            return True

    async def _show_content(self, content: str, view: discord.ui.View | None) -> None:
        async with self._lock:
            if self._interaction is None:
                is_shown = await self._try_edit(content, view) or await self._try_post(
                    content, view
                )
            elif await self._try_edit_response(self._interaction, content, view):
                is_shown = True
            else:
                self._interaction = None
                is_shown = await self._try_post(content, view) or await self._try_edit(
                    content, view
                )
            if not is_shown and not self._is_forbidden:
                log.info("/train has no right to post its progress in %d.", self._channel.id)
            self._is_forbidden = not is_shown

    async def _try_edit_response(
        self, interaction: Interaction, content: str, view: discord.ui.View | None
    ) -> bool:
        if not interaction.is_expired():
            with _suppress_permanent_errors():
                response = await interaction.edit_original_response(content=content, view=view)
                self.message_id = response.id
                return True
        return False

    async def _try_edit(self, content: str, view: discord.ui.View | None) -> bool:
        if self.message_id is not None:
            with _suppress_permanent_errors():
                message = self._channel.get_partial_message(self.message_id)
                await message.edit(content=content, view=view)
                return True
        return False

    async def _try_post(self, content: str, view: discord.ui.View | None) -> bool:
        """Post a new message, and mark the previous one as superseded."""
        with _suppress_permanent_errors():
            message = await self._channel.send(content, view=view or discord.utils.MISSING)
            with suppress(*REQUEST_ERRORS):
                await self._try_edit(_SUPERSEDED_NOTICE, None)
            self.message_id = message.id
            return True
        return False


@contextmanager
def _suppress_permanent_errors() -> Iterator[None]:
    try:
        yield
    except discord.HTTPException as error:
        if is_transient(error):
            raise
