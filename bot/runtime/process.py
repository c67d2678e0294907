"""Sets up the bot process: signal handlers and the event loop."""

import asyncio
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from bot.runtime.logs import configure_logging
from bot.settings import Settings

log = logging.getLogger(__name__)

_SHUTDOWN_TIMEOUT_SECONDS = 4.3
_LOG_TIMEOUT_SECONDS = 0.1


def run_bot(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT. Raise MynahError for failures that the operator can fix."""
    # During the slow import below, exit immediately on a signal: no resource is open yet, and an
    # exception raised inside an import can be swallowed.
    _set_stop_handler(lambda *_: os._exit(0))
    from bot.runtime.lifecycle import serve_until_stopped

    configure_logging(settings.log_level)
    stop_event = asyncio.Event()
    watchdog = _ShutdownWatchdog()
    try:
        with asyncio.Runner() as runner:
            loop = runner.get_loop()

            def request_stop(*_: object) -> None:
                watchdog.start_countdown(exit_code=0)
                with suppress(RuntimeError):  # The loop is already closed.
                    loop.call_soon_threadsafe(stop_event.set)

            _set_stop_handler(request_stop)
            runner.run(serve_until_stopped(settings, stop_event))
    finally:
        # Signals are ignored from here on, and the interpreter waits for every worker thread.
        watchdog.start_countdown(exit_code=2)
        _set_stop_handler(signal.SIG_IGN)


class _ShutdownWatchdog:
    """Ends the process if a blocked thread or event loop keeps it from exiting in time.

    That is as safe as a kill: SQLite rolls back, and the next start reads history again.
    """

    def __init__(self) -> None:
        self._exit_codes: SimpleQueue[int] = SimpleQueue()  # Safe to use in a signal handler.
        threading.Thread(target=self._exit_after_timeout, daemon=True).start()

    def start_countdown(self, *, exit_code: int) -> None:
        """Only the first call has an effect."""
        self._exit_codes.put(exit_code)

    def _exit_after_timeout(self) -> None:
        exit_code = self._exit_codes.get()
        time.sleep(_SHUTDOWN_TIMEOUT_SECONDS)
        try:
            # Log from another thread, because a full stderr pipe blocks.
            message = "Stopped with work unfinished. The next start catches up."
            log_thread = threading.Thread(target=log.warning, args=(message,), daemon=True)
            log_thread.start()
            log_thread.join(_LOG_TIMEOUT_SECONDS)
        finally:
            os._exit(exit_code)


def _set_stop_handler(handler: Callable[..., object] | signal.Handlers) -> None:
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, handler)
