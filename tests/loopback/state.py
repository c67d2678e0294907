"""The server's guilds, channels and messages, and the actions that change them.

Each action dispatches its gateway event. `broadcast=False` omits it, to simulate a lost event.
"""

import itertools
from dataclasses import replace
from datetime import timedelta

from discord import PermissionOverwrite, Permissions

from .models import (
    DEFAULT_PERMISSIONS,
    EPHEMERAL_FLAG,
    LOADING_FLAG,
    Channel,
    ChannelType,
    Guild,
    Message,
    User,
    generate_snowflake,
    get_current_time,
)
from .validation import check_message

# A multiple of every shard count up to 10, so that guild n is assigned to shard n % count.
FIRST_GUILD_TIMESTAMP_MS = 2520 * 10**8


class DiscordState:
    def __init__(self, bot, gateway):
        self.bot, self.gateway = bot, gateway
        self.guilds, self.channels = {}, {}
        self.bot_messages = []  # Every message that the bot sent, with later edits applied.
        self._guild_timestamps = itertools.count(FIRST_GUILD_TIMESTAMP_MS)

    def add_guild(self, name="guild", *, available=True):
        guild_id = next(self._guild_timestamps) << 22
        guild = Guild(guild_id, name, User("owner"), User("member"), available)
        self.guilds[guild_id] = guild
        guild.roles[guild_id] = Permissions(DEFAULT_PERMISSIONS.value)
        guild.members = {user: [] for user in (guild.owner, guild.member, self.bot)}
        self.gateway.dispatch_event(guild, "GUILD_CREATE", guild.to_payload(self.bot))
        return guild

    def remove_guild(self, guild):
        del self.guilds[guild.id]
        self.gateway.dispatch_event(guild, "GUILD_DELETE", {"id": str(guild.id)})

    def invite_bot(self, guild):
        """Add the bot to `guild` now, after `remove_guild`."""
        self.guilds[guild.id], guild.joined_at = guild, get_current_time()
        self.gateway.dispatch_event(guild, "GUILD_CREATE", guild.to_payload(self.bot))

    def set_available(self, guild, available):
        guild.available = available
        event = "GUILD_CREATE" if available else "GUILD_DELETE"
        self.gateway.dispatch_event(
            guild, event, {"unavailable": False} | guild.to_payload(self.bot)
        )

    def add_role(self, guild, **permissions):
        role_id = generate_snowflake()
        guild.roles[role_id] = Permissions(**permissions)
        event = {"guild_id": str(guild.id), "role": guild.build_role_payload(role_id)}
        self.gateway.dispatch_event(guild, "GUILD_ROLE_CREATE", event)
        return role_id

    def add_member(self, guild, name="visitor", *, roles=(), bot=False):
        user = User(name, bot)
        guild.members[user] = list(roles)
        return user

    def add_channel(self, guild, name="general", *, channel_type=ChannelType.TEXT, nsfw=False):
        return self._create_channel(Channel(guild, name, channel_type, nsfw))

    def add_thread(self, parent, name="thread", *, private=False, archived=False, members=()):
        channel_type = ChannelType.PRIVATE_THREAD if private else ChannelType.PUBLIC_THREAD
        thread = Channel(parent.guild, name, channel_type, parent=parent, members=set(members))
        thread.archived_at = get_current_time() if archived else None
        return self._create_channel(thread, broadcast=not archived)

    def update_channel(self, channel, *, broadcast=True, **changes):
        """Apply `changes` to attributes of `channel`, such as `name`, `nsfw` or `archived_at`."""
        vars(channel).update(changes)
        self._dispatch_channel_event(channel, "UPDATE", broadcast)

    def set_overwrite(self, channel, target, *, broadcast=True, **permissions):
        """Replace the overwrite of `target`: a User, a role id, or the guild id for @everyone."""
        channel.overwrites[target] = PermissionOverwrite(**permissions).pair()
        self._dispatch_channel_event(channel, "UPDATE", broadcast)

    def delete_channel(self, channel, *, broadcast=True):
        for candidate in list(channel.guild.channels.values()):
            if channel in (candidate, candidate.parent):
                del self.channels[candidate.id], channel.guild.channels[candidate.id]
        self._dispatch_channel_event(channel, "DELETE", broadcast)

    def seed_history(
        self, channel, texts, *, authors=(), end_time=None, interval=timedelta(seconds=1)
    ):
        """Add `texts` as messages, oldest first, without dispatching events.

        The messages are `interval` apart, and the last one is `interval` before `end_time`.
        """
        texts, end_time = list(texts), end_time or get_current_time()
        author_cycle = itertools.cycle(authors or [channel.guild.member])
        return [
            self.post_message(
                channel,
                text,
                author=next(author_cycle),
                timestamp=end_time + interval * offset,
                broadcast=False,
            )
            for offset, text in enumerate(texts, -len(texts))
        ]

    def post_message(
        self, channel, content, *, author=None, timestamp=None, broadcast=True, **fields
    ):
        message = Message(
            generate_snowflake(timestamp), channel, author or channel.guild.member, content, fields
        )
        channel.add_message(message)
        if broadcast:
            self.dispatch_message_event(message)
        return message

    def edit_message(self, message, content, *, broadcast=True):
        message.content = content
        message.fields["edited_timestamp"] = get_current_time().isoformat()
        if broadcast:
            self.dispatch_message_event(message, "MESSAGE_UPDATE")

    def delete_message(self, message, *, broadcast=True):
        self._remove_messages([message], "MESSAGE_DELETE", {"id": str(message.id)}, broadcast)

    def bulk_delete_messages(self, messages, *, broadcast=True):
        ids = [str(message.id) for message in messages]
        self._remove_messages(messages, "MESSAGE_DELETE_BULK", {"ids": ids}, broadcast)

    def dispatch_message_event(self, message, event="MESSAGE_CREATE"):
        """Dispatch `event` for `message`. Call it directly to duplicate or delay an event."""
        guild = message.channel.guild
        member = guild.build_member_payload(message.author)
        del member["user"]
        for session in self._get_recipient_sessions(message):
            payload = message.to_payload(
                session.intents.message_content or message.author == self.bot
            )
            session.dispatch_event(event, payload | {"guild_id": str(guild.id), "member": member})

    def send_bot_message(self, channel, body, **fields):
        fields["flags"] = body.get("flags") or 0
        message = _apply_message_body(
            Message(generate_snowflake(), channel, self.bot, "", fields), body
        )
        if not message.loading:
            check_message(message)
        if not message.ephemeral:
            channel.add_message(message)
        self.bot_messages.append(message)
        self.dispatch_message_event(message)
        return message

    def edit_bot_message(self, message, body):
        updated_message = _apply_message_body(message, body)
        check_message(updated_message)
        # An edit ends the loading state, and cannot change the ephemeral flag.
        flags = body.get("flags", updated_message.fields["flags"])
        flags = flags & ~(LOADING_FLAG | EPHEMERAL_FLAG) | message.ephemeral * EPHEMERAL_FLAG
        message.fields = updated_message.fields | {"flags": flags}
        message.files = updated_message.files
        self.edit_message(message, updated_message.content)
        return message

    def _create_channel(self, channel, broadcast=True):
        self.channels[channel.id] = channel.guild.channels[channel.id] = channel
        self._dispatch_channel_event(channel, "CREATE", broadcast)
        return channel

    def _dispatch_channel_event(self, channel, change, broadcast):
        if broadcast and (not channel.parent or channel.is_visible_to(self.bot)):
            event = f"{'THREAD' if channel.parent else 'CHANNEL'}_{change}"
            self.gateway.dispatch_event(channel.guild, event, channel.to_payload())

    def _remove_messages(self, messages, event, data, broadcast):
        channel = messages[0].channel
        for message in messages:
            message.deleted = True
            channel.remove_message(message)
        location = {"channel_id": str(channel.id), "guild_id": str(channel.guild.id)}
        for session in self._get_recipient_sessions(messages[0]) if broadcast else ():
            session.dispatch_event(event, data | location)

    def _get_recipient_sessions(self, message):
        guild = message.channel.guild
        is_connected = guild.available and guild.id in self.guilds
        if message.ephemeral or not (is_connected and message.channel.is_visible_to(self.bot)):
            return []
        return [
            session
            for session in self.gateway.get_guild_sessions(guild)
            if session.intents.guild_messages
        ]


def _apply_message_body(message, body):
    parts = {key: body[key] or [] for key in ("embeds", "components") if key in body}
    if "allowed_mentions" in body:
        parts["allowed_mentions"] = body["allowed_mentions"]
    content = body.get("content", message.content) or ""
    files = tuple(body.get("files") or message.files)
    return replace(message, content=content, fields=message.fields | parts, files=files)
