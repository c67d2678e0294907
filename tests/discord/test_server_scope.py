"""The server's voice, and the commands that act on a whole server."""

import random
import re

import pytest

from cogs.common.channel_flags import ChannelFlag
from tests.discord.helpers import (
    click_button,
    create_thread,
    get_only_message,
    get_suggestions,
    is_error_response,
    make_chat,
    run_command,
    run_forget,
    set_overwrite,
    store_messages,
)


def set_flags(env, channel, flags):
    """Send the CHANNEL_UPDATE event that Discord sends when a channel's flags change."""
    cached = env.bot.get_channel(channel.id)
    payload = {
        "id": str(channel.id),
        "guild_id": str(cached.guild.id),
        "type": 0,
        "name": cached.name,
        "position": 0,
        "nsfw": cached.nsfw,
        "flags": flags,
        "permission_overwrites": [overwrite._asdict() for overwrite in cached._overwrites],
    }
    env.bot._connection.parsers["CHANNEL_UPDATE"](payload)


@pytest.fixture
async def channels(env, guild, member, moderator):
    """Two public channels, one hidden from everyone, and one that is untrained."""
    channels = {name: guild.create_text_channel(name) for name in ("tea", "soup", "gold", "empty")}
    for name, author in [("tea", member), ("soup", moderator), ("gold", member)]:
        await store_messages(env, channels[name], author, make_chat(name, f"{name}pot", "bread"))
    await set_overwrite(env, channels["gold"], guild.default_role, view_channel=False)
    return channels


async def test_server_voice_draws_on_every_public_channel_and_no_other(channels, member):
    responses = [
        await run_command(member, channels["tea"], "generate", scope="server", random_seed=seed)
        for seed in range(12)
    ]
    assert not any(response.ephemeral for response in responses)
    source_ids = {int(re.search(r"<#(\d+)>", response.content)[1]) for response in responses}
    assert source_ids == {channels["tea"].id, channels["soup"].id}


@pytest.mark.parametrize("mode", ["playful", "coherent", "classic", "letters"])
async def test_server_voice_finds_the_channel_that_has_the_seed(channels, member, mode):
    response = await run_command(
        member, channels["tea"], "generate", scope="server", seed="the soup", mode=mode
    )
    for message in (response, await click_button(member, response, "Again")):
        label, line = message.content.splitlines()
        assert label == f"-# In the voice of this server, from <#{channels['soup'].id}>"
        assert "the soup" in line
    assert f"/{channels['soup'].id}/" in (await click_button(member, response, "Sources")).content


async def test_empty_channel_and_absent_member_use_the_server_voice(channels, member, moderator):
    assert "this server" in (await run_command(member, channels["empty"], "generate")).content
    assert await get_suggestions(member, channels["empty"], "soupp") == ["souppot"]
    imitation = await run_command(member, channels["tea"], "generate", user=moderator)
    assert f"<@{moderator.id}>" in imitation.content
    assert f"<#{channels['soup'].id}>" in imitation.content


async def test_voice_setting_is_the_default_until_reset(channels, member, moderator):
    channel = channels["tea"]
    await run_command(moderator, channel, "settings voice", scope="server", mode="classic")
    default = await run_command(member, channel, "generate", random_seed=1, count=3)
    explicit = await run_command(
        member, channel, "generate", random_seed=1, count=3, scope="server", mode="classic"
    )
    assert default.content == explicit.content
    await run_command(moderator, channel, "settings reset")
    assert "-#" not in (await run_command(member, channel, "generate")).content


@pytest.mark.parametrize(
    ("flag", "expected"), [(ChannelFlag.SPOILER, "soup"), (ChannelFlag.HIDDEN, "cannot see")]
)
async def test_flagged_channel_is_never_public_elsewhere(env, channels, member, flag, expected):
    options = {"channel": channels["soup"], "seed": "soup"}
    set_flags(env, channels["soup"], flag)
    response = await run_command(member, channels["tea"], "generate", **options)
    assert response.ephemeral
    assert expected in response.content
    set_flags(env, channels["soup"], 0)
    assert not (await run_command(member, channels["tea"], "generate", **options)).ephemeral


@pytest.mark.parametrize("random_seed", range(6))
async def test_server_voice_uses_exactly_the_channels_that_are_public_one_by_one(
    env, guild, member, moderator, manager, random_seed
):
    rng, sources = random.Random(random_seed), {}
    for word in ("aardvark", "buffalo", "cheetah", "dolphin"):
        channel = source = guild.create_text_channel(word)
        if rng.random() < 0.4:
            source = create_thread(env, channel, member, private=rng.random() < 0.5)
        await store_messages(env, source, member, make_chat(word, "tea", "soup"))
        for target in (guild.default_role, moderator):
            if rng.random() < 0.2:
                permission = rng.choice(["view_channel", "read_message_history"])
                await set_overwrite(env, channel, target, **{permission: False})
        await set_overwrite(env, channel, member, view_channel=True, read_message_history=True)
        env.bot.get_channel(channel.id).nsfw = rng.random() < 0.3
        set_flags(env, channel, rng.choice([0, 0, 0, ChannelFlag.SPOILER]))
        sources[word] = source
    for destination in rng.sample(list(sources.values()), 3):
        for word, source in sources.items():
            direct = await run_command(member, destination, "generate", channel=source, seed=word)
            server = await run_command(member, destination, "generate", scope="server", seed=word)
            suggestions = await get_suggestions(member, destination, word[:4], scope="server")
            assert server.ephemeral == direct.ephemeral == (word not in suggestions)


@pytest.mark.parametrize("command", ["stats", "settings show"])
async def test_overview_names_only_visible_channels(channels, moderator, manager, command):
    refusal = await run_command(moderator, channels["tea"], command, scope="server")
    assert is_error_response(refusal, "Manage Server")
    response = await run_command(manager, channels["tea"], command, scope="server")
    assert response.ephemeral
    assert set(re.findall(r"<#(\d+)>", response.content)) == {
        str(channels[name].id) for name in ("tea", "soup")
    }


async def count_by_channel(services, channels):
    return {
        name: (await services.channels.get_totals(channel.id)).message_count
        for name, channel in channels.items()
    }


async def test_forget_user_erases_from_every_channel(services, channels, member, manager):
    await run_forget(manager, channels["empty"], "user", user=member, scope="server")
    counts = await count_by_channel(services, channels)
    assert [name for name, count in counts.items() if count] == ["soup"]


async def test_forget_phrase_erases_from_hidden_channels_without_counting_them(
    services, channels, manager
):
    before = await count_by_channel(services, channels)
    response = await run_forget(
        manager, channels["tea"], "phrase", phrase="goldpot", scope="server"
    )
    assert "Erased 0 messages" in response.content
    assert (await count_by_channel(services, channels))["gold"] < before["gold"]


async def test_server_settings_are_defaults_that_a_channel_overrides(
    env, services, channels, member, manager
):
    for name in ("tea", "soup"):
        await store_messages(env, channels[name], member, ["an old message"], days_ago=9)
    await run_command(manager, channels["tea"], "settings retention", days=0)
    await run_command(manager, channels["tea"], "settings replies", chance=2)
    prompt = await run_command(
        manager, channels["tea"], "settings retention", days=7, scope="server"
    )
    assert "erased 1 older message." in (await click_button(manager, prompt, "Erase")).content
    reply = await run_command(
        manager, channels["tea"], "settings replies", chance=0.5, scope="server"
    )
    assert ("0.5%" in reply.content, "once in 30 s" in reply.content) == (True, True)
    states = [await services.channels.get_state(channels[name].id) for name in ("tea", "soup")]
    assert [(state.retention_days, state.reply_chance) for state in states] == [(0, 2), (7, 0.5)]


async def test_context_menu_imitates_a_member_from_any_public_channel(channels, member, moderator):
    response = get_only_message(await member.context_menu(channels["tea"], "Imitate", moderator))
    assert response.content.startswith(f"-# An imitation of <@{moderator.id}>")
