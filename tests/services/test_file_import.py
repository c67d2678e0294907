import asyncio
import json

import pytest

from bot.errors import BadInputError
from bot.importers.records import ParsedFile, Record
from bot.models import ChannelRef, MessageCounts
from bot.services.file_import import resolve_destination
from bot.storage import messages
from bot.text.tokens import WORDS
from tests.naive import count_transitions_naively
from tests.services.helpers import (
    CHANNEL_REF,
    get_chain_counts,
    has_word,
    import_text,
    make_message,
)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("bot.storage.imports.BATCH_SIZE", 2)


async def test_repeated_line_counts_each_time_but_reimport_adds_no_duplicates(services):
    assert await import_text(services, "go left\ngo left\n!play song\ngo right") == MessageCounts(
        3, 0, 1
    )
    assert await import_text(
        services, "go left\r\ngo left\r\ngo right\r\ngo left"
    ) == MessageCounts(1, 3, 0)
    assert await get_chain_counts(services) == count_transitions_naively(
        WORDS, ["go left"] * 3 + ["go right"]
    )


async def test_file_local_ids_do_not_collide_between_files(services):
    await import_text(services, '{"id": 1, "text": "go left"}')
    assert await import_text(services, '{"id": 1, "text": "go right"}') == MessageCounts(new=1)


@pytest.mark.parametrize("file_first", [True, False])
async def test_a_file_and_history_merge_by_message_id(services, file_first):
    message = make_message("go left")
    steps = [
        lambda: import_text(services, json.dumps({"id": str(message.id), "text": message.text})),
        lambda: services.ingestor.store_messages(CHANNEL_REF, [message]),
    ]
    for step in steps if file_first else steps[::-1]:
        await step()
    assert await get_chain_counts(services) == count_transitions_naively(WORDS, ["go left"])


async def test_a_file_that_fails_midway_stores_nothing(services):
    with pytest.raises(BadInputError):
        await import_text(services, '{"text": "I collect marmots"}\n' * 500 + '{"text": ')
    assert await services.database.reader.fetch_value("SELECT count(*) FROM messages") == 0
    assert not await has_word(services, "marmots")


async def test_uncommitted_batches_are_invisible_and_do_not_hide_live_messages(services):
    live_message = make_message("live message")
    visible_counts = []

    async def store_live_message():
        await services.ingestor.store_messages(CHANNEL_REF, [live_message])
        visible_counts.append((await messages.get_totals(services.database.reader)).message_count)

    def iter_records():
        yield from [Record("live message", id=live_message.id), Record("one"), Record("two")]
        asyncio.run_coroutine_threadsafe(store_live_message(), loop).result()
        raise BadInputError("truncated file")

    loop = asyncio.get_running_loop()
    with pytest.raises(BadInputError):
        await services.file_import.import_file(ParsedFile("test", iter_records()), CHANNEL_REF)
    assert visible_counts == [1]
    assert await get_chain_counts(services) == count_transitions_naively(WORDS, ["live message"])


def make_parsed_file(**metadata):
    return ParsedFile("test", iter(()), guild_id=1, channel_id=20, **metadata)


@pytest.mark.parametrize(
    ("parsed_file", "channel_id", "expected"),
    [
        (make_parsed_file(), None, ChannelRef(1, 20)),
        (make_parsed_file(), 30, ChannelRef(None, 30)),
        (make_parsed_file(parent_id=10), None, ChannelRef(1, 10, thread_id=20)),
        (make_parsed_file(parent_id=10), 20, ChannelRef(1, 10, thread_id=20)),
        (make_parsed_file(parent_id=10, is_private=True), None, ChannelRef(1, 20, parent_id=10)),
    ],
)
def test_destination_is_resolved_from_file_metadata_and_channel_id(
    parsed_file, channel_id, expected
):
    assert resolve_destination(parsed_file, channel_id) == expected


@pytest.mark.parametrize("channel_id", [10, 30])
def test_private_thread_export_is_rejected_for_other_channels(channel_id):
    with pytest.raises(BadInputError, match="private thread"):
        resolve_destination(make_parsed_file(parent_id=10, is_private=True), channel_id)
