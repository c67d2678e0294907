import pytest

from bot.text.cleaning import clean_message


@pytest.mark.parametrize(
    "text",
    ["$w", ".p rain sounds", "pk;member list", ",fm", ">play rain", "mb!help", "-play a b c d e"],
)
def test_command_for_another_bot_is_skipped(text):
    assert clean_message(text) == ""


@pytest.mark.parametrize(
    "text",
    [".net is faster than java", "~two hours from now", ".net is great", ">be me", ";p", "$5 each"],
)
def test_chat_that_starts_with_punctuation_is_learned(text):
    assert clean_message(text) == text
