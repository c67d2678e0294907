"""Fixtures that run the real bot on a temporary database, with simcord simulating Discord.

    async def test_something(channel, moderator, member):
        await moderator.slash(channel, "train")
        await member.send(channel, "hello there")

`env.bot` is the running bot and `services` is its service container. `await restart_bot()`
replaces both. The `services` fixture is then stale, so use `env.bot.services`.
"""

from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

import discord
import pytest
import simcord

from bot import snowflakes
from bot.runtime.client import Mynah
from bot.services.container import open_services
from bot.services.history import budget
from bot.settings import Settings


@pytest.fixture
def settings(tmp_path):
    return Settings(database_path=tmp_path / "mynah.db", shard_count=1)


@pytest.fixture
async def create_bot(settings):
    async with AsyncExitStack() as stack:

        async def create_bot():
            services_context = open_services(settings.database_path, settings.memory_budget_mb)
            return Mynah(await stack.enter_async_context(services_context), settings)

        yield create_bot


@pytest.fixture
async def env(create_bot, monkeypatch):
    env = simcord.Env(await create_bot(), settle_timeout=15)
    # simcord's clock is frozen at a past date. Make it follow real time and make the bot read it,
    # so that ids and the bot's timestamps are ordered and `env.advance_time` advances both.
    clock = env.backend.clock
    monkeypatch.setattr(clock, "now", lambda: datetime.now(UTC) + timedelta(seconds=clock.elapsed))
    monkeypatch.setattr(snowflakes, "from_current_time", env.backend.snowflake)
    # simcord cannot settle while a task waits for a future that a timer resolves.
    monkeypatch.setattr(budget, "WINDOW_SECONDS", 0)
    await env.start()
    try:
        yield env
    finally:
        await env.shutdown()
    env._raise_errors_since(env._errors_acknowledged)


@pytest.fixture
def restart_bot(env, create_bot):
    async def restart_bot():
        await env.restart_bot(await create_bot())

    return restart_bot


@pytest.fixture
def services(env):
    return env.bot.services


@pytest.fixture
async def guild(env):
    guild = env.create_guild()
    await env.settle()
    return guild


@pytest.fixture
async def channel(env, guild):
    channel = guild.create_text_channel("general")
    await env.settle()
    return channel


@pytest.fixture
async def member(env, guild):
    return guild.add_member(env.create_user("member"))


@pytest.fixture
async def moderator(env, guild):
    """A member whose only extra permission is Manage Messages."""
    return _create_member(env, guild, "moderator", manage_messages=True)


@pytest.fixture
async def manager(env, guild):
    """A moderator who also has Manage Server."""
    return _create_member(env, guild, "manager", manage_messages=True, manage_guild=True)


def _create_member(env, guild, name, **permissions):
    role = guild.create_role(name, permissions=discord.Permissions(**permissions))
    return guild.add_member(env.create_user(name), roles=[role])
