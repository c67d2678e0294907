import asyncio

import pytest

from bot.importers import records
from bot.markov.request import Mode
from bot.models import ChannelRef
from bot.services.container import open_services

CHAT = [
    {"author": 5, "text": "I collect marmots"},
    {"author": 6, "text": "I collect stamps"},
    {"author": "named", "text": "I collect coins"},
]


@pytest.fixture
def imported_channels(run_cli, write_file):
    """Import CHAT into channels 1 and 2 of guild 8, and channel 3 of guild 9."""
    for channel, guild in [(1, 8), (2, 8), (3, 9)]:
        run_cli("import", write_file("chat.jsonl", CHAT), "--channel", channel, "--guild", guild)


@pytest.mark.usefixtures("imported_channels")
@pytest.mark.parametrize(
    ("option", "value", "remaining_counts"),
    [
        ("--user", 5, [2, 2, 2]),
        ("--user", "named", [2, 2, 2]),
        ("--user", "Named", [2, 2, 2]),
        ("--channel", 2, [3, 0, 3]),
        ("--guild", 8, [0, 0, 3]),
    ],
)
def test_forget_deletes_selected_messages_and_prints_count(
    run_cli, count_stored_messages, option, value, remaining_counts
):
    assert run_cli("forget", option, value) == (
        0,
        f"Erased {9 - sum(remaining_counts)} messages.\n",
        "",
    )
    assert [count_stored_messages(channel) for channel in (1, 2, 3)] == remaining_counts


@pytest.mark.usefixtures("imported_channels")
@pytest.mark.parametrize(
    "options", [(), ("--user", 5, "--channel", 1), ("--user", "<@5>"), ("--user", "")]
)
def test_invalid_options_delete_nothing(run_cli, count_stored_messages, options):
    result = run_cli("forget", *options)
    assert (result.exit_code, result.stdout, count_stored_messages()) == (2, "", 9)


@pytest.mark.usefixtures("imported_channels")
@pytest.mark.parametrize("option", ["--user", "--channel", "--guild"])
def test_unknown_id_is_reported(run_cli, count_stored_messages, option):
    result = run_cli("forget", option, 7)
    assert (result.exit_code, result.stdout, count_stored_messages()) == (
        0,
        "Erased 0 messages.\n",
        9,
    )
    assert "No stored message matches the id 7" in result.stderr


def test_public_thread_id_deletes_only_that_thread(run_cli, write_export, count_stored_messages):
    thread = write_export(2, ["in the thread"], parent=1, channel_type="GuildPublicThread")
    run_cli("import", write_export(1, ["one here", "two here"]), thread)
    assert run_cli("forget", "--channel", 2).stdout == "Erased 1 message.\n"
    assert count_stored_messages(1) == 2


def test_channel_with_unknown_guild_is_reported(run_cli, write_file):
    run_cli("import", write_file("chat.jsonl", CHAT), "--channel", 4)
    assert "Channel 4" in run_cli("forget", "--guild", 8).stderr


def test_a_missing_database_is_an_error(run_cli, working_directory):
    result = run_cli("forget", "--user", 5)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "DATABASE_PATH" in result.stderr
    assert not list(working_directory.iterdir())


@pytest.mark.usefixtures("imported_channels")
async def test_running_bot_excludes_deleted_text_from_next_command(
    start_process, working_directory
):
    async with open_services(working_directory / "data" / "mynah.db", 256) as services:

        async def get_next_tokens():
            table = await services.sentences.get_transitions(
                ChannelRef(8, 1), "collect", Mode.CLASSIC
            )
            return {transition.token for transition in table.transitions}

        assert await get_next_tokens() == {"marmots", "stamps", "coins"}
        assert await asyncio.to_thread(start_process("forget", "--user", 5).wait) == 0
        assert await get_next_tokens() == {"stamps", "coins"}
        assert not any(
            b"marmots" in path.read_bytes() for path in (working_directory / "data").iterdir()
        )


def test_name_that_version_0_1_hashed_with_its_case_is_still_found(
    run_cli, write_file, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(records, "resolve_author_id", lambda author: -8593159105583649140)
        run_cli("import", write_file("chat.jsonl", CHAT), "--channel", 1)
    assert run_cli("generate", "--channel", 1, "--user", "Kit", "--order", 1).exit_code == 0
    assert run_cli("forget", "--user", "Kit").stdout == "Erased 3 messages.\n"
