"""A mock Discord server on 127.0.0.1, for testing the real bot process.

    async with LoopbackServer() as server:
        guild = server.add_guild()
        channel = server.add_channel(guild)
        server.seed_history(channel, ["the cat sat on the map", "the cat ate the dice"])
        async with BotProcess(server, env={"LOG_LEVEL": "DEBUG"}) as bot:
            await bot.wait_until_ready()
            fault = server.faults.block_response("GET /channels/*/messages")
            training = server.invoke_command(channel, "train", limit=100)
            await fault.wait_for_request()
            server.post_message(channel, "this arrives while a history request is in flight")
            fault.release()
            await training.wait_for_response(containing="new")

            interaction = server.invoke_command(channel, "generate", invoker=guild.member)
            assert "cat" in await interaction.wait_for_response()
            assert interaction.acknowledgement_latency < 3
            assert await bot.stop() == 0

User actions are synchronous calls that return immediately. Methods that wait for the bot raise
TimeoutError after `timeout` seconds. The server runs on the caller's event loop.
"""

from .interactions import Interaction
from .models import Channel, ChannelType, Guild, Message, Upload, User
from .polling import wait_until
from .process import BotProcess
from .server import LoopbackServer

__all__ = [
    "BotProcess",
    "Channel",
    "ChannelType",
    "Guild",
    "Interaction",
    "LoopbackServer",
    "Message",
    "Upload",
    "User",
    "wait_until",
]
