"""Buttons that a released version posted keep working. Never change these custom ids."""

import discord
import pytest

from tests.discord.helpers import CHAT, click_button, store_messages


@pytest.fixture
async def post_buttons(env, channel, member):
    await store_messages(env, channel, member, CHAT)

    async def post_buttons(**custom_ids):
        view = discord.ui.View(timeout=None)
        for label, custom_id in custom_ids.items():
            view.add_item(discord.ui.Button(label=label, custom_id=custom_id))
        view.stop()
        await env.bot.get_channel(channel.id).send("An earlier response", view=view)
        await env.settle()
        return channel.last_message

    return post_buttons


@pytest.mark.parametrize("options", ["0002", "1022", "2202"])
async def test_generate_buttons(post_buttons, channel, member, options):
    message = await post_buttons(
        Again=f"again:{options}:{member.id:x}:{channel.id:x}|so|",
        Sources=f"sources:{channel.id:x}:1f|up|",
    )
    label, *lines = (await click_button(member, message, "Again")).content.splitlines()
    assert f"<@{member.id}>" in label
    assert ["soup" in line for line in lines] == [True, True]
    assert "no longer" in (await click_button(member, message, "Sources")).content


async def test_name_button(post_buttons, member):
    message = await post_buttons(Again="names:dcc4301f+75787e99:3:4:12:a:n:")
    lines = (await click_button(member, message, "Again")).content.splitlines()
    names = [line.replace("*", "").replace("_", "") for line in lines if not line.startswith("-#")]
    assert [(name[0], name[-1]) for name in names] == [("A", "n")] * 3


@pytest.mark.parametrize(
    ("kind", "expected_count"),
    [("channel", len(CHAT)), ("user", len(CHAT)), ("phrase", sum("soup" in text for text in CHAT))],
)
async def test_forget_button(post_buttons, moderator, member, kind, expected_count):
    message = await post_buttons(
        Erase=f"forget:{kind}:{moderator.id:x}:{member.id:x}|so|",
        Cancel=f"keep:{moderator.id:x}|up|",
    )
    assert (
        f"Erased {expected_count} messages"
        in (await click_button(moderator, message, "Erase")).content
    )


@pytest.mark.parametrize(
    ("custom_id", "expected"),
    [("keep:{:x}||", "Nothing was erased"), ("train:server:cancel:{:x}", "Nothing was turned on")],
)
async def test_cancel_button(post_buttons, moderator, custom_id, expected):
    message = await post_buttons(Cancel=custom_id.format(moderator.id))
    assert expected in (await click_button(moderator, message, "Cancel")).content


async def test_stop_button(post_buttons, moderator):
    message = await post_buttons(Stop="train:stop:1456313519308800000")
    assert "no longer running" in (await click_button(moderator, message, "Stop")).content
