"""The `server_trainings` and `server_training_channels` tables: server-wide /train jobs."""

from collections.abc import Iterable

from bot.models import BackfillStatus, MessageCounts, ServerBackfillChannel, ServerBackfillJob
from bot.storage.database import Connection

# Matching `started_at` keeps a superseded job from modifying the rows of its replacement.
_JOB_CONDITION = "guild_id = :guild_id AND started_at = :started_at"


def _build_parameters(job: ServerBackfillJob, channel: ServerBackfillChannel) -> dict[str, object]:
    return job._asdict() | channel._asdict() | vars(channel.counts)


async def get_job(db: Connection, guild_id: int) -> ServerBackfillJob | None:
    rows = await db.fetch_all(
        "SELECT guild_id, started_at, report_channel_id, report_message_id, message_limit"
        " FROM server_trainings WHERE guild_id = ?",
        (guild_id,),
    )
    return ServerBackfillJob._make(rows[0]) if rows else None


async def list_channels(
    db: Connection, guild_id: int, started_at: int
) -> list[ServerBackfillChannel]:
    rows = await db.fetch_all(
        "SELECT chain_id, status, error, before, new, known, skipped"
        f" FROM server_training_channels WHERE {_JOB_CONDITION} ORDER BY chain_id",
        {"guild_id": guild_id, "started_at": started_at},
    )
    return [
        ServerBackfillChannel(
            chain_id, BackfillStatus(status), error, before, MessageCounts(*counts)
        )
        for chain_id, status, error, before, *counts in rows
    ]


async def has_channel(db: Connection, job: ServerBackfillJob, chain_id: int) -> bool:
    return bool(
        await db.fetch_value(
            f"SELECT 1 FROM server_training_channels WHERE chain_id = :id AND {_JOB_CONDITION}",
            job._asdict() | {"id": chain_id},
        )
    )


async def insert_job(
    db: Connection, job: ServerBackfillJob, channels: Iterable[ServerBackfillChannel]
) -> None:
    """Store `job` and its `channels`, replacing the previous job of the guild and of each chain."""
    await db.execute(
        "REPLACE INTO server_trainings"
        " (guild_id, started_at, report_channel_id, report_message_id, message_limit) VALUES"
        " (:guild_id, :started_at, :progress_channel_id, :progress_message_id, :message_limit)",
        job._asdict(),
    )
    await db.execute_many(
        "REPLACE INTO server_training_channels"
        " (chain_id, guild_id, started_at, status, error, before, new, known, skipped) VALUES"
        " (:chain_id, :guild_id, :started_at, :status, :error, :before, :new, :known, :skipped)",
        [_build_parameters(job, channel) for channel in channels],
    )


async def save_progress_message(db: Connection, job: ServerBackfillJob) -> None:
    await db.execute(
        "UPDATE server_trainings SET report_message_id = :progress_message_id"
        f" WHERE {_JOB_CONDITION}",
        job._asdict(),
    )


async def finish_channel(
    db: Connection, job: ServerBackfillJob, channel: ServerBackfillChannel
) -> None:
    """Store the outcome of `channel`, and delete its checkpoint."""
    parameters = _build_parameters(job, channel)
    await db.execute(
        "UPDATE server_training_channels SET status = :status, error = :error, before = :before,"
        " new = :new, known = :known, skipped = :skipped"
        f" WHERE chain_id = :chain_id AND {_JOB_CONDITION}",
        parameters,
    )
    await db.execute(
        "DELETE FROM trainings WHERE chain_id = :chain_id AND started_at = :started_at", parameters
    )


async def delete_job(db: Connection, job: ServerBackfillJob) -> None:
    """Delete `job`, its checkpoints, and its channels except those that reached the limit."""
    parameters = job._asdict() | {"kept_status": BackfillStatus.LIMIT_REACHED}
    await db.execute("DELETE FROM trainings WHERE started_at = :started_at", parameters)
    await db.execute(
        f"DELETE FROM server_training_channels WHERE status != :kept_status AND {_JOB_CONDITION}",
        parameters,
    )
    await db.execute(f"DELETE FROM server_trainings WHERE {_JOB_CONDITION}", parameters)
