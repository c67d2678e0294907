"""Every interaction gets either a result or an ephemeral error message."""

import asyncio

import pytest

from bot.errors import NoResultError, StorageError
from bot.markov.request import Sentence
from cogs.common import responses
from tests.discord.helpers import click_button, is_error_response, run_command, store_messages


@pytest.fixture
def stub_generation(services, monkeypatch):
    """Make generation return or raise `outcome`. With `is_slow`, the bot defers first."""

    def stub_generation(outcome, *, is_slow):
        async def generate_sentences(*_, **__):
            await asyncio.sleep(0.05 if is_slow else 0)
            if isinstance(outcome, Exception):
                raise outcome
            return [Sentence(outcome, ())]

        monkeypatch.setattr(responses, "DEFER_AFTER_SECONDS", 0 if is_slow else 10)
        monkeypatch.setattr(services.sentences, "generate_sentences", generate_sentences)

    return stub_generation


@pytest.mark.parametrize("private", [False, True])
@pytest.mark.parametrize("is_slow", [False, True])
async def test_only_a_slow_response_is_deferred(
    env, stub_generation, channel, member, is_slow, private
):
    stub_generation("hello there", is_slow=is_slow)
    response = await run_command(member, channel, "generate", private=private)
    [callback] = [
        request.json for request in env.http_requests if request.path.endswith("/callback")
    ]
    assert ("content" not in callback.get("data", {})) == is_slow
    assert (response.content, response.ephemeral) == ("hello there", private)


@pytest.mark.parametrize("is_slow", [False, True])
@pytest.mark.parametrize(
    ("error", "expected_error"),
    [
        (NoResultError("No **luck** @here."), "No \\*\\*luck\\*\\* @\u200bhere."),
        (StorageError("The disk is full."), "The disk is full. Tell whoever runs this bot."),
        (KeyError("a secret"), "Something went wrong"),
    ],
)
async def test_error_produces_only_an_ephemeral_message(
    stub_generation, channel, member, moderator, caplog, is_slow, error, expected_error
):
    stub_generation(error, is_slow=is_slow)
    assert is_error_response(await run_command(member, channel, "generate"), expected_error)
    assert channel.history(viewer=moderator) == []
    assert "a secret" not in caplog.text
    assert ("Unexpected KeyError" in caplog.text) == isinstance(error, KeyError)


async def test_failed_click_does_not_change_its_message(
    stub_generation, channel, member, moderator
):
    stub_generation("hello there", is_slow=False)
    response = await run_command(member, channel, "generate")
    stub_generation(NoResultError("No luck."), is_slow=True)
    assert is_error_response(await click_button(member, response, "Again"), "No luck.")
    assert [message.content for message in channel.history(viewer=moderator)] == ["hello there"]


async def test_deferred_confirmation_edits_its_prompt(env, channel, moderator, monkeypatch):
    await store_messages(env, channel, moderator, ["hello there"])
    prompt = await run_command(moderator, channel, "forget channel")
    monkeypatch.setattr(responses, "DEFER_AFTER_SECONDS", 0)
    await moderator.click(prompt, label="Erase")
    [_, message] = channel.history(viewer=moderator)
    assert message.content.startswith("Erased 1 message ")
    assert not message.components


@pytest.mark.parametrize(
    ("is_slow", "route"), [(False, ("POST", "/interactions/*")), (True, ("PATCH", "/webhooks/*"))]
)
async def test_automod_rejection_is_reported(env, stub_generation, channel, member, is_slow, route):
    stub_generation("something rude", is_slow=is_slow)
    env.inject_error(*route, status=400, code=200000)
    assert is_error_response(await run_command(member, channel, "generate"), "AutoMod")


async def test_unknown_command_gets_an_error_response(env, channel, member):
    env.bot.tree.remove_command("stats")
    assert is_error_response(await run_command(member, channel, "stats"), "Restart Discord")
