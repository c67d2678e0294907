import subprocess
import sys
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from bot.settings import Settings
from bot.storage.files import is_encrypted, is_plaintext
from bot.storage.locks import lock_database
from tests.platforms import requires_unix

DATABASE_PATH = Path("data/mynah.db")
KEY = "0123456789abcdef" * 4

# Runs the command in argv[2:], and exits without cleanup at fsync call number argv[1].
CRASH_SCRIPT = """
import itertools, os, sys
from bot.cli import main
call_numbers, crash_number = itertools.count(1), int(sys.argv.pop(1))
os.fsync = lambda _: next(call_numbers) == crash_number and os._exit(137)
main()
"""


@pytest.fixture(autouse=True)
def plaintext_database(run_cli, write_file):
    write_file("chat.txt", ["I collect marmots", "I keep a quokka"])
    assert run_cli("import", "chat.txt", "--channel", 5).exit_code == 0


def read_data_files():
    return {path.name: path.read_bytes() for path in Path("data").rglob("*") if path.is_file()}


@requires_unix
def test_encrypt_writes_a_key_and_decrypt_comments_it_out(run_cli, count_stored_messages):
    Path(".env").write_text("# mine\n\nDATABASE_KEY=\nLOG_LEVEL=DEBUG")
    result = run_cli("encrypt")
    key = Settings.load().database_key
    assert result.exit_code == 0
    assert key not in result.stdout + result.stderr
    assert Path(".env").read_text() == f"# mine\n\nDATABASE_KEY={key}\nLOG_LEVEL=DEBUG\n"
    assert {path.stat().st_mode & 0o777 for path in (Path(".env"), DATABASE_PATH)} == {0o600}
    assert not any(b"marmots" in content for content in read_data_files().values())
    assert count_stored_messages() == 2
    assert "already encrypted" in run_cli("encrypt").stdout

    assert run_cli("decrypt").exit_code == 0
    assert Path(".env").read_text() == f"# mine\n\n#DATABASE_KEY={key}\nLOG_LEVEL=DEBUG\n"
    assert b"marmots" in DATABASE_PATH.read_bytes()
    assert count_stored_messages() == 2


@pytest.mark.parametrize("key", [KEY, "it's a pass&phrase?=%41 é#"])
def test_configured_key_encrypts_the_database_and_its_backup(run_cli, monkeypatch, key):
    monkeypatch.setenv("DATABASE_KEY", key)
    assert "Run `mynah encrypt`" in run_cli("stats").stderr
    assert run_cli("encrypt").exit_code == 0
    assert not Path(".env").exists()
    assert "2 messages" in run_cli("backup", "backup.db").stdout
    assert is_encrypted(Path("backup.db"))
    assert b"marmots" not in Path("backup.db").read_bytes()
    assert "from the environment" in run_cli("decrypt").stderr


@pytest.mark.parametrize(
    ("key", "expected_error"),
    [("", "DATABASE_KEY is not set"), ("f" * 64, "DATABASE_KEY is not the key")],
)
@pytest.mark.parametrize(
    "command", ["stats", "encrypt", "decrypt", "backup copy.db", "import chat.txt --channel 6"]
)
def test_missing_or_wrong_key_exits_2_and_changes_nothing(
    run_cli, monkeypatch, key, expected_error, command
):
    monkeypatch.setenv("DATABASE_KEY", KEY)
    run_cli("encrypt")
    original_files = read_data_files()
    monkeypatch.setenv("DATABASE_KEY", key)
    result = run_cli(*command.split())
    assert result.exit_code == 2
    assert expected_error in result.stderr
    assert read_data_files() == original_files
    assert sorted(path.name for path in Path().iterdir()) == ["chat.txt", "data"]


def test_encrypt_converts_the_target_of_a_symbolic_link(run_cli, count_stored_messages):
    target_path = DATABASE_PATH.rename("target.db").absolute()
    DATABASE_PATH.symlink_to(target_path)
    assert run_cli("encrypt").exit_code == 0
    assert DATABASE_PATH.is_symlink()
    assert is_encrypted(target_path)
    assert count_stored_messages() == 2


def test_encrypt_refuses_a_database_in_use_and_writes_no_key(run_cli):
    with lock_database(DATABASE_PATH):
        assert "is in use" in run_cli("encrypt").stderr
    with closing(apsw.Connection(str(DATABASE_PATH))) as other_program:
        other_program.execute("SELECT * FROM chains").fetchall()
        assert "locked by another program" in run_cli("encrypt").stderr
    assert is_plaintext(DATABASE_PATH)
    assert not Path(".env").exists()


@pytest.mark.parametrize("command", ["encrypt", "decrypt"])
@pytest.mark.parametrize("fsync_number", [1, 2, 3, 4])
def test_conversion_can_be_repeated_after_a_crash_around_each_rename(
    run_cli, count_stored_messages, command, fsync_number
):
    if command == "decrypt":
        run_cli("encrypt")
    arguments = [str(fsync_number), command]
    assert subprocess.run([sys.executable, "-c", CRASH_SCRIPT, *arguments]).returncode == 137
    assert run_cli(command).exit_code == 0
    assert is_encrypted(DATABASE_PATH) == (command == "encrypt")
    assert count_stored_messages() == 2
    assert not Path("data/mynah.db-staging").exists()
