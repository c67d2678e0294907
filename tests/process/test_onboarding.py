"""From the invite to a first sentence, through the real process."""

import pytest

from tests.discord.helpers import make_chat
from tests.process.helpers import (
    FAST_STARTUP_ENV,
    get_history_route,
    get_user_texts,
    make_numbered_texts,
    read_stored_texts,
    wait_for_bot_message,
)

NOUNS = ["tea", "soup", "bread", "rice", "cake", "jam", "fig", "pie", "ham", "kale", "nut", "oat"]
START_LABEL = "Learn from public channels"


@pytest.fixture
def channels(server, guild):
    """Twelve channels with history, in a guild that has not added the bot."""
    server.remove_guild(guild)
    channels = [server.add_channel(guild, noun) for noun in NOUNS]
    for channel in channels:
        server.seed_history(channel, make_chat(channel.name, f"{channel.name}s"))
    return channels


def count_bot_messages(server, channel, containing):
    return sum(
        message.channel is channel and containing in message.text for message in server.bot_messages
    )


async def confirm_prompt(server, prompt):
    await prompt.wait_for_response("Go ahead?", stable_seconds=0)
    return server.click_button(prompt.message, "Train")


@pytest.mark.parametrize("uses_picker", [False, True], ids=["button", "picker"])
async def test_invite_to_a_first_sentence_in_twelve_channels_takes_three_interactions(
    server, guild, channels, launch_bot, database_path, execute_sql, uses_picker
):
    bot = await launch_bot(**FAST_STARTUP_ENV)
    server.invite_bot(guild)
    greeting = await wait_for_bot_message(server, channels[0], "I store nothing yet")
    assert execute_sql("SELECT count(*) FROM messages") == [(0,)]

    if uses_picker:
        prompt = server.select_channels(greeting, channels)
    else:
        prompt = server.click_button(greeting, START_LABEL)
    training = await confirm_prompt(server, prompt)
    assert "Learning is on in 12 channels" in await training.wait_for_response("Finished")
    generation = server.invoke_command(channels[-1], "generate")
    assert channels[-1].name in await generation.wait_for_response()
    assert "Again" in generation.message.buttons

    assert len(server.interactions) == 3
    for channel in channels:
        assert read_stored_texts(database_path, channel) == get_user_texts(channel)
        assert count_bot_messages(server, channel, f"Learning is on in <#{channel.id}>") == 1
    # No further set-up is needed in any of them.
    for channel in channels:
        assert channel.name in await server.invoke_command(channel, "generate").wait_for_response(
            stable_seconds=0
        )
    assert server.api_errors == []
    assert await bot.stop() == 0


async def test_invite_during_downtime_is_greeted_once_and_its_button_survives_a_restart(
    server, guild, channels, launch_bot
):
    server.invite_bot(guild)
    bot = await launch_bot(**FAST_STARTUP_ENV)
    greeting = await wait_for_bot_message(server, channels[0], "I store nothing yet")
    assert await bot.stop() == 0
    await launch_bot(**FAST_STARTUP_ENV)
    training = await confirm_prompt(server, server.select_channels(greeting, channels[:2]))
    assert "Learning is on in 2 channels" in await training.wait_for_response("Finished")
    assert count_bot_messages(server, channels[0], "I store nothing yet") == 1


async def test_commands_without_the_bot_user_get_the_invite_link_and_store_nothing(
    server, channels, launch_bot, execute_sql
):
    await launch_bot(**FAST_STARTUP_ENV)
    channel = channels[0]
    tables = [
        name for (name,) in execute_sql("SELECT name FROM sqlite_schema WHERE type = 'table'")
    ]

    def count_rows():
        return {table: execute_sql(f"SELECT count(*) FROM {table}") for table in tables}

    expected_counts = count_rows()
    button = {"type": 2, "style": 1, "label": "Start", "custom_id": "greeting:start"}
    picker = {"type": 8, "custom_id": "greeting:pick"}
    rows = [{"type": 1, "components": [component]} for component in (button, picker)]
    message = server.send_bot_message(channel, {"content": "Old greeting", "components": rows})
    interactions = [
        server.invoke_command(channel, "train"),
        server.invoke_command(channel, "privacy optout"),
        server.invoke_command(channel, "settings block", word="tea"),
        server.invoke_command(channel, "help"),
        server.click_button(message, "Start"),
        server.select_channels(message, channels),
    ]
    for interaction in interactions:
        response = await interaction.wait_for_response()
        assert f"oauth2/authorize?client_id={server.application_id}&scope=bot" in response
        assert interaction.message.ephemeral
    assert await server.request_autocomplete(channel, "name", "theme", "").wait_for_choices() == []
    assert count_rows() == expected_counts


@pytest.fixture
def long_channels(server, guild):
    channels = [server.add_channel(guild, noun) for noun in NOUNS[:4]]
    for channel in channels:
        server.seed_history(channel, make_numbered_texts(250, channel.name))
    return channels


@pytest.mark.parametrize("phase", ["notices", "history"])
async def test_server_train_resumes_after_a_kill_without_repeating_notices(
    server, long_channels, launch_bot, database_path, execute_sql, phase
):
    bot = await launch_bot(**FAST_STARTUP_ENV)
    blocked_channel = long_channels[2]
    if phase == "notices":
        route = f"POST /channels/{blocked_channel.id}/messages"
        fault = server.faults.inject_error(route, 503, max_hits=None)
    else:
        fault = server.faults.block_response(get_history_route(blocked_channel), skip_count=1)
    prompt = server.invoke_command(long_channels[0], "train", scope="server")
    await confirm_prompt(server, prompt)
    await fault.wait_for_request()
    await bot.kill()
    server.faults.clear_faults()

    await launch_bot(**FAST_STARTUP_ENV)
    result = await wait_for_bot_message(server, long_channels[0], "Finished")
    assert result is prompt.message
    assert "Learning is on in 4 channels" in result.text
    assert "1,000 new, 0 already known" in result.text
    for channel in long_channels:
        assert read_stored_texts(database_path, channel) == get_user_texts(channel)
        assert count_bot_messages(server, channel, f"Learning is on in <#{channel.id}>") == 1
    for table in ("trainings", "server_trainings", "server_training_channels"):
        assert execute_sql(f"SELECT count(*) FROM {table}") == [(0,)]


async def test_only_a_manager_can_stop_a_server_train_and_a_second_one_is_refused(
    server, guild, long_channels, launch_bot, database_path, execute_sql
):
    await launch_bot(**FAST_STARTUP_ENV)
    channel = long_channels[0]
    fault = server.faults.block_response(get_history_route(channel), skip_count=1)
    training = await confirm_prompt(server, server.invoke_command(channel, "train", scope="server"))
    await fault.wait_for_request()
    await training.wait_for_response("Training 4 channels", stable_seconds=0)

    second = server.invoke_command(long_channels[1], "train", scope="server")
    await second.wait_for_response("already running")
    refused = server.click_button(training.message, "Stop", invoker=guild.member)
    await refused.wait_for_response("Manage Server")
    await server.click_button(training.message, "Stop").wait_for_response("Stopped")
    await training.wait_for_response("Stopped, keeping what was read")
    assert training.message.buttons == {}
    assert 0 < len(read_stored_texts(database_path, channel)) <= 100
    for table in ("trainings", "server_trainings", "server_training_channels"):
        assert execute_sql(f"SELECT count(*) FROM {table}") == [(0,)]


async def test_channel_erased_during_a_server_train_stays_erased(
    server, long_channels, launch_bot, database_path
):
    await launch_bot(**FAST_STARTUP_ENV)
    first, erased = long_channels[:2]
    fault = server.faults.block_response(get_history_route(erased), skip_count=1)
    training = await confirm_prompt(server, server.invoke_command(first, "train", scope="server"))
    await fault.wait_for_request()
    forget = server.invoke_command(erased, "forget channel")
    await forget.wait_for_response()
    await server.click_button(forget.message, "Erase").wait_for_response("Erased")
    fault.release()
    result = await training.wait_for_response("Finished")
    assert "Learning is on in 3 channels" in result
    assert f"Skipped <#{erased.id}>: Erased meanwhile" in result
    assert read_stored_texts(database_path, erased) == []


async def test_stop_during_the_notices_leaves_learning_on_only_where_one_was_posted(
    server, long_channels, launch_bot, execute_sql
):
    await launch_bot(**FAST_STARTUP_ENV)
    first, second, third, fourth = long_channels
    fault = server.faults.block_response(f"POST /channels/{second.id}/messages")
    training = await confirm_prompt(server, server.invoke_command(first, "train", scope="server"))
    await fault.wait_for_request()
    await server.click_button(training.message, "Stop").wait_for_response("Stopped")
    fault.release()
    result = await training.wait_for_response("Stopped, keeping what was read")
    assert f"Not started in <#{third.id}> <#{fourth.id}>" in result
    learning_ids = execute_sql("SELECT id FROM chains WHERE learning = 'on' ORDER BY id")
    assert learning_ids == [(first.id,), (second.id,)]
    assert execute_sql("SELECT count(*) FROM trainings") == [(0,)]


async def test_progress_counts_a_short_channel_as_complete(server, long_channels, launch_bot):
    await launch_bot(**FAST_STARTUP_ENV)
    server.faults.block_response(get_history_route(long_channels[-1]))
    prompt = server.invoke_command(long_channels[0], "train", scope="server")
    training = await confirm_prompt(server, prompt)
    assert "75%" in await training.wait_for_response("3 of 4 done", stable_seconds=0)
