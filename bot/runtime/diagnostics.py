"""The checks of `mynah doctor`. They modify nothing and use none of the daily gateway logins."""

import asyncio
import shutil
from pathlib import Path
from typing import Literal, NamedTuple

import discord

from bot.errors import MynahError
from bot.runtime import login
from bot.settings import Settings
from bot.storage import database, files, metadata

_LOGIN_TIMEOUT_SECONDS = 20
_MIN_FREE_BYTES = 50 * 2**20
_INTENT_REVIEW_USER_COUNT = 10_000
_INTENT_REVIEW_WARNING_COUNT = 8_000


class CheckResult(NamedTuple):
    name: str
    status: Literal["ok", "note", "FAIL"]  # A note is advice: the bot can run.
    detail: str

    @property
    def is_failure(self) -> bool:
        return self.status == "FAIL"


async def run_diagnostics(settings: Settings) -> list[CheckResult]:
    try:
        application, member_count = await _fetch_application(settings.token)
    except MynahError as error:
        application_id = None
        results = [
            CheckResult("Token", "FAIL", str(error)),
            CheckResult(
                "Intent", "FAIL", "Not checked, since that needs the token and the network."
            ),
        ]
    else:
        application_id = application.id
        invite_url = login.build_invite_url(application.id)
        results = [
            CheckResult("Token", "ok", f"Accepted. Invite the bot: {invite_url}"),
            _check_intent(application),
            _check_intent_review(application, member_count),
            _check_public_bot(application),
            *_check_interactions_endpoint(application),
        ]
    path, key = settings.database_path, settings.database_key
    return [
        *results,
        await _check_database(path, key, application_id),
        _check_encryption(path, key),
        _check_free_space(path),
    ]


async def _fetch_application(token: str | None) -> tuple[discord.AppInfo, int]:
    """Return the application, and the sum of its guilds' member counts up to the review limit."""
    with login.translate_login_errors():
        async with (
            discord.Client(intents=discord.Intents(guilds=True)) as client,
            asyncio.timeout(_LOGIN_TIMEOUT_SECONDS),
        ):
            await client.login(login.validate_token(token))
            assert client.application is not None
            member_count = 0
            async for guild in client.fetch_guilds(limit=None):
                member_count += guild.approximate_member_count or 0
                if member_count >= _INTENT_REVIEW_USER_COUNT:
                    break
            return client.application, member_count


def _check_intent(application: discord.AppInfo) -> CheckResult:
    flags = application.flags
    if flags.gateway_message_content or flags.gateway_message_content_limited:
        return CheckResult("Intent", "ok", "Message Content is on.")
    return CheckResult("Intent", "FAIL", login.MISSING_INTENT_MESSAGE)


def _check_intent_review(application: discord.AppInfo, member_count: int) -> CheckResult:
    """`member_count` counts a user once per guild, so it can exceed Discord's own count."""
    if application.flags.gateway_message_content:
        return CheckResult("Review", "ok", "Discord has approved the intent. Reapply each year.")
    quantifier = "at least" if member_count >= _INTENT_REVIEW_USER_COUNT else "about"
    detail = (
        f"The bot's servers have {quantifier} {member_count:,} members."
        f" Discord reviews the Message Content intent from {_INTENT_REVIEW_USER_COUNT:,} users."
    )
    if member_count < _INTENT_REVIEW_WARNING_COUNT:
        return CheckResult("Review", "ok", detail)
    hint = "When Discord asks, apply in the Developer Portal within 90 days, or learning stops."
    return CheckResult("Review", "note", f"{detail} {hint}")


def _check_public_bot(application: discord.AppInfo) -> CheckResult:
    if not application.bot_public:
        return CheckResult("Access", "ok", "Public Bot is off, so only you can add the bot.")
    return CheckResult(
        "Access",
        "note",
        "Public Bot is on, so anyone can add the bot and store messages on this machine. To stop"
        " that, set Install Link to None in the Developer Portal, then turn Public Bot off.",
    )


def _check_interactions_endpoint(application: discord.AppInfo) -> list[CheckResult]:
    """Return a failure if Discord sends interactions to a URL instead of the gateway."""
    if not application.interactions_endpoint_url:
        return []
    hint = "They are sent elsewhere. Clear the Interactions Endpoint URL in the Developer Portal."
    return [CheckResult("Commands", "FAIL", hint)]


async def _check_database(path: Path, key: str | None, application_id: int | None) -> CheckResult:
    try:
        database.require_writable(path)
        if not database.is_database_present(path):
            return CheckResult("Database", "ok", f"None yet. The bot will create {path}.")
        async with database.open_validated(path, key) as db:
            if application_id is not None and await database.read_format_version(db):
                await metadata.check_application(db, application_id)
    except MynahError as error:
        return CheckResult("Database", "FAIL", str(error))
    return CheckResult("Database", "ok", f"{path} is sound.")


def _check_encryption(path: Path, key: str | None) -> CheckResult:
    """Report the file's state. `_check_database` reports a `key` that does not match it."""
    if files.is_encrypted(path):
        return CheckResult("Encryption", "ok", "The database is encrypted.")
    if database.is_database_present(path):
        hint = "Stop the bot and run `mynah encrypt`."
    elif key is None:
        hint = "Set DATABASE_KEY to the output of `openssl rand -hex 32`."
    else:
        return CheckResult("Encryption", "ok", "The database will be encrypted with DATABASE_KEY.")
    detail = f"Off. Discord's Developer Terms require encryption at rest. {hint}"
    return CheckResult("Encryption", "note", detail)


def _check_free_space(path: Path) -> CheckResult:
    free_bytes = shutil.disk_usage(database.find_existing_ancestor(path)).free
    detail = f"{free_bytes // 2**20:,} MB free."
    if free_bytes < _MIN_FREE_BYTES:
        hint = f"Free some space: learning needs {_MIN_FREE_BYTES // 2**20} MB."
        return CheckResult("Disk", "FAIL", f"{detail} {hint}")
    database_bytes = path.stat().st_size if database.is_database_present(path) else 0
    if free_bytes < _MIN_FREE_BYTES + database_bytes:
        hint = f"Upgrading, encrypting or restoring needs {database_bytes // 2**20:,} MB more."
        return CheckResult("Disk", "note", f"{detail} {hint}")
    return CheckResult("Disk", "ok", detail)
