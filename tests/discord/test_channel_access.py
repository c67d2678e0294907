"""Generated text is shown only to members who can read its source channel."""

from types import SimpleNamespace

import discord
import pytest
import simcord.interactions
from simcord.builders import ChannelHandle

from tests.discord.helpers import (
    CHAT,
    click_button,
    create_thread,
    get_suggestions,
    is_error_response,
    make_chat,
    run_command,
    set_overwrite,
    store_messages,
)

SECRET_CHAT = make_chat("zanzibar", "plan")
DENY_VIEW = discord.PermissionOverwrite(view_channel=False)
ALLOW_VIEW = discord.PermissionOverwrite(view_channel=True)


@pytest.fixture
async def scenario(env, guild, channel, member, monkeypatch):
    """Members, channels and threads with each combination of permissions under test."""
    # Discord's picker lists only channels that the member can view. The bot must not rely on it.
    monkeypatch.setattr(simcord.interactions, "channel_accessible", lambda *_, **__: True)
    staff_role = guild.create_role("staff")
    thread_manager_role = guild.create_role(
        "threads", permissions=discord.Permissions(manage_threads=True)
    )
    staff_member = guild.add_member(env.create_user("staff_member"), roles=[staff_role])
    staff_only = {guild.default_role: DENY_VIEW, staff_role: ALLOW_VIEW, env.bot.user: ALLOW_VIEW}

    def create_text_channel(overwrites=None):
        return guild.create_text_channel("text", overwrites=overwrites)

    scenario = SimpleNamespace(
        member=member,
        staff_member=staff_member,
        thread_manager=guild.add_member(
            env.create_user("thread_manager"), roles=[thread_manager_role]
        ),
        general=channel,
        open=create_text_channel(),
        mods=create_text_channel(staff_only),
        second_mods=create_text_channel(staff_only),
        all_but_one=create_text_channel({member: DENY_VIEW}),
        no_history=create_text_channel(
            {guild.default_role: discord.PermissionOverwrite(read_message_history=False)}
        ),
        nsfw=create_text_channel(),
        second_nsfw=create_text_channel(),
        voice=guild.create_voice_channel("voice"),
        locked_voice=guild.create_voice_channel("locked"),
        private_thread=create_thread(env, channel, staff_member, private=True),
        second_private_thread=create_thread(env, channel, staff_member, private=True),
    )
    scenario.open_thread = create_thread(env, scenario.open, staff_member)
    scenario.mods_thread = create_thread(env, scenario.mods, staff_member)
    scenario.mods_private_thread = create_thread(env, scenario.mods, staff_member, private=True)
    scenario.nsfw_thread = create_thread(env, scenario.nsfw, staff_member)
    await set_overwrite(env, scenario.locked_voice, member, connect=False)
    for nsfw in (scenario.nsfw, scenario.second_nsfw):
        env.bot.get_channel(nsfw.id).nsfw = True
    return scenario


@pytest.mark.parametrize(
    ("caller", "source", "destination", "expected"),
    [
        ("member", "open", "general", "public"),
        ("member", "open_thread", "general", "public"),
        ("member", "voice", "general", "public"),
        ("member", "locked_voice", "general", "cannot read"),
        ("member", "mods", "general", "cannot read"),
        ("member", "mods_thread", "general", "cannot read"),
        ("staff_member", "mods", "general", "private"),
        ("staff_member", "mods_thread", "general", "private"),
        ("staff_member", "mods", "second_mods", "public"),
        ("staff_member", "mods", "mods_thread", "public"),
        ("staff_member", "mods", "mods_private_thread", "public"),
        ("staff_member", "mods", "private_thread", "private"),
        ("staff_member", "all_but_one", "general", "private"),
        ("member", "all_but_one", "general", "cannot read"),
        ("member", "no_history", "general", "cannot read"),
        ("member", "no_history", "no_history", "Read Message History"),
        ("staff_member", "private_thread", "private_thread", "public"),
        ("staff_member", "private_thread", "general", "private"),
        ("staff_member", "private_thread", "second_private_thread", "private"),
        ("staff_member", "mods_private_thread", "mods", "private"),
        ("member", "private_thread", "general", "cannot read"),
        ("thread_manager", "private_thread", "general", "private"),
        ("thread_manager", "mods_private_thread", "general", "cannot read"),
        ("member", "nsfw", "general", "age-restricted"),
        ("member", "nsfw_thread", "general", "age-restricted"),
        ("member", "nsfw", "second_nsfw", "public"),
        ("member", "second_nsfw", "nsfw_thread", "public"),
        ("member", "open", "nsfw", "public"),
    ],
)
async def test_response_visibility_follows_channel_permissions(
    env, scenario, caller, source, destination, expected
):
    caller, source, destination = (
        getattr(scenario, name) for name in (caller, source, destination)
    )
    await store_messages(env, source, scenario.staff_member, SECRET_CHAT)
    response = await run_command(caller, destination, "generate", channel=source, seed="zanzibar")
    suggestions = await get_suggestions(caller, destination, "zan", channel=source)
    if expected in ("public", "private"):
        assert "zanzibar" in response.content
        assert response.ephemeral == (expected == "private")
        assert suggestions == ["zanzibar"]
    else:
        assert is_error_response(response, expected)
        assert suggestions == []


async def test_access_is_checked_for_an_uncached_thread_and_parent(env, guild, scenario):
    await store_messages(env, scenario.mods_private_thread, scenario.staff_member, SECRET_CHAT)
    cached_guild = env.bot.get_guild(guild.id)
    cached_guild._remove_thread(scenario.mods_private_thread)
    cached_guild._remove_channel(scenario.mods)
    options = {"channel": scenario.mods_private_thread, "seed": "zanzibar"}
    assert is_error_response(
        await run_command(scenario.member, scenario.general, "generate", **options), "cannot read"
    )
    response = await run_command(scenario.staff_member, scenario.general, "generate", **options)
    assert response.ephemeral
    assert "zanzibar" in response.content


async def test_buttons_check_access_on_every_click(env, guild, scenario):
    await store_messages(env, scenario.open, scenario.staff_member, SECRET_CHAT)
    response = await run_command(
        scenario.member, scenario.general, "generate", channel=scenario.open, seed="zanzibar"
    )
    assert not (await click_button(scenario.member, response, "Again")).ephemeral
    await set_overwrite(env, scenario.open, scenario.member, view_channel=False)
    for label in ("Again", "Sources"):
        assert is_error_response(
            await click_button(scenario.member, response, label), "cannot read"
        )
    repeated_response = await click_button(scenario.staff_member, response, "Again")
    assert repeated_response.ephemeral
    assert "zanzibar" in repeated_response.content
    env.backend.delete_channel(scenario.open.id)
    assert is_error_response(
        await click_button(scenario.staff_member, response, "Again"), "cannot see"
    )


async def test_leaving_a_private_thread_revokes_access(env, scenario):
    await store_messages(env, scenario.private_thread, scenario.staff_member, SECRET_CHAT)
    response = await run_command(
        scenario.staff_member, scenario.general, "generate", channel=scenario.private_thread
    )
    env.backend.remove_thread_member(scenario.private_thread.id, scenario.staff_member.id)
    assert is_error_response(
        await click_button(scenario.staff_member, response, "Again"), "cannot read"
    )


async def test_commands_require_read_message_history(env, scenario):
    await store_messages(env, scenario.no_history, scenario.staff_member, SECRET_CHAT)
    for command, options in [
        ("generate", {}),
        ("chain", {"seed": "the"}),
        ("name", {"theme": "channel"}),
        ("name", {"theme": "elf", "blend": "channel"}),
    ]:
        response = await run_command(scenario.member, scenario.no_history, command, **options)
        assert is_error_response(response, "Read Message History")
    assert await get_suggestions(scenario.member, scenario.no_history, "zan") == []


async def test_text_does_not_leak_to_other_channels_threads_or_guilds(env, scenario):
    for restricted_channel in (scenario.mods, scenario.private_thread):
        await store_messages(env, restricted_channel, scenario.staff_member, SECRET_CHAT)
    other_guild = env.create_guild("other")
    other_member = other_guild.add_member(env.create_user("other_member"))
    for caller, channel in [
        (scenario.staff_member, scenario.general),
        (other_member, other_guild.create_text_channel("a")),
    ]:
        await store_messages(env, channel, caller, make_chat("lunch", "plan"))
        assert is_error_response(
            await run_command(caller, channel, "generate", seed="zanzibar"), "not seen here"
        )
        assert (
            "zanzibar"
            not in (await run_command(caller, channel, "generate", seed="zanzibor")).content
        )
        assert "zanzibar" not in (await run_command(caller, channel, "chain", seed="the")).content
        assert await get_suggestions(caller, channel, "zan") == []


async def test_only_public_threads_and_forum_posts_share_the_parent_chain(env, guild, scenario):
    forum = guild.create_forum_channel("forum")
    first, second = (
        ChannelHandle(env, guild, env.backend.create_thread(forum.id, name, scenario.member.id))
        for name in ("first", "second")
    )
    for source, destination in [
        (first, second),
        (scenario.open, scenario.open_thread),
        (scenario.voice,) * 2,
    ]:
        await store_messages(env, source, scenario.member, CHAT)
        assert not (
            await run_command(scenario.member, destination, "generate", seed="tea")
        ).ephemeral
    await store_messages(env, scenario.general, scenario.member, CHAT)
    assert is_error_response(
        await run_command(
            scenario.staff_member, scenario.private_thread, "generate", scope="channel"
        ),
        "/train",
    )
