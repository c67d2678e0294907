"""The bot as a child process that connects to the loopback server."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from .polling import DEFAULT_TIMEOUT_SECONDS, wait_until

PACKAGE_DIRECTORY = Path(__file__).resolve().parent


class BotProcess:
    """Runs `python -m bot ARGUMENTS`, and kills it on leaving the `async with` block.

    The child inherits none of the caller's settings. In `env`, None unsets a variable. The working
    directory is `directory`, or a temporary one. `start` restarts the child after it has exited.
    """

    def __init__(self, server, *arguments, env=None, directory=None, program=("-m", "bot")):
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="mynah-")
        temporary_path = Path(self._temporary_directory.name)
        self._log_path, self._ready_file = temporary_path / "output.log", temporary_path / "ready"
        self.directory = Path(directory or temporary_path / "work")
        self.directory.mkdir(parents=True, exist_ok=True)
        self.server = server
        self.command = [sys.executable, *program, *map(str, arguments)]
        self.env = {"DISCORD_TOKEN": server.token} | (env or {})
        self._child, self._final_output = None, None

    async def __aenter__(self):
        self.start()
        return self

    async def __aexit__(self, *exception):
        await self.kill()
        self._final_output = self.output
        self._temporary_directory.cleanup()

    @property
    def pid(self):
        return self._child.pid

    @property
    def is_running(self):
        return self._child is not None and self._child.poll() is None

    @property
    def output(self):
        """Everything that the current run has written to stdout and stderr."""
        if self._final_output is not None:
            return self._final_output
        return self._log_path.read_text(encoding="utf-8", errors="replace")

    def start(self):
        if self.is_running:
            raise RuntimeError("The bot is still running")
        self._ready_file.unlink(missing_ok=True)
        with self._log_path.open("wb") as log_file:
            self._child = subprocess.Popen(
                self.command,
                cwd=self.directory,
                env=self._build_environment(),
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=subprocess.STDOUT,
            )

    async def wait_until_ready(self, timeout=2 * DEFAULT_TIMEOUT_SECONDS):
        """Wait for `on_ready`. discord.py takes 2 s, and 5 s more for each additional shard."""
        await self._wait_until(self._ready_file.exists, "the bot to be ready", timeout)

    async def wait_for_output(self, text, timeout=DEFAULT_TIMEOUT_SECONDS):
        await self._wait_until(lambda: text in self.output, f"{text!r} in the output", timeout)

    async def wait_for_exit(self, timeout=DEFAULT_TIMEOUT_SECONDS):
        await self._wait_until(lambda: not self.is_running, "the bot to exit", timeout)
        return self._child.returncode

    def send_signal(self, signal_number):
        self._child.send_signal(signal_number)

    async def stop(self, signal_number=signal.SIGTERM, timeout=DEFAULT_TIMEOUT_SECONDS):
        self.send_signal(signal_number)
        return await self.wait_for_exit(timeout)

    async def kill(self):
        return await self.stop(signal.SIGKILL)

    async def _wait_until(self, condition, description, timeout):
        def describe_wait():
            return f"{description}. End of its output:\n{self.output[-4000:]}"

        await wait_until(lambda: condition() or not self.is_running, describe_wait, timeout)
        if not condition():
            raise RuntimeError(
                f"Exit code {self._child.returncode} while awaiting {describe_wait()}"
            )

    def _build_environment(self):
        inherited = {name: os.environ.get(name) for name in ("PATH", "LD_LIBRARY_PATH")}
        # Merged last, so that `env` cannot disable the redirect.
        redirect = {
            "PYTHONPATH": os.pathsep.join(
                [str(PACKAGE_DIRECTORY / "redirect"), str(PACKAGE_DIRECTORY.parents[1])]
            ),
            "LOOPBACK_PORT": self.server.port,
            "LOOPBACK_READY_FILE": self._ready_file,
        }
        merged = inherited | {"PYTHONUNBUFFERED": 1, "PYTHONUTF8": 1} | self.env | redirect
        return {name: str(value) for name, value in merged.items() if value is not None}
