"""Erasing messages evicts the words that `/name channel` cached."""

import pytest

from bot.names.themes import load_bundled_examples
from bot.services import names as names_module
from tests.discord.helpers import run_command, run_forget, store_messages

WORDS = load_bundled_examples("dwarf")[:80]


@pytest.mark.parametrize("subcommand", ["channel", "user"])
async def test_erasure_evicts_the_model(env, services, channel, member, moderator, subcommand):
    await store_messages(env, channel, member, WORDS)
    await run_command(member, channel, "name", theme="channel")
    assert services.names._model_cache.nbytes > 0
    options = {"user": member} if subcommand == "user" else {}
    await run_forget(moderator, channel, subcommand, **options)
    assert services.names._model_cache.nbytes == 0


async def test_erasure_during_a_request_evicts_its_model(
    env, services, channel, member, monkeypatch
):
    [message, *_] = await store_messages(env, channel, member, WORDS)
    extract_chat_vocabulary = names_module.extract_chat_vocabulary

    def extract_then_erase(*arguments):
        vocabulary = extract_chat_vocabulary(*arguments)
        services.corpus_cache.exclude_messages(channel.id, [message.id])
        return vocabulary

    monkeypatch.setattr(names_module, "extract_chat_vocabulary", extract_then_erase)
    assert (await run_command(member, channel, "name", theme="channel")).components
    assert services.names._model_cache.nbytes == 0
