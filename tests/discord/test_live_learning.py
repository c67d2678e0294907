import pytest

from tests.discord.history_helpers import (
    add_thread,
    create_history,
    get_last_message,
    get_stored_texts,
)


@pytest.fixture
async def trained_channel(channel, moderator):
    await moderator.slash(channel, "train")
    return channel


async def test_nothing_is_stored_until_a_moderator_runs_train(env, channel, member):
    await member.send(channel, "hello there")
    await member.send_dm("hello in private")
    assert await env.bot.services.database.reader.fetch_value("SELECT count(*) FROM messages") == 0


async def test_messages_edits_and_deletions_take_effect(env, trained_channel, member):
    first = await member.send(trained_channel, "first words")
    second = await member.send(trained_channel, "second words")
    await member.send(trained_channel, "a reply", reply_to=first)
    await member.edit(first, "better words")
    await member.delete(second)
    assert await get_stored_texts(env, trained_channel) == ["better words", "a reply"]


async def test_new_word_is_a_valid_seed_for_the_next_command(trained_channel, member):
    await member.send(trained_channel, "quokka")
    assert (
        "quokka"
        in get_last_message(await member.slash(trained_channel, "generate", seed="quokka")).content
    )


async def test_bots_webhooks_commands_forwards_and_notices_are_not_learned(
    env, guild, trained_channel, member
):
    await guild.create_webhook(trained_channel).send("BUILD 41 FAILED")
    await member.send(trained_channel, "!play song")
    await env.bot.get_channel(trained_channel.id).send("my own reply")
    await member.forward(
        await member.send(guild.create_text_channel("other"), "elsewhere"), trained_channel
    )
    env.backend.create_message(trained_channel.id, member.id, "a thread's name", message_type=18)
    assert await get_stored_texts(env, trained_channel) == []


async def test_bulk_deletion_restores_the_previous_transition_counts(
    env, guild, trained_channel, member
):
    await member.send(trained_channel, "free lunch today")
    before = get_last_message(await member.slash(trained_channel, "chain", seed="free")).content
    spammers = [guild.add_member(env.create_user(f"spammer{index}")) for index in range(40)]
    spam = [
        env.backend.create_message(trained_channel.id, spammer.id, "free coins now")
        for spammer in spammers
    ]
    assert len(await get_stored_texts(env, trained_channel)) == 41
    env.backend.bulk_delete_messages(trained_channel.id, [message.id for message in spam])
    assert await get_stored_texts(env, trained_channel) == ["free lunch today"]
    assert (
        get_last_message(await member.slash(trained_channel, "chain", seed="free")).content
        == before
    )


async def test_only_public_threads_are_stored_in_the_parent_chain(env, trained_channel, member):
    await member.send(await add_thread(env, trained_channel, member), "the plan is lunch")
    private_thread = await add_thread(env, trained_channel, member, private=True)
    await member.send(private_thread, "the plan is zanzibar")
    assert await get_stored_texts(env, trained_channel) == ["the plan is lunch"]
    assert await get_stored_texts(env, private_thread) == []


async def test_messages_edits_and_deletions_apply_in_uncached_threads(env, trained_channel, member):
    thread = await add_thread(env, trained_channel, member)
    private_thread = await add_thread(env, trained_channel, member, private=True)
    env.bot.get_channel(trained_channel.id).guild._clear_threads()
    await member.send(private_thread, "the plan is zanzibar")
    kept = await member.send(thread, "first words")
    await member.delete(await member.send(thread, "second words"))
    await member.edit(kept, "better words")
    assert await get_stored_texts(env, trained_channel) == ["better words"]


async def test_a_pin_does_not_add_a_message_that_was_never_stored(env, channel, member, moderator):
    plain = await member.send(channel, "never read")
    edited = await member.send(channel, "never read either")
    await member.edit(edited, "edited before learning was on")
    create_history(env, channel, member, ["the newest"])
    await moderator.slash(channel, "train", limit=1)
    for message in (plain, edited):
        env.backend.set_pinned(channel.id, message.id, True)
    assert await get_stored_texts(env, channel) == ["the newest"]
