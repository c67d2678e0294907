import asyncio

from bot.concurrency import GuildLimiter


async def test_limiter_bounds_concurrency_and_a_busy_guild_cannot_starve_another():
    limiter, start_order, running = GuildLimiter(total_limit=2, guild_limit=2), [], []

    async def run_operation(guild_id):
        async with limiter.acquire_slot(guild_id):
            start_order.append(guild_id)
            running.append(guild_id)
            await asyncio.sleep(0)
            assert len(running) <= 2
            running.remove(guild_id)

    await asyncio.gather(*map(run_operation, [1] * 50 + [2]))
    assert start_order.index(2) == 2
