"""Runs at the child interpreter's startup, and points discord.py at the loopback server."""

import os
import traceback
from pathlib import Path


def redirect_to_loopback():
    import discord
    import yarl

    address = f"127.0.0.1:{int(os.environ['LOOPBACK_PORT'])}"
    ready_file = Path(os.environ["LOOPBACK_READY_FILE"])
    handle_ready = discord.Client._handle_ready

    def report_ready(client):
        handle_ready(client)
        ready_file.touch()

    for owner, name, value in [
        (discord.http.Route, "BASE", f"http://{address}/api/v10"),
        (discord.Asset, "BASE", f"http://{address}/api/v10/assets"),
        (discord.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", yarl.URL(f"ws://{address}/")),
        (discord.Client, "_handle_ready", report_ready),
    ]:
        getattr(owner, name)  # Raises AttributeError if a newer discord.py moves the attribute.
        setattr(owner, name, value)


def shorten_startup_delays():
    """Shorten discord.py's guild_ready_timeout (2 s) and skip its delay between shards (5 s)."""
    import discord

    original_init = discord.Client.__init__

    async def skip_identify_delay(client, shard_id, *, initial=False):
        pass

    def init_with_short_timeout(client, **options):
        original_init(client, **options, guild_ready_timeout=0.2)

    discord.Client.__init__ = init_with_short_timeout
    discord.Client.before_identify_hook = skip_identify_delay


try:
    redirect_to_loopback()
    if os.environ.get("LOOPBACK_FAST_STARTUP"):
        shorten_startup_delays()
except BaseException:
    # Python would only print the error and continue, and the bot would connect to the real Discord.
    traceback.print_exc()
    os._exit(70)
