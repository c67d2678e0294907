from pathlib import Path

import pytest

from bot.errors import BadInputError
from bot.settings import Settings

VALID_ENV = """DISCORD_TOKEN=abc.def
DATABASE_PATH=my data/chat.db
MEMORY_BUDGET_MB=64
SHARD_COUNT=4
SHARD_IDS=1,3
LOG_LEVEL=DEBUG
DATABASE_KEY=key
"""


@pytest.fixture(autouse=True)
def env_file(tmp_path, monkeypatch):
    for line in VALID_ENV.splitlines():
        monkeypatch.delenv(line.partition("=")[0], raising=False)
    (tmp_path / "bot").mkdir()
    monkeypatch.chdir(tmp_path / "bot")
    return tmp_path / "bot" / ".env"


@pytest.mark.parametrize(
    "text",
    [
        VALID_ENV,
        "\ufeff" + VALID_ENV.replace("\n", "\r\n"),
        VALID_ENV.lower(),
        "My bot's settings\n\n" + VALID_ENV.replace("\n", "  # note\n\n"),
        VALID_ENV.replace("=", ' = "').replace("\n", '"\n'),
        VALID_ENV.replace("1,3", "3, 1, 3,").replace("DISCORD", "export DISCORD"),
        VALID_ENV + "OTHER PROGRAM: its line\n",
    ],
)
def test_env_file_formatting_does_not_change_the_settings(env_file, text):
    env_file.write_bytes(text.encode())
    assert Settings.load() == Settings(
        "abc.def", Path("my data/chat.db"), 64, 4, (1, 3), "DEBUG", database_key="key"
    )


def test_environment_overrides_env_file_unless_blank(env_file, monkeypatch):
    env_file.write_text(VALID_ENV)
    monkeypatch.setenv("MEMORY_BUDGET_MB", "0.5")
    monkeypatch.setenv("DISCORD_TOKEN", " ")
    settings = Settings.load()
    assert (settings.memory_budget_mb, settings.token) == (0.5, "abc.def")


def test_env_file_in_parent_directory_is_not_read(tmp_path):
    (tmp_path / ".env").write_text(VALID_ENV)
    assert Settings.load() == Settings(None, Path("data/mynah.db"), 256, None, None, "INFO")


def test_example_file_lists_every_setting_with_its_default(env_file):
    example = (Path(__file__).parents[1] / ".env.example").read_text()
    env_file.write_text(example)
    assert Settings.load() == Settings()
    assert all(line.partition("=")[0] + "=" in example for line in VALID_ENV.splitlines())


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        *(
            (f"MEMORY_BUDGET_MB={value}", "MEMORY_BUDGET_MB")
            for value in ("0", "-1", "nan", "1,024")
        ),
        ("MEMORY_BUDGET_MB=1.024", "MEMORY_BUDGET_MB"),
        ("SHARD_COUNT=0", "SHARD_COUNT"),
        ("SHARD_COUNT=two", "SHARD_COUNT"),
        ("SHARD_IDS=0", "needs SHARD_COUNT"),
        ("SHARD_COUNT=2\nSHARD_IDS=2", "from 0 to 1"),
        ("SHARD_COUNT=2\nSHARD_IDS=,", "SHARD_IDS"),
        ("LOG_LEVEL=loud", "LOG_LEVEL"),
        (r'DATABASE_PATH="C:\bots\new\mynah.db"', "DATABASE_PATH line .* backslash"),
        (r'DATABASE_KEY="secret\t"', "DATABASE_KEY line .* backslash"),
        ("DISCORD_TOKEN: secret", "DISCORD_TOKEN line"),
        ('DISCORD_TOKEN="secret', "DISCORD_TOKEN line"),
    ],
)
def test_invalid_setting_error_names_the_setting(env_file, text, expected_message):
    env_file.write_text(text)
    with pytest.raises(BadInputError, match=expected_message) as error_info:
        Settings.load()
    assert "secret" not in str(error_info.value)


def test_non_utf8_env_file_is_rejected(env_file):
    env_file.write_text(VALID_ENV, encoding="utf-16")
    with pytest.raises(BadInputError, match="UTF-8"):
        Settings.load()


def test_repr_omits_the_token_and_the_key():
    assert "secret" not in repr(Settings(token="secret", database_key="secret"))


@pytest.mark.parametrize("value", [r"C:\bots\new", r"'C:\bots\new'", r'"C:\\bots\\new"'])
def test_backslashes_that_are_not_escapes_are_kept(env_file, value):
    env_file.write_text(f"DATABASE_PATH={value}")
    assert Settings.load().database_path == Path(r"C:\bots\new")
