import random

from tests.process.crash_recovery import run_crash_recovery


async def test_random_kills_preserve_database_integrity_and_transition_counts(server):
    result = await run_crash_recovery(server, random.Random(1), kill_count=3, history_size=4000)
    assert result.integrity_checks == ["ok"] * 3
    assert result.backfill_kill_count
    assert result.has_exact_counts
