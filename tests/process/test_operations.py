import asyncio
import os
import shutil
import signal
import time

import pytest

from bot import health
from bot.settings import Settings
from bot.storage.keys import generate_key
from tests.loopback import BotProcess, wait_until
from tests.process.helpers import FAST_STARTUP_ENV, read_stored_texts

SELECT_TEXTS_SQL = "SELECT text FROM usable_messages ORDER BY id"


async def test_health_check_reflects_gateway_and_event_loop_state(
    server, launch_bot, database_path, tmp_path
):
    async def run_health_check():
        async with BotProcess(server, directory=tmp_path, program=("-m", "bot.health")) as process:
            return await process.wait_for_exit()

    settings = Settings(database_path=database_path)
    bot = await launch_bot()
    await wait_until(lambda: health.check_health(settings) is None)
    assert await run_health_check() == 0
    assert health.check_health(Settings(database_path=database_path, shard_count=2, shard_ids=(1,)))

    server.gateway.accepting.clear()
    server.gateway.drop_connections()
    assert "not connected" in await wait_until(lambda: health.check_health(settings))
    server.gateway.accepting.set()
    await wait_until(lambda: health.check_health(settings) is None)

    bot.send_signal(signal.SIGSTOP)
    stale_timestamp = time.time() - health.HEARTBEAT_TIMEOUT_SECONDS - 1
    os.utime(settings.get_process_file("health"), (stale_timestamp, stale_timestamp))
    assert "stuck" in health.check_health(settings)
    assert await run_health_check() == 1
    bot.send_signal(signal.SIGCONT)
    assert await bot.stop() == 0
    assert "not running" in health.check_health(settings)


async def test_doctor_passes_a_new_install_and_creates_nothing(server, run_cli, tmp_path):
    exit_code, output = await run_cli("doctor")
    assert exit_code == 0
    assert [line.partition(":")[0] for line in output.splitlines()] == [
        "ok    Token",
        "ok    Intent",
        "ok    Review",
        "note  Access",
        "ok    Database",
        "note  Encryption",
        "ok    Disk",
    ]
    assert not list(tmp_path.iterdir())
    assert not server.gateway.identified_shards


async def test_doctor_reports_intent_review_private_bot_and_encryption(server, run_cli):
    server.is_public = False
    for guild in (server.add_guild(), server.add_guild()):
        for _ in range(5000):
            server.add_member(guild)
    exit_code, output = await run_cli("doctor", DATABASE_KEY="a passphrase")
    assert exit_code == 0
    assert "note  Review: The bot's servers have at least 10,0" in output
    assert "ok    Access: Public Bot is off" in output
    assert "ok    Encryption" in output


async def test_doctor_prints_every_hint_and_does_not_modify_crashed_database(
    server, spawn_process, run_cli, database_path
):
    bot = await spawn_process()
    await bot.wait_for_output("Invite")
    await bot.kill()
    files = [database_path, database_path.with_name("mynah.db-wal")]
    original_contents = [file.read_bytes() for file in files]

    server.message_content = False
    server.application_id += 1
    (exit_code, output), (_, bad_token_output) = await asyncio.gather(
        run_cli("doctor"), run_cli("doctor", DISCORD_TOKEN="mistaken")
    )
    assert exit_code == 2
    assert "FAIL  Intent: The Message Content intent is off" in output
    assert "its own DATABASE_PATH" in output
    assert "Reset Token" in bad_token_output
    assert "is sound" in bad_token_output
    assert [file.read_bytes() for file in files] == original_contents


async def test_manual_restore_keeps_later_opt_outs_and_reads_later_messages_again(
    server, guild, channel, launch_bot, run_cli, execute_sql, database_path, tmp_path
):
    first_member, second_member = server.add_member(guild), server.add_member(guild)
    server.seed_history(channel, ["I collect marmots"], authors=[first_member])
    server.seed_history(channel, ["I keep a quokka"], authors=[second_member])
    bot = await launch_bot(LOG_LEVEL="DEBUG")
    await server.invoke_command(channel, "train").wait_for_response(containing="2 new")
    await server.invoke_command(channel, "privacy optout", invoker=first_member).wait_for_response()

    backup_path = tmp_path / "backup.db"
    assert await run_cli("backup", backup_path) == (0, f"Backed up 1 message to {backup_path}\n")
    assert b"marmots" not in backup_path.read_bytes()

    await server.invoke_command(
        channel, "privacy optout", invoker=second_member
    ).wait_for_response()
    server.post_message(channel, "said after the backup")
    await wait_until(lambda: execute_sql(SELECT_TEXTS_SQL) == [("said after the backup",)])
    assert await bot.stop() == 0
    for secret in (server.token, "marmots", "quokka", "said after"):
        assert secret not in bot.output

    for suffix in ("", "-wal", "-shm"):
        database_path.with_name(f"mynah.db{suffix}").unlink(missing_ok=True)
    shutil.copy(backup_path, database_path)
    bot.start()
    await wait_until(lambda: execute_sql(SELECT_TEXTS_SQL) == [("said after the backup",)])
    assert len(server.command_syncs) == 2


@pytest.mark.parametrize("replace_file", [shutil.move, shutil.copyfile])
async def test_database_replaced_under_a_running_bot_stops_it_and_loses_no_opt_out(
    server, guild, channel, launch_bot, run_cli, database_path, tmp_path, replace_file
):
    member, key = server.add_member(guild), generate_key()
    server.seed_history(channel, ["I collect marmots"], authors=[member])
    server.seed_history(channel, ["I keep a quokka"])
    bot = await launch_bot(DATABASE_KEY=key, LOG_LEVEL="DEBUG", **FAST_STARTUP_ENV)
    await server.invoke_command(channel, "train").wait_for_response(containing="2 new")
    await run_cli("backup", "backup.db", DATABASE_KEY=key)
    await server.invoke_command(channel, "privacy optout", invoker=member).wait_for_response()
    exit_code, output = await run_cli("restore", "backup.db", DATABASE_KEY=key)
    assert (exit_code, "is in use" in output) == (2, True)

    replace_file(tmp_path / "backup.db", database_path)
    assert await bot.wait_for_exit() == 2
    assert "was replaced" in bot.output.splitlines()[-1]
    assert "Traceback" not in bot.output
    assert key not in bot.output
    bot.start()
    await bot.wait_until_ready()
    assert read_stored_texts(database_path, channel, key) == ["I keep a quokka"]
