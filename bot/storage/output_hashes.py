"""The `output_hashes` table: hashes of each chain's most recent generated sentences."""

from collections.abc import Sequence

from bot.storage.database import Connection


async def fetch_hashes(db: Connection, chain_id: int) -> list[int]:
    """Return the hashes of `chain_id`, oldest first."""
    return await db.fetch_column(
        "SELECT hash FROM output_hashes WHERE chain_id = ? ORDER BY sequence", (chain_id,)
    )


async def append_hashes(
    db: Connection, chain_id: int, hashes: Sequence[int], max_count: int
) -> None:
    """Append `hashes`, and keep only the newest `max_count` of `chain_id`."""
    # The chain may have been erased since the sentences were generated.
    if not await db.fetch_value("SELECT 1 FROM messages WHERE chain_id = ? LIMIT 1", (chain_id,)):
        return
    start = await db.fetch_value(
        "SELECT coalesce(max(sequence) + 1, 0) FROM output_hashes WHERE chain_id = ?", (chain_id,)
    )
    await db.execute_many(
        "INSERT INTO output_hashes VALUES (?, ?, ?)",
        [(chain_id, sequence, text_hash) for sequence, text_hash in enumerate(hashes, start)],
    )
    await db.execute(
        "DELETE FROM output_hashes WHERE chain_id = ? AND sequence < ?",
        (chain_id, start + len(hashes) - max_count),
    )
