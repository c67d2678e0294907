import asyncio
import threading

import pytest

from bot.markov.corpus import PAGE_SIZE
from bot.markov.request import Mode, SentenceRequest
from bot.models import ChannelRef
from bot.services import corpus_cache
from bot.services.container import open_services
from bot.text.tokens import LETTERS, WORDS
from tests.naive import count_transitions_naively
from tests.services.helpers import (
    CHANNEL_REF,
    GUILD_ID,
    get_chain_counts,
    has_word,
    import_text,
    make_message,
)


def make_chat_text(line_count):
    return "\n".join(
        f"we saw thing{index % 900} near town{index % 701} today" for index in range(line_count)
    )


async def load_chain(services):
    return await services.corpus_cache.run_with_corpus(
        CHANNEL_REF.chain_id, lambda corpus: corpus.get_chain()
    )


async def test_insertions_and_deletions_update_the_chain_without_a_reload(services):
    chain = await load_chain(services)
    services.ingestor.enqueue_message(CHANNEL_REF, make_message("I collect marmots"))
    assert await has_word(services, "marmots")
    await services.deletion.opt_out(GUILD_ID, 1)
    assert not await has_word(services, "marmots")
    assert await load_chain(services) is chain


async def test_many_channels_stay_within_the_budget(tmp_path):
    async with open_services(tmp_path / "mynah.db", 2) as services:
        for channel_id in range(12):
            await import_text(services, make_chat_text(2000), ChannelRef(GUILD_ID, channel_id))
            request = SentenceRequest(mode=list(Mode)[channel_id % 3])
            assert await services.sentences.generate_sentences(
                ChannelRef(GUILD_ID, channel_id), request
            )
            assert services.corpus_cache.nbytes <= 2 * 2**20


@pytest.mark.parametrize(("idle_seconds", "is_kept"), [(600, True), (0, False)])
async def test_one_guild_evicts_another_guilds_chain_only_when_it_is_idle(
    tmp_path, monkeypatch, idle_seconds, is_kept
):
    monkeypatch.setattr(corpus_cache, "_IDLE_SECONDS", idle_seconds)
    async with open_services(tmp_path / "mynah.db", 1) as services:
        await import_text(services, make_chat_text(100))
        chain = await load_chain(services)
        for channel_id in range(8):
            ref = ChannelRef(GUILD_ID + 1, channel_id)
            await import_text(services, make_chat_text(2000), ref)
            assert await has_word(services, "town7", ref)
        assert (await load_chain(services) is chain) == is_kept


async def test_model_outlives_its_evicted_chain_until_a_counted_message_is_deleted(services):
    cache = services.corpus_cache
    await import_text(services, make_chat_text(5000))
    services.ingestor.enqueue_message(CHANNEL_REF, make_message("I collect marmots"))
    await services.sentences.generate_sentences(CHANNEL_REF, SentenceRequest())
    corpus = await cache.run_with_corpus(CHANNEL_REF.chain_id, lambda corpus: corpus)
    model_bytes = corpus.models.nbytes
    cache._budget_bytes = cache.nbytes - 1
    cache.trim_to_budget()
    assert (corpus.chain_bytes, corpus.models.nbytes) == (0, model_bytes)
    assert cache.nbytes > model_bytes > 0
    await services.deletion.opt_out(GUILD_ID, 1)
    assert corpus.models.nbytes == 0
    assert not corpus.pending_changes


async def test_stale_model_is_used_until_maintenance_rebuilds_it(services):
    def load_model():
        return services.corpus_cache.run_with_corpus(
            CHANNEL_REF.chain_id,
            lambda corpus: corpus.models.load_model(corpus.get_chain(), None, allow_stale=True),
        )

    await import_text(services, make_chat_text(100))
    model = await load_model()
    messages = [make_message(f"I collect {count} marmots") for count in range(10)]
    await services.ingestor.store_messages(CHANNEL_REF, messages)
    assert await load_model() is model
    await services.maintenance.run_due_tasks()
    assert (await load_model()).index.contains_any([messages[-1].id])


async def test_a_channel_too_large_for_the_budget_uses_its_newest_messages(tmp_path):
    async with open_services(tmp_path / "mynah.db", 1) as services:
        await import_text(services, f"oldest line\n{make_chat_text(20_000)}\nnewest line")
        stats = await services.sentences.get_stats(CHANNEL_REF)
        assert stats.loaded.is_partial
        assert stats.loaded.nbytes <= 2**20
        assert 0 < stats.loaded.message_count < stats.stored.message_count == 20_002
        assert await has_word(services, "newest")
        assert not await has_word(services, "oldest")


async def test_corpus_in_use_is_evicted_only_after_the_operation(services):
    await import_text(services, make_chat_text(100))
    started, resume = threading.Event(), threading.Event()

    def block_until_resumed(corpus):
        started.set()
        resume.wait(10)
        return corpus.get_chain()

    task = asyncio.create_task(
        services.corpus_cache.run_with_corpus(CHANNEL_REF.chain_id, block_until_resumed)
    )
    await asyncio.to_thread(started.wait, 10)
    services.corpus_cache._budget_bytes = 0
    services.corpus_cache.trim_to_budget()
    assert services.corpus_cache.nbytes > 0
    resume.set()
    assert (await task).find_key("town7") is not None
    assert services.corpus_cache.nbytes == 0


async def test_queued_loads_do_not_block_a_loaded_channel(services):
    await import_text(services, make_chat_text(100))
    await load_chain(services)
    resume = threading.Event()
    cold_operations = [
        services.corpus_cache.run_with_corpus(channel_id, lambda _: resume.wait(10))
        for channel_id in range(8)
    ]
    loads = asyncio.gather(*cold_operations)
    await asyncio.sleep(0)
    assert await has_word(services, "town7")
    resume.set()
    assert await loads == [True] * 8


async def test_letter_and_author_chains_load_in_the_loader_pool(services):
    await import_text(services, make_chat_text(100))
    await load_chain(services)

    def get_thread_pool_name(key):
        def use_chain(corpus):
            corpus.get_chain(*key)
            return threading.current_thread().name.partition("_")[0]

        return services.corpus_cache.run_with_corpus(CHANNEL_REF.chain_id, use_chain, key)

    for key in [(LETTERS, None), (WORDS, 1)]:
        assert [await get_thread_pool_name(key), await get_thread_pool_name(key)] == [
            "load",
            "query",
        ]


async def test_changes_made_while_a_chain_loads_are_counted_once(services, monkeypatch):
    raw_messages = [make_message(f"line {index % 5}") for index in range(PAGE_SIZE * 3)]
    await services.ingestor.store_messages(CHANNEL_REF, raw_messages)
    loading, resume = threading.Event(), threading.Event()
    read_pages = services.corpus_cache._segments.read_pages

    def read_pages_when_resumed(*arguments):
        for page in read_pages(*arguments):
            loading.set()
            resume.wait(10)
            yield page

    monkeypatch.setattr(services.corpus_cache._segments, "read_pages", read_pages_when_resumed)
    load = asyncio.create_task(load_chain(services))
    await asyncio.to_thread(loading.wait, 10)
    await services.deletion.delete_messages(
        CHANNEL_REF.chain_id, [raw_messages[0].id, raw_messages[-1].id]
    )
    await services.ingestor.store_messages(
        CHANNEL_REF, [make_message("old one", days_ago=1), make_message("new one")]
    )
    resume.set()
    await load
    texts = [message.text for message in raw_messages[1:-1]] + ["old one", "new one"]
    assert await get_chain_counts(services) == count_transitions_naively(WORDS, texts)
