import random

import pytest

from bot import snowflakes
from bot.markov.corpus import PAGE_SIZE
from bot.markov.request import SentenceRequest
from bot.markov.segment import Segment
from bot.models import Message, Origin
from bot.services import segments
from bot.storage import imports, snapshots
from bot.text.tokens import WORDS
from tests.naive import count_transitions_naively, read_transition_counts
from tests.services.helpers import (
    CHANNEL_REF,
    GUILD_ID,
    get_chain_counts,
    has_word,
    import_text,
    make_message,
    read_database_bytes,
)

CHAIN_ID = CHANNEL_REF.chain_id
SMALL_PAGE_SIZE = 20


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr(segments, "PAGE_SIZE", SMALL_PAGE_SIZE)
    monkeypatch.setattr(segments, "MIN_SEGMENT_MESSAGES", 3)
    monkeypatch.setattr(segments, "_READ_BYTES", 2000)


@pytest.fixture
def texts_read(monkeypatch):
    """Every text that a load or a new segment has read from the database."""
    texts = []
    monkeypatch.setattr(segments, "remove_secrets", lambda text: texts.append(text) or text)
    return texts


async def store_chat(services, message_count):
    messages = [make_message(f"we saw word{i}x today", i % 7 + 1) for i in range(message_count)]
    await services.ingestor.store_messages(CHANNEL_REF, messages)
    await services.corpus_cache.store_changed_segments()
    return messages


async def get_segment_sizes(services):
    return await services.database.reader.fetch_column(
        "SELECT message_count FROM token_segments ORDER BY max_id"
    )


async def reload_counts(services):
    services.corpus_cache.evict_corpus(CHAIN_ID)
    return await get_chain_counts(services)


def count_messages_naively(messages):
    return count_transitions_naively(WORDS, [message.text for message in messages])


async def test_imported_channel_loads_without_reading_text(services, texts_read):
    lines = [f"Line, number{index % 50}! 猫が好き 🙂" for index in range(PAGE_SIZE + 500)]
    await import_text(services, "\n".join(lines))
    texts_read.clear()
    assert await reload_counts(services) == count_transitions_naively(WORDS, lines)
    assert not texts_read


async def test_random_seed_gives_the_same_output_from_segments_and_from_text(services):
    rng = random.Random(1)
    words = [f"w{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    await import_text(services, "\n".join(" ".join(rng.sample(words, 8)) for _ in range(2500)))
    request = SentenceRequest(count=3, random_seed=1)
    expected = await services.sentences.generate_sentences(CHANNEL_REF, request)
    async with services.database.transaction() as db:
        assert await db.execute("DELETE FROM token_segments")
    services.corpus_cache.evict_corpus(CHAIN_ID)
    assert await services.sentences.generate_sentences(CHANNEL_REF, request) == expected


async def test_deletion_rebuilds_only_its_own_segment(services, small_segments, texts_read):
    messages = await store_chat(services, 100)
    texts_read.clear()
    await services.deletion.delete_messages(CHAIN_ID, [messages.pop(50).id])
    assert await get_segment_sizes(services) == [20] * 4
    await services.corpus_cache.store_changed_segments()
    assert await get_segment_sizes(services) == [20, 20, 19, 20, 20]
    assert await reload_counts(services) == count_messages_naively(messages)
    assert len(texts_read) == 19


async def test_new_messages_are_merged_into_a_small_segment(services, small_segments):
    for _ in range(8):
        await store_chat(services, 4)
    assert await get_segment_sizes(services) == [12, 12, 8]


async def test_erased_words_leave_the_database_files(services, small_segments):
    messages = await store_chat(services, 1400)
    for index in random.Random(1).sample(range(len(messages)), 25):
        assert await services.deletion.forget_phrase(CHAIN_ID, f"word{index}x") == 1
        assert f"word{index}x".encode() not in read_database_bytes(services)
        await services.corpus_cache.store_changed_segments()
    await services.deletion.forget_guild(GUILD_ID)
    assert not await get_segment_sizes(services)
    assert b"today" not in read_database_bytes(services)


async def test_message_erased_while_its_segment_is_built_is_not_stored(
    services, small_segments, monkeypatch
):
    fetch_page = snapshots.fetch_page

    async def fetch_page_then_erase(*arguments):
        page = await fetch_page(*arguments)
        await services.deletion.forget_phrase(CHAIN_ID, "word5x")
        return page

    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "fetch_page", fetch_page_then_erase)
        await store_chat(services, 10)
    assert b"word5x" not in read_database_bytes(services)
    await services.corpus_cache.store_changed_segments()
    assert await get_segment_sizes(services) == [9]


async def test_segments_of_another_version_are_replaced(
    services, small_segments, texts_read, monkeypatch
):
    messages = await store_chat(services, 40)
    monkeypatch.setattr(segments, "get_segment_version", lambda: 0)
    texts_read.clear()
    assert await reload_counts(services) == count_messages_naively(messages)
    assert len(texts_read) == 40
    await services.maintenance.run_due_tasks()
    versions = await services.database.reader.fetch_column("SELECT version FROM token_segments")
    assert versions == [0, 0]


async def test_excluded_message_is_not_loaded_from_its_segment(services, small_segments):
    messages = await store_chat(services, 60)
    services.corpus_cache.exclude_messages(CHAIN_ID, [messages.pop(30).id])
    assert await reload_counts(services) == count_messages_naively(messages)


async def test_member_chain_loads_across_pages(services, small_segments):
    messages = await store_chat(services, 300)
    chain = await services.corpus_cache.run_with_corpus(
        CHAIN_ID, lambda corpus: corpus.get_chain(author_id=3)
    )
    own_messages = [message for message in messages if message.author_id == 3]
    assert read_transition_counts(chain) == count_messages_naively(own_messages)


async def test_segment_stored_during_an_import_does_not_hide_it(services, small_segments):
    async with services.database.transaction() as db:
        job = await imports.begin_import(db, CHANNEL_REF, Origin.FILE)
        await imports.insert_batch(db, job, [make_message("imported marmots")], 0)
    await store_chat(services, 10)
    async with services.database.transaction() as db:
        await imports.commit_import(db, job)
    assert await has_word(services, "marmots")


@pytest.mark.parametrize("random_seed", range(3))
async def test_counts_equal_a_fresh_build_after_random_changes(
    services, small_segments, random_seed
):
    rng, messages, deleted_ids = random.Random(random_seed), {}, set()
    first_id = snowflakes.from_current_time()
    for step in range(1, 41):
        start = first_id + rng.randrange(300)
        message_ids = set(range(start, start + rng.choice([1, 1, 5, 40]))) - deleted_ids
        if rng.random() < 0.25:
            await services.deletion.delete_messages(CHAIN_ID, sorted(message_ids))
            deleted_ids |= message_ids
            messages = {i: messages[i] for i in messages.keys() - message_ids}
        else:
            changed = {
                i: Message(i, 1, " ".join(rng.choices(["a", "A!", "b", f"c{step}"], k=3)), step)
                for i in message_ids
            }
            await services.ingestor.store_messages(CHANNEL_REF, list(changed.values()))
            messages |= changed
        if rng.random() < 0.6:
            await services.corpus_cache.store_changed_segments()
        assert await reload_counts(services) == count_messages_naively(messages.values())
    assert await get_segment_sizes(services)


@pytest.mark.parametrize("word_count", [0, 3, 70_000])
def test_segment_survives_serialization(word_count):
    texts = [f"Word{index}" for index in range(word_count)]
    segment = Segment.from_page(WORDS, (range(word_count), texts, [7] * word_count))
    assert list(map(list, Segment.from_bytes(segment.to_bytes()))) == list(map(list, segment))
