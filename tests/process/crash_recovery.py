"""Kills the bot at random times during /train and live traffic, with an encrypted database.

Used by a test and a benchmark.
"""

import asyncio
from typing import NamedTuple

from bot.services.container import open_services
from bot.storage.keys import generate_key
from bot.text.tokens import WORDS
from tests.loopback import BotProcess
from tests.naive import count_transitions_naively, read_transition_counts
from tests.process.helpers import (
    FAST_STARTUP_ENV,
    get_history_route,
    get_user_texts,
    query_database,
    wait_for_bot_message,
    wait_for_stored_texts,
)

VOCABULARY = ["the", "my", "cat", "dog", "cook", "likes", "sold", "tea", "soup", "today", "again"]


class CrashRecoveryResult(NamedTuple):
    integrity_checks: list[str]
    backfill_kill_count: int
    change_count: int
    message_count: int
    has_exact_counts: bool


def generate_sentence(rng):
    return " ".join(rng.choices(VOCABULARY, k=rng.randint(2, 8)))


class TrafficGenerator:
    """Posts, edits and deletes messages, whether or not the bot is connected."""

    def __init__(self, server, channels, rng):
        self.server, self.channels, self.rng = server, channels, rng
        # Exclude each channel's first message: catch-up detects deletions only back to the oldest
        # message of a page, so it can miss the deletion of that one.
        self.messages = [
            message for source in channels for message in list(source.messages.values())[1:]
        ]
        self.change_count = 0

    async def change_messages(self):
        server, rng = self.server, self.rng
        while True:
            await asyncio.sleep(0.01)
            self.change_count += 1
            action, index = rng.random(), rng.randrange(len(self.messages))
            if action < 0.5:
                self.messages.append(
                    server.post_message(rng.choice(self.channels), generate_sentence(rng))
                )
            elif action < 0.75:
                server.edit_message(self.messages[index], generate_sentence(rng))
            else:
                server.delete_message(self.messages.pop(index))


async def run_crash_recovery(server, rng, *, kill_count, history_size):
    channel = server.add_channel(server.add_guild())
    channels = [channel, server.add_thread(channel), server.add_thread(channel)]
    for source, fraction in zip(channels, (0.8, 0.1, 0.1), strict=True):
        server.seed_history(
            source, (generate_sentence(rng) for _ in range(int(history_size * fraction)))
        )
    traffic, integrity_checks, backfill_kill_count = TrafficGenerator(server, channels, rng), [], 0
    delay_fault = server.faults.delay_request(get_history_route(channel), 0.05)

    key = generate_key()

    async with BotProcess(server, env=FAST_STARTUP_ENV | {"DATABASE_KEY": key}) as bot:
        database_path = bot.directory / "data" / "mynah.db"

        def fetch_value(sql):
            return query_database(database_path, sql, key=key)[0][0]

        await bot.wait_until_ready()
        traffic_task = None
        for _ in range(kill_count):
            if not fetch_value("SELECT count(*) FROM trainings"):
                interaction = server.invoke_command(channel, "train", limit=1_000_000)
                await interaction.wait_for_response("Learning", stable_seconds=0)
            traffic_task = traffic_task or asyncio.create_task(traffic.change_messages())
            await asyncio.sleep(rng.uniform(0, 0.6))
            await bot.kill()
            integrity_checks.append(fetch_value("PRAGMA integrity_check"))
            backfill_kill_count += fetch_value("SELECT count(*) FROM trainings")
            bot.start()
            await bot.wait_until_ready()
        traffic_task.cancel()
        delay_fault.release()
        await wait_for_bot_message(server, channel, "Finished", timeout=120)
        await wait_for_stored_texts(database_path, channel, timeout=120, key=key)
        assert await bot.stop() == 0

        async with open_services(database_path, 1024, key=key) as services:
            counts = await services.corpus_cache.run_with_corpus(
                channel.id, lambda corpus: read_transition_counts(corpus.get_chain())
            )
    expected_texts = get_user_texts(channel)
    is_exact = counts == count_transitions_naively(WORDS, expected_texts)
    return CrashRecoveryResult(
        integrity_checks, backfill_kill_count, traffic.change_count, len(expected_texts), is_exact
    )
