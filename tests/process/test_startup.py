import signal
import socket
import sqlite3
from contextlib import closing

import pytest

from bot.runtime.login import REQUIRED_PERMISSIONS
from bot.storage.database import open_database
from tests.loopback import BotProcess, wait_until


async def wait_for_startup_error(bot):
    """Assert that `bot` exits with code 2 and no traceback, and return its last output line."""
    assert await bot.wait_for_exit() == 2
    assert "Traceback" not in bot.output
    assert "Unclosed" not in bot.output
    return bot.output.splitlines()[-1]


async def test_the_bot_starts_stops_and_syncs_only_changed_commands(
    server, spawn_process, execute_sql, database_path
):
    bot = await spawn_process()
    await wait_until(lambda: server.gateway.sessions)
    assert f"client_id={server.application_id}" in bot.output
    assert f"permissions={REQUIRED_PERMISSIONS.value}" in bot.output
    assert database_path.stat().st_mode & 0o777 == 0o600
    assert await bot.stop(signal.SIGTERM) == 0
    assert len(server.command_syncs) == 1
    assert "WARNING" not in bot.output

    bot.start()
    await bot.wait_for_output("Invite")
    assert await bot.stop(signal.SIGINT) == 0
    assert "Traceback" not in bot.output
    assert len(server.command_syncs) == 1

    # Simulate a database whose commands were synced by another release.
    execute_sql("UPDATE facts SET value = 0 WHERE name = 'commands'")
    bot.start()
    await bot.wait_for_output("Invite")
    assert len(server.command_syncs) == 2


@pytest.mark.parametrize("route", ["GET /users/@me", "PUT /applications/*/commands"])
async def test_signal_stops_blocked_startup(server, spawn_process, route):
    fault = server.faults.block_response(route)
    bot = await spawn_process()
    await fault.wait_for_request()
    bot.send_signal(signal.SIGINT)
    assert await bot.stop() == 0
    assert "Traceback" not in bot.output


async def test_signal_stops_reconnecting_bot(server, spawn_process):
    bot = await spawn_process()
    await wait_until(lambda: server.gateway.sessions)
    [first_connection] = server.gateway.connections
    server.gateway.accepting.clear()
    server.gateway.drop_connections()
    await wait_until(lambda: server.gateway.connections - {first_connection})
    assert await bot.stop() == 0
    assert "Traceback" not in bot.output


async def test_invalid_token_is_reported_and_repeated_failures_back_off(server, spawn_process):
    bot = await spawn_process(DISCORD_TOKEN="mistaken")
    assert "does not accept DISCORD_TOKEN" in await wait_for_startup_error(bot)
    assert len(bot.output.splitlines()) == 1
    bot.start()
    await wait_for_startup_error(bot)
    assert "Waiting" not in bot.output

    request_count = len(server.requests)
    bot.start()
    await bot.wait_for_output("Waiting")
    assert await bot.stop() == 0
    assert len(server.requests) == request_count

    valid_token_bot = await spawn_process()
    await valid_token_bot.wait_for_output("Invite")
    assert "Waiting" not in valid_token_bot.output


@pytest.mark.parametrize(
    ("close_code", "hint"),
    [(4004, "Reset Token"), (4014, "Message Content"), (4011, "SHARD_COUNT")],
)
async def test_gateway_rejection_is_reported_and_not_retried(
    server, spawn_process, close_code, hint
):
    server.gateway.rejection_code = close_code
    assert hint in await wait_for_startup_error(await spawn_process())
    assert server.gateway.identified_shards == [0]


async def test_connection_failure_is_reported(server, spawn_process):
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        server.port = non_listening_socket.getsockname()[1]
        assert "cannot be reached" in await wait_for_startup_error(await spawn_process())


async def test_database_of_another_application_is_rejected_before_any_deletion(
    server, spawn_process, database_path, execute_sql
):
    async with open_database(database_path):
        execute_sql("INSERT INTO facts VALUES ('application', 42)")
        execute_sql("INSERT INTO guilds VALUES (7)")
    original_bytes = database_path.read_bytes()
    assert "belongs to Discord application 42" in await wait_for_startup_error(
        await spawn_process()
    )
    assert database_path.read_bytes() == original_bytes
    assert not server.command_syncs
    assert not server.gateway.identified_shards


def read_files(directory):
    return {file: file.read_bytes() for file in directory.iterdir()}


def corrupt_last_page(path):
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)


def set_newer_format_version(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 999")


def create_foreign_database(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    ("corrupt_database", "expected_error"),
    [
        (corrupt_last_page, "corrupt"),
        (lambda path: path.write_text("my notes " * 100), "not a database"),
        (set_newer_format_version, "newer release"),
        (create_foreign_database, "another program"),
    ],
)
async def test_unusable_database_is_rejected_and_not_modified(
    server, spawn_process, database_path, corrupt_database, expected_error
):
    async with open_database(database_path):
        pass
    corrupt_database(database_path)
    original_files = read_files(database_path.parent)
    assert expected_error in await wait_for_startup_error(await spawn_process())
    assert read_files(database_path.parent) == original_files
    assert not server.requests


async def test_unwritable_database_is_reported(spawn_process, tmp_path):
    (tmp_path / "data").write_text("a file where the directory should be")
    assert "cannot be written" in await wait_for_startup_error(await spawn_process())


@pytest.mark.parametrize("key", [None, "another key"])
async def test_missing_or_wrong_key_is_reported_before_login(
    server, spawn_process, database_path, key
):
    async with open_database(database_path, key="the key"):
        pass
    original_files = read_files(database_path.parent)
    bot = await spawn_process(DATABASE_KEY=key)
    assert "DATABASE_KEY is not" in await wait_for_startup_error(bot)
    assert read_files(database_path.parent) == original_files
    assert not server.requests


async def test_second_process_exits_until_the_first_is_killed(server, spawn_process):
    first_bot = await spawn_process()
    await wait_until(lambda: server.gateway.sessions)
    request_count = len(server.requests)
    second_bot = await spawn_process(SHARD_COUNT=2, SHARD_IDS=1)
    assert "Another Mynah process" in await wait_for_startup_error(second_bot)
    assert len(server.requests) == request_count
    await first_bot.kill()
    second_bot.start()
    await second_bot.wait_for_output("Invite")


# Blocks the event loop or a worker thread forever, in place of the gateway connection.
BLOCKING_SCRIPT = """
import asyncio, threading
from bot.cli import main
from bot.runtime import client, process
def block():
    print("Blocked")
    threading.Event().wait()
async def connect(bot):
    {statement}
client.Mynah.connect, process._SHUTDOWN_TIMEOUT_SECONDS = connect, 0.2
main()
"""


@pytest.mark.parametrize("statement", ["block()", "await asyncio.to_thread(block)"])
async def test_sigterm_ends_a_blocked_process(server, statement):
    program = ("-c", BLOCKING_SCRIPT.format(statement=statement))
    async with BotProcess(server, program=program) as bot:
        await bot.wait_for_output("Blocked")
        assert await bot.stop() == 0
