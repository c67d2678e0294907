"""Conventions of every command: streams, exit codes, startup imports and the CLI reference."""

import os
import re
from importlib.metadata import version
from pathlib import Path

import pytest

from bot.cli import app
from tests.platforms import requires_unix

CLI_REFERENCE_PATH = Path(__file__).parents[2] / "docs" / "cli.md"


@pytest.mark.parametrize(
    "command",
    [
        "fly",
        "generate --count 0",
        "generate --count 10001",
        "generate --order 9",
        "generate --position end",
        "generate --mode poetic",
        "generate --channel general",
        "generate --channel -1",
        f"generate --channel {2**63}",
        f"generate --user {2**63}",
        f"generate --seed {'a' * 101}",
        "generate --channel 1 --from chat.txt",
        "generate --from absent.txt",
        "generate --from .",
        "generate --encoding cp1252",
        "generate --from chat.txt --encoding base64",
        "generate --from picture.png --encoding ascii",
        "generate --from picture.png",
        "name elf --from chat.txt",
        "name --blend nonesuch",
        "name --count 10001",
        "name --from picture.png",
        "name --from cut.json",
        "chain the --mode coherent",
        "import --channel 1",
        "import picture.png --channel 1",
        f"import chat.txt --channel 1 --guild {'9' * 5000}",
    ],
    ids=lambda command: command[:40],
)
def test_bad_input_exits_2_with_a_reason_and_no_database(
    run_cli, write_file, working_directory, command
):
    write_file("chat.txt", ["go left", "go right"])
    write_file("cut.json", ['{"guild": {"id": "9", "name": "a b c d e f g one two three'])
    (working_directory / "picture.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    result = run_cli(*command.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.strip()
    assert not (working_directory / "data").exists()


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [("generate --channel 1", 1), ("chain go --channel 1", 1), ("stats", 0)],
)
def test_reading_never_creates_a_database(run_cli, working_directory, command, exit_code):
    result = run_cli(*command.split())
    assert result.exit_code == exit_code
    assert "no database" in result.stderr
    assert not list(working_directory.iterdir())


def test_corrupt_database_is_reported_and_not_modified(
    run_cli, write_file, working_directory, monkeypatch
):
    monkeypatch.setenv("DATABASE_PATH", write_file("notes.db", ["not a database"] * 100))
    result = run_cli("stats")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "notes.db" in result.stderr
    assert (working_directory / "notes.db").read_text() == "not a database\n" * 100


def test_control_characters_in_errors_are_escaped(run_cli):
    result = run_cli("generate", "--from", "[bold]\x1b[2J\x9b.txt")
    assert result.stderr.startswith("[bold]\\u001b[2J\\u009b.txt")


def test_pipe_is_read_and_output_is_utf8_in_any_locale(start_process):
    child = start_process("chain", "go", "--from", "-", env={"PYTHONIOENCODING": "ascii"})
    stdout, stderr = child.communicate("go налево\n".encode())
    assert (child.returncode, stderr) == (0, b"")
    assert stdout.decode().endswith('100.0% 1 "налево"\n')


def test_unread_pipe_is_reported(start_process):
    stderr = start_process("chain", "the").communicate(b"the end\n")[1].decode()
    assert "sample chat" in stderr
    assert "--from -" in stderr


def test_every_from_file_is_used(run_cli, write_file):
    first, second = write_file("a.txt", ["go left"]), write_file("b.txt", ["go right"])
    result = run_cli("chain", "go", "--from", first, "--from", second, "--json")
    assert {row["token"] for row in result.json["next"]} == {"left", "right"}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_is_suggested_and_then_decodes_the_file(run_cli, encoding):
    Path("chat.txt").write_text("le café\n", encoding=encoding)
    assert "--encoding" in run_cli("chain", "le", "--from", "chat.txt").stderr
    assert run_cli("import", "chat.txt", "--channel", 1, "--encoding", encoding).exit_code == 0
    assert '"café"' in run_cli("chain", "le", "--channel", 1).stdout


def test_version_is_printed(run_cli):
    assert run_cli("--version") == (0, f"mynah {version('mynah-bot')}\n", "")


@requires_unix
def test_ascii_terminal_gets_ascii_chart(start_process, write_file):
    master_fd, slave_fd = os.openpty()
    filename = write_file("chat.txt", ["go налево"])
    child = start_process(
        "chain", "go", "--from", filename, stdout=slave_fd, env={"PYTHONIOENCODING": "ascii"}
    )
    assert child.wait() == 0
    assert b'### 100.0% 1 "??????"' in os.read(master_fd, 4096)
    os.close(master_fd)
    os.close(slave_fd)


@requires_unix
def test_closed_output_causes_no_error(start_process):
    child = start_process("name", "fantasy", preexec_fn=lambda: os.close(1))
    assert (child.stderr.read(), child.wait()) == (b"", 0)


def test_broken_pipe_causes_no_error(start_process):
    child = start_process("name", "fantasy")
    child.stdout.close()
    assert (child.stderr.read(), child.wait()) == (b"", 0)


@pytest.mark.parametrize(
    ("command", "slow_modules"),
    [
        ("--help", {"discord", "aiosqlite", "asyncio", "rich", "numpy"}),
        ("name fantasy", {"discord", "aiosqlite", "rich"}),
        ("generate", {"discord", "aiosqlite", "rich"}),
    ],
)
def test_fast_commands_do_not_import_slow_modules(start_process, command, slow_modules):
    child = start_process(*command.split(), env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"\| +(\w+)", child.communicate()[1].decode()))
    assert child.returncode == 0
    assert "click" in imported
    assert not imported & slow_modules


def test_the_reference_lists_exactly_the_commands_and_their_options():
    sections = re.split(
        r"^## `mynah (\w+)`$", CLI_REFERENCE_PATH.read_text(encoding="utf-8"), flags=re.M
    )
    documented = {
        name: re.findall(r"^\| `(--[\w-]+)`", text, re.M)
        for name, text in zip(sections[1::2], sections[2::2], strict=True)
    }
    assert documented == {
        name: [flag for option in command.params for flag in option.opts if flag.startswith("--")]
        for name, command in app.mynah.commands.items()
    }
