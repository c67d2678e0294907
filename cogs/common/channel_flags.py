"""Records channel flags from gateway payloads, because discord.py drops a text channel's flags."""

import enum
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from bot.runtime.client import Mynah
from cogs.common.converters import Channel


class ChannelFlag(enum.IntFlag):
    HIDDEN = 1 << 17  # The bot cannot view the channel, and its name and overwrites are fake.
    SPOILER = 1 << 21  # Members must opt in to see the channel.


type _Payload = Mapping[str, Any]

# Only channels that have one of the flags are recorded.
_flags_by_channel_id: dict[int, ChannelFlag] = {}


def has_flag(channel: Channel, flag: ChannelFlag) -> bool:
    own_flags = getattr(channel, "flags", None)  # Threads and forums keep theirs.
    return bool(
        (_flags_by_channel_id.get(channel.id, 0) | (own_flags.value if own_flags else 0)) & flag
    )


def install_flag_recorder(bot: Mynah) -> None:
    """Record flags before discord.py parses each event, which it offers no public hook for."""
    parsers = bot._connection.parsers

    def wrap_parser(event: str, get_channels: Callable[[_Payload], Iterable[_Payload]]) -> None:
        parse_event = parsers[event]

        def record_and_parse(payload: _Payload) -> None:
            for channel in get_channels(payload):
                _record_flags(int(channel["id"]), channel.get("flags") or 0)
            parse_event(payload)

        parsers[event] = record_and_parse

    wrap_parser("GUILD_CREATE", lambda guild: guild.get("channels", ()))
    wrap_parser("CHANNEL_CREATE", lambda channel: [channel])
    wrap_parser("CHANNEL_UPDATE", lambda channel: [channel])
    wrap_parser("CHANNEL_DELETE", lambda channel: [{"id": channel["id"]}])


def _record_flags(channel_id: int, flags: int) -> None:
    if known_flags := flags & (ChannelFlag.HIDDEN | ChannelFlag.SPOILER):
        _flags_by_channel_id[channel_id] = ChannelFlag(known_flags)
    else:
        _flags_by_channel_id.pop(channel_id, None)
