from importlib.resources import files

import pytest

from bot.markov.request import SCORED_MODES, SentenceRequest
from bot.services.container import open_services
from bot.storage import output_hashes
from tests.services.helpers import CHANNEL_REF, make_message

SAMPLE = files("bot").joinpath("data/sample_chat.txt").read_text("utf-8").splitlines()
CHAIN_ID = CHANNEL_REF.chain_id


async def learn_sample(services):
    await services.channels.start_learning(CHANNEL_REF, 1)
    await services.ingestor.store_messages(CHANNEL_REF, list(map(make_message, SAMPLE)))


async def generate_texts(services, mode=None):
    sentences = await services.sentences.generate_sentences(
        CHANNEL_REF, SentenceRequest(mode=mode, count=40)
    )
    return [each.text for each in sentences if len(each.text.split()) >= 4]


@pytest.mark.parametrize("mode", SCORED_MODES)
async def test_no_sentence_repeats_after_an_eviction_or_a_restart(tmp_path, mode):
    async with open_services(tmp_path / "mynah.db", 64) as services:
        await learn_sample(services)
        texts = await generate_texts(services, mode)
        services.corpus_cache.evict_corpus(CHAIN_ID)
        texts += await generate_texts(services, mode)
    async with open_services(tmp_path / "mynah.db", 64) as services:
        texts += await generate_texts(services, mode)
        await services.write_queue.wait_for_writes(timeout=None)
        stored = await output_hashes.fetch_hashes(services.database.reader, CHAIN_ID)
    assert len(set(texts)) == len(texts) > 100
    assert len(stored) > 100


async def test_only_the_newest_hashes_are_kept(services):
    await learn_sample(services)
    async with services.database.transaction() as db:
        await output_hashes.append_hashes(db, CHAIN_ID, [1, 2, 3], max_count=4)
        await output_hashes.append_hashes(db, CHAIN_ID, [4, 5], max_count=4)
        assert await output_hashes.fetch_hashes(db, CHAIN_ID) == [2, 3, 4, 5]


async def test_forgotten_channel_keeps_no_hashes(services):
    await learn_sample(services)
    await generate_texts(services)
    await services.deletion.forget_channel(CHAIN_ID)
    async with services.database.transaction() as db:
        await output_hashes.append_hashes(db, CHAIN_ID, [1], max_count=4)
        assert await output_hashes.fetch_hashes(db, CHAIN_ID) == []
