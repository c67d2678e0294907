"""Fused voices and dialogues."""

import re

import pytest

from tests.discord.helpers import click_button, is_error_response, run_command, store_messages

FIRST_TEXTS = [
    f"{subject} {verb} in the {noun} on {day}"
    for subject, day in [("my cat", "monday"), ("our dog", "friday"), ("my aunt", "sunday")]
    for verb, noun in [
        ("sleeps", "garden"),
        ("sings", "attic"),
        ("hides", "garage"),
        ("eats", "car"),
    ]
]
SECOND_TEXTS = [
    f"{subject} {verb} in the {noun} after {meal}"
    for subject, meal in [("your robot", "lunch"), ("that pirate", "tea"), ("every king", "supper")]
    for verb, noun in [("swims", "moat"), ("rusts", "ocean"), ("waits", "tower"), ("digs", "cave")]
]
FIRST_WORDS, SECOND_WORDS = (set(" ".join(texts).split()) for texts in (FIRST_TEXTS, SECOND_TEXTS))


@pytest.fixture(autouse=True)
async def stored_messages(env, channel, member, moderator, manager):
    await store_messages(env, channel, member, FIRST_TEXTS)
    await store_messages(env, channel, moderator, SECOND_TEXTS)
    await store_messages(env, channel, manager, ["nobody else belongs in the picture at all"])


@pytest.mark.parametrize("options", [{}, {"mode": "classic"}, {"seed": "cat"}])
async def test_fused_line_has_words_of_both_members(channel, member, moderator, options):
    response = await run_command(
        member, channel, "generate", user=member, second_user=moderator, count=2, **options
    )
    for message in (response, await click_button(member, response, "Again")):
        label, *lines = message.content.splitlines()
        assert label.startswith(f"-# An imitation of <@{member.id}> and <@{moderator.id}>")
        assert len(lines) == 2
        for words in map(set, map(str.split, lines)):
            assert words - FIRST_WORDS
            assert words - SECOND_WORDS
            assert words <= FIRST_WORDS | SECOND_WORDS


async def test_fusion_needs_two_members_and_their_own_seed(channel, member, moderator):
    alone = await run_command(member, channel, "generate", second_user=moderator)
    assert is_error_response(alone, "two different members")
    options = {"user": member, "second_user": moderator, "seed": "I hate the garden"}
    assert is_error_response(await run_command(member, channel, "generate", **options), "seed")


@pytest.mark.parametrize("has_members", [True, False])
async def test_dialogue_alternates_between_two_voices(channel, member, moderator, has_members):
    options = {"user": member, "second_user": moderator, "seed": "cat"} if has_members else {}
    response = await run_command(member, channel, "dialogue", turns=5, **options)
    label, *lines = response.content.splitlines()
    turns = [re.fullmatch(r"<@(\d+)>: (.+)", line).groups() for line in lines]
    speaker_ids = [int(speaker_id) for speaker_id, _ in turns]
    assert "imitation" in label
    assert set(speaker_ids[:2]) == {member.id, moderator.id}
    assert speaker_ids == (speaker_ids[:2] * 3)[:5]
    vocabularies = {member.id: FIRST_WORDS, moderator.id: SECOND_WORDS}
    assert all(set(text.split()) <= vocabularies[int(each)] for each, text in turns)
    assert not has_members or "cat" in turns[0][1]
