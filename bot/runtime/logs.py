"""Logging configuration. The log never contains message text."""

import logging
import traceback
from typing import Any, override


def configure_logging(level: str) -> None:
    """Log Mynah's packages at `level`. Libraries log one level higher for DEBUG and INFO."""
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    # At DEBUG, discord.py logs gateway payloads and aiosqlite logs rows, including message text.
    library_level = "INFO" if level == "DEBUG" else "WARNING" if level == "INFO" else level
    logging.basicConfig(level=library_level, handlers=[handler])
    for package in ("bot", "cogs"):
        logging.getLogger(package).setLevel(level)
    logging.getLogger("discord.shard").addFilter(_strip_traceback)


def format_traceback(error: BaseException) -> str:
    """Return the stack frames of `error`, without its message."""
    return "".join(traceback.format_tb(error.__traceback__))


class _RedactingFormatter(logging.Formatter):
    """Omits the exception message, which can contain message text."""

    @override
    def formatException(self, ei: Any) -> str:
        _, error, _ = ei
        return f"{format_traceback(error)}{type(error).__name__}"


def _strip_traceback(record: logging.LogRecord) -> bool:
    """Replace the traceback that discord.py logs at every reconnect with the exception message."""
    if record.exc_info:
        record.msg, record.args = f"{record.getMessage()} ({record.exc_info[1]})", None
        record.exc_info = None
    return True
