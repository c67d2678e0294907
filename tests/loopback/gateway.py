"""The sharded websocket gateway: sessions, heartbeats, replay and broken connections."""

import asyncio
import contextlib
import json
from collections import deque

from aiohttp import WSMsgType, web
from discord import Intents

from .models import generate_snowflake

DISPATCH, HEARTBEAT, IDENTIFY, RESUME, INVALID_SESSION, HELLO, ACK = 0, 1, 2, 6, 9, 10, 11
REPLAY_BUFFER_SIZE = 10_000


class Connection:
    """One websocket. Frames are queued, so that sending is synchronous and ordered."""

    def __init__(self, socket, transport):
        self.socket, self.transport = socket, transport
        self.send_queue = asyncio.Queue()

    def send_frame(self, opcode, data=None):
        self.send_queue.put_nowait(json.dumps({"op": opcode, "d": data}))

    def close(self, code):
        self.send_queue.put_nowait(code)

    async def write_frames(self):
        with contextlib.suppress(ConnectionError):
            while isinstance(item := await self.send_queue.get(), str):
                await self.socket.send_str(item)
            await self.socket.close(code=item)


class Session:
    def __init__(self, connection, identify):
        self.id = str(generate_snowflake())
        self.connection = connection
        self.shard, self.shard_count = identify.get("shard", (0, 1))
        self.intents = Intents._from_value(identify["intents"])
        self.sequence = 0
        self.replay_buffer = deque(maxlen=REPLAY_BUFFER_SIZE)

    def owns_guild(self, guild):
        return (guild.id >> 22) % self.shard_count == self.shard

    def dispatch_event(self, event, data):
        self.sequence += 1
        frame = json.dumps({"op": DISPATCH, "t": event, "s": self.sequence, "d": data})
        self.replay_buffer.append(frame)
        if self.connection:
            self.connection.send_queue.put_nowait(frame)


class Gateway:
    def __init__(self, server):
        self.server = server
        self.sessions = {}  # By shard; a new session replaces the previous one.
        self.connections = set()
        self.identified_shards = []  # The shard of each IDENTIFY attempt.
        self.resumed_shards = []  # The shard of each successful RESUME.
        self.heartbeat_count = 0
        self.heartbeat_interval_seconds = 41.25
        self.rejection_code = None  # If set, the close code for every IDENTIFY and RESUME.
        self.accepting = asyncio.Event()  # Clear it to block new connections before HELLO.
        self.accepting.set()

    def get_guild_sessions(self, guild):
        return [session for session in self.sessions.values() if session.owns_guild(guild)]

    def dispatch_event(self, guild, event, data):
        for session in self.get_guild_sessions(guild):
            session.dispatch_event(event, data)

    def drop_connections(self, *, resumable=True, shard=None):
        """Abort the connections. Later events are replayed if `resumable`, and otherwise lost."""
        for connection in self._detach_connections(shard, resumable):
            connection.transport.abort()

    def close_connections(self, code, *, shard=None):
        for connection in self._detach_connections(shard, resumable=True):
            connection.close(code)

    def _detach_connections(self, shard, resumable):
        sessions = [session for session in self.sessions.values() if shard in (None, session.shard)]
        for session in sessions:
            if not resumable:
                del self.sessions[session.shard]
            if connection := session.connection:
                session.connection = None
                yield connection

    async def handle_websocket(self, request):
        socket = web.WebSocketResponse(timeout=1)
        await socket.prepare(request)
        connection = Connection(socket, request.transport)
        self.connections.add(connection)
        writer = asyncio.create_task(connection.write_frames())
        try:
            await self.accepting.wait()
            connection.send_frame(
                HELLO, {"heartbeat_interval": self.heartbeat_interval_seconds * 1000}
            )
            async for frame in socket:
                if frame.type is WSMsgType.TEXT:
                    self._handle_frame(connection, frame.json())
            if socket.close_code is None:  # The writer's close handshake is in progress.
                await asyncio.wait([writer], timeout=1)
        finally:
            writer.cancel()
            self.connections.discard(connection)
            for session in self.sessions.values():
                if session.connection is connection:
                    session.connection = None
        return socket

    def _handle_frame(self, connection, frame):
        opcode, data = frame["op"], frame["d"]
        if opcode == HEARTBEAT:
            self.heartbeat_count += 1
            connection.send_frame(ACK)
        elif opcode == IDENTIFY:
            self._handle_identify(Session(connection, data), data["token"])
        elif opcode == RESUME:
            self._handle_resume(connection, data)

    def _get_rejection_code(self, token):
        return self.rejection_code or (4004 if token != self.server.token else None)

    def _handle_identify(self, session, token):
        server = self.server
        self.identified_shards.append(session.shard)
        has_disallowed_intent = session.intents.message_content and not server.message_content
        if code := self._get_rejection_code(token) or (has_disallowed_intent and 4014):
            session.connection.close(code)
            return
        self.sessions[session.shard] = session
        guilds = [guild for guild in server.guilds.values() if session.owns_guild(guild)]
        ready_payload = {
            "v": 10,
            "user": server.bot.to_payload(),
            "guilds": [{"id": str(guild.id), "unavailable": True} for guild in guilds],
            "session_id": session.id,
            "resume_gateway_url": server.gateway_url,
            "shard": [session.shard, session.shard_count],
            "application": {"id": str(server.application_id), "flags": server.flags},
        }
        session.dispatch_event("READY", ready_payload)
        for guild in guilds:
            session.dispatch_event(
                "GUILD_CREATE", {"unavailable": False} | guild.to_payload(server.bot)
            )

    def _handle_resume(self, connection, data):
        if code := self._get_rejection_code(data["token"]):
            connection.close(code)
            return
        sessions_by_id = {session.id: session for session in self.sessions.values()}
        session = sessions_by_id.get(data["session_id"])
        if session is None or session.sequence - data["seq"] > len(session.replay_buffer):
            connection.send_frame(INVALID_SESSION, False)
            return
        missed_count = session.sequence - data["seq"]
        session.connection = connection
        for frame in list(session.replay_buffer)[len(session.replay_buffer) - missed_count :]:
            connection.send_queue.put_nowait(frame)
        session.dispatch_event("RESUMED", {})
        self.resumed_shards.append(session.shard)
