import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from bot.cli import main

REPOSITORY_ROOT = Path(__file__).parents[2]
SETTING_NAMES = (
    "DISCORD_TOKEN",
    "DATABASE_PATH",
    "DATABASE_KEY",
    "MEMORY_BUDGET_MB",
    "SHARD_COUNT",
    "SHARD_IDS",
)


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        return self.stdout.splitlines()

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Change to an empty directory, and unset the developer's own settings."""
    monkeypatch.chdir(tmp_path)
    for name in SETTING_NAMES:
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Run a command in this process, which is much faster than starting a subprocess."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["mynah", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    handler = signal.getsignal(signal.SIGTERM)
    yield run_command
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def start_process():
    """Start a command as a subprocess, which is killed when the test ends."""
    children = []

    def start_command(*arguments, env=None, **streams):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        child = subprocess.Popen(
            [sys.executable, "-m", "bot", *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT)} | (env or {}),
            start_new_session=True,
            **pipes | streams,
        )
        children.append(child)
        return child

    yield start_command
    for child in children:
        with child:
            child.kill()


@pytest.fixture
def write_file(working_directory):
    """Write `lines` to the file `name` and return `name`. A dict becomes a line of JSON."""

    def write_lines(name, lines):
        texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
        (working_directory / name).write_text(
            "".join(f"{text}\n" for text in texts), encoding="utf-8"
        )
        return name

    return write_lines


@pytest.fixture
def write_export(write_file):
    """Write `texts` as a DiscordChatExporter JSON export of one channel or thread."""

    def write_channel(channel, texts, *, guild=9, parent=0, channel_type="GuildTextChat"):
        common = {
            "type": "Default",
            "timestamp": "2024-01-01T00:00:00+00:00",
            "author": {"id": "77", "name": "member", "isBot": False},
        }
        document = {
            "guild": {"id": str(guild)},
            "channel": {"id": str(channel), "type": channel_type, "categoryId": str(parent)},
            "messages": [
                common | {"id": str(10**18 + channel * 1000 + index), "content": text}
                for index, text in enumerate(texts)
            ],
        }
        return write_file(f"{channel}.json", [json.dumps(document, indent=2)])

    return write_channel


@pytest.fixture
def count_stored_messages(run_cli):
    """Return the number of stored messages, in total or in `channel`."""

    def count_messages(channel=None):
        options = () if channel is None else ("--channel", channel)
        return run_cli("stats", "--json", *options).json["messages"]

    return count_messages
