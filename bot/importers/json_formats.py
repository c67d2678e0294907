"""Parses JSON documents: DiscordChatExporter's export and Telegram's result.json."""

import re
from collections.abc import Iterator
from typing import Any

from bot.importers import json_stream
from bot.importers.dates import DateParser, parse_iso_time
from bot.importers.input_file import REEXPORT_HINT, SUPPORTED_FORMATS_HINT, InputFile
from bot.importers.markup import convert_telegram_text
from bot.importers.mentions import MentionResolver, replace_channel_placeholders
from bot.importers.records import ParsedFile, Record, parse_discord_id

# DiscordChatExporter writes the number of a type if its version has no name for that type.
_USER_MESSAGE_TYPES = {"default", "reply", "0", "19"}
_DIRECT_CHANNEL_TYPES = {"directtextchat", "directgrouptextchat", "1", "3"}
_PRIVATE_THREAD_TYPES = {"guildprivatethread", "12"}
_THREAD_TYPES = {"guildnewsthread", "guildpublicthread", "10", "11", *_PRIVATE_THREAD_TYPES}

_TELEGRAM_DIRECT_TYPES = {"personal_chat", "bot_chat", "saved_messages"}
_TELEGRAM_GROUP_TYPE = re.compile(r"(private|public)_(group|supergroup|channel)")

_HEADER_PATHS = {"guild.id", "channel.id", "channel.type", "channel.categoryId", "type"}
_UNKNOWN_FORMAT = "this JSON object is neither a DiscordChatExporter nor a Telegram export"
# An export made with `--markdown false` has whole tokens, which must stay as they are.
_EMOJI = re.compile(r"<a?:\w+:\d+>|:(\w+):")


def parse_json_object(file: InputFile) -> ParsedFile:
    header = _read_header(file)
    if header.get("type") in _TELEGRAM_DIRECT_TYPES:
        raise file.make_direct_messages_error()
    if _TELEGRAM_GROUP_TYPE.fullmatch(str(header.get("type"))):
        return ParsedFile("Telegram JSON", _iter_telegram_records(file))
    if header.get("guild.id") is None or header.get("channel.type") is None:
        raise file.make_error(_UNKNOWN_FORMAT, SUPPORTED_FORMATS_HINT)
    return _parse_exporter_json(file, header)


def _parse_exporter_json(file: InputFile, header: dict[str, object]) -> ParsedFile:
    channel_type = str(header["channel.type"]).strip().lower()
    if channel_type in _DIRECT_CHANNEL_TYPES or str(header["guild.id"]) == "0":
        raise file.make_direct_messages_error()
    is_thread = channel_type in _THREAD_TYPES
    try:
        return ParsedFile(
            "DiscordChatExporter JSON",
            _iter_exporter_records(file),
            guild_id=parse_discord_id(header["guild.id"]),
            channel_id=parse_discord_id(header.get("channel.id")),
            parent_id=parse_discord_id(header.get("channel.categoryId")) if is_thread else None,
            is_private=channel_type in _PRIVATE_THREAD_TYPES,
        )
    except ValueError:
        cause = "a server or channel id is missing or damaged"
        raise file.make_error(cause, REEXPORT_HINT) from None


def _read_header(file: InputFile) -> dict[str, object]:
    """Return the values at _HEADER_PATHS, reading no more of `file` than necessary."""
    header: dict[str, object] = {}
    pending_events = {("guild", "end_map"), ("channel", "end_map"), ("messages", "start_array")}
    for path, event, value in json_stream.iter_events(file):
        if path in _HEADER_PATHS:
            header[path] = value
        pending_events.discard((path, event))
        if path == "chats.list":
            raise file.make_error(
                "this is an export of a whole Telegram account, with its DMs mixed in",
                "Use Export chat history in one group instead.",
            )
        if not pending_events or (
            "type" in header and ("messages", "start_array") not in pending_events
        ):
            return header
    raise file.make_error(_UNKNOWN_FORMAT, SUPPORTED_FORMATS_HINT)


def _iter_exporter_records(file: InputFile) -> Iterator[Record]:
    role_resolver = MentionResolver()
    for message_number, message in enumerate(json_stream.iter_items(file, "messages.item"), 1):
        try:
            yield _parse_exporter_message(message, role_resolver)
        except KeyError as error:
            cause = f'message {message_number} has no "{error.args[0]}"'
            raise file.make_error(cause, REEXPORT_HINT) from None
        except AttributeError, TypeError, ValueError:
            cause = f"message {message_number} has a damaged id, time, author or content"
            raise file.make_error(cause, REEXPORT_HINT) from None


def _parse_exporter_message(message: Any, role_resolver: MentionResolver) -> Record:
    """Convert `message` to a record, and add the role names in it to `role_resolver`."""
    author = message["author"]
    text = message["content"]
    if not isinstance(text, str | None) or not isinstance(author["isBot"], bool):
        raise TypeError("content must be a string or null, and isBot must be a boolean")
    if (
        not text
        or author["isBot"]
        or str(message["type"]).strip().lower() not in _USER_MESSAGE_TYPES
    ):
        text = ""
    mentioned_users = message.get("mentions") or ()
    # An export names a role only in the entries of the users who have it.
    for user in (author, *mentioned_users):
        for role in user.get("roles") or ():
            role_resolver.add_name(role.get("name"))
    if "@" in text:
        user_names = (user.get(key) for user in mentioned_users for key in ("nickname", "name"))
        text = MentionResolver(user_names).replace_mentions(text, role_resolver)
    if ":" in text and message.get("inlineEmojis"):
        text = _restore_emoji(text, message["inlineEmojis"])
    edit_time = message.get("timestampEdited")
    return Record(
        replace_channel_placeholders(text),
        parse_discord_id(author["id"]),
        parse_discord_id(message["id"]),
        parse_iso_time(message["timestamp"]),
        parse_iso_time(edit_time) if edit_time else None,
    )


def _restore_emoji(text: str, inline_emojis: list[dict[str, Any]]) -> str:
    """Replace each `:name:` in `text` that `inline_emojis` lists with that custom emoji."""
    tokens = {
        emoji["name"]: f"<{'a' * bool(emoji.get('isAnimated'))}:{emoji['name']}:{emoji['id']}>"
        for emoji in inline_emojis
        if emoji.get("id")
    }
    return _EMOJI.sub(lambda match: tokens.get(match[1], match[0]), text)


def _iter_telegram_records(file: InputFile) -> Iterator[Record]:
    date_parser = DateParser()
    for message_number, message in enumerate(json_stream.iter_items(file, "messages.item"), 1):
        try:
            is_service = str(message["type"]).strip().lower() == "service"
            if is_service or "forwarded_from" in message or "via_bot" in message:
                yield Record("")
                continue
            text = message["text"]
            yield Record(
                text if isinstance(text, str) else convert_telegram_text(text),
                str(message.get("from") or message.get("from_id") or ""),
                int(message["id"]),
                date_parser.parse_time(str(message.get("date_unixtime") or message["date"])),
            )
        except KeyError, TypeError, ValueError:
            cause = f"message {message_number} has a missing or damaged id, type, date or text"
            raise file.make_error(cause, REEXPORT_HINT) from None
