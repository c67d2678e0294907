import shutil
from pathlib import Path

import pytest

from bot.storage.erasure_log import get_log_path
from bot.storage.files import is_encrypted
from bot.storage.locks import lock_database
from bot.storage.tables import TABLES
from tests.platforms import requires_unix
from tests.process.helpers import query_database

DATABASE_PATH = Path("data/mynah.db")
FORMAT_1_PATH = Path(__file__).parents[1] / "compatibility" / "format_1.sqlite"


def get_guild_id(index):
    """Return the id of a guild whose shard is `index` modulo the shard count."""
    return (600 + index) << 22


@pytest.fixture
def import_chat(run_cli, write_file):
    """Import one message by each of the users 1 and 2 into channel `index + 1` of guild `index`."""

    def import_chat(index, first_id=10**18):
        lines = [
            {
                "id": first_id + 10 * index + user,
                "author": user,
                "text": f"guild {index} user {user}",
            }
            for user in (1, 2)
        ]
        arguments = ("--channel", index + 1, "--guild", get_guild_id(index))
        assert run_cli("import", write_file("chat.jsonl", lines), *arguments).exit_code == 0

    return import_chat


@pytest.fixture
def create_machine(run_cli, import_chat, monkeypatch):
    """Create `name`/mynah.db with the guilds `indexes`, run `sql` on it and back it up."""

    def create_machine(name, indexes, *, key=None, sql="", first_id=10**18):
        with monkeypatch.context() as patch:
            patch.setenv("DATABASE_PATH", f"{name}/mynah.db")
            patch.setenv("DATABASE_KEY", key or "")
            for index in indexes:
                import_chat(index, first_id)
            query_database(Path(name, "mynah.db"), sql, key=key)
            assert run_cli("backup", f"{name}.db").exit_code == 0

    return create_machine


def read_texts(path=DATABASE_PATH, key=None):
    rows = query_database(path, "SELECT text FROM usable_messages ORDER BY text", key=key)
    return [text for (text,) in rows]


def read_data_files():
    return {path.name: path.read_bytes() for path in Path("data").iterdir()}


@requires_unix
def test_restore_keeps_later_erasures_and_the_replaced_database(run_cli, import_chat):
    import_chat(0)
    run_cli("backup", "backup.db")
    backup_bytes = Path("backup.db").read_bytes()
    import_chat(1)
    run_cli("forget", "--user", 1)

    result = run_cli("restore", "backup.db")
    assert (result.exit_code, result.stdout) == (0, f"Restored 1 message to {DATABASE_PATH}\n")
    assert b"user 1" not in DATABASE_PATH.read_bytes()
    assert DATABASE_PATH.stat().st_mode & 0o777 == 0o600
    assert Path("backup.db").read_bytes() == backup_bytes
    [replaced_path] = Path("data").glob("mynah.db-replaced-*[0-9]")
    assert replaced_path.name in result.stderr
    assert "/settings" not in result.stderr
    assert read_texts(replaced_path) == ["guild 0 user 2", "guild 1 user 2"]
    import_chat(0)
    assert read_texts() == ["guild 0 user 2"]


def test_restore_keeps_cutoffs_that_are_only_in_the_replaced_database(run_cli, import_chat):
    import_chat(0)
    run_cli("backup", "backup.db")
    run_cli("forget", "--user", 1)
    get_log_path(DATABASE_PATH).unlink()
    assert "no erasure log" in run_cli("restore", "backup.db").stderr
    assert read_texts() == ["guild 0 user 2"]


def test_plaintext_format_1_backup_replaces_a_corrupt_database_and_gets_the_key(
    run_cli, monkeypatch
):
    shutil.copyfile(FORMAT_1_PATH, "backup.db")
    expected_texts = read_texts(Path("backup.db"))
    DATABASE_PATH.parent.mkdir()
    DATABASE_PATH.write_text("corrupt " * 1000)
    monkeypatch.setenv("DATABASE_KEY", "a" * 64)
    result = run_cli("restore", "backup.db")
    assert (result.exit_code, "repeat any later /settings" in result.stderr) == (0, True)
    assert is_encrypted(DATABASE_PATH)
    assert read_texts(key="a" * 64) == expected_texts != []


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ("missing.db", "missing.db is missing"),
        ("first", "not a readable file"),
        ("chat.jsonl", "not a database"),
        ("first.db encrypted.db", "encrypted.db is encrypted, and DATABASE_KEY is not set"),
        ("encrypted.db --env-file chat.jsonl", "has no DATABASE_KEY"),
        ("first.db --erasure-log missing.jsonl", "no erasure entries"),
        ("first.db --own-shards", "needs SHARD_COUNT"),
        ("first.db second.db", "different Discord applications"),
    ],
)
def test_refused_restore_changes_nothing(
    run_cli, import_chat, create_machine, arguments, expected_error
):
    create_machine("first", [1], sql="INSERT INTO facts VALUES ('application', 1)")
    create_machine("second", [2], sql="INSERT INTO facts VALUES ('application', 2)")
    create_machine("encrypted", [3], key="a" * 64)
    import_chat(0)
    original_files = read_data_files()
    result = run_cli("restore", *arguments.split())
    assert result.exit_code == 2
    assert expected_error in result.stderr
    assert read_data_files() == original_files


def test_restore_refuses_a_database_in_use(run_cli, create_machine):
    create_machine("first", [0])
    with lock_database(DATABASE_PATH):
        assert "is in use" in run_cli("restore", "first.db").stderr
    assert not DATABASE_PATH.exists()


def test_two_shards_become_three_without_losing_messages_or_erasures(
    run_cli, create_machine, monkeypatch
):
    opt_out_sql = f"INSERT INTO cutoffs VALUES ('guild', {get_guild_id(3)}, 9, {2**63 - 1})"
    create_machine("even", [0, 2, 4], key="a" * 64)
    create_machine("odd", [1, 3, 5], sql=opt_out_sql)
    monkeypatch.setenv("DATABASE_PATH", "odd/mynah.db")
    run_cli("forget", "--channel", 6)
    Path("even.env").write_text(f"DATABASE_KEY={'a' * 64}")
    options = ("--env-file", "even.env", "--erasure-log", get_log_path(Path("odd/mynah.db")))

    monkeypatch.setenv("SHARD_COUNT", "3")
    monkeypatch.setenv("DATABASE_KEY", key := "b" * 64)
    for shard_id, indexes in enumerate([(0, 3), (1, 4), (2,)]):
        path = Path(f"shard-{shard_id}/mynah.db")
        monkeypatch.setenv("SHARD_IDS", str(shard_id))
        monkeypatch.setenv("DATABASE_PATH", str(path))
        assert run_cli("restore", "even.db", "odd.db", *options).exit_code == 0
        assert read_texts(path, key) == [
            f"guild {index} user {user}" for index in indexes for user in (1, 2)
        ]
        opt_outs = query_database(path, "SELECT author_id FROM cutoffs", key=key)
        assert opt_outs == ([(9,)] if 3 in indexes else [])
        assert get_log_path(path).exists()


def test_single_backup_keeps_other_shards_unless_asked(run_cli, create_machine, monkeypatch):
    create_machine("first", [0, 1])
    monkeypatch.setenv("SHARD_COUNT", "2")
    monkeypatch.setenv("SHARD_IDS", "1")
    assert "Restored 4 messages" in run_cli("restore", "first.db").stdout
    assert "Left out 1 server" in run_cli("restore", "first.db", "--own-shards").stderr
    assert read_texts() == ["guild 1 user 1", "guild 1 user 2"]


def test_merge_keeps_the_newer_copy_of_a_guild_and_the_opt_outs_of_both(run_cli, create_machine):
    opt_out_sql = f"INSERT INTO cutoffs VALUES ('guild', {get_guild_id(0)}, 1, {2**63 - 1})"
    create_machine("outdated", [0], sql=opt_out_sql)
    create_machine("current", [0], first_id=10**18 + 100)
    assert "more than one backup" in run_cli("restore", "outdated.db", "current.db").stderr
    assert query_database(DATABASE_PATH, "SELECT id FROM messages") == [(10**18 + 102,)]


def test_merge_copies_every_table_and_channels_without_a_guild(run_cli, write_file):
    def read_rows():
        names = {table.name for table in TABLES if not table.is_derived}
        names -= {"messages", "imports", "facts"}
        rows = {name: set(query_database(DATABASE_PATH, f"SELECT * FROM {name}")) for name in names}
        return rows | {"texts": read_texts()}

    DATABASE_PATH.parent.mkdir()
    shutil.copyfile(FORMAT_1_PATH, DATABASE_PATH)
    run_cli("import", write_file("chat.txt", ["I have no guild"]), "--channel", 987)
    run_cli("backup", "backup.db")
    run_cli("restore", "backup.db")
    expected_rows = read_rows()
    assert run_cli("restore", "backup.db", "backup.db").exit_code == 0
    assert read_rows() == expected_rows
    application_sql = "SELECT value FROM facts WHERE name = 'application'"
    assert query_database(DATABASE_PATH, application_sql) == [(7,)]


def test_restore_changes_the_key_only_if_the_old_one_is_given(run_cli, create_machine, monkeypatch):
    create_machine("plaintext", [1])
    create_machine("data", [0], key="a" * 64)
    for key in ("", "b" * 64):
        monkeypatch.setenv("DATABASE_KEY", key)
        result = run_cli("restore", "plaintext.db")
        assert (result.exit_code, "DATABASE_KEY is not" in result.stderr) == (2, True)
    Path("old.env").write_text(f"DATABASE_KEY={'a' * 64}")
    assert run_cli("restore", "data.db", "--env-file", "old.env").exit_code == 0
    assert read_texts(key="b" * 64) == ["guild 0 user 1", "guild 0 user 2"]
