"""The real process under stress, against the mock Discord server on loopback.

    python -m benchmarks.kills [--kills 50] [--messages 200000]

First it is killed at random times during /train and live traffic. Then /generate is called
throughout one long /train. Exits 1 on corruption, wrong counts or a late acknowledgement.
"""

import argparse
import asyncio
import random
import statistics
import sys
import time

from tests.loopback import BotProcess, LoopbackServer
from tests.loopback.interactions import ACKNOWLEDGE_TIMEOUT_SECONDS
from tests.process.crash_recovery import run_crash_recovery

HISTORY_FOR_KILLS = 20_000


async def measure_kills(kills, rng):
    async with LoopbackServer() as server:
        outcome = await run_crash_recovery(
            server, rng, kill_count=kills, history_size=HISTORY_FOR_KILLS
        )
    clean_count = outcome.integrity_checks.count("ok")
    print(f"{kills} kills with an encrypted database, {outcome.backfill_kill_count} during /train")
    print(f"  live posts, edits and deletions: {outcome.change_count:,}")
    print(f"  clean integrity checks: {clean_count}")
    print(f"  counts over {outcome.message_count:,} messages are exact: {outcome.has_exact_counts}")
    return clean_count == kills and outcome.has_exact_counts


def generate_chat(count, rng):
    """Yield `count` messages with Zipf-distributed words, so the vocabulary grows realistically."""
    for _ in range(count):
        yield " ".join(f"w{int(50_000 ** rng.random())}" for _ in range(rng.randint(3, 18)))


async def measure_response_times(messages, rng):
    async with LoopbackServer() as server:
        channel = server.add_channel(server.add_guild())
        server.seed_history(channel, generate_chat(messages, rng))
        async with BotProcess(server) as bot:
            await bot.wait_until_ready()
            started, calls = time.monotonic(), []
            run = server.invoke_command(channel, "train", limit=messages)
            await run.wait_for_response("Learning is on", stable_seconds=0)
            while run.message.buttons:
                # A new member each time, so that no call is rejected by a cooldown.
                calls.append(
                    server.invoke_command(
                        channel, "generate", invoker=server.add_member(channel.guild)
                    )
                )
                await asyncio.sleep(0.25)
            seconds = time.monotonic() - started
            for call in calls:
                await call.wait_for_response(stable_seconds=0)
    print(f"/train in {seconds:.0f} s. {run.message.text.splitlines()[-1]}")
    print(f"  {len(calls)} calls of /generate")
    for stage in ("acknowledgement", "response"):
        latencies = [getattr(call, f"{stage}_latency") * 1000 for call in calls]
        print(
            f"  {stage}: median {statistics.median(latencies):.0f} ms, max {max(latencies):.0f} ms"
        )
    is_in_time = all(call.acknowledgement_latency < ACKNOWLEDGE_TIMEOUT_SECONDS for call in calls)
    return is_in_time and f"{messages:,} new" in run.message.text


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--messages", type=int, default=200_000)
    parser.add_argument("--random-seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.random_seed)
    is_consistent = await measure_kills(options.kills, rng)
    is_responsive = await measure_response_times(options.messages, rng)
    return 0 if is_consistent and is_responsive else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
