"""Code that the cogs share: responses, error handling, checks, converters and components."""

from bot.runtime.client import Mynah
from cogs.common.channel_flags import install_flag_recorder
from cogs.common.confirmation import CancelButton


async def setup(bot: Mynah) -> None:
    # Not in `channel_flags` itself: loading an extension executes a second copy of its module.
    install_flag_recorder(bot)
    bot.add_dynamic_items(CancelButton)
