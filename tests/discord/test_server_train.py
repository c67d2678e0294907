"""/train scope:server, and the Read on button of every /train."""

import discord
import pytest

from bot.models import BackfillStatus, ServerBackfillChannel
from bot.text.sanitization import MAX_MESSAGE_LENGTH
from cogs.history.server_job import format_result
from tests.discord.helpers import (
    click_button,
    get_messages,
    is_error_response,
    run_command,
    run_forget,
    set_overwrite,
)
from tests.discord.history_helpers import create_history, get_stored_texts, make_numbered_texts


@pytest.fixture
async def other(env, guild, channel, member):
    """A second public channel. Both have history."""
    other = guild.create_text_channel("other")
    create_history(env, channel, member, ["said in general"])
    create_history(env, other, member, ["said in other"])
    await env.settle()
    return other


async def train_server(manager, channel, **options):
    prompt = await run_command(manager, channel, "train", scope="server", **options)
    return await click_button(manager, prompt, "Train")


def count_notices(channel):
    notice = f"Learning is on in {channel.mention}"
    return sum(notice in message.content for message in channel.history())


async def test_prompt_lists_public_channels_and_stores_nothing(env, guild, channel, other, manager):
    staff = guild.create_text_channel("staff")
    await set_overwrite(env, staff, guild.default_role, view_channel=False)
    prompt = await run_command(manager, channel, "train", scope="server")
    assert f"{channel.mention} {other.mention}" in prompt.content
    assert staff.mention not in prompt.content
    assert "Nothing was turned on" in (await click_button(manager, prompt, "Cancel")).content
    assert await env.bot.services.channels.list_states() == []


async def test_each_channel_gets_one_notice_and_keeps_learning(
    env, channel, other, member, manager
):
    for _ in range(2):
        result = await train_server(manager, channel)
        assert "Learning is on in 2 channels" in result.content
        assert result.components == []
    assert (count_notices(channel), count_notices(other)) == (1, 1)
    assert "/privacy optout" in other.last_message.content
    await member.send(other, "said afterwards")
    assert await get_stored_texts(env, channel) == ["said in general"]
    assert await get_stored_texts(env, other) == ["said in other", "said afterwards"]


@pytest.mark.parametrize(
    "reason", ["Send Messages", "View Channel", "Some roles", "paused", "forum"]
)
async def test_unusable_channel_is_skipped_and_named(env, guild, channel, member, manager, reason):
    create_channel = guild.create_forum_channel if reason == "forum" else guild.create_text_channel
    skipped = create_channel("skipped")
    await env.settle()
    if reason == "Send Messages":
        await set_overwrite(env, skipped, env.bot.user, send_messages=False)
    elif reason == "View Channel":
        await set_overwrite(env, skipped, env.bot.user, view_channel=False)
    elif reason == "Some roles":
        await set_overwrite(env, skipped, guild.create_role("newcomer"), view_channel=False)
    elif reason == "paused":
        await run_command(manager, skipped, "train")
        await run_command(manager, skipped, "settings learning", enabled=False)
    if reason != "forum":
        create_history(env, skipped, member, ["never learned"])
    prompt = await run_command(manager, channel, "train", scope="server")
    assert f"Skipping {skipped.mention}" in prompt.content
    result = await click_button(manager, prompt, "Train")
    [line] = [line for line in result.content.splitlines() if skipped.mention in line]
    assert reason in line
    assert await get_stored_texts(env, skipped) == []
    assert (await env.bot.services.channels.get_state(skipped.id)).learning != "on"


async def test_channel_whose_notice_is_rejected_stays_off(env, channel, other, manager):
    env.inject_error("POST", f"/channels/{other.id}/messages", status=403, code=50013)
    assert f"Skipped {other.mention}" in (await train_server(manager, channel)).content
    assert await get_stored_texts(env, other) == []
    assert await get_stored_texts(env, channel) == ["said in general"]


async def test_only_the_manager_who_asked_can_confirm(
    env, guild, channel, other, moderator, manager
):
    refusal = await run_command(moderator, channel, "train", scope="server")
    assert is_error_response(refusal, "Manage Server")
    prompt = await run_command(manager, channel, "train", scope="server")
    assert is_error_response(await click_button(moderator, prompt, "Train"), "Manage Server")
    role = guild.create_role("admin", permissions=discord.Permissions(manage_guild=True))
    admin = guild.add_member(env.create_user("admin"), roles=[role])
    for label in ("Train", "Cancel"):
        assert is_error_response(await click_button(admin, prompt, label), "who asked")
    assert await get_stored_texts(env, other) == []


async def test_changed_channel_list_is_confirmed_again(env, guild, channel, other, manager):
    prompt = await run_command(manager, channel, "train", scope="server")
    await set_overwrite(env, other, guild.default_role, view_channel=False)
    new_prompt = get_messages(await manager.click(prompt, label="Train"))[-1]
    assert other.mention not in new_prompt.content
    assert await get_stored_texts(env, channel) == []
    await click_button(manager, new_prompt, "Train")
    assert await get_stored_texts(env, channel) == ["said in general"]
    assert await get_stored_texts(env, other) == []


async def test_server_without_a_usable_channel_says_why(env, channel, manager):
    await set_overwrite(env, channel, env.bot.user, send_messages=False)
    response = await run_command(manager, channel, "train", scope="server")
    assert is_error_response(response, "Send Messages")


async def test_file_combined_with_server_scope_is_rejected(channel, manager):
    response = await run_command(manager, channel, "train", scope="server", file=("a.txt", b"text"))
    assert is_error_response(response, "file cannot be combined with scope:server")


async def test_long_prompt_names_every_channel(env, guild, channel, manager):
    channels = [guild.create_text_channel(f"channel-{index}") for index in range(130)]
    await env.settle()
    messages = get_messages(await manager.slash(channel, "train", scope="server"))
    text = "\n".join(message.content for message in messages)
    assert all(each.mention in text for each in channels)
    assert "131 channels" in text
    assert messages[-1].components


def test_result_for_500_channels_fits_in_one_message():
    channels = [
        ServerBackfillChannel(10**18 + index, BackfillStatus.SKIPPED, f"Reason {index % 5}.")
        for index in range(500)
    ]
    content = format_result("Finished", channels, 5_000)
    assert len(content) <= MAX_MESSAGE_LENGTH
    assert all(f"more: Reason {index}." in content for index in range(5))


@pytest.mark.parametrize("scope", ["channel", "server"])
async def test_read_on_continues_below_the_limit_after_a_restart(
    env, guild, channel, member, manager, restart_bot, scope
):
    texts = make_numbered_texts(250)
    create_history(env, channel, member, texts)
    if scope == "server":
        result = await train_server(manager, channel, limit=110)
    else:
        result = await run_command(manager, channel, "train", limit=110)
    assert "Reached the limit of 110 messages" in result.content
    await restart_bot()
    assert is_error_response(await click_button(member, result, "Read on"), "needs the Manage")
    result = await click_button(manager, result, "Read on")
    assert "110 new, 0 already known" in result.content
    result = await click_button(manager, result, "Read on")
    assert "limit" not in result.content
    assert result.components == []
    assert await get_stored_texts(env, channel) == texts


async def test_history_of_exactly_the_limit_offers_no_button(env, channel, member, moderator):
    create_history(env, channel, member, make_numbered_texts(100))
    result = await run_command(moderator, channel, "train", limit=100)
    assert "limit" not in result.content
    assert result.components == []


@pytest.mark.parametrize("scope", ["channel", "server"])
async def test_read_on_does_not_undo_an_erasure(env, channel, member, manager, scope):
    create_history(env, channel, member, make_numbered_texts(20))
    if scope == "server":
        result = await train_server(manager, channel, limit=5)
    else:
        result = await run_command(manager, channel, "train", limit=5)
    await run_forget(manager, channel, "channel")
    assert is_error_response(await click_button(manager, result, "Read on"), "erased")
    assert await get_stored_texts(env, channel) == []
