"""Helpers for the tests of /train, live learning, catch-up and the guild lifecycle."""

from tests.discord.helpers import create_thread


def create_history(env, channel, author, texts):
    """Create a message for each of `texts` without sending gateway events to the bot."""
    create_message = env.backend.create_message
    return [create_message(channel.id, author.id, text, broadcast=False) for text in texts]


def make_numbered_texts(count, prefix="message"):
    return [f"{prefix} number {index}" for index in range(count)]


async def get_stored_texts(env, chain):
    """Wait for pending events, then return the texts stored in `chain`, oldest first."""
    await env.settle()
    return await env.bot.services.database.reader.fetch_column(
        "SELECT text FROM usable_messages WHERE chain_id = ? ORDER BY id", (chain.id,)
    )


async def add_thread(env, parent, owner, *, private=False):
    thread = create_thread(env, parent, owner, private=private)
    if private:
        env.backend.add_thread_member(thread.id, env.bot.user.id)
    await env.settle()
    return thread


def get_last_message(result):
    """Return the last follow-up of the interaction `result`, or else its response."""
    return (result.followups or [result.response])[-1]
