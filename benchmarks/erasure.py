"""What an erasure costs, and whether it leaves any text in the database's files.

    python -m benchmarks.erasure CHAT.jsonl.xz... [--only opt-out|residue|phrase] [--scale 1]

Bytes written are read from /proc, so this needs Linux. Exits 1 if erased text remains.
"""

import argparse
import asyncio
import random
import re
import sys
import tempfile
import time
from itertools import batched
from pathlib import Path

from benchmarks.chat import read_chat
from bot import snowflakes
from bot.models import ChannelRef, Message, MessageFilter
from bot.services.container import open_services
from bot.text.cleaning import clean_message

CHANNEL_COUNT = 50
GUILD_ID = 1
FIRST_ID = snowflakes.from_unix_time(1_700_000_000)
REFS = [ChannelRef(GUILD_ID, 100 + index) for index in range(CHANNEL_COUNT)]


def get_written_bytes():
    return int(re.search(r"wchar: (\d+)", Path("/proc/self/io").read_text())[1])


async def insert_rows(services, rows):
    """Insert (chain id, id, author id, cleaned text) rows, bypassing the filters for speed."""
    for ref in REFS:
        await services.channels.start_learning(ref, 1)
    async with services.database.transaction() as db:  # Building the index afterwards is faster.
        sql = "SELECT sql FROM sqlite_schema WHERE name = 'messages_by_author'"
        create_index_sql = await db.fetch_value(sql)
        await db.execute("DROP INDEX messages_by_author")
    for batch in batched(rows, 50_000, strict=False):
        async with services.database.transaction() as db:
            await db.execute_many(
                "INSERT INTO message_contents (chain_id, id, author_id, text, origin, edited_at)"
                " VALUES (?, ?, ?, ?, 0, 0)",
                batch,
            )
    async with services.database.transaction() as db:
        await db.execute(create_index_sql)
    await services.deletion.clear_erased_text()


async def store_segments(services, refs):
    for ref in refs:
        await services.corpus_cache.store_segments(ref.chain_id)
    await services.deletion.clear_erased_text()


async def measure_opt_out(services, texts, scale, rng):
    """Opt out members with 100 messages each, sent at different rates, in the first 5 channels."""
    count = int(5_000_000 * scale)
    spans = {1: count // 500, 2: count // 50, 3: count}
    authors_by_index = {}
    for author_id, span in spans.items():
        start = rng.randrange(count - span + 1)
        free = [i for i in range(start, start + span) if i % CHANNEL_COUNT < 5]
        free = [index for index in free if index not in authors_by_index]
        authors_by_index |= dict.fromkeys(rng.sample(free, min(100, len(free))), author_id)
    await insert_rows(
        services,
        (
            (
                REFS[index % CHANNEL_COUNT].chain_id,
                FIRST_ID + index,
                authors_by_index.get(index) or rng.randrange(10, 1000),
                texts[index % len(texts)],
            )
            for index in range(count)
        ),
    )
    print(f"Opt-outs from {count:,} messages ({services.database.path.stat().st_size >> 20} MB)")
    for author_id, span in spans.items():
        await store_segments(services, REFS[:5])
        written_bytes, start_time = get_written_bytes(), time.perf_counter()
        deleted_count = await services.deletion.opt_out(GUILD_ID, author_id)
        print(
            f"  {deleted_count} messages within {span / count:.1%} of the history:"
            f" {(time.perf_counter() - start_time) * 1000:.0f} ms,"
            f" {(get_written_bytes() - written_bytes) / 1e6:.1f} MB written"
        )


async def measure_residue(services, texts, scale, rng):
    """Edit and delete random messages while others arrive. Each text has a unique marker."""
    stored, erased_markers, marker_count = {ref: [] for ref in REFS}, set(), 0

    def make_text():
        nonlocal marker_count
        marker_count += 1
        return f"zq{marker_count}qz {rng.choice(texts)}", marker_count

    def count_residue():
        data = b"".join(file.read_bytes() for file in services.database.path.parent.iterdir())
        found_markers = set(map(int, re.findall(rb"zq(\d+)qz", data)))
        assert len(found_markers) > sum(map(len, stored.values())) * 0.99
        return len(found_markers & erased_markers)

    await insert_rows(services, [])
    round_count = int(1000 * scale)
    for round_index in range(round_count):
        ref, new_messages = rng.choice(REFS), []
        for _ in range(300):
            text, marker = make_text()
            new_messages.append(Message(FIRST_ID + rng.getrandbits(50), rng.randrange(1000), text))
            stored[ref].append((new_messages[-1], marker))
        await services.ingestor.store_messages(ref, new_messages)
        ref = rng.choice([each for each in REFS if len(stored[each]) >= 100])
        rng.shuffle(stored[ref])
        targets, stored[ref] = stored[ref][:100], stored[ref][100:]
        erased_markers.update(marker for _, marker in targets)
        await services.deletion.delete_messages(ref.chain_id, [m.id for m, _ in targets[:50]])
        for message, _ in targets[50:]:
            text, marker = make_text()
            stored[ref].append((message._replace(text=text, edited_at=marker), marker))
        await services.ingestor.store_messages(ref, [m for m, _ in stored[ref][-50:]])
        if round_index % 100 == 99:
            await store_segments(services, REFS)
    await services.write_queue.wait_for_writes(None)
    residue_count = count_residue()
    print(f"{len(erased_markers):,} edits and deletions among {round_count * 300:,} messages")
    print(f"  erased texts in the files: {residue_count}")
    return residue_count


async def measure_phrase(services, texts, scale, rng):
    count, chain_id = int(400_000 * scale), REFS[0].chain_id
    await insert_rows(
        services,
        ((chain_id, FIRST_ID + i, i % 1000, texts[i % len(texts)]) for i in range(count)),
    )
    print(f"/forget phrase at {count:,} messages")
    for _ in range(3):
        await store_segments(services, REFS[:1])
        phrase = " ".join(rng.choice([text for text in texts if " " in text]).split()[:2])
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        await services.deletion.count_messages(chain_id, MessageFilter(phrase=phrase))
        count_time = time.perf_counter()
        deleted_count = await services.deletion.forget_phrase(chain_id, phrase)
        print(
            f"  {deleted_count:,} matches: counted in {count_time - start_time:.2f} s,"
            f" erased in {time.perf_counter() - count_time:.2f} s,"
            f" {time.process_time() - start_cpu_time:.2f} s of CPU time in all"
        )


MEASUREMENTS = {"opt-out": measure_opt_out, "residue": measure_residue, "phrase": measure_phrase}


async def run_measurement(measure, texts, scale):
    with tempfile.TemporaryDirectory() as directory:
        async with open_services(
            Path(directory, "mynah.db"), 256, storage_limit_mb=1e6
        ) as services:
            return await measure(services, texts, scale, random.Random(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("chat_paths", nargs="+", type=Path)
    parser.add_argument("--only", choices=MEASUREMENTS)
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    texts = list(
        filter(None, (clean_message(line.text) for line in read_chat(arguments.chat_paths)))
    )
    names = [arguments.only] if arguments.only else MEASUREMENTS
    residue_counts = [
        asyncio.run(run_measurement(MEASUREMENTS[name], texts, arguments.scale)) for name in names
    ]
    sys.exit(1 if any(residue_counts) else 0)


if __name__ == "__main__":
    main()
