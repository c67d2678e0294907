from types import SimpleNamespace

import pytest

from bot.runtime import login
from bot.runtime.login import SECONDS_PER_DAY, LoginBackoff
from bot.settings import Settings


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1e9, time=lambda: clock.now)
    monkeypatch.setattr(login, "time", clock)
    return clock


@pytest.fixture
def simulate_start(tmp_path, clock):
    """Return a function that simulates a one-second process run and returns its login delay."""

    def simulate_start(outcome, token="token", shard_count=1):
        backoff = LoginBackoff(Settings(token, tmp_path / "mynah.db", shard_count=shard_count))
        delay = backoff.get_remaining_delay()
        clock.now += delay
        backoff.record_start()
        if outcome == "ready":
            backoff.record_success(shard_count)
        elif outcome == "failed":
            backoff.record_failure()
        clock.now += 1
        return delay

    return simulate_start


@pytest.mark.parametrize("shard_count", [1, 16])
@pytest.mark.parametrize("outcome", ["failed", "ready", "killed"])
def test_restart_loop_stays_under_half_the_daily_login_limit(
    simulate_start, clock, outcome, shard_count
):
    end_time, login_count = clock.now + SECONDS_PER_DAY, 0
    while clock.now < end_time:
        simulate_start(outcome, shard_count=shard_count)
        login_count += shard_count
    assert 100 < login_count < 500


def test_first_retry_is_immediate_and_later_delays_double(simulate_start):
    assert [simulate_start("failed") for _ in range(5)] == [0, 0, 3, 7, 15]


def test_new_token_or_success_resets_the_delay(simulate_start, tmp_path):
    for _ in range(9):
        simulate_start("failed", token="old-secret")
    assert "old-secret" not in (tmp_path / "mynah.db-starts-0").read_text()
    assert simulate_start("failed") == 0
    simulate_start("failed")
    assert simulate_start("ready") > 0
    assert [simulate_start("ready") for _ in range(100)] == [0] * 100


def test_truncated_state_file_is_ignored(simulate_start, tmp_path):
    (tmp_path / "mynah.db-starts-0").write_text('{"token_dig')
    assert simulate_start("ready") == 0
