import pytest

from tests.discord.helpers import (
    CHAT,
    create_thread,
    get_only_message,
    run_command,
    set_overwrite,
    store_messages,
)


@pytest.fixture
async def mention_text(env, channel, member):
    """Store CHAT in `channel`, and return a message text that mentions the bot."""
    await store_messages(env, channel, member, CHAT)
    return f"{env.bot.user.mention} any soup for the walrus?"


def get_replies(env, channel):
    return [
        message
        for message in channel.history()
        if message.author == env.bot.user and not message.interaction_metadata
    ]


async def test_mention_or_reply_gets_a_reply_with_its_keyword(env, mention_text, channel, member):
    mention = await member.send(channel, mention_text)
    [first_reply] = get_replies(env, channel)
    assert "soup" in first_reply.content
    assert first_reply.reference.message_id == mention.id
    await member.send(channel, "and the bread?", reply_to=first_reply)
    assert "bread" in get_replies(env, channel)[1].content


async def test_mention_in_a_public_thread_gets_a_reply_there(env, mention_text, channel, member):
    thread = create_thread(env, channel, member)
    await member.send(thread, mention_text)
    assert (len(get_replies(env, thread)), len(get_replies(env, channel))) == (1, 0)


async def test_random_replies_follow_the_chance_and_are_rate_limited(
    env, mention_text, channel, member, moderator
):
    await member.send(channel, "some soup please")
    await run_command(moderator, channel, "settings replies", chance=100)
    await member.send(channel, "!play soup")
    assert get_replies(env, channel) == []
    for _ in range(3):
        await member.send(channel, "some soup please")
    assert len(get_replies(env, channel)) == 1
    await member.send(channel, mention_text)
    assert len(get_replies(env, channel)) == 2


async def test_direct_replies_are_rate_limited_per_channel(
    env, mention_text, channel, member, moderator
):
    for author in [member, moderator] * 4:
        await author.send(channel, mention_text)
    assert len(get_replies(env, channel)) == 5


@pytest.mark.parametrize(("setting", "expected_count"), [("replies", 0), ("learning", 2)])
async def test_disabling_replies_prevents_them_but_pausing_learning_does_not(
    env, mention_text, channel, member, moderator, setting, expected_count
):
    await run_command(moderator, channel, "settings replies", chance=100)
    await run_command(moderator, channel, f"settings {setting}", enabled=False)
    await member.send(channel, mention_text)
    await member.send(channel, "some soup please")
    assert len(get_replies(env, channel)) == expected_count


async def test_mention_in_an_untrained_or_empty_channel_gets_the_server_voice(
    env, guild, mention_text, channel, member
):
    empty_channel = guild.create_text_channel("empty")
    await store_messages(env, empty_channel, member, [])
    untrained_channels = (
        guild.create_text_channel("other"),
        create_thread(env, channel, member, private=True),
    )
    for destination in (empty_channel, *untrained_channels):
        await member.send(destination, mention_text)
        [reply] = get_replies(env, destination)
        assert reply.content.startswith(f"-# In the voice of this server, from <#{channel.id}>\n")


async def test_mention_before_anything_is_learned_explains_how_to_start(env, channel, member):
    await member.send(channel, f"{env.bot.user.mention} how do I use you?")
    [reply] = get_replies(env, channel)
    assert "/train" in reply.content


async def test_plain_name_gets_a_reply_and_is_not_learned(
    env, services, mention_text, channel, member
):
    name = env.bot.user.name
    await member.send(channel, f"{name.upper()}, any soup?")
    await member.send(channel, f"the {name}s are birds")
    await member.send(channel, mention_text)
    assert len(get_replies(env, channel)) == 2
    assert (await services.channels.get_totals(channel.id)).message_count == len(CHAT) + 1


async def test_server_chance_applies_only_to_trained_channels(
    env, guild, mention_text, channel, member, manager
):
    other_channel = guild.create_text_channel("other")
    await run_command(manager, other_channel, "settings replies", chance=100, scope="server")
    for destination in (channel, other_channel):
        await member.send(destination, "some soup please")
    assert (len(get_replies(env, channel)), len(get_replies(env, other_channel))) == (1, 0)


async def test_no_reply_to_a_bot_or_a_webhook(env, guild, mention_text, channel, moderator):
    await run_command(moderator, channel, "settings replies", chance=100)
    await guild.add_member(env.create_user("robot", bot=True)).send(channel, mention_text)
    await guild.create_webhook(channel).send(mention_text)
    assert get_replies(env, channel) == []


async def test_no_reply_to_a_member_without_read_message_history(
    env, mention_text, channel, member
):
    await set_overwrite(env, channel, member, read_message_history=False)
    await member.send(channel, mention_text)
    assert get_replies(env, channel) == []


async def test_rejected_reply_is_ignored_and_none_is_sent_without_permission(
    env, guild, mention_text, channel, member
):
    def count_send_attempts():
        return sum(
            request.method == "POST" and request.path.endswith("/messages")
            for request in env.http_requests
        )

    env.inject_error("POST", "/channels/*/messages", status=400, code=200000)
    await member.send(channel, mention_text)
    await set_overwrite(env, channel, env.bot.user, send_messages=False)
    await member.send(channel, mention_text)
    assert (count_send_attempts(), get_replies(env, channel)) == (1, [])


async def test_reply_omits_a_blocked_word(env, mention_text, channel, member, manager):
    await run_command(manager, channel, "settings block", word="soup")
    await member.send(channel, mention_text)
    [reply] = get_replies(env, channel)
    assert "soup" not in reply.content


async def test_context_menu_replies_to_a_message(env, mention_text, channel, member, moderator):
    message = await moderator.send(channel, "any soup for the walrus?")
    response = get_only_message(await member.context_menu(channel, "Reply with Mynah", message))
    label, line = response.content.splitlines()
    assert label.endswith(f"/{message.id}")
    assert "soup" in line


async def test_reply_leaves_room_for_its_label(env, channel, member, moderator):
    """Each join of these messages has about 1,950 characters: it fits only without a label."""
    texts = [
        " ".join(
            "soup" if index == 10 else f"{letter}{chr(97 + index)}".ljust(97, "o")
            for index in range(21)
        )
        for letter in "bcdfgh"
    ]
    await store_messages(env, channel, member, texts)
    message = await moderator.send(channel, "any soup?")
    response = get_only_message(await member.context_menu(channel, "Reply with Mynah", message))
    assert "went wrong" not in response.content
