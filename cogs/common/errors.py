"""Formats exceptions for users and for the log."""

import asyncio
import logging
from collections.abc import Callable

import aiohttp
import discord
from discord import app_commands

from bot.errors import MynahError, StorageError
from bot.runtime.logs import format_traceback
from bot.text.sanitization import MAX_MESSAGE_LENGTH, escape_text
from cogs.common.converters import Interaction

log = logging.getLogger(__name__)

# The exceptions that a request to Discord can raise.
REQUEST_ERRORS = (discord.HTTPException, aiohttp.ClientError, OSError)

_INTERNAL_ERROR = (
    "Something went wrong on my side. Try again, and if it keeps happening, see /help."
)
_STALE_COMMAND_ERROR = "That command has changed. Restart Discord, then try again."
_MESSAGES_BY_ERROR_CODE = {
    200000: "This server's AutoMod blocked my answer. Try again for a different one,"
    " or ask a moderator to check the AutoMod rules.",
    240000: "Discord's link filter blocked my answer. Try again for a different one.",
    50001: "I cannot see that channel. Ask a moderator to give me View Channel there.",
    50013: "I lack a permission for that. Ask a moderator to check my role in this channel.",
}
# Escaping can double the length of a text.
_MAX_ERROR_LENGTH = MAX_MESSAGE_LENGTH // 2


async def format_user_error(interaction: Interaction, error: Exception) -> str:
    """Return a message that gives the cause of `error` and the next step, and is safe to post.

    Storage errors and unexpected errors are also logged, because the operator must fix them.
    """
    if isinstance(error, StorageError):
        log.error("%s", error)
        return escape_text(f"{error} Tell whoever runs this bot."[:_MAX_ERROR_LENGTH])
    if isinstance(error, MynahError):
        return escape_text(await _mask_blocked_words(interaction, str(error)[:_MAX_ERROR_LENGTH]))
    if isinstance(error, app_commands.CommandNotFound | app_commands.CommandSignatureMismatch):
        return _STALE_COMMAND_ERROR
    if isinstance(error, app_commands.TransformerError):
        return "I could not use one of those options. Pick it from Discord's list and try again."
    if isinstance(error, discord.HTTPException):
        if error.code in _MESSAGES_BY_ERROR_CODE:
            return _MESSAGES_BY_ERROR_CODE[error.code]
        if error.status >= 500:
            return "Discord is having trouble. Try again in a moment."
    log_unexpected_error(error)
    return _INTERNAL_ERROR


def format_log_error(error: BaseException) -> str:
    """Return the type and HTTP status of `error`. Its message is omitted: it can quote chat."""
    if isinstance(error, discord.HTTPException):
        return f"{type(error).__name__} {error.status}, code {error.code}"
    return type(error).__name__


def log_unexpected_error(error: BaseException) -> None:
    """Log the type and traceback of `error`, without its message."""
    log.error("Unexpected %s\n%s", format_log_error(error), format_traceback(error))


async def _mask_blocked_words(interaction: Interaction, text: str) -> str:
    """Mask the guild's blocked words in `text`, an error message that may echo user input."""
    moderation = interaction.client.services.moderation
    try:
        is_blocked = await moderation.get_blocked_word_matcher(interaction.guild_id)
    except StorageError as error:
        return str(error)
    return await asyncio.to_thread(_mask_matches, text, is_blocked)


def _mask_matches(text: str, is_blocked: Callable[[str], bool]) -> str:
    if not is_blocked(text):
        return text
    words: list[str] = []
    for word in text.split(" "):
        words.append(word)
        # The shortest blocked suffix of `words` is the word or phrase that `word` completes.
        for start in reversed(range(len(words)) if is_blocked(" ".join(words)) else ()):
            if is_blocked(" ".join(words[start:])):
                words[start:] = ["■■■"]
                break
    return " ".join(words)
