"""After random changes during a gap, an audit leaves exactly the messages that still exist."""

import asyncio
from random import Random

import pytest

from bot import snowflakes
from bot.errors import PermissionDeniedError
from bot.models import ChannelRef, Message
from bot.services.history import reader
from bot.services.history.audit import HistoryAuditService
from bot.services.history.conflicts import EditConflictResolver
from bot.services.history.source import (
    HistoryChannel,
    HistoryEntry,
    MessageDeletedError,
    ThreadInfo,
)

GUILD_ID, CHAIN_ID, AUTHOR_ID = 1, 10, 100
CHANNEL_REF = ChannelRef(GUILD_ID, CHAIN_ID)
THREAD_REFS = [ChannelRef(GUILD_ID, CHAIN_ID, thread_id) for thread_id in (11, 12, 13)]
PAGE_SIZE = 4


class FakeSource:
    """A channel with threads. A tenth of the requests for a page fail."""

    def __init__(self, rng):
        self.rng = rng
        self.messages = {ref: {} for ref in (CHANNEL_REF, *THREAD_REFS)}

    async def open_channel(self, guild_id, chain_id):
        return HistoryChannel(CHANNEL_REF, FakeThreadPager(self))

    async def fetch_page(self, ref, before_id):
        if self.rng.random() < 0.1:
            raise PermissionDeniedError("Access was lost")
        ids = sorted((key for key in self.messages[ref] if key < before_id), reverse=True)
        return [HistoryEntry(key, ref, self.messages[ref][key]) for key in ids[:PAGE_SIZE]]

    async def fetch_message(self, ref, message_id):
        if message_id not in self.messages[ref]:
            raise MessageDeletedError
        return self.messages[ref][message_id]


class FakeThreadPager:
    max_unlisted_id = snowflakes.MAX_ID
    is_complete = False

    def __init__(self, source):
        self._source = source

    async def fetch_next_page(self):
        self.is_complete = True
        messages = self._source.messages
        return [ThreadInfo(ref, max(messages[ref], default=None)) for ref in THREAD_REFS]


@pytest.mark.parametrize("seed", range(10))
async def test_interrupted_audit_converges_to_the_remaining_messages(services, monkeypatch, seed):
    monkeypatch.setattr(reader, "PAGE_SIZE", PAGE_SIZE)
    rng, now = Random(seed), snowflakes.from_current_time()
    source, gap_start = FakeSource(rng), now - snowflakes.DAY
    await services.channels.start_learning(CHANNEL_REF, gap_start)
    expected_texts = {}
    for ref, history in source.messages.items():
        stored_rate, deletion_rate = rng.choice([0.1, 0.8, 1]), rng.choice([0, 0.3, 0.9, 1])
        for index in range(rng.randrange(30)):
            message_id = now - rng.randrange(6 * snowflakes.DAY)
            message = Message(message_id, AUTHOR_ID, f"message number {index}")
            is_stored = message_id < gap_start and rng.random() < stored_rate
            if is_stored:
                await services.ingestor.store_messages(ref, [message])
            if rng.random() < deletion_rate:
                continue
            if is_stored and rng.random() < 0.2:
                message = message._replace(text=f"edit number {index}", edited_at=now)
            history[message_id] = message
            if is_stored or message_id >= gap_start:
                expected_texts[message_id] = message.text

    errors, db = [], services.database.reader
    resolver = EditConflictResolver(source, services.history, services.ingestor)
    audits = HistoryAuditService(
        source, resolver, services.history, services.database, services.write_queue, errors.append
    )
    audits.enqueue_request(GUILD_ID, None)
    sql = "SELECT audit_started_at IS NULL OR audit_from IS NOT NULL FROM chains"
    async with asyncio.timeout(20):
        while await db.fetch_value(sql) and not errors:
            audits.start_due_audits(GUILD_ID)
            await asyncio.sleep(0.002)
    await audits.close()
    assert errors == []
    assert dict(await db.fetch_all("SELECT id, text FROM usable_messages")) == expected_texts
