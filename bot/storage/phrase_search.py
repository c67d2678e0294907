"""Finds the messages of a chain that contain a phrase, in short reads."""

import asyncio
import json
import re
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from cachetools import LRUCache

from bot import snowflakes
from bot.storage.database import Connection, Row
from bot.text.phrases import compile_phrase_matcher, normalize_phrase

# A long read would block the checkpoint of another guild's erasure.
_PAGE_SIZE = 20_000
_MAX_CACHED_SEARCHES = 500
_MAX_CACHED_MATCHES = 2000

# SQLite rejects most rows without the GIL. Normalizing ASCII text only changes its case, which
# LIKE ignores, and removes * and ~. Any other text can normalize to the phrase.
_SELECT_CANDIDATES = """
    SELECT coalesce(fingerprint, messages.id),
        import_id IS NULL OR import_id NOT IN (SELECT id FROM imports), text_id, text
    FROM messages CROSS JOIN texts ON texts.id = text_id
    WHERE chain_id = :chain_id AND messages.id > :after_id AND messages.id <= :max_id
        AND (text_id > :max_text_id OR text_id IN (SELECT value FROM json_each(:text_ids)))
        AND (text LIKE :pattern OR length(text) != text_size OR text LIKE '%*%' OR text LIKE '%~%')
"""


class PhraseMatch(NamedTuple):
    tombstone_id: int  # The message's fingerprint, or its id if it has none.
    is_usable: bool  # False if its import has not been committed.
    text_id: int


class _Coverage(NamedTuple):
    """Of the texts with an id up to `max_text_id`, only `text_ids` can contain the phrase."""

    max_text_id: int = 0
    text_ids: str = "[]"  # A JSON list.


class PhraseSearch:
    """Remembers recent searches, because an erasure repeats that of its confirmation prompt.

    A new or edited message always gets a higher text id, so a repeated search reads only those
    texts and the earlier matches.
    """

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._coverages: LRUCache[tuple[int, bytes], _Coverage] = LRUCache(_MAX_CACHED_SEARCHES)

    async def find_matches(self, chain_id: int, phrase: str) -> list[PhraseMatch]:
        key = chain_id, sha256(phrase.encode(errors="surrogatepass")).digest()
        max_text_id = await self._db.fetch_value("SELECT coalesce(max(id), 0) FROM texts")
        matches = await self._search_pages(chain_id, phrase, self._coverages.get(key, _Coverage()))
        if len(matches) <= _MAX_CACHED_MATCHES:
            text_ids = json.dumps([match.text_id for match in matches])
            self._coverages[key] = _Coverage(max_text_id, text_ids)
        return matches

    async def _search_pages(
        self, chain_id: int, phrase: str, coverage: _Coverage
    ) -> list[PhraseMatch]:
        substring = max(re.findall("[a-z0-9]+", normalize_phrase(phrase)), key=len, default="")
        parameters = {"chain_id": chain_id, "pattern": f"%{substring}%"} | coverage._asdict()
        matches, after_id = [], snowflakes.MIN_ID
        while after_id < snowflakes.MAX_ID:
            max_id = await self._db.fetch_value(
                "SELECT coalesce((SELECT id FROM messages WHERE chain_id = ? AND id > ?"
                " ORDER BY id LIMIT 1 OFFSET ?), ?)",
                (chain_id, after_id, _PAGE_SIZE, snowflakes.MAX_ID),
            )
            rows = await self._db.fetch_all(
                _SELECT_CANDIDATES, parameters | {"after_id": after_id, "max_id": max_id}
            )
            matches += await asyncio.to_thread(_filter_candidates, rows, phrase)
            after_id = max_id
        return matches


def _filter_candidates(rows: Sequence[Row], phrase: str) -> list[PhraseMatch]:
    contains_phrase = compile_phrase_matcher(phrase)
    return [PhraseMatch(*row[:-1]) for row in rows if contains_phrase(row[-1])]
