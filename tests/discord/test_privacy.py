"""Deletion, export and blocked words, tested through the slash commands."""

import csv
import io

import discord
import pytest

from bot.importers.records import ParsedFile, Record
from bot.models import ChannelRef, Origin
from tests.discord.helpers import (
    CHAT,
    click_button,
    get_messages,
    get_suggestions,
    is_error_response,
    make_chat,
    run_command,
    run_forget,
    store_messages,
)


async def collect_command_output(caller, channel, word):
    """Return the output of every command that could reveal `word`, without passing it in full."""
    outputs = await get_suggestions(caller, channel, word[:3])
    for command, options in [
        *(
            ("generate", {"mode": mode, "count": 5})
            for mode in ("playful", "coherent", "classic", "letters")
        ),
        ("generate", {"seed": word[:-1]}),
        ("chain", {"seed": "the"}),
        ("stats", {}),
    ]:
        outputs.append((await run_command(caller, channel, command, **options)).content)
    return " ".join(outputs).lower()


def read_database_bytes(settings):
    return b"".join(file.read_bytes() for file in settings.database_path.parent.iterdir())


async def run_export(member, channel):
    parts = get_messages(await member.slash(channel, "privacy export"))
    assert all(part.ephemeral for part in parts)
    files = [await file.read() for part in parts for file in part.attachments]
    rows = [row for data in files for row in csv.DictReader(io.StringIO(data.decode("utf-8-sig")))]
    return files, rows


@pytest.mark.parametrize("deletion_method", ["optout", "user", "phrase", "channel", "retention"])
async def test_deleted_word_is_absent_from_responses_and_database_files(
    env, services, guild, channel, member, moderator, settings, deletion_method
):
    target_messages = await store_messages(env, channel, member, make_chat("xyzzyquux"), days_ago=2)
    response = await run_command(moderator, channel, "generate", seed="xyzzyquux")
    await store_messages(env, channel, moderator, CHAT)
    assert "xyzzyquux" in await collect_command_output(moderator, channel, "xyzzyquux")
    assert b"xyzzyquux" in read_database_bytes(settings)

    if deletion_method == "optout":
        deletion_response = await run_command(member, channel, "privacy optout")
    elif deletion_method == "retention":
        prompt = await run_command(moderator, channel, "settings retention", days=1)
        deletion_response = await click_button(moderator, prompt, "Erase")
    else:
        options = {"user": {"user": member}, "phrase": {"phrase": "XyzzyQuux"}, "channel": {}}
        deletion_response = await run_forget(
            moderator, channel, deletion_method, **options[deletion_method]
        )

    assert (
        f"rased {len(target_messages) + len(CHAT) * (deletion_method == 'channel')} "
        in deletion_response.content
    )
    assert b"xyzzyquux" not in read_database_bytes(settings)
    await services.ingestor.store_messages(ChannelRef(guild.id, channel.id), target_messages)
    assert "xyzzyquux" not in await collect_command_output(moderator, channel, "xyzzyquux")
    assert is_error_response(await run_command(member, channel, "privacy export"), "no messages")
    assert "https" not in (await click_button(moderator, response, "Sources")).content
    assert not (await click_button(moderator, response, "Again")).components


async def test_spoilers_and_verbatim_messages_are_never_generated(env, channel, member):
    secret = "my locker code is 4417 tell nobody"
    await store_messages(env, channel, member, [*CHAT, secret, "it was the ||butler|| again"])
    assert "butler" not in await collect_command_output(member, channel, "butler")
    for mode in ("playful", "coherent", "classic", "letters"):
        response = await run_command(member, channel, "generate", seed="locker", mode=mode, count=5)
        assert secret not in response.content.lower()


async def test_opt_out_survives_train_and_restart_until_opt_in(
    env, channel, member, moderator, restart_bot
):
    await store_messages(env, channel, member, ["I collect marmots"])
    await run_command(member, channel, "privacy optout")
    await restart_bot()
    await member.send(channel, "I also collect marbles")
    assert "opted in" in (await run_command(member, channel, "privacy optin")).content
    await member.send(channel, "I like marzipan")
    await moderator.slash(channel, "train")
    assert await get_suggestions(member, channel, "mar") == ["marzipan"]
    assert "had not opted out" in (await run_command(member, channel, "privacy optin")).content


async def test_opt_out_and_export_include_imports_without_a_guild(
    env, services, guild, channel, member, settings
):
    archive = guild.create_text_channel("archive")
    await env.settle()
    records = [Record("I collect marmots", member.id)]
    await services.file_import.import_file(
        ParsedFile("text", iter(records)), ChannelRef(None, archive.id)
    )
    assert [row["text"] for row in (await run_export(member, channel))[1]] == ["I collect marmots"]

    second_archive = guild.create_text_channel("second-archive")
    await env.settle()
    await services.file_import.import_file(
        ParsedFile("text", iter(records)), ChannelRef(None, second_archive.id)
    )
    assert "erased 2 messages" in (await run_command(member, channel, "privacy optout")).content
    assert b"marmots" not in read_database_bytes(settings)


async def test_export_has_only_the_callers_messages_and_escapes_formulas(
    env, services, guild, channel, member, moderator
):
    texts = ['she said "go, now"\nand left', "=1+1 is two", "-1 from me", "お茶が好き"]
    stored_messages = await store_messages(env, channel, member, texts)
    await store_messages(env, channel, moderator, ["not theirs"])
    uploaded_file = ParsedFile("text", iter([Record("from an upload", member.id)]))
    await services.file_import.import_file(
        uploaded_file, ChannelRef(guild.id, channel.id), Origin.UPLOAD
    )
    await store_messages(
        env, env.create_guild("other").create_text_channel("a"), member, ["elsewhere"]
    )
    _, rows = await run_export(member, channel)
    assert [row["text"] for row in rows] == [texts[0], "'=1+1 is two", "'-1 from me", texts[3]]
    assert [row["message_id"] for row in rows] == [str(message.id) for message in stored_messages]


async def test_export_is_split_at_the_upload_limit(env, channel, member, monkeypatch):
    limit = property(lambda self: 2000, lambda self, value: None)
    monkeypatch.setattr(discord.Interaction, "filesize_limit", limit)
    await store_messages(env, channel, member, CHAT)
    files, rows = await run_export(member, channel)
    assert len(files) > 1
    assert max(map(len, files)) <= 2000
    assert [row["text"] for row in rows] == CHAT


async def test_forget_prompt_shows_the_count_and_survives_a_restart(
    env, channel, member, moderator, restart_bot
):
    phrase = " ".join(["long"] * 19 + ["tales"])
    await store_messages(env, channel, member, [f"such {phrase}", phrase[:-6], "hello"])
    prompts = [
        await run_command(moderator, channel, "forget phrase", phrase=phrase) for _ in range(2)
    ]
    assert "Erase 1 message " in prompts[0].content
    await restart_bot()
    assert "Nothing was erased" in (await click_button(moderator, prompts[0], "Cancel")).content
    assert await env.bot.services.deletion.count_messages(channel.id) == 3
    assert "Erased 1 message " in (await click_button(moderator, prompts[1], "Erase")).content
    assert await env.bot.services.deletion.count_messages(channel.id) == 2


@pytest.mark.parametrize(
    ("phrase", "expected_error"), [(" ", "blank"), ("hell", "0 stored messages")]
)
async def test_blank_or_unmatched_phrase_gets_no_confirmation_button(
    env, channel, moderator, phrase, expected_error
):
    await store_messages(env, channel, moderator, ["hello there"])
    assert is_error_response(
        await run_command(moderator, channel, "forget phrase", phrase=phrase), expected_error
    )


async def test_blocked_word_is_never_output_until_unblocked(env, guild, channel, manager):
    await store_messages(env, channel, manager, [*make_chat("grobnar", "tea"), "you utter grobnar"])
    earlier_response = await run_command(manager, channel, "generate", seed="grobnar")
    outputs = [
        await run_command(manager, guild.create_text_channel("b"), "settings block", word="GROBNAR")
    ]
    for command, options in [
        ("generate", {"seed": "Grobnar!"}),
        ("generate", {"seed": "you utter grobnar loves tea"}),
        ("chain", {"seed": "grobnar"}),
        ("chain", {"seed": "grobna", "mode": "letters"}),
        ("name", {"theme": "grobnar"}),
        ("name", {"theme": "orc", "seed": "Grob", "ends_with": "nar", "max_length": 7}),
        ("theme add", {"name": "grobnar", "file": ("list.txt", b"Bob")}),
        ("theme add", {"name": "fine", "file": ("grobnar.txt", b"Bob")}),
        ("forget phrase", {"phrase": "grobnar"}),
        ("settings show", {}),
    ]:
        outputs.append(await run_command(manager, channel, command, **options))
    outputs.append(await click_button(manager, earlier_response, "Again"))
    assert "grobnar" not in " ".join(message.content for message in outputs).lower()
    assert "grobnar" not in await collect_command_output(manager, channel, "grobnar")
    assert await get_suggestions(manager, channel, "grobnar ") == []

    await store_messages(env, channel, manager, make_chat("grobnarium"))
    assert (
        "grobnarium" in (await run_command(manager, channel, "generate", seed="grobnarium")).content
    )
    await run_command(manager, channel, "settings unblock", word="Grobnar")
    assert "grobnar" in (await click_button(manager, earlier_response, "Again")).content.split()


async def test_blocked_phrase_is_masked_in_an_error(channel, manager):
    await run_command(manager, channel, "settings block", word="utter fool")
    response = await run_command(manager, channel, "name", theme="you UTTER fool indeed")
    assert is_error_response(response, '"you ■■■ indeed"')


async def test_export_parts_fit_the_request_limit_whatever_the_file_limit(
    env, channel, member, monkeypatch
):
    monkeypatch.setattr(env.bot.extensions["cogs.privacy"], "_MAX_FILE_BYTES", 2000)
    await store_messages(env, channel, member, CHAT)
    files, rows = await run_export(member, channel)
    assert max(map(len, files)) <= 2000
    assert [row["text"] for row in rows] == CHAT


async def test_opt_out_erases_imported_lines_under_the_username(
    env, services, guild, channel, member
):
    records = [Record("I collect marmots", author_name=member.name.upper()), Record("no author")]
    await services.file_import.import_file(
        ParsedFile("test", iter(records)), ChannelRef(guild.id, channel.id)
    )
    assert "I erased 1 message " in (await run_command(member, channel, "privacy optout")).content
