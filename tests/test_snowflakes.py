import pytest

from bot.snowflakes import MAX_ID, parse_id


@pytest.mark.parametrize("value", [1, "1", "0042", MAX_ID - 1, str(MAX_ID - 1)])
def test_parse_id_accepts_integers_and_digit_strings(value):
    assert parse_id(value) == int(value)


@pytest.mark.parametrize("value", [0, -1, MAX_ID, "", "-1", " 1", "1.0", "²", "general", "9" * 20])
def test_parse_id_returns_none_for_other_values(value):
    assert parse_id(value) is None


def test_parse_id_bounds_are_inclusive():
    assert parse_id("0", minimum=0) == 0
    assert parse_id(str(MAX_ID), maximum=MAX_ID) == MAX_ID
