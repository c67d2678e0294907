import pytest

from bot.names.profanity import is_profane


@pytest.mark.parametrize(
    "name",
    [
        "Dildo",
        "Yoshitane",
        "Phukar",
        "Kuntia",
        "Shytar",
        "Fúcker",
        "Wan Ker",
        "Assric",
        "Titanus",
        "Hardon",
        "Kondum",
        "Pron Major",
    ],
)
def test_substrings_and_phonetic_respellings_are_detected(name):
    assert is_profane(name)


@pytest.mark.parametrize(
    "name", ["Cassian", "Gaius", "Butterwisp", "Midnight Gull", "Spike", "Shelley"]
)
def test_harmless_name_is_not_profane(name):
    assert not is_profane(name)
