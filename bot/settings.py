"""Loads settings from environment variables, which override .env in the working directory."""

import math
import os
import re
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path

from dotenv.parser import parse_stream

from bot.errors import BadInputError

ENV_FILE = Path(".env")

_SETTING_NAMES = (
    "DISCORD_TOKEN",
    "DATABASE_PATH",
    "DATABASE_KEY",
    "MEMORY_BUDGET_MB",
    "SERVER_STORAGE_LIMIT_MB",
    "SHARD_COUNT",
    "SHARD_IDS",
    "LOG_LEVEL",
)
_LOG_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")
# The characters that \a, \b, \t, \n, \v, \f and \r become in a double-quoted value.
_ESCAPED_CONTROL_PATTERN = re.compile("[\a-\r]")


@dataclass(frozen=True)
class Settings:
    token: str | None = field(default=None, repr=False)
    database_path: Path = Path("data/mynah.db")
    memory_budget_mb: float = 256
    shard_count: int | None = None  # None uses the count that Discord recommends.
    shard_ids: tuple[int, ...] | None = None  # None runs every shard.
    log_level: str = "INFO"
    database_key: str | None = field(default=None, repr=False)  # None means no encryption.
    server_storage_limit_mb: float = 1024

    @classmethod
    def load(cls) -> Settings:
        """Read and validate every setting. A blank value counts as unset."""
        values = read_env_file() | {
            name: value for name in _SETTING_NAMES if (value := os.environ.get(name, "").strip())
        }
        shard_count = _parse_shard_count(values.get("SHARD_COUNT"))
        return cls(
            token=values.get("DISCORD_TOKEN"),
            database_path=_parse_database_path(values.get("DATABASE_PATH")),
            memory_budget_mb=_parse_megabytes(values, "MEMORY_BUDGET_MB", cls.memory_budget_mb),
            server_storage_limit_mb=_parse_megabytes(
                values, "SERVER_STORAGE_LIMIT_MB", cls.server_storage_limit_mb
            ),
            shard_count=shard_count,
            shard_ids=_parse_shard_ids(values.get("SHARD_IDS"), shard_count),
            log_level=_parse_log_level(values.get("LOG_LEVEL", cls.log_level)),
            database_key=values.get("DATABASE_KEY"),
        )

    def owns_guild(self, guild_id: int) -> bool:
        """Return whether this process runs the shard of `guild_id`."""
        return (
            self.shard_ids is None or (guild_id >> 22) % (self.shard_count or 1) in self.shard_ids
        )

    def get_process_file(self, purpose: str) -> Path:
        """Return the path, next to the database, of this process's state file for `purpose`.

        The name includes the lowest shard id, so processes with different shards do not share it.
        """
        return Path(f"{self.database_path}-{purpose}-{min(self.shard_ids or [0])}")


def read_env_text(path: Path) -> str:
    """Return the text of the .env file at `path`, which is empty if there is no such file."""
    try:
        return path.read_text(encoding="utf-8-sig") if path.is_file() else ""
    except UnicodeDecodeError:
        raise BadInputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise BadInputError(f"{path} cannot be read: {error.strerror}. Check its owner.") from None


def read_env_file(path: Path = ENV_FILE) -> dict[str, str]:
    """Return Mynah's non-blank settings in the .env file at `path`."""
    values = {}
    for binding in parse_stream(StringIO(read_env_text(path))):
        name = (binding.key or "").upper()
        if name in _SETTING_NAMES and binding.value is not None:
            if _ESCAPED_CONTROL_PATTERN.search(binding.value) and "\\" in binding.original.string:
                raise BadInputError(
                    f"The {name} line of {path} has a backslash inside double quotes, where \\n,"
                    " \\b, \\t and the like are control characters. Remove the quotes."
                )
            values[name] = binding.value.strip()
        elif binding.error or (name and binding.value is None):
            _reject_malformed_setting(binding.original.string, path)
    return {name: value for name, value in values.items() if value}


def _reject_malformed_setting(malformed_line: str, path: Path) -> None:
    """Raise BadInputError if `malformed_line` names a Mynah setting.

    Other malformed lines are ignored, because other programs may share the file.
    """
    for name in _SETTING_NAMES:
        if name in malformed_line.upper():
            raise BadInputError(f"The {name} line of {path} cannot be read. Write {name}=value.")


def _parse_database_path(text: str | None) -> Path:
    if text and _ESCAPED_CONTROL_PATTERN.search(text):
        raise BadInputError(
            f"DATABASE_PATH is {text!r}, which has a control character. Set it without quotes."
        )
    try:
        return Path(text or Settings.database_path).expanduser()
    except RuntimeError:
        raise BadInputError(f"DATABASE_PATH is {text!r}. Give the full path instead.") from None


def _parse_megabytes(values: dict[str, str], name: str, default: float) -> float:
    if (text := values.get(name)) is None:
        return default
    # Reject "1.024" and "1,024": depending on the locale, the separator is decimal or thousands.
    if not re.fullmatch(r"\d+(\.\d\d?)?", text) or not 0 < float(text) < math.inf:
        raise BadInputError(
            f"{name} is {text!r}. Give a plain number of megabytes above 0, such as {default}."
        )
    return float(text)


def _parse_shard_count(text: str | None) -> int | None:
    if text is None:
        return None
    if not _is_unsigned_integer(text) or int(text) < 1:
        raise BadInputError(
            f"SHARD_COUNT is {text!r}. Give a whole number from 1, or leave it for Discord to pick."
        )
    return int(text)


def _parse_shard_ids(text: str | None, shard_count: int | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if shard_count is None:
        raise BadInputError("SHARD_IDS needs SHARD_COUNT, the number of shards in all processes.")
    parts = text.replace(",", " ").split()
    if not parts or not all(
        _is_unsigned_integer(part) and int(part) < shard_count for part in parts
    ):
        raise BadInputError(
            f"SHARD_IDS is {text!r}. Give numbers from 0 to {shard_count - 1}, separated by commas."
        )
    return tuple(sorted({int(part) for part in parts}))


def _is_unsigned_integer(text: str) -> bool:
    return re.fullmatch(r"\d{1,9}", text) is not None


def _parse_log_level(text: str) -> str:
    if text.upper() not in _LOG_LEVELS:
        raise BadInputError(f"LOG_LEVEL is {text!r}. Use one of {', '.join(_LOG_LEVELS)}.")
    return text.upper()
