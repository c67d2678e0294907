"""The `backup`, `restore`, `encrypt`, `decrypt` and `doctor` commands.

Their docstrings are the --help text.
"""

import os
import signal
import sys
from collections.abc import Coroutine
from pathlib import Path
lazy import asyncio

import click

from bot.cli import console
from bot.errors import BadInputError
from bot.text.plurals import format_count
lazy from bot.cli.env_file import comment_out_setting, save_settings
lazy from bot.runtime.diagnostics import run_diagnostics
lazy from bot.settings import ENV_FILE, Settings, read_env_file
lazy from bot.storage.database import validate_database
lazy from bot.storage.encryption import decrypt_database, encrypt_database, require_database
lazy from bot.storage.erasure_log import get_log_path
lazy from bot.storage.files import is_encrypted, is_plaintext
lazy from bot.storage.keys import generate_key
lazy from bot.storage.maintenance import create_backup
lazy from bot.storage.restore import RestoreResult, restore_backups


def _run_interruptibly[T](coroutine: Coroutine[None, None, T]) -> T:
    # Raise KeyboardInterrupt on SIGTERM too, so that stack unwinding deletes a partial copy.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return asyncio.run(coroutine)


@click.command("backup")
@click.argument("destination", type=Path, metavar="FILE")
def back_up_database(destination: Path) -> None:
    """Copy the database, even while the bot runs.

    FILE is where to write the copy. It must not exist yet. It has the database's key.
    """
    settings = Settings.load()
    message_count = _run_interruptibly(
        create_backup(settings.database_path, destination, settings.database_key)
    )
    console.print_result(f"Backed up {format_count(message_count, 'message')} to {destination}")


@click.command("restore")
@click.argument("backup_paths", type=Path, nargs=-1, required=True, metavar="BACKUP...")
@click.option(
    "--env-file",
    "env_paths",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="A .env whose DATABASE_KEY opens a backup. Repeatable.",
)
@click.option(
    "--erasure-log",
    "log_paths",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="Another machine's erasure log. Repeatable.",
)
@click.option("--own-shards", is_flag=True, help="Keep only SHARD_IDS, even from one backup.")
def restore_database(
    backup_paths: tuple[Path, ...],
    env_paths: tuple[Path, ...],
    log_paths: tuple[Path, ...],
    own_shards: bool,
) -> None:
    """Replace the database with a backup, keeping later erasures.

    Stop the bot first. The replaced database is kept. Several machines' backups are merged, keeping
    the servers of SHARD_IDS.
    """
    settings = Settings.load()
    if own_shards and settings.shard_ids is None:
        raise BadInputError("--own-shards needs SHARD_COUNT and SHARD_IDS.")
    result = _run_interruptibly(
        restore_backups(
            settings.database_path,
            settings.database_key,
            backup_paths,
            other_keys=[_read_key(path) for path in env_paths],
            other_log_paths=log_paths,
            owns_guild=settings.owns_guild if own_shards or len(backup_paths) > 1 else None,
        )
    )
    console.print_result(
        f"Restored {format_count(result.message_count, 'message')} to {settings.database_path}"
    )
    _print_restore_notes(result, settings)


def _read_key(env_path: Path) -> str:
    if key := read_env_file(env_path).get("DATABASE_KEY"):
        return key
    raise BadInputError(f"--env-file {env_path} is missing, or has no DATABASE_KEY line.")


def _print_restore_notes(result: RestoreResult, settings: Settings) -> None:
    omitted_count, duplicate_count = result.merge_counts
    if omitted_count:
        console.print_diagnostic(
            f"Left out {format_count(omitted_count, 'server')} of other shards."
        )
    if duplicate_count:
        console.print_diagnostic(
            f"Found {format_count(duplicate_count, 'server')} in more than one backup, and kept"
            " the most recently active copy."
        )
    if not result.has_erasure_log:
        console.print_diagnostic(
            f"There is no erasure log at {get_log_path(settings.database_path)}. If anything was"
            " erased after the backup, copy the log there before starting the bot."
        )
    if not result.has_current_settings:
        console.print_diagnostic(
            "Settings and blocked words are those of the backup, since this bot had no readable"
            " database here. Ask moderators to repeat any later /settings."
        )
    if result.replaced_path:
        console.print_diagnostic(
            f"The replaced database is {result.replaced_path}. Erasures do not reach it, so delete"
            " it once the bot runs well."
        )


@click.command("encrypt")
def convert_to_encrypted() -> None:
    """Encrypt the database with DATABASE_KEY.

    If that is not set, a new key is written to .env. Stop the bot first.
    """
    settings = Settings.load()
    path = settings.database_path
    require_database(path)
    if is_encrypted(path):
        _run_interruptibly(validate_database(path, settings.database_key))
        console.print_result(f"{path} is already encrypted.")
        return
    key = settings.database_key or generate_key()

    def save_key() -> None:
        if settings.database_key is None:
            save_settings(DATABASE_KEY=key)
            console.print_diagnostic(f"Wrote a new DATABASE_KEY to {ENV_FILE.absolute()}.")

    _run_interruptibly(encrypt_database(path, key, save_key=save_key))
    console.print_result(f"Encrypted {path}.")
    console.print_diagnostic(
        "Keep a copy of DATABASE_KEY elsewhere: without it, the database and its backups cannot"
        " be read. Earlier backups are still unencrypted."
    )


@click.command("decrypt")
def convert_to_plaintext() -> None:
    """Remove the database's encryption.

    DATABASE_KEY is then commented out in .env. Stop the bot first.
    """
    settings = Settings.load()
    path = settings.database_path
    require_database(path)
    if is_plaintext(path):
        console.print_result(f"{path} is not encrypted.")
    else:
        _run_interruptibly(decrypt_database(path, settings.database_key))
        console.print_result(f"Decrypted {path}.")
    if "DATABASE_KEY" in read_env_file():
        comment_out_setting("DATABASE_KEY")
        console.print_diagnostic(
            f"Commented out DATABASE_KEY in {ENV_FILE}. Encrypted backups still need it."
        )
    if os.environ.get("DATABASE_KEY", "").strip():
        console.print_diagnostic("Remove DATABASE_KEY from the environment before starting Mynah.")


@click.command("doctor")
def check_setup() -> None:
    """Check the token, the application, the database and free space."""
    results = asyncio.run(run_diagnostics(Settings.load()))
    for result in results:
        console.print_result(f"{result.status:4}  {result.name}: {result.detail}")
    if any(result.is_failure for result in results):
        sys.exit(console.EXIT_BAD_INPUT)


DATABASE_COMMANDS = (
    back_up_database,
    restore_database,
    convert_to_encrypted,
    convert_to_plaintext,
    check_setup,
)
