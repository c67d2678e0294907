"""Responds to interactions and autocomplete requests within Discord's 3-second deadline."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import discord
from discord.app_commands import Choice

from bot.errors import MynahError
from bot.text.sanitization import MAX_MESSAGE_LENGTH
from cogs.common.converters import Interaction
from cogs.common.errors import (
    REQUEST_ERRORS,
    format_log_error,
    format_user_error,
    log_unexpected_error,
)

log = logging.getLogger(__name__)

DEFER_AFTER_SECONDS = 0.15
AUTOCOMPLETE_TIMEOUT_SECONDS = 1.5

# Discord's JSON error codes.
_UNKNOWN_INTERACTION = 10062
_ALREADY_ACKNOWLEDGED = 40060

# Discord's limits on an autocomplete response.
_MAX_CHOICES = 25
_MAX_CHOICE_LENGTH = 100


class Responder:
    """Sends the response to one interaction, whether or not it has been deferred.

    Deferring posts a "thinking" placeholder message, unless `in_place` is true.
    """

    def __init__(self, interaction: Interaction, *, private: bool, in_place: bool) -> None:
        self.private = private
        """Whether messages are ephemeral. It may be changed at any time before sending."""
        self._interaction = interaction
        self._in_place = in_place
        self._is_acknowledged = interaction.response.is_done()
        self._has_deferred = False
        self._placeholder_is_private: bool | None = None  # None while there is no placeholder.
        self._lock = asyncio.Lock()

    async def send_message(
        self, content: str, *, view: discord.ui.View | None = None, file: discord.File | None = None
    ) -> None:
        """Send `content` as the interaction's original response, or else as a follow-up."""
        options: dict[str, Any] = {"ephemeral": self.private, "suppress_embeds": True}
        if view is not None:
            options["view"] = view
        if file is not None:
            options["file"] = file
        interaction = self._interaction
        async with self._lock:
            if not self._is_acknowledged:
                is_sent = await self._send_initial_response(
                    interaction.response.send_message(content, **options)
                )
                if is_sent or not self._has_deferred:
                    self._placeholder_is_private = None
                    return
            # An edit cannot change the ephemeral flag, so reuse the placeholder only if it matches.
            if self._placeholder_is_private == self.private:
                await interaction.edit_original_response(
                    content=content, view=view, attachments=[file] if file else []
                )
            else:
                if self._placeholder_is_private is not None:
                    await self._delete_placeholder()
                await interaction.followup.send(content, **options)
            self._placeholder_is_private = None

    async def send_lines(self, lines: Sequence[str], separator: str = "\n") -> None:
        """Send `lines` in as few messages as Discord's length limit allows."""
        content = lines[0]
        for line in lines[1:]:
            if len(content) + len(separator) + len(line) > MAX_MESSAGE_LENGTH:
                await self.send_message(content)
                content = line
            else:
                content += separator + line
        await self.send_message(content)

    async def edit_message(self, content: str, *, view: discord.ui.View | None = None) -> None:
        """Edit the message whose button was clicked. Requires `in_place=True`."""
        response = self._interaction.response
        async with self._lock:
            if self._is_acknowledged or not await self._send_initial_response(
                response.edit_message(content=content, view=view)
            ):
                await self._interaction.edit_original_response(content=content, view=view)

    async def defer_response(self) -> None:
        """Acknowledge the interaction now, unless it is already acknowledged."""
        async with self._lock:
            if self._is_acknowledged:
                return
            # Set these first: Discord may apply the request even if its HTTP response is lost.
            self._has_deferred = True
            self._placeholder_is_private = None if self._in_place else self.private
            await self._send_initial_response(
                self._interaction.response.defer(
                    ephemeral=self.private, thinking=not self._in_place
                )
            )

    async def _send_initial_response(self, request: Awaitable[object]) -> bool:
        """Await `request`, and return False if the interaction was already acknowledged.

        That happens when an earlier attempt reached Discord but its HTTP response was lost.
        """
        is_first = True
        try:
            await request
        except discord.HTTPException as error:
            if error.code != _ALREADY_ACKNOWLEDGED:
                raise
            is_first = False
        self._is_acknowledged = True
        return is_first

    async def _delete_placeholder(self) -> None:
        # Discord treats a follow-up as an edit of an unedited placeholder, even a deleted one.
        with suppress(discord.NotFound):
            await self._interaction.edit_original_response(content="…")
            await self._interaction.delete_original_response()
        self._placeholder_is_private = None


@asynccontextmanager
async def open_responder(
    interaction: Interaction, *, private: bool = False, in_place: bool = False
) -> AsyncIterator[Responder]:
    """Yield a Responder for `interaction`. Wrap the whole of a command or button callback in it.

    The response is deferred after DEFER_AFTER_SECONDS, and any exception in the block becomes an
    ephemeral error message. `private` makes the result ephemeral too. Set `in_place` for a button
    that edits its own message and therefore needs no placeholder.
    """
    responder = Responder(interaction, private=private, in_place=in_place)
    defer_task = asyncio.create_task(_defer_after_delay(responder))
    interaction.client.register_in_flight_task()
    try:
        yield responder
    except Exception as error:
        await _send_error(interaction, responder, error)
    finally:
        defer_task.cancel()


async def _defer_after_delay(responder: Responder) -> None:
    await asyncio.sleep(DEFER_AFTER_SECONDS)
    # If this fails, the result is sent as the initial response, which raises any persistent error.
    with suppress(*REQUEST_ERRORS):
        await responder.defer_response()


async def _send_error(interaction: Interaction, responder: Responder, error: Exception) -> None:
    if isinstance(error, discord.NotFound) and error.code == _UNKNOWN_INTERACTION:
        log.warning("An interaction expired before it could be acknowledged.")
        return
    responder.private = True
    try:
        await responder.send_message(await format_user_error(interaction, error))
    except REQUEST_ERRORS as send_error:
        log.warning("An error message could not be sent (%s).", format_log_error(send_error))


async def build_choices(suggestions: Awaitable[Sequence[str]]) -> list[Choice[str]]:
    """Await `suggestions` and convert them to choices, or return [] on an error or a timeout.

    Autocomplete can neither defer nor show an error. The timeout does not cancel the loading of a
    chain, so a later keystroke can use it.
    """
    try:
        async with asyncio.timeout(AUTOCOMPLETE_TIMEOUT_SECONDS):
            texts = await suggestions
    except TimeoutError, MynahError, discord.HTTPException:
        return []
    except Exception as error:
        log_unexpected_error(error)
        return []
    valid_texts = [text for text in texts if 0 < len(text) <= _MAX_CHOICE_LENGTH]
    return [Choice(name=text, value=text) for text in valid_texts[:_MAX_CHOICES]]
