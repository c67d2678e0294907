"""The loopback server: its configuration, its socket, and the creation of interactions."""

from aiohttp import web

from .faults import FaultInjector
from .gateway import Gateway
from .interactions import (
    AUTOCOMPLETE_INTERACTION,
    BUTTON_INTERACTION,
    COMMAND_INTERACTION,
    Interaction,
    build_command_data,
)
from .models import User
from .rate_limit import GlobalRateLimit
from .rest import API_PREFIX, RestApi
from .state import DiscordState

MESSAGE_CONTENT_FLAG = 1 << 19


class LoopbackServer(DiscordState):
    """A mock Discord. `invoker` defaults to the guild's owner, and `author` to its member."""

    def __init__(
        self, *, token="loopback-token", application_id=10**17, message_content=True, shard_count=1
    ):
        super().__init__(User("Mynah", bot=True, id=application_id), Gateway(self))
        self.token, self.application_id = token, application_id
        self.message_content, self.shard_count = message_content, shard_count
        self.is_public = True
        self.faults, self.rate_limit = FaultInjector(), GlobalRateLimit()
        self.requests = []  # (route, query) of every request.
        self.api_errors = []  # (route, code, message) of API errors that were not injected.
        self.command_syncs = []  # Each accepted set of commands.
        self.interactions, self.uploads = {}, {}

    async def __aenter__(self):
        app = web.Application(client_max_size=11 << 20)
        app.add_routes([web.get("/", self.gateway.handle_websocket), *RestApi(self).build_routes()])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        self.gateway_url = f"ws://127.0.0.1:{self.port}/"
        return self

    async def __aexit__(self, *exception):
        self.faults.clear_faults()
        self.gateway.accepting.set()
        for connection in self.gateway.connections:
            connection.transport.abort()
        await self._runner.cleanup()

    @property
    def flags(self):
        return MESSAGE_CONTENT_FLAG if self.message_content else 0

    @property
    def commands(self):
        return self.command_syncs[-1] if self.command_syncs else []

    def invoke_command(self, channel, command, /, *, invoker=None, **options):
        """Invoke a slash command. Each option is a JSON value, a User, a Channel or an Upload."""
        user = invoker or channel.guild.owner
        data = build_command_data(self, channel, user, command, options)
        return Interaction(self, COMMAND_INTERACTION, channel, user, data)

    def request_autocomplete(
        self, channel, command, focused, partial_value, /, *, invoker=None, **options
    ):
        user = invoker or channel.guild.owner
        data = build_command_data(
            self, channel, user, command, options | {focused: partial_value}, focused
        )
        return Interaction(self, AUTOCOMPLETE_INTERACTION, channel, user, data)

    def click_button(self, message, label, *, invoker=None):
        channel = message.channel
        data = {"component_type": 2, "custom_id": message.buttons[label]["custom_id"]}
        return Interaction(
            self, BUTTON_INTERACTION, channel, invoker or channel.guild.owner, data, message
        )

    def select_channels(self, message, channels, *, invoker=None):
        """Submit `channels` in the channel select of `message`."""
        channel, select = message.channel, message.buttons[None]
        user = invoker or channel.guild.owner
        payloads = {
            str(each.id): each.to_payload()
            | {"permissions": str(each.compute_permissions(user).value)}
            for each in channels
        }
        data = {
            "component_type": select["type"],
            "custom_id": select["custom_id"],
            "values": list(payloads),
            "resolved": {"channels": payloads},
        }
        return Interaction(self, BUTTON_INTERACTION, channel, user, data, message)

    def register_upload(self, upload):
        """Make `upload` downloadable and return its attachment payload."""
        self.uploads[upload.id] = upload
        url = f"http://127.0.0.1:{self.port}{API_PREFIX}/attachments/{upload.id}"
        metadata = {"id": str(upload.id), "filename": upload.filename, "size": len(upload.data)}
        return metadata | {"url": url, "proxy_url": url}
