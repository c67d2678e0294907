"""Startup and graceful shutdown of the database, the services and the Discord client."""

import asyncio
import gc
import logging
from collections.abc import Coroutine
from contextlib import suppress

from bot import health
from bot.runtime import login
from bot.runtime.client import Mynah
from bot.services.container import open_services
from bot.settings import Settings
from bot.storage.database import Database, validate_database
from bot.storage.locks import lock_shards

log = logging.getLogger(__name__)

# These leave the write queue time to finish before the process's shutdown deadline.
_IN_FLIGHT_TIMEOUT_SECONDS = 2
_CLOSE_TIMEOUT_SECONDS = 1
_FILE_CHECK_INTERVAL_SECONDS = 0.25


async def serve_until_stopped(settings: Settings, stop_event: asyncio.Event) -> None:
    """Run the bot until `stop_event` is set or the connection fails permanently."""
    token = login.validate_token(settings.token)
    path, key = settings.database_path, settings.database_key
    await _run_until_stopped(stop_event, validate_database(path, key))
    if stop_event.is_set():
        return
    with lock_shards(path, settings.shard_count, settings.shard_ids):
        async with open_services(
            path,
            settings.memory_budget_mb,
            key=key,
            storage_limit_mb=settings.server_storage_limit_mb,
        ) as services:
            bot = Mynah(services, settings)
            heartbeat_task = asyncio.create_task(health.run_heartbeat(settings, bot.is_connected))
            try:
                await _run_until_stopped(
                    stop_event, _run_client(bot, token), _watch_database_file(services.database)
                )
            finally:
                heartbeat_task.cancel()
                await _close_client(bot)
    log.info("Stopped.")


async def _watch_database_file(database: Database) -> None:
    """Raise StorageError when the file is replaced, because writes to the old one would be lost."""
    while True:
        await asyncio.sleep(_FILE_CHECK_INTERVAL_SECONDS)
        database.require_same_file()


async def _run_client(bot: Mynah, token: str) -> None:
    backoff = login.LoginBackoff(bot.settings)
    if delay_seconds := backoff.get_remaining_delay():
        log.warning(
            "Waiting %.0f s after repeated starts, since too many logins reset the token."
            " `mynah doctor` looks for the cause.",
            delay_seconds,
        )
        await asyncio.sleep(delay_seconds)

    @bot.listen()
    async def on_ready() -> None:
        backoff.record_success(bot.shard_count or 1)
        log.info("Ready as %s. Servers: %d.", bot.user, len(bot.guilds))

    backoff.record_start()
    try:
        with login.translate_login_errors():
            await bot.login(token)
            assert bot.application_id is not None
            log.info("Invite the bot: %s", login.build_invite_url(bot.application_id))
            if bot.settings.database_key is None:
                log.info("The database is not encrypted. `mynah encrypt` converts it.")
            # The objects loaded so far live until exit. Excluding them from garbage collection
            # shortens its pauses. Guilds and corpora, which must stay collectable, load later.
            gc.freeze()
            await bot.connect()
    except Exception:
        backoff.record_failure()
        raise


async def _run_until_stopped(
    stop_event: asyncio.Event, *coroutines: Coroutine[None, None, None]
) -> None:
    """Run `coroutines` until one of them ends or `stop_event` is set, then cancel the others."""
    tasks = [asyncio.create_task(coroutine) for coroutine in (*coroutines, stop_event.wait())]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    # Cancel repeatedly, because discord.py swallows a cancellation while it reconnects.
    while running_tasks := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running_tasks, timeout=0.25)
    for task in tasks:
        if not task.cancelled():
            task.result()


async def _close_client(bot: Mynah) -> None:
    if bot.in_flight_tasks:
        await asyncio.wait(bot.in_flight_tasks, timeout=_IN_FLIGHT_TIMEOUT_SECONDS)
    # On a dead connection, the gateway's close handshake blocks for 30 s. Before the first login,
    # discord.py's close() raises AttributeError for a queue that it has not created yet.
    with suppress(TimeoutError, AttributeError, asyncio.CancelledError):
        await asyncio.wait_for(bot.close(), _CLOSE_TIMEOUT_SECONDS)
    await bot.http.close()
