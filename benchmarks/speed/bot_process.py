"""The real bot process on the loopback server, with channels already stored."""

from contextlib import asynccontextmanager

from benchmarks.speed.measurement import NoResponseError
from tests.loopback import BotProcess, LoopbackServer, wait_until

TIMEOUT_SECONDS = 300


@asynccontextmanager
async def prepare_server(context, chats):
    """Yield the server, a database and one channel for each list of messages in `chats`."""
    async with LoopbackServer() as server:
        guild, database = server.add_guild(), context.make_path(".db")
        channels = [server.add_channel(guild) for _ in chats]
        for channel, messages in zip(channels, chats, strict=True):
            context.import_messages(database, messages, guild.id, channel.id)
        yield server, database, channels


@asynccontextmanager
async def run_bot(server, database, **settings):
    async with BotProcess(server, env={"DATABASE_PATH": database} | settings) as bot:
        await bot.wait_until_ready(timeout=TIMEOUT_SECONDS)
        yield bot


def invoke_command(server, channel, command, **options):
    """Invoke `command` as a new member, so that no cooldown rejects it."""
    return server.invoke_command(
        channel, command, invoker=server.add_member(channel.guild), **options
    )


async def wait_for_response(interaction, expected_text=""):
    """Return the seconds until the response. An ephemeral one needs `expected_text` to pass."""
    if expected_text:
        await interaction.wait_for_response(
            expected_text, stable_seconds=0, timeout=TIMEOUT_SECONDS
        )
        return interaction.events[-1].elapsed_seconds
    await wait_until(lambda: interaction.response_latency, "an answer", TIMEOUT_SECONDS)
    if interaction.message and interaction.message.ephemeral:
        raise NoResponseError(interaction.message.text)
    return interaction.response_latency
