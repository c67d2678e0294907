"""Converts one entry of a CSV or JSON file to a record, according to the fields that it has."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from bot.importers.csv_tables import normalize_field_name
from bot.importers.dates import DateParser
from bot.importers.markup import convert_slack_text, decode_entities
from bot.importers.records import Record, parse_discord_id

# Normalised field names, in order of preference.
TEXT_FIELDS = ("text", "message", "content")
_AUTHOR_FIELDS = (
    *("author", "authorid", "userid", "authorname", "username", "user"),
    *("sender", "sendername", "from", "speaker", "nick", "name"),
)
_DATE_FIELDS = ("timestamp", "createdat", "sentat", "datetime", "date", "time")
_BOT_FIELDS = ("isbot", "bot")

_MAX_EXACT_FLOAT = 2**53
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+[eE]\+\d\d")
_SLACK_USER_SUBTYPES = {"", "thread_broadcast", "file_share", "me_message"}
_DISCORD_USER_MESSAGE_TYPES = {0, 19}
_DISCORD_CALL_TYPE = 3  # Occurs only in direct messages.

type Entry = dict[str, Any]


class DirectMessageError(Exception):
    """An entry shows that its file holds direct messages."""


class Schema(NamedTuple):
    """How to read the entries that have one set of keys. A field that they lack is None."""

    platform: str
    convert: Callable[[Entry, Schema, DateParser], Record]
    """Raises ValueError, with the cause, for an invalid entry."""
    text: str | None = None
    author: str | None = None
    id: str | None = None
    date: str | None = None
    is_bot: str | None = None


@lru_cache(maxsize=256)
def get_schema(keys: tuple[str, ...]) -> Schema:
    keys_by_field = {normalize_field_name(key): key for key in reversed(keys)}
    if {"ts", "type"} <= set(keys):
        return Schema("Slack", _convert_slack_message)
    if {"id", "type", "content", "author", "channel_id"} <= set(keys):
        return Schema("Discord API", _convert_discord_message)

    def find_key(fields: tuple[str, ...]) -> str | None:
        return next((keys_by_field[field] for field in fields if field in keys_by_field), None)

    is_data_package = {"id", "timestamp", "contents"} <= keys_by_field.keys()
    return Schema(
        "data package" if is_data_package else "",
        _convert_generic_entry,
        *map(find_key, (TEXT_FIELDS, _AUTHOR_FIELDS, ("id",), _DATE_FIELDS, _BOT_FIELDS)),
    )


def _convert_generic_entry(entry: Entry, schema: Schema, date_parser: DateParser) -> Record:
    _, _, text_key, author_key, id_key, date_key, bot_key = schema
    if text_key is None:
        raise ValueError('there is no "text", "message" or "content" field')
    if bot_key and str(entry[bot_key]).lower() in ("true", "1", "yes"):
        return Record("")
    return Record(
        decode_entities(_parse_text(entry[text_key], text_key)),
        _parse_identifier(entry[author_key], author_key) if author_key else None,
        _parse_identifier(entry[id_key], id_key) if id_key else None,
        date_parser.parse_time(str(entry[date_key]).strip()) if date_key else None,
    )


def _convert_slack_message(entry: Entry, schema: Schema, date_parser: DateParser) -> Record:
    if str(entry.get("subtype") or "") not in _SLACK_USER_SUBTYPES or entry.get("bot_id"):
        return Record("")
    profile = entry.get("user_profile")
    name = profile.get("name") if isinstance(profile, dict) else None
    return Record(
        convert_slack_text(_parse_text(entry.get("text"), "text")),
        _parse_identifier(name or entry.get("user"), "user"),
        None,
        date_parser.parse_time(str(entry["ts"])),
    )


def _convert_discord_message(entry: Entry, schema: Schema, date_parser: DateParser) -> Record:
    message_type, author = entry["type"], entry["author"]
    if not isinstance(author, dict):
        return _convert_generic_entry(entry, get_schema(("content", "author", "id")), date_parser)
    if not isinstance(message_type, int | float):
        raise ValueError('"type" is not a number')
    if message_type == _DISCORD_CALL_TYPE:
        raise DirectMessageError
    if (
        message_type not in _DISCORD_USER_MESSAGE_TYPES
        or author.get("bot")
        or entry.get("webhook_id")
    ):
        return Record("")
    try:
        author_id, message_id = parse_discord_id(author.get("id")), parse_discord_id(entry["id"])
    except ValueError:
        raise ValueError('"id" or "author.id" is not a Discord id') from None
    edit_time = entry.get("edited_timestamp")
    return Record(
        _parse_text(entry["content"], "content"),
        author_id,
        message_id,
        date_parser.parse_time(str(entry.get("timestamp"))),
        date_parser.parse_time(str(edit_time)) if edit_time else None,
    )


def _parse_text(value: object, key: str) -> str:
    if type(value) is str:
        return value if value.isascii() else _remove_surrogates(value)
    if value is None or (type(value) is float and math.isnan(value)):
        return ""
    raise ValueError(f'"{key}" is not a string')


def _parse_identifier(value: object, key: str) -> int | str | None:
    """Return `value` as an author or id. Raise ValueError, naming `key`, if it is invalid."""
    if value is None or type(value) is int:
        return value
    if type(value) is str:
        if "+" in value and _ROUNDED_NUMBER.fullmatch(value):
            raise ValueError(f'"{key}" was rounded by a spreadsheet and has lost digits')
        return (value if value.isascii() else _remove_surrogates(value)).strip() or None
    if type(value) is dict:
        return _parse_identifier(value.get("id", value.get("username", value.get("name"))), key)
    if type(value) is not float:
        raise ValueError(f'"{key}" is neither a number nor a string')
    if math.isnan(value):  # Data frames write a missing value as NaN.
        return None
    if abs(value) >= _MAX_EXACT_FLOAT:
        raise ValueError(f'"{key}" was rounded to a floating-point number and has lost digits')
    return int(value) if value.is_integer() else str(value)


def _remove_surrogates(text: str) -> str:
    """Remove unpaired surrogates, which JSON escapes can represent but UTF-8 cannot encode."""
    return text.encode(errors="ignore").decode()
