import re

import pytest

from tests.discord.helpers import (
    CHAT,
    click_button,
    get_only_message,
    is_error_response,
    make_chat,
    run_command,
    store_messages,
)

OTHER_CHAT = make_chat("jam", "rice", "pie")


@pytest.fixture(autouse=True)
async def stored_messages(env, channel, member, moderator):
    await store_messages(env, channel, member, CHAT)
    await store_messages(env, channel, moderator, OTHER_CHAT)


def get_line(message):
    return message.content.splitlines()[1].removeprefix("> ")


async def finish_round(env, channel):
    await env.advance_time(31)
    return channel.last_message


async def test_round_reveals_the_answer_its_sources_and_the_winners(
    env, channel, member, moderator
):
    question = await run_command(member, channel, "quiz play")
    is_real = get_line(question) in CHAT + OTHER_CHAT
    assert (await click_button(member, question, "Real")).ephemeral
    assert is_error_response(await click_button(member, question, "Mynah"), "have voted")
    await click_button(moderator, question, "Mynah")

    revealed = await finish_round(env, channel)
    winner, loser = (member, moderator) if is_real else (moderator, member)
    assert get_line(revealed) == get_line(question)
    assert ("**real**" in revealed.content) == is_real
    assert f"/{channel.id}/" in revealed.content
    assert revealed.content.endswith(f"1 of 2 got it right. <@{winner.id}>")
    scores = (await run_command(member, channel, "quiz scores")).content.splitlines()[1:]
    assert scores == [f"1\\. <@{winner.id}>: **1** of 1", f"2\\. <@{loser.id}>: **0** of 1"]
    assert "Real or Mynah?" in (await click_button(member, revealed, "Next round")).content


async def test_imitated_member_is_among_the_choices(env, channel, member, moderator):
    question = await run_command(member, channel, "quiz play", game="who")
    letters = dict(re.findall(r"(\w): <@(\d+)>", question.content))
    imitated = moderator if re.search("jam|rice|pie", get_line(question)) else member
    [correct_letter] = [letter for letter, each in letters.items() if each == str(imitated.id)]
    await click_button(member, question, correct_letter)
    content = (await finish_round(env, channel)).content
    assert f"It imitates <@{imitated.id}>" in content
    assert "1 of 1 got it right" in content


async def test_round_is_cancelled_if_its_source_is_erased(env, channel, member, moderator):
    await run_command(member, channel, "quiz play")
    for author in (member, moderator):
        await run_command(author, channel, "privacy optout")
    await env.advance_time(31)
    contents = [message.content for message in channel.history()]
    assert "This round was cancelled." in contents
    assert not any("Real or Mynah?" in content for content in contents)


async def test_channel_has_one_round_at_a_time(channel, member):
    await run_command(member, channel, "quiz play")
    assert is_error_response(await run_command(member, channel, "quiz play"), "A round is running")


async def test_round_survives_a_restart(env, channel, member, moderator, restart_bot):
    question = await run_command(member, channel, "quiz play")
    await click_button(member, question, "Real")
    await restart_bot()
    await click_button(moderator, question, "Mynah")
    assert "1 of 2 got it right" in (await finish_round(env, channel)).content


async def test_opt_out_erases_scores_and_excludes_the_member(env, channel, member, moderator):
    await click_button(member, await run_command(member, channel, "quiz play"), "Real")
    await finish_round(env, channel)
    assert "of 1 quiz" in get_only_message(await member.slash(channel, "privacy export")).content
    await run_command(member, channel, "privacy optout")

    question = await run_command(member, channel, "quiz play")
    assert not re.search("tea|soup|bread", get_line(question))
    await click_button(member, question, "Real")
    await finish_round(env, channel)
    assert is_error_response(await run_command(member, channel, "quiz scores"), "Nobody")
    who = await run_command(member, channel, "quiz play", game="who")
    assert is_error_response(who, "two members")


async def test_real_message_is_filtered_like_a_generated_one(env, channel, member, manager):
    await run_command(manager, channel, "settings block", word="tea, soup, jam, rice")
    for _ in range(6):
        question = await run_command(member, channel, "quiz play")
        assert not re.search("tea|soup|jam|rice", get_line(question))
        await finish_round(env, channel)
