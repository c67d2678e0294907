"""Fixtures that run the real bot process against the loopback server.

async def test_empty_channel_stores_nothing(server, channel, launch_bot, execute_sql):
    bot = await launch_bot()
    await server.invoke_command(channel, "train").wait_for_response(containing="new")
    assert await bot.stop() == 0
    assert execute_sql("SELECT count(*) FROM messages") == [(0,)]
"""

from contextlib import AsyncExitStack

import pytest

from tests.loopback import BotProcess, LoopbackServer
from tests.process.helpers import query_database

pytest.importorskip("resource", reason="needs Unix signals and resource limits")


@pytest.fixture
async def server():
    async with LoopbackServer() as server:
        yield server


@pytest.fixture
def guild(server):
    return server.add_guild()


@pytest.fixture
def channel(server, guild):
    return server.add_channel(guild)


@pytest.fixture
def database_path(tmp_path):
    """The database path of the spawned processes, unless DATABASE_PATH is set."""
    return tmp_path / "data" / "mynah.db"


@pytest.fixture
async def spawn_process(server, tmp_path):
    """Start `mynah ARGUMENTS` with the environment `env`. It is killed when the test ends."""
    async with AsyncExitStack() as stack:

        async def spawn_process(*arguments, **env):
            process = BotProcess(server, *arguments, env=env, directory=tmp_path)
            return await stack.enter_async_context(process)

        yield spawn_process


@pytest.fixture
def launch_bot(spawn_process):
    """Start the bot and wait until it is ready."""

    async def launch_bot(**env):
        bot = await spawn_process(**env)
        await bot.wait_until_ready()
        return bot

    return launch_bot


@pytest.fixture
def run_cli(spawn_process):
    """Run `mynah ARGUMENTS` to completion, and return its exit code and output."""

    async def run_cli(*arguments, **env):
        process = await spawn_process(*arguments, **env)
        return await process.wait_for_exit(), process.output

    return run_cli


@pytest.fixture
def execute_sql(database_path):
    def execute_sql(sql, *parameters, path=database_path):
        return query_database(path, sql, parameters)

    return execute_sql
