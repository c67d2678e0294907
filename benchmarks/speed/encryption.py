"""Import, load and live writes with an encrypted database, beside a plaintext one."""

import asyncio
import gc
import time
from statistics import median

from benchmarks.speed.context import CHANNEL_ID, GUILD_ID
from benchmarks.speed.measurement import format_duration, print_table
from bot import snowflakes
from bot.importers.detection import parse_file
from bot.models import ChannelRef, Message
from bot.services.container import open_services
from bot.storage.keys import generate_key

_REF = ChannelRef(GUILD_ID, CHANNEL_ID)
_MEMORY_BUDGET_MB = 1024
_LIVE_MESSAGE_COUNT = 200
_IMPORT_RUN_COUNT = 3
_SHORT_RUN_COUNT = 21


def report_overhead(context):
    size = context.scale_size(200_000)
    input_path = context.write_json_lines(context.get_messages(size), with_ids=False)
    live_messages = context.real_messages[:_LIVE_MESSAGE_COUNT]

    async def import_file(services):
        with input_path.open("rb") as stream:
            await services.file_import.import_file(parse_file(stream, input_path.name), _REF)

    async def load_channel(services):
        await services.corpus_cache.run_with_corpus(CHANNEL_ID, lambda corpus: corpus.get_chain())

    async def store_live_messages(services):
        await services.channels.start_learning(_REF, snowflakes.from_current_time())
        for message_id, message in enumerate(live_messages, snowflakes.from_current_time()):
            await services.ingestor.store_messages(_REF, [Message(message_id, *message)])

    new_databases = [
        [(context.make_path(".db"), key) for key in (None, generate_key())]
        for _ in range(_IMPORT_RUN_COUNT)
    ]
    filled_databases = new_databases[:1] * (3 if context.options.quick else _SHORT_RUN_COUNT)
    print_table(
        f"Encryption, at {context.format_size(size)} messages",
        f"""CPU time, including opening the database. Each is the median of alternating runs:
        {len(new_databases)} for the import and {len(filled_databases)} for the others.""",
        ["", "No key", "With a key", "Overhead"],
        [
            ["Import", *_compare_times(import_file, new_databases)],
            ["Load", *_compare_times(load_channel, filled_databases)],
            [
                f"{len(live_messages)} live messages, one commit each",
                *_compare_times(store_live_messages, filled_databases),
            ],
        ],
    )


def _compare_times(operation, database_pairs):
    """Run `operation` on each plaintext and encrypted database, and return the table's cells."""
    runs = [
        [asyncio.run(_measure_cpu_time(operation, *database)) for database in pair]
        for pair in database_pairs
    ]
    plaintext, encrypted = map(median, zip(*runs, strict=True))
    overhead = encrypted / plaintext - 1
    return format_duration(plaintext), format_duration(encrypted), f"{overhead:+.0%}"


async def _measure_cpu_time(operation, path, key):
    gc.collect()
    started = time.process_time()
    async with open_services(path, _MEMORY_BUDGET_MB, key=key) as services:
        await operation(services)
    return time.process_time() - started
