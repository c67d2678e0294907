"""/settings reset returns a channel to its server's defaults."""

import pytest

from tests.discord.helpers import (
    CHAT,
    click_button,
    is_error_response,
    run_command,
    store_messages,
)


@pytest.fixture
async def reset_prompt(env, channel, member, moderator, manager):
    """The prompt in a channel with unlimited retention and messages older than the default."""
    await store_messages(env, channel, member, CHAT, days_ago=9)
    await run_command(moderator, channel, "settings retention", days=0)
    await run_command(manager, channel, "settings retention", days=7, scope="server")
    return await run_command(moderator, channel, "settings reset", setting="retention")


async def get_retention_and_message_count(env, channel):
    channels = env.bot.services.channels
    state, totals = await channels.get_state(channel.id), await channels.get_totals(channel.id)
    return state.retention_days, totals.message_count


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (True, 1, None, None, 5)),
        ({"setting": "replies"}, (True, 1, "classic", "server", 5)),
        ({"setting": "voice"}, (False, 2, None, None, 5)),
        ({"setting": "retention"}, (False, 2, "classic", "server", 30)),
    ],
)
async def test_reset_removes_only_the_chosen_overrides(
    services, channel, moderator, manager, options, expected
):
    await run_command(moderator, channel, "settings replies", enabled=False, chance=2)
    await run_command(moderator, channel, "settings voice", mode="classic", scope="server")
    await run_command(moderator, channel, "settings retention", days=5)
    response = await run_command(moderator, channel, "settings reset", **options)
    await run_command(manager, channel, "settings replies", chance=1, scope="server")
    await run_command(manager, channel, "settings retention", days=30, scope="server")
    state = await services.channels.get_state(channel.id)
    assert expected == (
        state.replies_enabled,
        state.reply_chance,
        state.mode,
        state.scope,
        state.retention_days,
    )
    assert ("its own retention" in response.content) == (state.retention_days == 5)


async def test_confirmed_retention_reset_erases_and_follows_the_server(
    env, reset_prompt, channel, moderator, manager
):
    assert f"7 days erases {len(CHAT)} older messages" in reset_prompt.content
    response = await click_button(moderator, reset_prompt, "Erase")
    assert f"erased {len(CHAT)} older messages" in response.content
    await run_command(manager, channel, "settings retention", days=8, scope="server")
    assert await get_retention_and_message_count(env, channel) == (8, 0)


async def test_cancelled_retention_reset_changes_nothing(env, reset_prompt, channel, moderator):
    await click_button(moderator, reset_prompt, "Cancel")
    assert await get_retention_and_message_count(env, channel) == (0, len(CHAT))


async def test_retention_reset_is_refused_if_the_default_changed_since_the_prompt(
    env, reset_prompt, channel, moderator, manager
):
    await run_command(manager, channel, "settings retention", days=1, scope="server")
    assert is_error_response(await click_button(moderator, reset_prompt, "Erase"), "has changed")
    assert await get_retention_and_message_count(env, channel) == (0, len(CHAT))
