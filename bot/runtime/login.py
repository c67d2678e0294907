"""Logging in to Discord: token validation, the invite URL, error messages and restart backoff."""

import hashlib
import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field

import aiohttp
import discord

from bot.errors import BadInputError, MynahError
from bot.settings import Settings

log = logging.getLogger(__name__)

REQUIRED_PERMISSIONS = discord.Permissions(
    view_channel=True,
    read_message_history=True,
    send_messages=True,
    send_messages_in_threads=True,
    embed_links=True,  # GIF replies.
    attach_files=True,  # Graphs and exports.
    connect=True,  # Discord requires it to read the message history of a voice channel.
)

SECONDS_PER_DAY = 86_400
# Each start logs in once per shard, so the backoff scales both limits by the shard count.
_DAILY_LOGIN_THRESHOLD = 300
_MAX_DELAY_SECONDS_PER_SHARD = 600

_BOT_PAGE = "your application's Bot page at https://discord.com/developers/applications"
_MISSING_TOKEN_MESSAGE = (
    f"DISCORD_TOKEN is not set. Get a token on {_BOT_PAGE}, and put it in .env."
)
_INVALID_TOKEN_MESSAGE = (
    f"Discord does not accept DISCORD_TOKEN. Press Reset Token on {_BOT_PAGE}, and use the new one."
)
MISSING_INTENT_MESSAGE = f"The Message Content intent is off. Turn it on, on {_BOT_PAGE}."
_MESSAGES_BY_CLOSE_CODE = {
    4004: _INVALID_TOKEN_MESSAGE,
    4010: "Discord refused these shards. Check SHARD_COUNT and SHARD_IDS.",
    4011: "The bot is in too many servers for its shards. Raise SHARD_COUNT, or leave it unset.",
}

# Mynah does not use voice, so disable the warnings about missing voice libraries.
discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


def build_invite_url(application_id: int) -> str:
    return discord.utils.oauth_url(application_id, permissions=REQUIRED_PERMISSIONS)


def validate_token(token: str | None) -> str:
    """Return `token`. Raise BadInputError if it is missing or is not a valid HTTP header value."""
    if not token:
        raise BadInputError(_MISSING_TOKEN_MESSAGE)
    if not (token.isascii() and token.isprintable()):
        raise BadInputError(_INVALID_TOKEN_MESSAGE)
    return token


@contextmanager
def translate_login_errors() -> Iterator[None]:
    """Raise a login or connection failure as a one-line MynahError that states the fix."""
    try:
        yield
    except discord.LoginFailure as error:
        raise BadInputError(_INVALID_TOKEN_MESSAGE) from error
    except discord.PrivilegedIntentsRequired as error:
        raise BadInputError(MISSING_INTENT_MESSAGE) from error
    except discord.ConnectionClosed as error:
        if error.code in _MESSAGES_BY_CLOSE_CODE:
            raise BadInputError(_MESSAGES_BY_CLOSE_CODE[error.code]) from error
        raise MynahError(
            f"Discord closed the connection with code {error.code}. Upgrade Mynah and try again."
        ) from error
    except discord.HTTPException as error:
        raise MynahError(
            f"Discord answered with HTTP {error.status}, code {error.code}. Try again later."
        ) from error
    except (discord.GatewayNotFound, aiohttp.ClientError, ConnectionError, TimeoutError) as error:
        raise MynahError(
            f"Discord cannot be reached ({str(error) or 'no answer'}). Check the network."
        ) from error


@dataclass
class _BackoffState:
    """The field names are the JSON keys of the state file."""

    token_digest: str
    shards: int = 1
    failures: int = 0  # Consecutive failed starts.
    starts: list[float] = field(default_factory=list)  # Unix times, oldest first.


class LoginBackoff:
    """Delays logins across process restarts, because 1,000 logins in a day reset the token.

    Each consecutive failure doubles the delay. A killed process records no failure, so after
    `_DAILY_LOGIN_THRESHOLD` logins in 24 hours every start gets the maximum delay.
    """

    def __init__(self, settings: Settings) -> None:
        self._state_path = settings.get_process_file("starts")
        # A new token probably fixes the failures, so the saved state applies to one token only.
        digest = hashlib.sha256(str(settings.token).encode(errors="replace")).hexdigest()[:8]
        self._state = _BackoffState(digest)
        with suppress(OSError, ValueError, TypeError):
            saved_state = _BackoffState(**json.loads(self._state_path.read_bytes()))
            if saved_state.token_digest == digest:
                self._state = saved_state
        self._state.shards = settings.shard_count or self._state.shards

    def get_remaining_delay(self) -> float:
        """Return the number of seconds to wait before logging in."""
        state = self._state
        recent_starts = self._get_recent_starts()
        if not recent_starts:
            return 0
        delay = _MAX_DELAY_SECONDS_PER_SHARD * state.shards
        if len(recent_starts) * state.shards < _DAILY_LOGIN_THRESHOLD:
            delay = min(delay, 2**state.failures if state.failures > 1 else 0)
        return max(0, delay - abs(time.time() - recent_starts[-1]))

    def record_start(self) -> None:
        self._state.starts = [*self._get_recent_starts(), time.time()]
        self._save_state()

    def record_success(self, shard_count: int) -> None:
        self._state.failures, self._state.shards = 0, shard_count
        self._save_state()

    def record_failure(self) -> None:
        self._state.failures += 1
        self._save_state()

    def _get_recent_starts(self) -> list[float]:
        return [start for start in self._state.starts if start > time.time() - SECONDS_PER_DAY]

    def _save_state(self) -> None:
        try:
            self._state_path.touch(mode=0o600)
            self._state_path.write_text(json.dumps(asdict(self._state)))
        except OSError as error:
            log.warning("Restarts cannot be paced: %s: %s.", self._state_path, error.strerror)
