import pytest

from bot.text.gifs import parse_gif_link
from tests.discord.helpers import (
    CHAT,
    click_button,
    get_suggestions,
    is_error_response,
    run_command,
    set_overwrite,
    store_messages,
)
from tests.services.helpers import read_database_bytes

PIZZA_GIF = "https://tenor.com/view/happy-dance-gif-12345678"
MONDAY_GIF = "https://giphy.com/gifs/sleepy-cat-aB3dE"


@pytest.fixture
async def gif_messages(env, channel, member, moderator, monkeypatch):
    monkeypatch.setattr("bot.services.gifs.GIF_REPLY_RATE", 1)
    await run_command(moderator, channel, "settings gifs", enabled=True)
    await store_messages(env, channel, moderator, CHAT)
    texts = ["the pizza is here", PIZZA_GIF, "monday again", MONDAY_GIF]
    return [await member.send(channel, text) for text in texts]


async def get_reply(env, channel, member, text):
    await member.send(channel, f"{env.bot.user.mention} {text}")
    return channel.last_message


async def test_reply_is_the_gif_that_followed_a_similar_message(env, gif_messages, channel, member):
    reply = await get_reply(env, channel, member, "is the pizza here?")
    assert (reply.content, reply.flags.suppress_embeds) == (PIZZA_GIF, False)
    assert (await get_reply(env, channel, member, "ugh, monday")).content == MONDAY_GIF
    assert "https" not in (await get_reply(env, channel, member, "any soup?")).content


async def test_gif_is_not_in_the_chain(env, gif_messages, channel, member, restart_bot):
    for _ in range(2):
        stats = await env.bot.services.sentences.get_stats(
            await env.bot.services.channels.locate_channel(channel.id)
        )
        assert stats.loaded.message_count == len(CHAT) + 2
        assert await get_suggestions(member, channel, "http") == []
        await restart_bot()


@pytest.mark.parametrize("cause", ["delete", "optout", "disable", "block", "no embeds"])
async def test_gif_is_not_posted_after(
    env, guild, gif_messages, channel, member, manager, settings, cause
):
    if cause == "delete":
        await member.delete(gif_messages[1])
    elif cause == "optout":
        await run_command(member, channel, "privacy optout")
        assert b"happy-dance" not in settings.database_path.read_bytes()
    elif cause == "disable":
        prompt = await run_command(manager, channel, "settings gifs", enabled=False)
        assert "erased 2 links" in (await click_button(manager, prompt, "Erase")).content
        assert b"happy-dance" not in read_database_bytes(env.bot.services)
    elif cause == "block":
        await run_command(manager, channel, "settings block", word="dance")
    else:
        await set_overwrite(env, channel, env.bot.user, embed_links=False)
    assert "https" not in (await get_reply(env, channel, manager, "the pizza is here")).content


@pytest.mark.parametrize("outcome", ["cancelled", "demoted"])
async def test_unconfirmed_disabling_keeps_gifs(
    env, gif_messages, channel, member, moderator, outcome
):
    prompt = await run_command(moderator, channel, "settings gifs", enabled=False)
    assert prompt.ephemeral
    assert "erases 2 links" in prompt.content
    if outcome == "cancelled":
        assert "Nothing was erased" in (await click_button(moderator, prompt, "Cancel")).content
    else:
        await set_overwrite(env, channel, moderator, manage_messages=False)
        assert is_error_response(await click_button(moderator, prompt, "Erase"), "Manage Messages")
    assert (await get_reply(env, channel, member, "is the pizza here?")).content == PIZZA_GIF


async def test_disabling_without_links_needs_no_confirmation(services, channel, moderator):
    await run_command(moderator, channel, "settings gifs", enabled=True)
    response = await run_command(moderator, channel, "settings gifs", enabled=False)
    assert (response.content, response.components) == ("GIFs are off.", [])
    assert not (await services.channels.get_state(channel.id)).gifs_enabled


async def test_gifs_are_not_stored_by_default(env, services, channel, member):
    await store_messages(env, channel, member, ["the pizza is here", PIZZA_GIF])
    assert (await services.channels.get_totals(channel.id)).message_count == 1


@pytest.mark.parametrize(
    "text",
    [
        "https://tenor.com.example.org/view/cat",
        "https://tenor.com@example.org/view/cat",
        "https://tenor.com/view/cat?next=https://example.org",
        "https://tenor.com/view/../cat",
        "http://tenor.com/view/cat",
        "||https://tenor.com/view/cat||",
        "https://tenor.com/view/cat\n@everyone",
    ],
)
def test_other_text_is_not_a_gif_link(text):
    assert parse_gif_link(text) is None
