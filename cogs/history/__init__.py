"""The cogs that keep the database in sync with Discord's messages.

They adapt discord.py's events and requests to the services, chiefly `bot.services.history`.
"""

from bot.runtime.client import Mynah
from bot.services.history.audit import HistoryAuditService
from bot.services.history.budget import Priority, RequestBudget
from bot.services.history.conflicts import EditConflictResolver
from bot.services.history.sync import HistorySyncService
from cogs.common.errors import log_unexpected_error
from cogs.history.api import DiscordApi
from cogs.history.catch_up import CatchUpCog
from cogs.history.guild_events import GatewaySessionCog, GuildLifecycleCog
from cogs.history.listeners import MessageListenerCog
from cogs.history.source import DiscordHistorySource
from cogs.history.train import TrainCog


async def setup(bot: Mynah) -> None:
    services = bot.services
    store, write_queue = services.history, services.write_queue
    shard_ids, shard_count = bot.settings.shard_ids, bot.settings.shard_count
    budget = RequestBudget(len(shard_ids) / shard_count if shard_ids and shard_count else 1)

    def create_clients(
        priority: Priority,
    ) -> tuple[DiscordApi, DiscordHistorySource, EditConflictResolver]:
        api = DiscordApi(bot, budget, priority)
        source = DiscordHistorySource(api)
        return api, source, EditConflictResolver(source, store, services.ingestor)

    api, source, resolver = create_clients(Priority.INTERACTIVE)
    _, catch_up_source, catch_up_resolver = create_clients(Priority.CATCH_UP)
    audit_api, audit_source, audit_resolver = create_clients(Priority.AUDIT)
    audits = HistoryAuditService(
        audit_source, audit_resolver, store, services.database, write_queue, log_unexpected_error
    )
    sync = HistorySyncService(
        catch_up_source, catch_up_resolver, store, write_queue, audits, log_unexpected_error
    )
    await bot.add_cog(GatewaySessionCog(bot))
    await bot.add_cog(GuildLifecycleCog(audit_api))
    await bot.add_cog(MessageListenerCog(api, resolver, [catch_up_resolver, audit_resolver]))
    await bot.add_cog(CatchUpCog(bot, sync))
    await bot.add_cog(TrainCog(bot, source, resolver))
