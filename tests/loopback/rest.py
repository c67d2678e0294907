"""The HTTP API. Each handler returns a payload, or None for status 204."""

from datetime import datetime

from aiohttp import web

from .models import ChannelType, User, generate_snowflake
from .protocol import ApiError, build_json_response, read_body, require_condition
from .validation import check_commands

API_PREFIX = "/api/v10"
UNAUTHENTICATED_PREFIXES = ("/interactions/", "/webhooks/", "/attachments/")


class RestApi:
    def __init__(self, server):
        self.server = server

    def build_routes(self):
        channel, webhook = "/channels/{channel}", "/webhooks/{application}/{token}"
        archive = f"{channel}/threads/archived"
        handlers = {
            "GET /users/@me": self.get_current_user,
            "GET /users/{user}": self.get_user,
            "GET /oauth2/applications/@me": self.get_application,
            "GET /users/@me/guilds": self.list_guilds,
            "GET /applications/@me": self.get_application,
            "GET /gateway/bot": self.get_gateway,
            "GET /applications/{application}/commands": self.list_commands,
            "PUT /applications/{application}/commands": self.sync_commands,
            "GET /guilds/{guild}/members/{user}": self.get_member,
            "GET /guilds/{guild}/threads/active": self.list_active_threads,
            f"GET {channel}": self.get_channel,
            f"GET {archive}/{{visibility:public|private}}": self.list_archived_threads,
            f"GET {channel}/users/@me/threads/archived/private": self.list_joined_threads,
            f"GET {channel}/thread-members/{{user}}": self.get_thread_member,
            f"GET {channel}/messages": self.list_messages,
            f"POST {channel}/messages": self.create_message,
            f"* {channel}/messages/{{message}}": self.handle_message,
            "POST /interactions/{interaction}/{token}/callback": self.handle_callback,
            f"POST {webhook}": self.create_followup,
            f"* {webhook}/messages/{{message}}": self.handle_webhook_message,
            "GET /attachments/{upload}": self.get_attachment,
            "* /{anything:.*}": self.reject_unknown_route,
        }
        for route, handler in handlers.items():
            method, path = route.split()
            yield web.route(method, API_PREFIX + path, self._wrap_handler(handler))

    def _wrap_handler(self, handler):
        async def handle_request(request):
            path = request.path.removeprefix(API_PREFIX)
            route = f"{request.method} {path}"
            self.server.requests.append((route, dict(request.query)))
            is_exempt = path.startswith(UNAUTHENTICATED_PREFIXES)
            rejection = None if is_exempt else self.server.rate_limit.record_request()
            # Read the body first, so that a delayed request is processed even if the bot exits.
            body = await read_body(request) if request.can_read_body else None

            async def call_handler():
                is_authorized = request.headers.get("Authorization") == f"Bot {self.server.token}"
                if not (is_authorized or is_exempt):
                    return build_json_response({"message": "401: Unauthorized", "code": 0}, 401)
                try:
                    result = handler(request, body)
                except ApiError as error:
                    self.server.api_errors.append((route, error.code, str(error)))
                    return build_json_response(
                        {"message": str(error), "code": error.code}, error.status
                    )
                if isinstance(result, web.Response):
                    return result
                return web.Response(status=204) if result is None else build_json_response(result)

            if rejection is not None:
                return rejection
            return await self.server.faults.apply_faults(route, call_handler)

        return handle_request

    def reject_unknown_route(self, request, body):
        self.server.api_errors.append((f"{request.method} {request.path}", 0, "Unknown route"))
        return build_json_response(
            {"message": "The loopback server has no such route", "code": 0}, 404
        )

    def get_current_user(self, request, body):
        return self.server.bot.to_payload()

    def get_user(self, request, body):
        members = {
            str(user.id): user for guild in self.server.guilds.values() for user in guild.members
        }
        return members[request.match_info["user"]].to_payload()

    def list_guilds(self, request, body):
        return [
            {"id": str(guild.id), "name": "guild", "approximate_member_count": len(guild.members)}
            for guild in self.server.guilds.values()
            if guild.id > int(request.query.get("after", 0))
        ]

    def get_application(self, request, body):
        return {
            "id": str(self.server.application_id),
            "name": self.server.bot.name,
            "description": "",
            "icon": None,
            "bot_public": self.server.is_public,
            "bot_require_code_grant": False,
            "owner": User("operator", id=1).to_payload(),
            "verify_key": "",
            "flags": self.server.flags,
        }

    def get_gateway(self, request, body):
        limit = {"total": 1000, "remaining": 1000, "reset_after": 0, "max_concurrency": 1}
        server = self.server
        return {
            "url": server.gateway_url,
            "shards": server.shard_count,
            "session_start_limit": limit,
        }

    def list_commands(self, request, body):
        return self.server.commands

    def sync_commands(self, request, body):
        require_condition(
            request.match_info["application"] == str(self.server.application_id), 50001
        )
        check_commands(body)
        owner = {"application_id": str(self.server.application_id), "description": ""}
        self.server.command_syncs.append(
            [owner | command | {"id": str(generate_snowflake())} for command in body]
        )
        return self.server.commands

    def get_member(self, request, body):
        guild = self._require_guild(request)
        return guild.build_member_payload(self._require_user(request, guild.members))

    def get_thread_member(self, request, body):
        thread = self._require_channel(request)
        user = self._require_user(request, thread.members)
        joined = thread.guild.build_member_payload(user)["joined_at"]
        return {"id": str(thread.id), "user_id": str(user.id), "join_timestamp": joined, "flags": 0}

    def get_channel(self, request, body):
        return self._require_channel(request).to_payload()

    def list_active_threads(self, request, body):
        return {
            "threads": self._require_guild(request).build_active_thread_payloads(self.server.bot),
            "members": [],
        }

    def list_archived_threads(self, request, body):
        private = request.match_info["visibility"] == "private"
        require_condition(not private or self._get_bot_permissions(request).manage_threads, 50001)
        threads = self._get_archived_threads(
            request, ChannelType.PRIVATE_THREAD if private else ChannelType.PUBLIC_THREAD
        )
        return _build_thread_page(
            request, threads, lambda thread: thread.archived_at, datetime.fromisoformat
        )

    def list_joined_threads(self, request, body):
        threads = self._get_archived_threads(request, ChannelType.PRIVATE_THREAD)
        joined = [thread for thread in threads if self.server.bot in thread.members]
        return _build_thread_page(request, joined, lambda thread: thread.id, int)

    def list_messages(self, request, body):
        channel, permissions = self._require_channel(request), self._get_bot_permissions(request)
        require_condition(
            channel.channel_type is not ChannelType.VOICE or permissions.connect, 50001
        )
        cursor = {key: int(value) for key, value in request.query.items() if key != "limit"}
        limit = int(request.query.get("limit", 50))
        require_condition(1 <= limit <= 100, 50035, f"limit must be from 1 to 100, got {limit}")
        require_condition(
            set(cursor) in (set(), {"before"}, {"after"}), 50035, "before and after are exclusive"
        )
        page = channel.get_page(limit, **cursor) if permissions.read_message_history else []
        return [self._build_message_payload(message) for message in page]

    def create_message(self, request, body):
        channel, permissions = self._require_channel(request), self._get_bot_permissions(request)
        require_condition(
            permissions.send_messages_in_threads if channel.parent else permissions.send_messages,
            50013,
        )
        return self.server.send_bot_message(channel, body).to_payload()

    def handle_message(self, request, body):
        permissions = self._get_bot_permissions(request)
        require_condition(request.method != "GET" or permissions.read_message_history, 50001)
        message = self._require_channel(request).messages.get(int(request.match_info["message"]))
        require_condition(message, 10008)
        is_bot_author = message.author == self.server.bot
        if request.method == "DELETE":
            require_condition(is_bot_author or permissions.manage_messages, 50013)
            return self.server.delete_message(message)
        if request.method == "PATCH":
            require_condition(is_bot_author, 50005)
            self.server.edit_bot_message(message, body)
        return self._build_message_payload(message)

    def handle_callback(self, request, body):
        return self._require_interaction(request, 10062).on_callback(body)

    def create_followup(self, request, body):
        return self._require_interaction(request, 10015).on_followup(body).to_payload()

    def handle_webhook_message(self, request, body):
        interaction = self._require_interaction(request, 10015)
        message_id = request.match_info["message"]
        if request.method == "DELETE":
            return interaction.on_delete(message_id)
        if request.method == "PATCH":
            return interaction.on_edit(message_id, body).to_payload()
        return interaction.find_message(message_id).to_payload()

    def get_attachment(self, request, body):
        upload = self.server.uploads.get(int(request.match_info["upload"]))
        return web.Response(body=upload.data) if upload else web.Response(status=404)

    def _require_guild(self, request):
        guild = self.server.guilds.get(int(request.match_info["guild"]))
        require_condition(guild, 10004)
        return guild

    def _require_user(self, request, users):
        user = next((user for user in users if str(user.id) == request.match_info["user"]), None)
        require_condition(user, 10007)
        return user

    def _require_channel(self, request):
        channel = self.server.channels.get(int(request.match_info["channel"]))
        require_condition(channel, 10003)
        joined = channel.guild.id in self.server.guilds
        require_condition(joined and channel.is_visible_to(self.server.bot), 50001)
        return channel

    def _get_bot_permissions(self, request):
        return self._require_channel(request).compute_permissions(self.server.bot)

    def _get_archived_threads(self, request, channel_type):
        parent = self._require_channel(request)
        require_condition(self._get_bot_permissions(request).read_message_history, 50001)
        channels = parent.guild.channels.values()
        return [
            channel
            for channel in channels
            if channel.parent is parent
            and channel.channel_type is channel_type
            and channel.archived_at
        ]

    def _require_interaction(self, request, code):
        interaction = self.server.interactions.get(request.match_info["token"])
        require_condition(interaction, code)
        return interaction

    def _build_message_payload(self, message):
        return message.to_payload(self.server.message_content or message.author == self.server.bot)


def _build_thread_page(request, threads, key, parse_cursor):
    if before := request.query.get("before"):
        threads = [thread for thread in threads if key(thread) < parse_cursor(before)]
    limit = int(request.query.get("limit", 50))
    page = [thread.to_payload() for thread in sorted(threads, key=key, reverse=True)[:limit]]
    return {"threads": page, "members": [], "has_more": len(threads) > limit}
