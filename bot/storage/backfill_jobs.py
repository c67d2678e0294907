"""The `trainings` table: the checkpoints of unfinished /train jobs."""

from bot.models import BackfillJob, MessageCounts
from bot.storage.database import Connection, Row

_SELECT_JOBS = (
    "SELECT chain_id, started_at, report_channel_id, message_limit, report_message_id, before,"
    " new, known, skipped FROM trainings"
)
# Matching `started_at` keeps a superseded job from modifying the row of its replacement.
_JOB_CONDITION = "chain_id = :chain_id AND started_at = :started_at"


def _to_job(row: Row) -> BackfillJob:
    return BackfillJob._make((*row[:6], MessageCounts(*row[6:])))


async def get_job(db: Connection, chain_id: int) -> BackfillJob | None:
    rows = await db.fetch_all(f"{_SELECT_JOBS} WHERE chain_id = ?", (chain_id,))
    return _to_job(rows[0]) if rows else None


async def list_guild_jobs(db: Connection, guild_id: int) -> list[BackfillJob]:
    """Return the guild's jobs, except those that are part of a server-wide job."""
    rows = await db.fetch_all(
        f"{_SELECT_JOBS} WHERE chain_id IN (SELECT id FROM chains WHERE guild_id = :id)"
        " AND started_at NOT IN (SELECT started_at FROM server_trainings WHERE guild_id = :id)",
        {"id": guild_id},
    )
    return list(map(_to_job, rows))


async def insert_job(db: Connection, job: BackfillJob) -> None:
    """Store `job`, replacing the chain's previous job. Do nothing if learning is off."""
    await db.execute(
        "REPLACE INTO trainings (chain_id, started_at, report_channel_id, message_limit, before)"
        " SELECT id, :started_at, :progress_channel_id, :message_limit, :before FROM chains"
        " WHERE id = :chain_id AND learning != 'off'",
        job._asdict(),
    )


async def save_checkpoint(db: Connection, job: BackfillJob) -> None:
    await db.execute(
        "UPDATE trainings SET report_message_id = :progress_message_id, before = :before,"
        f" new = :new, known = :known, skipped = :skipped WHERE {_JOB_CONDITION}",
        job._asdict() | vars(job.counts),
    )


async def delete_job(db: Connection, job: BackfillJob) -> None:
    await db.execute(f"DELETE FROM trainings WHERE {_JOB_CONDITION}", job._asdict())
