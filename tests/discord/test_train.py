import json
from datetime import timedelta

import discord
import pytest

from bot.importers.input_file import MAX_UPLOAD_BYTES
from tests.discord.helpers import allow_all_commands, set_overwrite
from tests.discord.history_helpers import (
    add_thread,
    create_history,
    get_last_message,
    get_stored_texts,
    make_numbered_texts,
)


async def run_train(moderator, channel, **options):
    return get_last_message(await moderator.slash(channel, "train", **options))


async def test_train_response_is_public_and_names_the_channel_and_the_opt_out(
    env, channel, member, moderator
):
    create_history(env, channel, member, ["cats like warm laps", "dogs like long walks"])
    response = await run_train(moderator, channel)
    assert not response.ephemeral
    for part in (channel.mention, "Learning is on", "/privacy optout"):
        assert part in response.content
    assert "2 new, 0 already known, 0 skipped" in response.content
    assert response.components == []
    assert await get_stored_texts(env, channel) == ["cats like warm laps", "dogs like long walks"]


async def test_repeated_train_stores_no_duplicates(env, channel, member, moderator):
    create_history(env, channel, member, make_numbered_texts(250))
    await run_train(moderator, channel)
    assert "0 new, 250 already known" in (await run_train(moderator, channel)).content
    assert await get_stored_texts(env, channel) == make_numbered_texts(250)


async def test_train_requires_manage_messages_despite_a_permission_override(
    env, guild, channel, member
):
    command = env.bot.tree.get_command("train")
    assert command.default_permissions == discord.Permissions(manage_messages=True)
    await allow_all_commands(env, guild)
    create_history(env, channel, member, ["hello there"])
    response = await run_train(member, channel)
    assert response.ephemeral
    assert "Manage Messages" in response.content
    assert await get_stored_texts(env, channel) == []


async def test_history_of_bots_webhooks_commands_and_forwards_is_skipped(
    env, guild, channel, member, moderator
):
    await guild.create_webhook(channel).send("BUILD 41 FAILED")
    await member.send(channel, "!play song")
    create_history(env, channel, env.bot.user, ["my own reply"])
    await member.forward(
        await member.send(guild.create_text_channel("other"), "elsewhere"), channel
    )
    await member.send(channel, "real words")
    assert "1 new, 0 already known, 4 skipped" in (await run_train(moderator, channel)).content
    assert await get_stored_texts(env, channel) == ["real words"]


async def test_limit_selects_the_newest_messages_across_channel_and_public_threads(
    env, channel, member, moderator
):
    active = await add_thread(env, channel, member)
    archived = await add_thread(env, channel, member)
    private_thread = await add_thread(env, channel, member, private=True)
    for index, text in enumerate(make_numbered_texts(450)):
        create_history(env, (channel, active, archived)[index % 3], member, [text])
    create_history(env, private_thread, member, ["the plan is zanzibar"])
    await env.bot.get_channel(archived.id).edit(archived=True)
    assert "400 new" in (await run_train(moderator, channel, limit=400)).content
    assert await get_stored_texts(env, channel) == make_numbered_texts(450)[50:]


async def test_train_in_a_public_thread_trains_its_parent(env, channel, member, moderator):
    thread = await add_thread(env, channel, member)
    create_history(env, channel, member, ["in the channel"])
    create_history(env, thread, member, ["in the thread"])
    assert channel.mention in (await run_train(moderator, thread)).content
    assert await get_stored_texts(env, channel) == ["in the channel", "in the thread"]


async def test_train_in_a_private_thread_reads_only_that_thread(env, channel, member, moderator):
    thread = await add_thread(env, channel, moderator, private=True)
    create_history(env, channel, member, ["the plan is lunch"])
    create_history(env, thread, moderator, ["the plan is zanzibar"])
    await run_train(moderator, thread)
    await member.send(channel, "still not invited")
    assert await get_stored_texts(env, thread) == ["the plan is zanzibar"]
    assert await get_stored_texts(env, channel) == []


async def test_train_in_a_forum_post_reads_every_post(env, guild, member, moderator):
    forum = guild.create_forum_channel("ideas")
    first, second = [await add_thread(env, forum, member) for _ in range(2)]
    create_history(env, first, member, ["first idea"])
    create_history(env, second, member, ["second idea"])
    await run_train(moderator, first)
    assert await get_stored_texts(env, forum) == ["first idea", "second idea"]


async def test_train_reads_a_voice_channels_chat(env, guild, member, moderator):
    voice = guild.create_voice_channel("lounge")
    create_history(env, voice, member, ["can you hear me"])
    await run_train(moderator, voice)
    assert await get_stored_texts(env, voice) == ["can you hear me"]


@pytest.mark.parametrize(
    ("permission", "name"),
    [
        ("view_channel", "View Channel"),
        ("read_message_history", "Read Message History"),
        ("connect", "Connect"),
    ],
)
async def test_missing_permission_is_reported_and_learning_stays_off(
    env, guild, member, moderator, permission, name
):
    voice = guild.create_voice_channel("lounge")
    await set_overwrite(env, voice, env.bot.user, **{permission: False})
    create_history(env, voice, member, ["can you hear me"])
    response = await run_train(moderator, voice)
    assert response.ephemeral
    assert name in response.content
    await member.send(voice, "said afterwards")
    assert await get_stored_texts(env, voice) == []


async def test_blank_history_reports_the_missing_intent_and_deletes_nothing(
    env, channel, member, moderator
):
    messages = create_history(env, channel, member, make_numbered_texts(3))
    await run_train(moderator, channel)
    for message in messages:
        message.content = ""
    del env.backend.messages[channel.id][messages[1].id]
    response = await run_train(moderator, channel)
    assert response.ephemeral
    assert "Message Content" in response.content
    assert await get_stored_texts(env, channel) == make_numbered_texts(3)


async def test_missing_intent_is_reported_when_only_threads_have_messages(
    env, channel, member, moderator
):
    for message in create_history(
        env, await add_thread(env, channel, member), member, make_numbered_texts(2)
    ):
        message.content = ""
    result = await moderator.slash(channel, "train")
    assert get_last_message(result).ephemeral
    assert "Message Content" in get_last_message(result).content
    assert "0 new" not in result.response.content


async def test_a_repeated_train_applies_missed_edits_and_deletions(env, channel, member, moderator):
    messages = create_history(env, channel, member, make_numbered_texts(250))
    await run_train(moderator, channel)
    # Messages on both sides of a page boundary, and the newest message.
    deleted_indexes = (150, 151, 152, 249)
    for index in deleted_indexes:
        del env.backend.messages[channel.id][messages[index].id]
    messages[5].content = "changed with no edit time"
    await run_train(moderator, channel)
    expected = [
        text for index, text in enumerate(make_numbered_texts(250)) if index not in deleted_indexes
    ]
    expected[5] = "changed with no edit time"
    assert await get_stored_texts(env, channel) == expected


async def test_repeated_train_keeps_thread_messages_uploads_and_messages_beyond_its_limit(
    env, channel, member, moderator
):
    thread = await add_thread(env, channel, member)
    create_history(env, channel, member, make_numbered_texts(150, "old"))
    create_history(env, thread, member, ["in a thread"])
    exported = {"id": env.backend.snowflake(), "text": "only in a file"}
    create_history(env, channel, member, make_numbered_texts(5, "new"))
    await run_train(moderator, channel)
    await run_train(moderator, channel, file=("chat.jsonl", json.dumps(exported).encode()))
    before = await get_stored_texts(env, channel)
    await run_train(moderator, channel, limit=20)
    assert len(before) == 157
    assert await get_stored_texts(env, channel) == before


async def test_a_repeated_train_erases_an_emptied_thread(env, channel, member, moderator):
    thread = await add_thread(env, channel, member)
    create_history(env, thread, member, make_numbered_texts(3))
    await run_train(moderator, channel)
    env.backend.messages[thread.id].clear()
    await run_train(moderator, channel)
    assert await get_stored_texts(env, channel) == []


async def test_train_does_not_relearn_an_opted_out_member(env, channel, member, moderator):
    create_history(env, channel, member, ["I collect marmots"])
    await run_train(moderator, channel)
    await member.slash(channel, "privacy optout")
    await run_train(moderator, channel)
    assert await get_stored_texts(env, channel) == []


async def test_train_stops_at_the_retention_cutoff(env, channel, member, moderator, monkeypatch):
    create_history(env, channel, member, make_numbered_texts(300))
    later = env.backend.clock.now() + timedelta(days=3)
    monkeypatch.setattr(env.backend.clock, "now", lambda: later)
    create_history(env, channel, member, ["still fresh"])
    await moderator.slash(channel, "settings retention", days=1)
    assert "1 new, 0 already known, 0 skipped" in (await run_train(moderator, channel)).content


async def test_uploaded_file_is_stored_and_enables_learning(env, channel, member, moderator):
    create_history(env, channel, member, ["history is left alone"])
    file = ("chat.txt", b"first line\nsecond line\n")
    response = await run_train(moderator, channel, file=file)
    assert not response.ephemeral
    assert "Learning is on" in response.content
    assert "2 new" in response.content
    assert "0 new, 2 already known" in (await run_train(moderator, channel, file=file)).content
    await member.send(channel, "said afterwards")
    assert await get_stored_texts(env, channel) == ["first line", "second line", "said afterwards"]


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\x1a\n\0\0", b"", b'{"text": "fine"}\n' * 10_050 + b'{"text": "cut'],
    ids=["image", "empty", "truncated"],
)  # fmt: skip
async def test_rejected_file_stores_nothing_and_learning_stays_off(
    env, channel, member, moderator, data
):
    response = await run_train(moderator, channel, file=("chat.txt", data))
    assert response.ephemeral
    assert "chat" in response.content
    assert channel.history() == []
    await member.send(channel, "said afterwards")
    assert await get_stored_texts(env, channel) == []


async def test_oversized_file_is_rejected_before_download(env, channel, moderator, monkeypatch):
    monkeypatch.setattr(
        discord.Attachment, "size", property(lambda _: MAX_UPLOAD_BYTES + 1, lambda *_: None)
    )
    monkeypatch.delattr(discord.Attachment, "read")
    response = await run_train(moderator, channel, file=("chat.txt", b"too many bytes"))
    assert response.ephemeral
    assert "limit" in response.content


def make_export_file(channel_id, parent_id, channel_type="GuildPublicThread"):
    message = {"id": str(10**18), "type": "Default", "content": "exported words"}
    message |= {"timestamp": "2022-07-22T11:00:00+00:00", "author": {"id": "7", "isBot": False}}
    channel = {
        "id": str(channel_id),
        "type": channel_type,
        "categoryId": str(parent_id),
        "name": "x",
    }
    export = {"guild": {"id": "99"}, "channel": channel, "messages": [message], "messageCount": 1}
    return "export.json", json.dumps(export).encode()


async def test_file_cannot_select_another_chain_or_guild(env, guild, channel, moderator):
    other = guild.create_text_channel("other")
    await run_train(moderator, channel, file=make_export_file(channel.id, other.id))
    await run_train(moderator, channel, file=make_export_file(other.id, channel.id))
    db = env.bot.services.database.reader
    assert await db.fetch_all("SELECT id, guild_id FROM chains") == [(channel.id, guild.id)]
    assert await db.fetch_all("SELECT * FROM threads") == []
    assert await get_stored_texts(env, channel) == ["exported words"]


async def test_uploaded_thread_export_is_deleted_with_the_thread(env, channel, moderator):
    thread = await add_thread(env, channel, moderator)
    await run_train(moderator, channel, file=make_export_file(thread.id, channel.id))
    assert await get_stored_texts(env, channel) == ["exported words"]
    env.backend.delete_channel(thread.id)
    assert await get_stored_texts(env, channel) == []


async def test_private_thread_export_is_rejected_in_another_channel(env, channel, moderator):
    response = await run_train(
        moderator, channel, file=make_export_file(5, channel.id, "GuildPrivateThread")
    )
    assert response.ephemeral
    assert await get_stored_texts(env, channel) == []


async def test_limit_combined_with_file_is_rejected(env, channel, moderator):
    response = await run_train(moderator, channel, limit=1, file=("chat.txt", b"one line\nand two"))
    assert response.ephemeral
    assert await get_stored_texts(env, channel) == []
