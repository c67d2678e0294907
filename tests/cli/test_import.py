import os
import signal
import sqlite3
import time
from contextlib import closing, suppress

import pytest

from tests.platforms import requires_unix

CHAT = ["go left", "go left", "!play song", "go right"]


def count_message_rows():
    """Return the row count of `messages`, including the hidden rows of an unfinished import."""
    database_uri = "file:data/mynah.db?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(database_uri, uri=True)) as db:
        return db.execute("SELECT count(*) FROM messages").fetchone()[0]
    return None


def test_importing_twice_changes_nothing(run_cli, write_file, count_stored_messages):
    command = ("import", write_file("chat.txt", CHAT), "--channel", 1)
    assert "3 new, 0 already known, 1 skipped" in run_cli(*command).stdout
    assert "0 new, 3 already known, 1 skipped" in run_cli(*command).stdout
    assert count_stored_messages(1) == 3


def test_rejected_file_stores_nothing_and_other_files_are_imported(
    run_cli, write_file, count_stored_messages
):
    # The invalid line comes after the first batch, which has already been written by then.
    invalid_filename = write_file(
        "bad.jsonl", [*({"text": f"line {index}"} for index in range(12_000)), '{"text": "cut']
    )
    result = run_cli(
        "import", invalid_filename, "absent.txt", write_file("good.txt", CHAT), "--channel", 1
    )
    assert result.exit_code == 2
    assert "bad.jsonl, line 12001" in result.stderr
    assert "absent.txt" in result.stderr
    assert [line.split(":")[0] for line in result.lines] == ["good.txt"]
    assert count_stored_messages() == count_message_rows() == 3


def test_file_without_channel_id_requires_option_and_creates_no_database(
    run_cli, write_file, working_directory
):
    result = run_cli("import", write_file("chat.txt", CHAT))
    assert result.exit_code == 2
    assert result.stderr.startswith("chat.txt: ")
    assert "--channel" in result.stderr
    assert not (working_directory / "data").exists()


def test_exports_are_stored_under_their_own_channel_ids(run_cli, write_export):
    public = write_export(2, ["in public"], parent=1, channel_type="GuildPublicThread")
    private = write_export(3, ["in private"], parent=1, channel_type="GuildPrivateThread")
    assert run_cli("import", write_export(1, ["in the channel"]), public, private).exit_code == 0
    assert run_cli("stats", "--json").json["by_channel"] == [
        {"channel": "1", "guild": "9", "learning": "off", "messages": 2},
        {"channel": "3", "guild": "9", "learning": "off", "messages": 1},
    ]


def test_known_public_thread_resolves_to_parent_channel(
    run_cli, write_export, write_file, count_stored_messages
):
    run_cli("import", write_export(2, ["in public"], parent=1, channel_type="GuildPublicThread"))
    run_cli("import", write_file("chat.txt", CHAT), "--channel", 2)
    assert count_stored_messages(1) == count_stored_messages(2) == 4


@requires_unix
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_or_killed_import_stores_nothing(
    run_cli, start_process, write_file, count_stored_messages, signal_name
):
    child = start_process("import", write_file("big.txt", map(str, range(500_000))), "--channel", 1)
    while child.poll() is None and not count_message_rows():
        time.sleep(0.005)
    child.send_signal(signal.Signals[signal_name])
    stdout, stderr = child.communicate()

    assert (stdout, count_stored_messages()) == (b"", 0)
    if signal_name != "SIGKILL":
        assert (child.returncode, stderr) == (130, b"Stopped. Nothing of big.txt was stored.\n")
        assert count_message_rows() == 0
    assert "3 new" in run_cli("import", write_file("chat.txt", CHAT), "--channel", 1).stdout
    assert count_message_rows() == 3


@requires_unix
def test_a_terminal_shows_progress_with_the_file_name_as_plain_text(start_process, write_file):
    master_fd, slave_fd = os.openpty()
    filename = write_file("[red]chat.txt", CHAT)
    child = start_process(
        "import", filename, "--channel", 1, stderr=slave_fd, env={"TERM": "xterm"}
    )
    os.close(slave_fd)
    terminal_output = b""
    with suppress(OSError):  # Linux reports a closed terminal as an error.
        while chunk := os.read(master_fd, 4096):
            terminal_output += chunk
    os.close(master_fd)
    assert b"[red]chat.txt" in terminal_output
    assert b"4 read" in terminal_output
    assert child.communicate()[0].startswith(b"[red]chat.txt: 3 new")
