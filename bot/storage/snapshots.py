"""The `token_segments` table: each chain's messages as token arrays, so that it loads quickly.

A segment holds every usable message in a range of ids, and the ranges of a chain never overlap.
Triggers delete a segment when any row in its range changes, so a stored segment is always current
and no erasure can miss one. Messages outside every segment are read as text.
"""

import json
from collections.abc import Collection
from typing import NamedTuple

import apsw

from bot import snowflakes
from bot.models import Origin
from bot.storage.database import Connection, Row

# SQLite keeps less than a page of a row in its B-tree, where rebalancing leaves stale copies, and
# the rest in overflow pages, which `secure_delete` zeroes. The padding fills the first part.
_PADDING = bytes(4096)
_SEPARATOR = "\x1e"  # Cleaned text never contains this control character.


class IdRange(NamedTuple):
    min_id: int
    max_id: int  # Inclusive.


class StoredSegment(NamedTuple):
    min_id: int
    max_id: int
    data: memoryview


async def fetch_page(
    db: Connection,
    chain_id: int,
    id_range: IdRange,
    page_size: int = -1,
    author_id: int | None = None,
    excluded_ids: Collection[int] = (),
) -> tuple[list[int], list[str], list[int]]:
    """Return the ids, texts and author ids of the newest `page_size` messages in `id_range`.

    The oldest message comes first. An unknown author has the id 0. With `author_id`, return only
    that author's messages, and none from uploads. A negative `page_size` is no limit.
    """
    source = "usable_messages"
    if author_id is not None:
        # Without statistics, the query planner would scan the chain instead of using the index.
        source = (
            "(SELECT chain_id, id FROM messages INDEXED BY messages_by_author"
            f" WHERE author_id = :author_id AND origin != {Origin.UPLOAD})"
            " CROSS JOIN usable_messages USING (chain_id, id)"
        )
    exclusion_condition = (
        "AND id NOT IN (SELECT value FROM json_each(:excluded_ids))" if excluded_ids else ""
    )
    # One aggregated row is much faster to fetch than many, and SQLite builds it without the GIL.
    # These aggregates keep the order of the subquery.
    [(ids_json, joined_texts, authors_json)] = await db.fetch_all(
        "SELECT json_group_array(id), group_concat(text, :separator),"
        " json_group_array(coalesce(author_id, 0)) FROM ("
        f" SELECT id, text, author_id FROM {source}"
        " WHERE chain_id = :chain_id AND id BETWEEN :min_id AND :max_id"
        f" {exclusion_condition} ORDER BY id DESC LIMIT :page_size)",
        id_range._asdict()
        | {
            "chain_id": chain_id,
            "author_id": author_id,
            "page_size": page_size,
            "excluded_ids": json.dumps(list(excluded_ids)),
            "separator": _SEPARATOR,
        },
    )
    texts = joined_texts.split(_SEPARATOR) if joined_texts else []
    return json.loads(ids_json)[::-1], texts[::-1], json.loads(authors_json)[::-1]


async def fetch_adjacent_segments(
    db: Connection, chain_id: int, version: int, max_id: int, max_bytes: int
) -> list[StoredSegment]:
    """Return the segments of `version` that cover the ids from `max_id` down, newest first.

    Stop at the first gap, or after the segment with which they reach `max_bytes`.
    """

    def fetch_segments(connection: apsw.Connection) -> list[StoredSegment]:
        segments: list[StoredSegment] = []
        while sum(len(segment.data) for segment in segments) < max_bytes:
            end_id = segments[-1].min_id - 1 if segments else max_id
            if end_id < snowflakes.MIN_ID:
                break
            rows: list[Row] = connection.execute(
                "SELECT min_id, data FROM token_segments"
                " WHERE chain_id = ? AND max_id = ? AND version = ?",
                (chain_id, end_id, version),
            ).fetchall()
            if not rows:
                break
            [(min_id, data)] = rows
            segments.append(StoredSegment(min_id, end_id, memoryview(data)[len(_PADDING) :]))
        return segments

    return await db.run(fetch_segments)


async def find_gap_start(db: Connection, chain_id: int, version: int, max_id: int) -> int:
    """Return the id after the newest segment of `version` that ends before `max_id`."""
    start_id: int | None = await db.fetch_value(
        "SELECT max_id + 1 FROM token_segments WHERE chain_id = ? AND max_id < ? AND version = ?"
        " ORDER BY max_id DESC LIMIT 1",
        (chain_id, max_id, version),
    )
    return snowflakes.MIN_ID if start_id is None else start_id


async def find_unsegmented_range(
    db: Connection, chain_id: int, version: int, min_count: int, max_count: int
) -> IdRange | None:
    """Return the range of the next segment to store, which has up to `max_count` messages.

    It starts from the newest gap between segments of `version` that has `min_count` messages, and
    extends over a neighbouring segment that is less than half full.
    """
    segments = await db.fetch_all(
        "SELECT min_id, max_id, message_count < ? FROM token_segments"
        " WHERE chain_id = ? AND version = ? ORDER BY max_id DESC",
        (max_count // 2, chain_id, version),
    )
    for newer, older in zip([None, *segments], [*segments, None], strict=True):
        min_id = older[1] + 1 if older else snowflakes.MIN_ID
        max_id = newer[0] - 1 if newer else snowflakes.MAX_ID
        gap = IdRange(min_id, max_id)
        if min_id > max_id or await _find_newest_id(db, chain_id, gap, min_count - 1) is None:
            continue
        if newer is None:  # New messages must not invalidate the segment.
            max_id = await _find_newest_id(db, chain_id, gap, 0) or min_id
        elif newer[2]:
            max_id = newer[1]
        extended = IdRange(older[0] if older and older[2] else min_id, max_id)
        excess_id = await _find_newest_id(db, chain_id, extended, max_count)
        return extended if excess_id is None else IdRange(excess_id + 1, max_id)
    return None


async def reserve_segment(db: Connection, chain_id: int, id_range: IdRange) -> int | None:
    """Replace the segments that overlap `id_range` with one without data, and return its id.

    Call this before reading the messages: if one then changes, a trigger deletes the reservation.
    Return None if the chain has an unfinished import, whose commit would fire no trigger.
    """
    if await db.fetch_value("SELECT 1 FROM imports WHERE chain_id = ?", (chain_id,)):
        return None
    await db.execute(
        "DELETE FROM token_segments WHERE chain_id = ? AND max_id >= ? AND min_id <= ?",
        (chain_id, *id_range),
    )
    # Without a message in the range, no trigger would delete the row with its chain.
    segment_id: int | None = await db.fetch_value(
        "INSERT INTO token_segments (chain_id, min_id, max_id) SELECT ?1, ?2, ?3 WHERE EXISTS"
        " (SELECT * FROM messages WHERE chain_id = ?1 AND id BETWEEN ?2 AND ?3) RETURNING id",
        (chain_id, *id_range),
    )
    return segment_id


async def store_segment(
    db: Connection, segment_id: int, version: int, message_count: int, data: bytes
) -> bool:
    """Fill the reservation `segment_id`. Return False if it has been deleted."""
    return bool(
        await db.execute(
            "UPDATE token_segments SET version = ?, message_count = ?, data = ? WHERE id = ?",
            (version, message_count, _PADDING + data, segment_id),
        )
    )


async def _find_newest_id(
    db: Connection, chain_id: int, id_range: IdRange, offset: int
) -> int | None:
    """Return the id in `id_range` that has `offset` newer messages in it, if there is one."""
    message_id: int | None = await db.fetch_value(
        "SELECT id FROM usable_messages WHERE chain_id = ? AND id BETWEEN ? AND ?"
        " ORDER BY id DESC LIMIT 1 OFFSET ?",
        (chain_id, *id_range, offset),
    )
    return message_id
