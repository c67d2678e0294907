"""Who may run each command and click each button."""

import discord
import pytest
from discord import app_commands

from bot.names.themes import load_bundled_examples
from tests.discord.helpers import (
    CHAT,
    allow_all_commands,
    click_button,
    is_error_response,
    run_command,
    set_overwrite,
    store_messages,
)

ANYONE, MODERATOR, MANAGER = None, "Manage Messages", "Manage Server"
THEME_FILE = ("list.txt", "\n".join(load_bundled_examples("dwarf")[:40]).encode())
COMMANDS = {
    "generate": (ANYONE, {}),
    "chain": (ANYONE, {"seed": "the"}),
    "name": (ANYONE, {"theme": "elf"}),
    "stats": (ANYONE, {}),
    "help": (ANYONE, {}),
    "privacy optout": (ANYONE, {}),
    "privacy optin": (ANYONE, {}),
    "privacy export": (ANYONE, {}),
    "train": (MODERATOR, {"limit": 1}),
    "forget channel": (MODERATOR, {}),
    "forget user": (MODERATOR, {"user": None}),
    "forget phrase": (MODERATOR, {"phrase": "tea"}),
    "settings show": (MODERATOR, {}),
    "settings learning": (MODERATOR, {"enabled": False}),
    "settings replies": (MODERATOR, {"enabled": False}),
    "settings retention": (MODERATOR, {"days": 3}),
    "settings block": (MANAGER, {"word": "tea"}),
    "settings unblock": (MANAGER, {"word": "tea"}),
    "settings voice": (MODERATOR, {"mode": "classic"}),
    "settings gifs": (MODERATOR, {"enabled": False}),
    "dialogue": (ANYONE, {}),
    "quiz play": (ANYONE, {}),
    "quiz scores": (ANYONE, {}),
    "settings reset": (MODERATOR, {}),
    "settings blocked": (MANAGER, {}),
    "settings filter": (MANAGER, {"enabled": False}),
    "settings ignore": (MANAGER, {"user": None}),
    "settings unignore": (MANAGER, {"user": None}),
    "theme add": (MANAGER, {"name": "ours", "file": THEME_FILE}),
    "theme remove": (MANAGER, {"name": "ours"}),
}


async def test_permission_table_covers_every_command(env):
    leaf_commands = [
        command
        for command in env.bot.tree.walk_commands()
        if isinstance(command, app_commands.Command)
    ]
    assert {command.qualified_name for command in leaf_commands} == set(COMMANDS)


async def test_default_permissions_determine_the_visible_commands(
    channel, member, moderator, manager
):
    for caller, granted in [
        (member, []),
        (moderator, [MODERATOR]),
        (manager, [MODERATOR, MANAGER]),
    ]:
        # Default permissions apply to a whole group, so /settings block is checked at run time.
        assert set(caller.available_commands(channel)) == {
            name
            for name, (required, _) in COMMANDS.items()
            if (MODERATOR if name.startswith("settings") else required) in (ANYONE, *granted)
        }


@pytest.mark.parametrize("command", COMMANDS)
async def test_each_command_checks_its_permission_at_run_time(
    env, guild, channel, member, moderator, manager, caplog, command
):
    required, options = COMMANDS[command]
    options = {name: member if name == "user" else value for name, value in options.items()}
    await store_messages(env, channel, member, CHAT)
    await allow_all_commands(env, guild)
    for caller, granted in [
        (member, []),
        (moderator, [MODERATOR]),
        (manager, [MODERATOR, MANAGER]),
    ]:
        response = await run_command(caller, channel, command, **options)
        assert is_error_response(response, f"needs the {required}") == (
            required not in (ANYONE, *granted)
        )
    assert "Unexpected" not in caplog.text


async def test_manage_messages_is_checked_per_channel(env, guild, channel, member):
    other_channel = guild.create_text_channel("other")
    await set_overwrite(env, channel, member, manage_messages=True)
    await allow_all_commands(env, guild)
    assert "Settings for" in (await run_command(member, channel, "settings show")).content
    assert is_error_response(await run_command(member, other_channel, "settings show"), MODERATOR)


@pytest.mark.parametrize(
    ("command", "label", "expected"),
    [("generate", "Again", "the"), ("generate", "Sources", "came from"), ("name", "Again", "\n")],
)
async def test_any_reader_of_a_channel_can_click_its_buttons(
    env, channel, member, moderator, command, label, expected
):
    await store_messages(env, channel, member, CHAT)
    options = {"seed": "the"} if command == "generate" else {"theme": "elf"}
    response = await run_command(moderator, channel, command, **options)
    assert expected in (await click_button(member, response, label)).content.lower()


@pytest.mark.parametrize("label", ["Erase", "Cancel"])
async def test_only_the_caller_can_confirm_or_cancel_a_deletion(
    env, services, channel, moderator, manager, label
):
    await store_messages(env, channel, moderator, CHAT)
    prompt = await run_command(moderator, channel, "forget channel")
    assert prompt.ephemeral
    backend_message = env.backend.get_message(channel.id, prompt.id)
    backend_message.flags &= ~discord.MessageFlags.ephemeral.flag  # Lets another member click it.
    assert is_error_response(
        await click_button(manager, prompt, label), "Only the moderator who asked"
    )
    assert await services.deletion.count_messages(channel.id) == len(CHAT)


async def test_demoted_moderator_cannot_confirm_a_deletion(env, services, channel, moderator):
    await store_messages(env, channel, moderator, CHAT)
    prompt = await run_command(moderator, channel, "forget channel")
    await set_overwrite(env, channel, moderator, manage_messages=False)
    assert is_error_response(await click_button(moderator, prompt, "Erase"), MODERATOR)
    assert await services.deletion.count_messages(channel.id) == len(CHAT)
