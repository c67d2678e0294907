import io

import pytest

from bot.importers.detection import parse_file
from bot.models import ChannelRef
from tests.discord.history_helpers import add_thread, get_stored_texts


@pytest.fixture
async def thread(env, channel, member, moderator):
    """A public thread of a trained channel. The thread and the channel hold one message each."""
    thread = await add_thread(env, channel, member)
    await moderator.slash(channel, "train")
    await member.send(channel, "in the channel")
    await member.send(thread, "in the thread")
    return thread


async def import_file(services, ref, data=b'{"text": "from a file"}'):
    await services.file_import.import_file(parse_file(io.BytesIO(data), "chat.jsonl"), ref)


async def test_thread_deletion_removes_its_messages_from_the_parent_chain(env, channel, thread):
    env.backend.delete_channel(thread.id)
    assert await get_stored_texts(env, channel) == ["in the channel"]


async def test_channel_deletion_also_deletes_its_private_threads(env, channel, thread, moderator):
    private_thread = await add_thread(env, channel, moderator, private=True)
    await moderator.slash(private_thread, "train")
    await moderator.send(private_thread, "in private")
    env.backend.delete_channel(channel.id)
    assert await get_stored_texts(env, channel) == await get_stored_texts(env, private_thread) == []


async def test_guild_removal_deletes_everything_except_opt_outs(
    env, services, guild, channel, member, thread
):
    await import_file(services, ChannelRef(guild.id, channel.id))
    await member.slash(channel, "privacy optout")
    env.backend.remove_guild(guild.id)
    assert await get_stored_texts(env, channel) == []
    assert await services.database.reader.fetch_column(
        "SELECT author_id FROM cutoffs WHERE author_id > 0"
    ) == [member.id]


async def test_archived_thread_is_kept_after_a_restart(env, channel, thread, restart_bot):
    await env.bot.get_channel(thread.id).edit(archived=True)
    await restart_bot()
    assert await get_stored_texts(env, channel) == ["in the channel", "in the thread"]


async def test_import_is_assigned_to_its_guild_when_the_guild_connects(
    env, services, guild, channel, member, restart_bot
):
    await member.slash(channel, "privacy optout")
    lines = f'{{"text": "I collect marmots", "author": {member.id}}}\n{{"text": "fine"}}'
    await import_file(services, ChannelRef(None, channel.id), lines.encode())
    await restart_bot()
    assert await get_stored_texts(env, channel) == ["fine"]
    assert await env.bot.services.database.reader.fetch_column("SELECT guild_id FROM chains") == [
        guild.id
    ]
