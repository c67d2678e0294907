"""Users, guilds, channels and messages, and the payloads that describe them."""

import bisect
import itertools
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import IntEnum

from discord import Permissions
from discord.utils import snowflake_time, time_snowflake

EPHEMERAL_FLAG, LOADING_FLAG = 1 << 6, 1 << 7
DEFAULT_PERMISSIONS = Permissions(
    view_channel=True,
    read_message_history=True,
    send_messages=True,
    send_messages_in_threads=True,
    embed_links=True,
    attach_files=True,
    connect=True,
    use_application_commands=True,
)
_sequence_numbers = itertools.count()


def get_current_time():
    return datetime.now(UTC)


def generate_snowflake(timestamp=None):
    return time_snowflake(timestamp or get_current_time()) + next(_sequence_numbers) % (1 << 22)


class ChannelType(IntEnum):
    TEXT = 0
    VOICE = 2
    PUBLIC_THREAD = 11
    PRIVATE_THREAD = 12
    FORUM = 15


@dataclass(frozen=True)
class User:
    name: str
    bot: bool = False
    id: int = field(default_factory=generate_snowflake)

    def to_payload(self):
        identity = {"id": str(self.id), "username": self.name, "bot": self.bot}
        return identity | {"discriminator": "0", "avatar": None}


@dataclass(frozen=True)
class Upload:
    filename: str
    data: bytes = field(repr=False)
    id: int = field(default_factory=generate_snowflake)


@dataclass(eq=False)
class Guild:
    """`owner` has every permission. `member` and the bot have only @everyone (role id `id`)."""

    id: int
    name: str
    owner: User
    member: User
    available: bool = True
    joined_at: datetime | None = None  # When the members joined. None is the guild's creation.
    roles: dict = field(default_factory=dict, repr=False)  # Role id: Permissions.
    members: dict = field(default_factory=dict, repr=False)  # User: role ids.
    channels: dict = field(default_factory=dict, repr=False)  # By id, threads included.

    def build_role_payload(self, role_id):
        name = "@everyone" if role_id == self.id else f"role-{role_id}"
        return {"id": str(role_id), "name": name, "permissions": str(self.roles[role_id].value)}

    def build_member_payload(self, user):
        return {
            "user": user.to_payload(),
            "roles": [str(role_id) for role_id in self.members.get(user, ())],
            "joined_at": (self.joined_at or snowflake_time(self.id)).isoformat(),
            "flags": 0,
        }

    def build_active_thread_payloads(self, viewer):
        threads = (
            channel
            for channel in self.channels.values()
            if channel.parent and not channel.archived_at
        )
        return [thread.to_payload() for thread in threads if thread.is_visible_to(viewer)]

    def to_payload(self, bot):
        if not self.available:
            return {"id": str(self.id), "unavailable": True}
        return {
            "id": str(self.id),
            "name": self.name,
            "owner_id": str(self.owner.id),
            "member_count": len(self.members),
            "roles": [self.build_role_payload(role_id) for role_id in self.roles],
            # Without the members intent, Discord lists only the bot itself.
            "members": [self.build_member_payload(bot)],
            "channels": [
                channel.to_payload() for channel in self.channels.values() if not channel.parent
            ],
            "threads": self.build_active_thread_payloads(bot),
        }


@dataclass(eq=False)
class Channel:
    guild: Guild = field(repr=False)
    name: str
    channel_type: ChannelType = ChannelType.TEXT
    nsfw: bool = False
    parent: Channel | None = None
    archived_at: datetime | None = None
    id: int = field(default_factory=generate_snowflake)
    members: set = field(default_factory=set, repr=False)  # Used only by private threads.
    overwrites: dict = field(default_factory=dict, repr=False)  # User or role id: (allow, deny).
    messages: dict = field(default_factory=dict, repr=False)
    last_message_id: int | None = None  # As on Discord, deleting that message does not lower it.
    _message_ids: list = field(default_factory=list, repr=False)

    def compute_permissions(self, user):
        guild, overwrites = self.guild, (self.parent or self).overwrites
        roles = guild.members.get(user, ())
        value = guild.roles[guild.id].value
        for role_id in roles:
            value |= guild.roles[role_id].value
        if user == guild.owner or Permissions(value).administrator:
            return Permissions.all()
        for targets in ([guild.id], roles, [user]):
            pairs = [overwrites[target] for target in targets if target in overwrites]
            for _, deny in pairs:
                value &= ~deny.value
            for allow, _ in pairs:
                value |= allow.value
        return Permissions(value if Permissions(value).view_channel else 0)

    def is_visible_to(self, user):
        permissions = self.compute_permissions(user)
        if self.channel_type is ChannelType.PRIVATE_THREAD and user not in self.members:
            return permissions.manage_threads
        return permissions.view_channel

    def add_message(self, message):
        self.messages[message.id] = message
        self.last_message_id = max(message.id, self.last_message_id or 0)
        bisect.insort(self._message_ids, message.id)

    def remove_message(self, message):
        if self.messages.pop(message.id, None):
            del self._message_ids[bisect.bisect_left(self._message_ids, message.id)]

    def get_page(self, limit, before=None, after=None):
        """Return up to `limit` messages next to the cursor, newest first in both directions."""
        if after is not None:
            start = bisect.bisect_right(self._message_ids, after)
            end = start + limit
        else:
            end = (
                len(self._message_ids)
                if before is None
                else bisect.bisect_left(self._message_ids, before)
            )
            start = max(0, end - limit)
        return [self.messages[message_id] for message_id in reversed(self._message_ids[start:end])]

    def to_payload(self):
        common = {
            "id": str(self.id),
            "guild_id": str(self.guild.id),
            "name": self.name,
            "type": self.channel_type,
            "last_message_id": self.last_message_id and str(self.last_message_id),
        }
        return common | (
            self._build_thread_fields() if self.parent else self._build_channel_fields()
        )

    def _build_channel_fields(self):
        overwrites = [
            {
                "id": str(getattr(target, "id", target)),
                "type": int(isinstance(target, User)),
                "allow": str(allow.value),
                "deny": str(deny.value),
            }
            for target, (allow, deny) in self.overwrites.items()
        ]
        voice = (
            {"bitrate": 64000, "user_limit": 0} if self.channel_type is ChannelType.VOICE else {}
        )
        return {"position": 0, "nsfw": self.nsfw, "permission_overwrites": overwrites} | voice

    def _build_thread_fields(self):
        return {
            "parent_id": str(self.parent.id),
            "owner_id": str(self.guild.owner.id),
            "message_count": len(self._message_ids),
            "member_count": len(self.members),
            "thread_metadata": {
                "archived": self.archived_at is not None,
                "auto_archive_duration": 1440,
                "archive_timestamp": (self.archived_at or snowflake_time(self.id)).isoformat(),
            },
        }


@dataclass(eq=False, slots=True)
class Message:
    id: int
    channel: Channel = field(repr=False)
    author: User
    content: str = ""
    fields: dict = field(default_factory=dict)  # Any other part of the payload, such as "type".
    files: tuple = ()
    deleted: bool = False

    @property
    def ephemeral(self):
        return bool(self.fields.get("flags", 0) & EPHEMERAL_FLAG)

    @property
    def loading(self):
        return bool(self.fields.get("flags", 0) & LOADING_FLAG)

    @property
    def buttons(self):
        """Each button's payload, by label."""
        rows = self.fields.get("components") or ()
        return {button.get("label"): button for row in rows for button in row["components"]}

    @property
    def text(self):
        """The visible text: the content, then the embeds."""
        parts = [self.content]
        for embed in self.fields.get("embeds") or ():
            parts += [embed.get("title"), embed.get("description")]
            parts += [f"{item['name']}: {item['value']}" for item in embed.get("fields", ())]
            parts.append(embed.get("footer", {}).get("text"))
        return "\n".join(filter(None, parts))

    def to_payload(self, with_content=True):
        return {
            "id": str(self.id),
            "channel_id": str(self.channel.id),
            "author": self.author.to_payload(),
            "content": self.content if with_content else "",
            "timestamp": snowflake_time(self.id).isoformat(),
            "edited_timestamp": None,
            "type": 0,
            "tts": False,
            "pinned": False,
            "mention_everyone": False,
            "mentions": [],
            "mention_roles": [],
            "attachments": [],
            "embeds": [],
        } | self.fields
