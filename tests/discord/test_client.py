import logging
from dataclasses import replace

import discord
import pytest

from bot.errors import StorageError
from bot.runtime.client import EXTENSIONS, Mynah


async def test_every_extension_loads_and_commands_are_guild_only(env):
    assert set(env.bot.extensions) == set(EXTENSIONS)
    for command in env.bot.tree.get_commands():
        payload = command.to_dict(env.bot.tree)
        assert (payload["contexts"], payload["integration_types"]) == ([0], [0])


async def test_client_uses_minimal_intents_and_caches_no_messages(env, channel, member, moderator):
    await member.send(channel, "!help")
    assert {name for name, is_enabled in env.bot.intents if is_enabled} == {
        "guilds",
        "guild_messages",
        "message_content",
    }
    assert env.bot.allowed_mentions.to_dict() == discord.AllowedMentions.none().to_dict()
    assert not env.bot.cached_messages
    assert len(channel.history()) == 1


@pytest.mark.parametrize(
    ("shard_ids", "expected"),
    [(None, [None, 3, 4, 5]), ((0,), [None, 3]), ((1, 2), [4, 5])],
)
async def test_client_owns_only_guilds_on_its_shards(services, settings, shard_ids, expected):
    bot = Mynah(services, replace(settings, shard_count=3, shard_ids=shard_ids))
    assert [
        timestamp for timestamp in (None, 3, 4, 5) if bot.owns_guild(timestamp and timestamp << 22)
    ] == expected


async def test_maintenance_continues_after_an_error_and_logs_it_once(
    env, restart_bot, monkeypatch, caplog
):
    await restart_bot()
    outcomes = [StorageError("The disk is full."), StorageError("The disk is full."), None]

    async def run_due_tasks(owns_guild):
        if error := outcomes.pop(0):
            raise error

    monkeypatch.setattr(env.bot.services.maintenance, "run_due_tasks", run_due_tasks)
    with caplog.at_level(logging.INFO, "cogs.maintenance"):
        while outcomes:
            await env.advance_time(60)
    assert caplog.messages == [
        "Maintenance is postponed: The disk is full.",
        "Maintenance has resumed.",
    ]
