"""The health check: `python -m bot.health` exits 0 while the bot with these settings is healthy.

The bot's event loop touches a heartbeat file while all of its shards are connected. The file is
empty, so the check still works on a full disk.
"""

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from bot.errors import MynahError
from bot.settings import Settings

HEARTBEAT_INTERVAL_SECONDS = 1
HEARTBEAT_TIMEOUT_SECONDS = 30


async def run_heartbeat(settings: Settings, is_connected: Callable[[], bool]) -> None:
    """Until cancelled, touch the heartbeat file if `is_connected()`, and otherwise delete it."""
    heartbeat_path = settings.get_process_file("health")

    def record_status(is_healthy: bool) -> None:
        with suppress(OSError):  # The health check then fails, which is the correct result.
            if is_healthy:
                heartbeat_path.touch(mode=0o600)
            else:
                heartbeat_path.unlink(missing_ok=True)

    try:
        while True:
            record_status(is_connected())
            await asyncio.sleep(HEARTBEAT_INTERVAL_SECONDS)
    finally:
        record_status(False)


def check_health(settings: Settings) -> str | None:
    """Return an error message, or None if the bot is healthy."""
    try:
        age_seconds = time.time() - settings.get_process_file("health").stat().st_mtime
    except OSError:
        return "The bot is not running, or a shard is not connected to Discord."
    if age_seconds > HEARTBEAT_TIMEOUT_SECONDS:
        return f"The bot is stuck or was killed: it last responded {age_seconds:.0f} s ago."
    return None


def main() -> None:
    try:
        error_message = check_health(Settings.load())
    except MynahError as error:
        error_message = str(error)
    if error_message:
        sys.exit(error_message)
    print("The bot is connected and responding.")


if __name__ == "__main__":
    main()
