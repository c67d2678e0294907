"""`mynah import`: beside cobe, as files grow, and on an export far larger than its memory."""

import json
from itertools import cycle

from benchmarks.speed.context import CHANNEL_ID, GUILD_ID, get_message_id
from benchmarks.speed.measurement import (
    format_duration,
    format_megabytes,
    format_ratio,
    print_table,
    read_stats,
    run_baseline,
    run_mynah,
)

_EXPORT_HEADER = f"""{{
  "guild": {{"id": "{GUILD_ID}", "name": "server"}},
  "channel": {{"id": "{CHANNEL_ID}", "type": "GuildTextChat", "name": "general"}},
  "messages": [
"""


def report_timings(context):
    size = context.scale_size(200_000)
    messages = context.get_messages(size)
    file, brain = context.write_json_lines(messages, with_ids=False), context.make_path(".brain")
    cobe = run_baseline("cobe", file, brain, directory=context.directory), brain.stat().st_size
    results = {
        "Mynah": _run_import(context, file),
        "Mynah, messages with Discord ids": _run_import(
            context, context.write_json_lines(messages)
        ),
        "cobe 3.0.1": cobe,
    }
    rows = [
        [
            name,
            f"{size / run.seconds:,.0f}",
            format_ratio(cobe[0].seconds / run.seconds),
            f"{disk / size:,.0f}",
            f"{disk / cobe[1]:.0%}",
            format_megabytes(run.peak_bytes),
        ]
        for name, (run, disk) in results.items()
    ]
    print_table(
        f"Importing {context.format_size(size)} messages",
        "Whole processes reading JSON Lines, one run each. cobe uses its batch learning.",
        ["", "Messages a second", "Beside cobe", "Bytes a message", "Beside cobe", "Peak memory"],
        rows,
    )
    _report_scaling(context)


def _report_scaling(context):
    runs = {
        size: _run_import(
            context, context.write_json_lines(context.get_messages(size), with_ids=False)
        )[0].seconds
        for size in map(context.scale_size, (40_000, 400_000))
    }
    print_table(
        "Importing ten times as much",
        "Whole processes reading JSON Lines, one run each.",
        ["Messages", "Time", "Ratio"],
        [
            [context.format_size(n), format_duration(s), format_ratio(s / runs[min(runs)])]
            for n, s in runs.items()
        ],
    )


def report_large_export(context):
    file, database = context.make_path(".json"), context.make_path(".db")
    _write_export(file, context.real_messages, context.scale_size(2**30))
    run = run_mynah("import", file, database=database)
    print_table(
        "Importing a large export",
        "A synthetic DiscordChatExporter JSON file that repeats the real messages. One run.",
        ["File", "Messages stored", "Time", "Peak memory"],
        [
            [
                format_megabytes(file.stat().st_size),
                f"{read_stats(database)['messages']:,}",
                format_duration(run.seconds),
                format_megabytes(run.peak_bytes),
            ]
        ],
    )
    file.unlink()


def _run_import(context, file):
    database = context.make_path(".db")
    return run_mynah(
        "import", file, "--channel", CHANNEL_ID, database=database
    ), database.stat().st_size


def _write_export(path, messages, size):
    author = {"id": "%(author)d", "name": "member", "nickname": "Member", "isBot": False}
    author |= {"discriminator": "0000", "color": None, "roles": [], "avatarUrl": "a" * 100}
    entry = {"id": "%(id)d", "type": "Default", "timestamp": "2024-01-01T12:00:00.000+00:00"}
    entry |= {"timestampEdited": None, "isPinned": False, "content": "TEXT", "author": author}
    entry |= {key: [] for key in ("attachments", "embeds", "stickers", "reactions", "mentions")}
    template = json.dumps(entry, indent=4).replace('"TEXT"', "%(text)s")
    with path.open("w", encoding="ascii") as export:
        written = export.write(_EXPORT_HEADER)
        for number, (author_id, text) in enumerate(cycle(messages)):
            fields = {"id": get_message_id(number), "author": author_id, "text": json.dumps(text)}
            written += export.write((",\n" if number else "") + template % fields)
            if written >= size:
                break
        export.write(f'\n  ],\n  "messageCount": {number + 1}\n}}\n')
