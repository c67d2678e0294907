"""Open quiz rounds, their votes, and each guild's scores. No message text is stored."""

import json

from bot import snowflakes
from bot.models import QuizGame, QuizRound, QuizScore
from bot.storage.database import Connection

_ROUND_COLUMNS = ", ".join(QuizRound._fields)


async def insert_round(db: Connection, quiz_round: QuizRound) -> bool:
    """Return False if the channel already has an open round."""
    row = quiz_round._replace(source_ids=json.dumps(quiz_round.source_ids))  # type: ignore[arg-type]
    placeholders = ", ".join("?" * len(row))
    return bool(
        await db.execute(
            f"INSERT OR IGNORE INTO quiz_rounds ({_ROUND_COLUMNS}) VALUES ({placeholders})", row
        )
    )


async def set_message_id(db: Connection, round_id: int, message_id: int) -> None:
    await db.execute("UPDATE quiz_rounds SET message_id = ? WHERE id = ?", (message_id, round_id))


async def get_round(db: Connection, round_id: int) -> QuizRound | None:
    return next(iter(await _select_rounds(db, "id", round_id)), None)


async def list_guild_rounds(db: Connection, guild_id: int) -> list[QuizRound]:
    return await _select_rounds(db, "guild_id", guild_id)


async def _select_rounds(db: Connection, column: str, value: int) -> list[QuizRound]:
    rows = await db.fetch_all(
        f"SELECT {_ROUND_COLUMNS} FROM quiz_rounds WHERE {column} = ?", (value,)
    )
    return [
        QuizRound._make(row)._replace(game=QuizGame(row[4]), source_ids=json.loads(row[6]))
        for row in rows
    ]


async def insert_vote(db: Connection, quiz_round: QuizRound, user_id: int, choice: int) -> bool:
    """Return False if `user_id` has already voted in `quiz_round`."""
    return bool(
        await db.execute(
            "INSERT OR IGNORE INTO quiz_votes VALUES (?, ?, ?, ?, ?)",
            (quiz_round.id, user_id, quiz_round.guild_id, quiz_round.chain_id, choice),
        )
    )


async def delete_round(db: Connection, round_id: int) -> dict[int, int]:
    """Delete a round and return its votes, as choices by user id."""
    rows = await db.fetch_all(
        "SELECT user_id, choice FROM quiz_votes WHERE round_id = ?", (round_id,)
    )
    await db.execute("DELETE FROM quiz_rounds WHERE id = ?", (round_id,))
    return dict(rows)


async def add_result(db: Connection, guild_id: int, user_id: int, *, is_correct: bool) -> None:
    """Count one vote towards the score of `user_id`, unless they have opted out."""
    await db.execute(
        "INSERT INTO quiz_scores SELECT :guild_id, :user_id, :is_correct, 1 WHERE NOT EXISTS ("
        " SELECT * FROM cutoffs WHERE scope = 'guild' AND scope_id = :guild_id"
        " AND author_id = :user_id AND before = :max_id"
        ") ON CONFLICT DO UPDATE"
        " SET correct_count = correct_count + :is_correct, vote_count = vote_count + 1",
        {
            "guild_id": guild_id,
            "user_id": user_id,
            "is_correct": is_correct,
            "max_id": snowflakes.MAX_ID,
        },
    )


async def list_scores(db: Connection, guild_id: int) -> list[QuizScore]:
    """Return the guild's scores, best first."""
    rows = await db.fetch_all(
        "SELECT user_id, correct_count, vote_count FROM quiz_scores WHERE guild_id = ?"
        " ORDER BY correct_count DESC, vote_count, user_id",
        (guild_id,),
    )
    return list(map(QuizScore._make, rows))
