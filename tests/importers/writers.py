"""Writes a conversation in each importable format, for tests and benchmarks.

Each writer yields pieces of text, so that `file.writelines(...)` can make a file of any size.
"""

import html
import json
import textwrap
from datetime import UTC, datetime
from typing import NamedTuple

GUILD_ID = 900000000000000011
CHANNEL_ID = 900000000000000022
PARENT_ID = 900000000000000033
DIVIDER = "=" * 62


class Message(NamedTuple):
    text: str
    author: int = 100000000000000001
    id: int = 1400000000000000001
    sent_at: int = 1769845980  # 2026-01-31 07:53 UTC
    name: str = "member"


def _to_datetime(message):
    return datetime.fromtimestamp(message.sent_at, UTC)


def make_user(user_id, name, **fields):
    return {
        "id": str(user_id),
        "name": name,
        "discriminator": "0000",
        "nickname": name,
        "color": None,
        "isBot": False,
        "roles": [],
        "avatarUrl": "media/avatar.png",
    } | fields


def make_json_entry(message, **fields):
    return {
        "id": str(message.id),
        "type": "Default",
        "timestamp": _to_datetime(message).isoformat(),
        "timestampEdited": None,
        "callEndedTimestamp": None,
        "isPinned": False,
        "content": message.text,
        "author": make_user(message.author, message.name),
        "attachments": [],
        "embeds": [],
        "stickers": [],
        "reactions": [],
        "mentions": [],
        "inlineEmojis": [],
    } | fields


def write_exporter_json(
    messages,
    *,
    guild_id=GUILD_ID,
    channel_id=CHANNEL_ID,
    parent_id=PARENT_ID,
    channel_type="GuildTextChat",
):
    """Each item of `messages` is a Message, or an entry from `make_json_entry`."""
    header = {
        "guild": {"id": str(guild_id), "name": "Allotments", "iconUrl": "media/icon.png"},
        "channel": {
            "id": str(channel_id),
            "type": channel_type,
            "categoryId": str(parent_id),
            "category": "Talk",
            "name": "general",
            "topic": None,
        },
        "dateRange": {"after": None, "before": None},
    }
    yield json.dumps(header, indent=2).removesuffix("\n}") + ',\n  "messages": ['
    count = 0
    for count, message in enumerate(messages, 1):
        entry = message if isinstance(message, dict) else make_json_entry(message)
        text = "\n" + json.dumps(entry, indent=2, ensure_ascii=False)
        yield "," * (count > 1) + text.replace("\n", "\n    ")
    yield f'\n  ],\n  "messageCount": {count}\n}}'


def write_exporter_csv(messages, *, delimiter=","):
    """The current format's `delimiter` is a comma; version 2.15 used a semicolon."""
    is_legacy = delimiter == ";"
    line_ending = ";\n" if is_legacy else "\n"
    columns = ["AuthorID", "Author", "Date", "Content", "Attachments", "Reactions"]
    yield delimiter.join(columns) + line_ending
    for message in messages:
        timestamp = _to_datetime(message)
        date = f"{timestamp:%d-%b-%y %I:%M %p}" if is_legacy else timestamp.isoformat()
        cells = [str(message.author), message.name, date, message.text, "", ""]
        yield delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells) + line_ending


def write_exporter_txt(messages, *, guild="Allotments", date_format="%d-%b-%y %I:%M %p"):
    yield f"{DIVIDER}\nGuild: {guild}\nChannel: Talk / general\n{DIVIDER}\n\n"
    count = 0
    for message in messages:
        count += 1
        yield f"[{_to_datetime(message):{date_format}}] {message.name}\n{message.text}\n\n\n"
    yield f"{DIVIDER}\nExported {count:,} message(s)\n{DIVIDER}\n"


def write_markov_discord(messages):
    return _write_array({"message": message.text} for message in messages)


def write_json_lines(messages):
    for message in messages:
        entry = {"text": message.text, "author": message.author, "id": message.id}
        yield json.dumps(entry, ensure_ascii=False) + "\n"


def write_plain_text(messages):
    for message in messages:
        yield message.text.replace("\n", " ") + "\n"


def write_prose(paragraphs, *, width=72):
    """Each item of `paragraphs` is a list of sentences."""
    for sentences in paragraphs:
        yield textwrap.fill(" ".join(sentences), width, break_on_hyphens=False) + "\n\n"


def write_csv(messages):
    yield "created_at,user,text\n"
    for message in messages:
        text = message.text.replace('"', '""')
        yield f'{_to_datetime(message):%Y-%m-%d %H:%M:%S},{message.name},"{text}"\n'


def write_slack(messages):
    return _write_array(
        {
            "type": "message",
            "user": message.name,
            "text": html.escape(message.text, quote=False).replace(":", "&#58;"),
            "ts": f"{message.sent_at}.000000",
        }
        for message in messages
    )


def write_telegram(messages):
    yield '{"name": "Allotments", "type": "private_group", "id": 1, "messages": '
    yield from _write_array(
        {
            "id": number,
            "type": "message",
            "date_unixtime": str(message.sent_at),
            "from": message.name,
            "text": message.text,
        }
        for number, message in enumerate(messages, 1)
    )
    yield "}"


def write_discord_api(messages):
    return _write_array(
        {
            "type": 0,
            "content": message.text,
            "timestamp": _to_datetime(message).isoformat(),
            "id": str(message.id),
            "channel_id": str(CHANNEL_ID),
            "author": {"id": str(message.author), "username": message.name},
        }
        for message in messages
    )


def _write_array(entries):
    yield "["
    for index, entry in enumerate(entries):
        yield "," * (index > 0) + "\n  " + json.dumps(entry)
    yield "\n]\n"


def write_subtitles(messages):
    for number, message in enumerate(messages, 1):
        start = f"{_to_datetime(message):%H:%M:%S}"
        yield f"{number}\n{start},120 --> {start},980\n{message.text}\n\n"


def make_log_writer(prefix, *, date_line="", is_multiline=False):
    """`prefix` and `date_line` are strftime formats, and `prefix` has a `{name}` field."""

    def write_log(messages):
        previous_date = None
        for message in messages:
            timestamp = _to_datetime(message)
            if date_line and timestamp.date() != previous_date:
                previous_date = timestamp.date()
                yield f"{timestamp:{date_line}}\n"
            text = message.text if is_multiline else message.text.replace("\n", " ")
            yield f"{timestamp:{prefix}}".format(name=message.name) + text + "\n"

    return write_log


WRITERS = {
    "csv": write_csv,
    "slack": write_slack,
    "telegram": write_telegram,
    "discord_api": write_discord_api,
    "whatsapp_android": make_log_writer("%Y/%m/%d, %I:%M\u202f%p - {name}: ", is_multiline=True),
    "whatsapp_ios": make_log_writer("[%d.%m.%y, %H:%M:%S] {name}: ", is_multiline=True),
    "irssi": make_log_writer("%H:%M < {name}> ", date_line="--- Day changed %a %b %d %Y"),
    "weechat": make_log_writer("%Y-%m-%d %H:%M:%S\t@{name}\t"),
    "chatterino": make_log_writer(
        "[%H:%M:%S] {name}: ", date_line="# Start logging at %Y-%m-%d %H:%M:%S UTC"
    ),
    "exporter_json": write_exporter_json,
    "exporter_csv": write_exporter_csv,
    "exporter_semicolon_csv": lambda messages: write_exporter_csv(messages, delimiter=";"),
    "exporter_txt": write_exporter_txt,
    "markov_discord": write_markov_discord,
    "json_lines": write_json_lines,
    "plain_text": write_plain_text,
}


def to_bytes(pieces):
    return "".join(pieces).encode()
