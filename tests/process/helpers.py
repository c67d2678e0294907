"""Helpers that compare the bot's database with the loopback server's channels."""

from contextlib import closing

import apsw

from bot.storage.keys import build_uri
from tests.loopback import wait_until
from tests.loopback.polling import DEFAULT_TIMEOUT_SECONDS

FAST_STARTUP_ENV = {"LOOPBACK_FAST_STARTUP": 1}


def make_numbered_texts(count, prefix="message"):
    return [f"{prefix} number {index}" for index in range(count)]


def get_history_route(channel):
    return f"GET /channels/{channel.id}/messages"


def get_user_texts(channel):
    """Return the texts of the non-bot messages in `channel` and its threads, oldest first."""
    channels = [
        candidate
        for candidate in channel.guild.channels.values()
        if channel in (candidate, candidate.parent)
    ]
    messages = [message for source in channels for message in source.messages.values()]
    return [
        message.content
        for message in sorted(messages, key=lambda message: message.id)
        if not message.author.bot
    ]


def query_database(database_path, sql, parameters=(), key=None):
    flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE | apsw.SQLITE_OPEN_URI
    with closing(apsw.Connection(build_uri(database_path, key), flags)) as db:
        db.set_busy_timeout(5000)
        return db.execute(sql, parameters).fetchall()


def read_stored_texts(database_path, channel, key=None):
    sql = "SELECT text FROM usable_messages WHERE chain_id = ? ORDER BY id"
    return [text for (text,) in query_database(database_path, sql, (channel.id,), key)]


async def wait_for_stored_texts(
    database_path, channel, texts=None, timeout=DEFAULT_TIMEOUT_SECONDS, key=None
):
    """Wait until the stored texts equal `texts` (by default, the current user messages)."""
    expected_texts = get_user_texts(channel) if texts is None else texts

    def describe_difference():
        stored, expected = set(read_stored_texts(database_path, channel, key)), set(expected_texts)
        missing, unexpected = sorted(expected - stored), sorted(stored - expected)
        return f"the stored texts: missing {missing[:5]}, unexpected {unexpected[:5]}"

    await wait_until(
        lambda: read_stored_texts(database_path, channel, key) == expected_texts,
        describe_difference,
        timeout,
    )


async def run_train_command(server, channel, **options):
    interaction = server.invoke_command(channel, "train", **options)
    return await interaction.wait_for_response("Finished", stable_seconds=0)


async def wait_for_bot_message(server, channel, containing, timeout=DEFAULT_TIMEOUT_SECONDS):
    """Wait for a bot message in `channel` that includes `containing`, and return it."""

    def find_message():
        for message in server.bot_messages:
            if message.channel is channel and containing in message.text:
                return message
        return None

    return await wait_until(
        find_message,
        lambda: f"{containing!r} in {[message.text for message in server.bot_messages[-3:]]}",
        timeout,
    )
