"""Interactions (commands, clicks and autocomplete), with a record of the bot's responses."""

import time
from typing import NamedTuple

from .models import EPHEMERAL_FLAG, LOADING_FLAG, Channel, Upload, User, generate_snowflake
from .polling import DEFAULT_TIMEOUT_SECONDS, wait_until
from .protocol import require_condition
from .validation import check_choices

COMMAND_INTERACTION, BUTTON_INTERACTION, AUTOCOMPLETE_INTERACTION = 2, 3, 4
REPLY, DEFER, DEFER_UPDATE, UPDATE, AUTOCOMPLETE_RESULT = 4, 5, 6, 7, 8
ACKNOWLEDGE_TIMEOUT_SECONDS, TOKEN_LIFETIME_SECONDS = 3, 15 * 60


class ResponseEvent(NamedTuple):
    kind: str  # "callback", "edit", "followup" or "delete".
    elapsed_seconds: float  # Since the interaction was created.
    body: dict


class Interaction:
    def __init__(self, server, kind, channel, user, data, message=None):
        self.server, self.channel, self.user = server, channel, user
        self.id = generate_snowflake()
        self.token = f"interaction-{self.id}"
        self.events = []
        self.messages = []  # The original response, then the follow-ups.
        self.acknowledgement_latency = None  # In seconds; set even if the deadline passed.
        self.response_latency = None  # Seconds until the first visible response.
        self._clicked_message, self._is_expired, self._start_time = message, False, time.monotonic()
        server.interactions[self.token] = self
        server.gateway.dispatch_event(
            channel.guild, "INTERACTION_CREATE", self._build_payload(kind, data)
        )

    @property
    def callback(self):
        return next(iter(self._get_bodies("callback")), None)

    @property
    def edits(self):
        return self._get_bodies("edit")

    @property
    def followups(self):
        return self._get_bodies("followup")

    @property
    def deletions(self):
        return self._get_bodies("delete")

    @property
    def message(self):
        """The latest message that the user can read, if any."""
        for message in reversed(self.messages):
            if not (message.deleted or message.loading):
                return message
        return None

    def expire_token(self):
        self._is_expired = True

    async def wait_for_acknowledgement(self, timeout=DEFAULT_TIMEOUT_SECONDS):
        await wait_until(lambda: self.callback, "an acknowledgement", timeout)
        return self.acknowledgement_latency

    async def wait_for_choices(self, timeout=DEFAULT_TIMEOUT_SECONDS):
        await self.wait_for_acknowledgement(timeout)
        return [choice["value"] for choice in self.callback["data"]["choices"]]

    async def wait_for_response(
        self, containing="", *, stable_seconds=0.1, timeout=DEFAULT_TIMEOUT_SECONDS
    ):
        """Return the response text once it includes `containing`.

        The response must also have been unchanged for `stable_seconds`.
        """

        def is_response_stable():
            if not (self.response_latency and self.message and containing in self.message.text):
                return False
            return self._get_elapsed_seconds() - self.events[-1].elapsed_seconds >= stable_seconds

        await wait_until(
            is_response_stable,
            lambda: f"a response with {containing!r}: {self.events[-3:]}",
            timeout,
        )
        return self.message.text

    def on_callback(self, body):
        require_condition(self.callback is None, 40060)
        self.acknowledgement_latency = self._get_elapsed_seconds()
        require_condition(
            not self._is_expired and self.acknowledgement_latency <= ACKNOWLEDGE_TIMEOUT_SECONDS,
            10062,
        )
        kind = body["type"]
        data = (body.get("data") or {}) | {"files": body.get("files", ())}
        if kind == AUTOCOMPLETE_RESULT:
            check_choices(data["choices"])
        elif kind == REPLY:
            self._send_message(data)
        elif kind == DEFER:
            self._send_message({"flags": data.get("flags", 0) & EPHEMERAL_FLAG | LOADING_FLAG})
        else:
            require_condition(
                self._clicked_message and kind in (UPDATE, DEFER_UPDATE), 50035, "callback type"
            )
            if kind == UPDATE:
                self.server.edit_bot_message(self._clicked_message, data)
            self.messages.append(self._clicked_message)
        self._record_event(
            "callback", body, is_visible=kind in (REPLY, UPDATE, AUTOCOMPLETE_RESULT)
        )
        summary, resource = {"id": str(self.id), "type": kind}, {"type": kind}
        for message in self.messages:
            summary["response_message_id"] = str(message.id)
            summary["response_message_loading"] = message.loading
            summary["response_message_ephemeral"] = message.ephemeral
            if kind in (REPLY, UPDATE):
                resource["message"] = message.to_payload()
        return {"interaction": summary, "resource": resource}

    def on_followup(self, body):
        self._check_token()
        original = self.messages[0]
        if original.loading and not original.deleted:
            message = self.server.edit_bot_message(original, body)
        else:
            message = self._send_message(body)
        self._record_event("followup", body)
        return message

    def on_edit(self, message_id, body):
        message = self.server.edit_bot_message(self.find_message(message_id), body)
        self._record_event("edit", body)
        return message

    def on_delete(self, message_id):
        self.server.delete_message(self.find_message(message_id))
        self._record_event("delete", {"id": message_id}, is_visible=False)

    def find_message(self, message_id):
        self._check_token()
        matches = [
            message for message in self.messages if message_id in ("@original", str(message.id))
        ]
        require_condition(matches and not matches[0].deleted, 10008)
        return matches[0]

    def _check_token(self):
        require_condition(self.messages, 10015)
        require_condition(
            not self._is_expired and self._get_elapsed_seconds() < TOKEN_LIFETIME_SECONDS, 50027
        )

    def _send_message(self, body):
        application_id = str(self.server.application_id)
        fields = {"type": 20, "webhook_id": application_id, "application_id": application_id}
        self.messages.append(self.server.send_bot_message(self.channel, body, **fields))
        return self.messages[-1]

    def _get_elapsed_seconds(self):
        return time.monotonic() - self._start_time

    def _get_bodies(self, kind):
        return [event.body for event in self.events if event.kind == kind]

    def _record_event(self, kind, body, is_visible=True):
        self.events.append(ResponseEvent(kind, self._get_elapsed_seconds(), body))
        if is_visible and self.response_latency is None:
            self.response_latency = self._get_elapsed_seconds()

    def _build_payload(self, kind, data):
        channel, guild = self.channel, self.channel.guild
        permissions = {"permissions": str(channel.compute_permissions(self.user).value)}
        return {
            "id": str(self.id),
            "application_id": str(self.server.application_id),
            "type": kind,
            "token": self.token,
            "version": 1,
            "data": data,
            "guild_id": str(guild.id),
            "channel_id": str(channel.id),
            "channel": channel.to_payload() | permissions,
            "member": guild.build_member_payload(self.user) | permissions,
            "app_permissions": str(channel.compute_permissions(self.server.bot).value),
            "attachment_size_limit": 10 << 20,
            "authorizing_integration_owners": {"0": str(guild.id)},
            "context": 0,
        } | ({"message": self._clicked_message.to_payload()} if self._clicked_message else {})


def build_command_data(server, channel, user, command, values, focused=None):
    """Build the interaction data for a synced `command`, such as "name fantasy"."""
    name, *path = command.split()
    spec = _find_spec(server.commands, name)
    data = node = {"id": spec["id"], "name": name, "type": 1, "resolved": {}}
    for part in path:
        spec = _find_spec(spec.get("options", ()), part)
        node["options"] = [{"name": part, "type": spec["type"]}]
        node = node["options"][0]
    node["options"] = []
    for key, value in values.items():
        resolved = _resolve_option(server, channel.guild, user, value)
        for table, payload in resolved.items():
            data["resolved"].setdefault(table, {})[str(value.id)] = payload
        option = {"name": key, "type": _find_spec(spec.get("options", ()), key)["type"]}
        option["value"] = str(value.id) if resolved else value
        node["options"].append(option | ({"focused": True} if key == focused else {}))
    return data


def _find_spec(specs, name):
    for spec in specs:
        if spec["name"] == name:
            return spec
    raise LookupError(f"No synced command or option {name!r} in {[spec['name'] for spec in specs]}")


def _resolve_option(server, guild, user, value):
    match value:
        case User():
            return {"users": value.to_payload(), "members": guild.build_member_payload(value)}
        case Channel():
            permissions = str(value.compute_permissions(user).value)
            return {"channels": value.to_payload() | {"permissions": permissions}}
        case Upload():
            return {"attachments": server.register_upload(value)}
    return {}
