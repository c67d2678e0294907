"""Reads a chain's messages, as stored segments where possible, and stores the missing segments."""

import asyncio
import unicodedata
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import compress, takewhile
from zlib import crc32

import regex

from bot import snowflakes
from bot.markov.budget import run_checkpoint
from bot.markov.corpus import ALL_WORDS_KEY, PAGE_SIZE, ChainKey
from bot.markov.segment import Page, Segment
from bot.storage import snapshots
from bot.storage.database import Database
from bot.storage.snapshots import IdRange, StoredSegment
from bot.text.cleaning import remove_secrets
from bot.text.gifs import is_gif
from bot.text.tokens import WORDS

# Fewer messages than this are tokenized about as quickly as a segment is read.
MIN_SEGMENT_MESSAGES = 200
# One read returns about this much, because each is a round trip through the event loop.
_READ_BYTES = 1 << 20
# The modules that determine the contents of a segment.
_SOURCE_FILES = (
    "markov/segment.py",
    "text/cleaning.py",
    "text/gifs.py",
    "text/markup.py",
    "text/secrets.py",
    "text/tokens.py",
)


@cache
def get_segment_version() -> int:
    """Return a hash of the code and Unicode data that turn stored text into a segment."""
    sources = [files("bot").joinpath(name).read_bytes() for name in _SOURCE_FILES]
    return crc32(
        b"".join([*sources, f"{unicodedata.unidata_version} {regex.__version__}".encode()])
    )


class SegmentStore:
    """Every read is a short query, because a long one would keep deleted text in the WAL."""

    def __init__(self, database: Database, excluded_ids: Collection[int]) -> None:
        """`excluded_ids` is a live view of the messages that `read_pages` must omit."""
        self._database = database
        self._excluded_ids = excluded_ids

    def read_pages(
        self, loop: asyncio.AbstractEventLoop, chain_id: int, key: ChainKey
    ) -> Iterator[Page | Segment]:
        """Yield the messages of a chain to a worker thread, newest page first."""
        future = asyncio.run_coroutine_threadsafe(
            self._fetch_next(chain_id, key, snowflakes.MAX_ID), loop
        )
        has_more = True
        while has_more:
            pages, min_id = future.result()
            if has_more := min_id > snowflakes.MIN_ID:  # Prefetched while `pages` are used.
                future = asyncio.run_coroutine_threadsafe(
                    self._fetch_next(chain_id, key, min_id - 1), loop
                )
            for page in pages:
                run_checkpoint()
                if isinstance(page, Segment) or (page := _remove_unlearnable_text(page))[0]:
                    yield page

    async def store_next_segment(
        self, chain_id: int, run_in_thread: Callable[[Callable[[], bytes]], Awaitable[bytes]]
    ) -> bool:
        """Store the newest missing segment. Return False if none is missing, or on a conflict."""
        version = get_segment_version()
        id_range = await snapshots.find_unsegmented_range(
            self._database.bulk_reader, chain_id, version, MIN_SEGMENT_MESSAGES, PAGE_SIZE
        )
        if id_range is None:
            return False
        async with self._database.transaction() as db:
            segment_id = await snapshots.reserve_segment(db, chain_id, id_range)
        if segment_id is None:
            return False
        page = await snapshots.fetch_page(self._database.bulk_reader, chain_id, id_range)
        data = await run_in_thread(
            lambda: Segment.from_page(WORDS, _remove_unlearnable_text(page)).to_bytes()
        )
        async with self._database.transaction() as db:
            return await snapshots.store_segment(db, segment_id, version, len(page[0]), data)

    async def _fetch_next(
        self, chain_id: int, key: ChainKey, max_id: int
    ) -> tuple[Sequence[Page | Segment], int]:
        """Return the newest messages up to `max_id`, and the lowest id that they account for."""
        db, min_id = self._database.reader, snowflakes.MIN_ID
        if key == ALL_WORDS_KEY:
            version = get_segment_version()
            stored = await snapshots.fetch_adjacent_segments(
                db, chain_id, version, max_id, _READ_BYTES
            )
            if usable := list(takewhile(self._is_usable, stored)):
                return [Segment.from_bytes(each.data) for each in usable], usable[-1].min_id
            min_id = await snapshots.find_gap_start(db, chain_id, version, max_id)
        page = await snapshots.fetch_page(
            db, chain_id, IdRange(min_id, max_id), PAGE_SIZE, key[1], self._excluded_ids
        )
        return [page], page[0][0] if len(page[0]) == PAGE_SIZE else min_id

    def _is_usable(self, segment: StoredSegment) -> bool:
        return not any(segment.min_id <= each <= segment.max_id for each in self._excluded_ids)


def _remove_unlearnable_text(page: Page) -> Page:
    """Return `page` without GIF links, the secrets that format 1 stored, and empty messages."""
    message_ids, texts, author_ids = page
    texts = ["" if is_gif(text) else remove_secrets(text) for text in texts]
    run_checkpoint()
    return (
        list(compress(message_ids, texts)),
        list(filter(None, texts)),
        list(compress(author_ids, texts)),
    )
