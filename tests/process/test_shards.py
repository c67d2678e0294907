import asyncio

from tests.loopback import wait_until

SELECT_MESSAGES_SQL = "SELECT chain_id, id, text FROM usable_messages ORDER BY 1, 2"


def make_chat(animal):
    return [
        f"the {size} {animal} {verb} near the {location} again today"
        for size, verb, location in zip(
            ["big", "small", "old", "young"] * 3,
            ["sleeps", "sings", "waits"] * 4,
            ["river", "barn", "road", "gate", "hill", "well"] * 2,
            strict=True,
        )
    ]


async def test_two_processes_give_the_same_results_as_one(
    server, launch_bot, execute_sql, tmp_path
):
    channels = [server.add_channel(server.add_guild()) for _ in range(2)]
    assert {(channel.guild.id >> 22) % 2 for channel in channels} == {0, 1}
    for channel, animal in zip(channels, ["cat", "owl"], strict=True):
        server.seed_history(channel, make_chat(animal))

    async def train_channel(channel):
        await server.invoke_command(channel, "train").wait_for_response(containing="12 new")

    async def generate_sentences():
        interactions = [
            server.invoke_command(channel, "generate", mode="classic", random_seed=7)
            for channel in channels
        ]
        return [
            await interaction.wait_for_response(containing="the") for interaction in interactions
        ]

    def launch_shard(shard_id):
        return launch_bot(SHARD_COUNT=2, SHARD_IDS=shard_id)

    unsharded_bot = await launch_bot(DATABASE_PATH="unsharded.db")
    await asyncio.gather(*map(train_channel, channels))
    expected = await generate_sentences()
    assert await unsharded_bot.stop() == 0
    server.gateway.drop_connections(resumable=False)

    sharded_bots = await asyncio.gather(launch_shard(0), launch_shard(1))
    assert len(server.command_syncs) == 2  # One for each database.
    await asyncio.gather(*map(train_channel, channels))
    assert await generate_sentences() == expected
    assert execute_sql(SELECT_MESSAGES_SQL) == execute_sql(
        SELECT_MESSAGES_SQL, path=tmp_path / "unsharded.db"
    )

    # Each process restarts on a database that has the other shard's guilds, and must delete only
    # the removed guild of its own shard.
    assert [await bot.stop() for bot in sharded_bots] == [0, 0]
    removed_guilds = []
    for _ in range(2):
        removed_guilds.append(server.add_guild())
        execute_sql("INSERT INTO guilds VALUES (?)", removed_guilds[-1].id)
        server.remove_guild(removed_guilds[-1])
    await asyncio.gather(launch_shard(0), launch_shard(1))
    await wait_until(lambda: execute_sql("SELECT count(*) FROM guilds") == [(2,)])
    assert await generate_sentences() == expected
    assert execute_sql(SELECT_MESSAGES_SQL) == execute_sql(
        SELECT_MESSAGES_SQL, path=tmp_path / "unsharded.db"
    )
