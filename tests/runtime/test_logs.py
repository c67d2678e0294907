import subprocess
import sys

FAILING_SCRIPT = """
import logging, sys
from bot.runtime import logs
logs.configure_logging("INFO")
try:
    raise KeyError(sys.argv[1])
except KeyError:
    logging.getLogger("discord.client").exception("Ignoring exception in on_message")
"""


def test_logged_exception_has_traceback_but_no_message():
    log = subprocess.check_output(
        [sys.executable, "-c", FAILING_SCRIPT, "marmots"], stderr=subprocess.STDOUT, text=True
    )
    assert "line 6" in log
    assert "KeyError" in log
    assert "marmots" not in log
