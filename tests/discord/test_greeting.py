"""Where and when the greeting is posted, and who may use it."""

from datetime import timedelta

import discord
import pytest

from tests.discord.helpers import (
    click_button,
    get_messages,
    get_only_message,
    is_error_response,
    set_overwrite,
)
from tests.discord.history_helpers import create_history, get_stored_texts


@pytest.fixture
def join_guild(env, guild, restart_bot):
    """Repeat the first registration of `guild`, which simcord creates without channels."""

    async def join_guild():
        await env.settle()
        async with env.bot.services.database.transaction() as db:
            await db.execute("DELETE FROM guilds")
        await restart_bot()

    return join_guild


@pytest.fixture
async def greeting(channel, join_guild):
    await join_guild()
    return channel.last_message


async def test_greeting_prefers_a_public_channel_where_members_can_post(env, guild, join_guild):
    rules, staff, general, games = map(guild.create_text_channel, ["rules", "staff", "a", "b"])
    await set_overwrite(env, rules, guild.default_role, send_messages=False)
    await set_overwrite(env, staff, guild.default_role, view_channel=False)
    for channel in (rules, staff):
        await set_overwrite(env, channel, env.bot.user, view_channel=True, send_messages=True)
    await join_guild()
    assert [len(each.history()) for each in (rules, staff, general, games)] == [0, 0, 1, 0]


async def test_greeting_prefers_the_system_channel(env, guild, channel, join_guild):
    welcome = guild.create_text_channel("welcome")
    await env.settle()
    await env.bot.get_guild(guild.id).edit(system_channel=discord.Object(welcome.id))
    await join_guild()
    assert (len(channel.history()), len(welcome.history())) == (0, 1)


async def test_greeting_is_not_attempted_without_send_messages(env, channel, join_guild, caplog):
    caplog.set_level("INFO", "cogs.greeting")
    await set_overwrite(env, channel, env.bot.user, send_messages=False)
    await join_guild()
    assert channel.history() == []
    assert "greet" not in caplog.text


async def test_new_database_does_not_greet_a_guild_joined_long_ago(env, guild, channel, join_guild):
    bot_member = env.backend.guilds[guild.id].members[env.bot.user.id]
    bot_member.joined_at = (discord.utils.utcnow() - timedelta(days=30)).isoformat()
    await join_guild()
    assert channel.history() == []


async def test_button_and_picker_require_manage_server(channel, greeting, moderator):
    response = await click_button(moderator, greeting, "Learn from public channels")
    assert is_error_response(response, "Manage Server")
    response = get_only_message(await moderator.select(greeting, [channel]))
    assert is_error_response(response, "Manage Server")


async def test_picker_trains_only_picked_channels_that_the_manager_can_read(
    env, guild, channel, greeting, member, manager
):
    staff, owners = map(guild.create_text_channel, ["staff", "owners"])
    for private in (staff, owners):
        await set_overwrite(env, private, guild.default_role, view_channel=False)
        await set_overwrite(env, private, env.bot.user, view_channel=True)
        await set_overwrite(env, private, manager, view_channel=True)
    for each in (channel, staff, owners):
        create_history(env, each, member, ["some words"])
    prompt = get_only_message(await manager.select(greeting, [staff, owners]))
    await set_overwrite(env, owners, manager, view_channel=False)
    prompt = get_messages(await manager.click(prompt, label="Train"))[-1]
    assert f"Skipping {owners.mention}" in prompt.content
    await click_button(manager, prompt, "Train")
    stored = [await get_stored_texts(env, each) for each in (channel, staff, owners)]
    assert stored == [[], ["some words"], []]
