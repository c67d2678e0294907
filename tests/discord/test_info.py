"""/stats, /settings and /help, and the command tree as a whole."""

import re
from pathlib import Path

import discord
from discord import app_commands

from bot.models import BackfillJob, ChannelRef, MessageCounts
from tests.discord.helpers import (
    CHAT,
    get_suggestions,
    is_error_response,
    run_command,
    store_messages,
)

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def get_leaf_commands(env):
    return [
        command
        for command in env.bot.tree.walk_commands()
        if isinstance(command, app_commands.Command)
    ]


async def test_stats_shows_counts_and_settings(env, channel, member, moderator):
    untrained_text = (await run_command(member, channel, "stats")).content
    assert "/train" in untrained_text
    assert "Replies: to mentions, replies and my name only" in untrained_text
    await store_messages(env, channel, member, ["go left", "go right now"])
    await run_command(moderator, channel, "settings replies", chance=7)
    await run_command(moderator, channel, "settings retention", days=30)
    stats_text = (await run_command(member, channel, "stats")).content
    settings_text = (await run_command(moderator, channel, "settings show")).content
    assert "**2 messages** by 1 known author" in stats_text
    assert "5 words, 4 of them different" in stats_text
    assert "fit in memory" not in stats_text
    for setting in ("Learning: on", "Replies: to", "7% of messages", "Retention: 30 days"):
        assert setting in stats_text
        assert setting in settings_text


async def test_stats_reports_a_partially_loaded_corpus(env, services, channel, member, monkeypatch):
    monkeypatch.setattr(services.corpus_cache, "_budget_bytes", 100_000)
    await store_messages(env, channel, member, CHAT * 110)
    assert "fit in memory" in (await run_command(member, channel, "stats")).content


async def test_stats_shows_a_running_backfill_job(env, services, guild, channel, member):
    job = BackfillJob(channel.id, env.backend.snowflake(), channel.id, message_limit=5000)
    await services.backfills.start_job(ChannelRef(guild.id, channel.id), job)
    await services.backfills.save_checkpoint(job._replace(counts=MessageCounts(1000, 150, 50)))
    assert "1,200 of at most 5,000" in (await run_command(member, channel, "stats")).content


async def test_learning_pauses_and_resumes_only_in_a_trained_channel(
    env, channel, member, moderator
):
    assert is_error_response(
        await run_command(moderator, channel, "settings learning", enabled=True), "/train"
    )
    await store_messages(env, channel, member, [])
    await run_command(moderator, channel, "settings learning", enabled=False)
    await member.send(channel, "marmots in the pause")
    resume_response = await run_command(moderator, channel, "settings learning", enabled=True)
    assert not resume_response.ephemeral
    assert "/privacy optout" in resume_response.content
    await member.send(channel, "marbles afterwards")
    await moderator.slash(channel, "train")
    assert await get_suggestions(member, channel, "mar") == ["marbles"]


async def test_help_lists_every_command_the_stored_data_and_the_operator(env, channel, member):
    text = (await run_command(member, channel, "help")).content
    for command in env.bot.tree.get_commands(type=discord.AppCommandType.chat_input):
        assert f"/{command.name}" in text or command.name == "help"
    assert "What I store" in text
    assert text.endswith(f"whoever runs this bot: {env.bot.application.owner.name}.")


async def test_commands_are_within_discord_limits(env):
    def validate_and_count_characters(node):
        options, choices = node.get("options", []), node.get("choices", [])
        assert re.fullmatch(r"[a-z_]{1,32}", node["name"])
        assert 1 < len(node["description"]) <= 100
        assert not node["description"].endswith("…")  # Marks a truncated or missing description.
        assert max(len(options), len(choices)) <= 25
        assert not (choices and node.get("autocomplete"))
        required = [option.get("required", False) for option in options]
        assert required == sorted(required, reverse=True)
        return len(node["name"] + node["description"] + str(choices)) + sum(
            map(validate_and_count_characters, options)
        )

    commands = [
        command.to_dict(env.bot.tree)
        for command in env.bot.tree.get_commands(type=discord.AppCommandType.chat_input)
    ]
    assert len(commands) <= 100
    assert max(map(validate_and_count_characters, commands)) <= 8000


def format_reference_row(option):
    if option.choices:
        values = ", ".join(f"`{choice.value}`" for choice in option.choices)
    elif option.type.name == "string":
        values = "text" + (f", up to {option.max_value} characters" if option.max_value else "")
    elif option.max_value is not None:
        values = f"{int(option.min_value):,} to {int(option.max_value):,}"
    else:
        values = {"boolean": "true or false", "attachment": "file"}.get(
            option.type.name, option.type.name
        )
    if option.default:
        values += f" (default {option.default:{',' if option.type.name == 'integer' else ''}})"
    name = f"**`{option.name}`**" if option.required else f"`{option.name}`"
    return f"| {name} | {values} | {option.description} |"


async def test_command_reference_matches_the_command_tree(env):
    sections = re.findall(
        r"^### /([a-z ]+)\n\n(.*?)(?=^##|\Z)",
        (DOCS_DIRECTORY / "commands.md").read_text("utf-8"),
        re.M | re.S,
    )
    documented = {
        name: (text.split("\n")[0], re.findall(r"^\| \**`.*", text, re.M))
        for name, text in sections
    }
    assert documented == {
        command.qualified_name: (
            command.description,
            list(map(format_reference_row, command.parameters)),
        )
        for command in get_leaf_commands(env)
    }


async def test_privacy_policy_lists_every_table(services):
    tables = await services.database.reader.fetch_column(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    )
    policy = (DOCS_DIRECTORY / "privacy.md").read_text("utf-8")
    assert [table for table in tables if f"`{table}`" not in policy] == []
