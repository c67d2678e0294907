"""Inter-process locks on a database and on its shards.

Each lock is an SQLite lock on an empty file beside the database. That is portable, needs no free
space, and is released by the operating system when its process is killed.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import apsw

from bot.errors import StorageError
from bot.storage.files import copy_owner

# Long enough for another process to finish probing a lock.
_TIMEOUT_MILLISECONDS = 200
_SHARD_SUFFIX_PATTERN = re.compile(r"-shard-(\d+)-of-(\d+)")


@contextmanager
def lock_database(path: Path, *, exclusive: bool = False) -> Iterator[None]:
    """Hold a shared lock to use the database at `path`, or an exclusive one to replace its file."""
    conflict_message = (
        f"{path} is in use. Stop the bot and every other mynah command, then try again."
        if exclusive
        else f"{path} is being restored, encrypted or decrypted. Try again when that has finished."
    )
    with _hold_lock(Path(f"{path.resolve()}-lock"), conflict_message, exclusive=exclusive):
        yield


@contextmanager
def lock_shards(
    path: Path, shard_count: int | None, shard_ids: Sequence[int] | None
) -> Iterator[None]:
    """Lock `shard_ids`, or every shard if it is None, for this process.

    Raise StorageError if another process on the database at `path` serves any of their guilds.
    """
    conflict_message = (
        f"Another Mynah process is running {'these shards ' if shard_ids else ''}on {path}."
        " Stop it, or give every process the same SHARD_COUNT and its own SHARD_IDS."
    )
    path = path.resolve()
    count, own_ids = (shard_count, shard_ids) if shard_count and shard_ids else (1, [0])
    with ExitStack() as stack:
        for shard_id in own_ids:
            lock_path = Path(f"{path}-shard-{shard_id}-of-{count}")
            stack.enter_context(_hold_lock(lock_path, conflict_message, exclusive=True))
        for lock_path, other_id, other_count in _list_shard_locks(path):
            # Two shards have guilds in common if their ids are congruent modulo this divisor.
            divisor = math.gcd(count, other_count)
            if other_count != count and any((own - other_id) % divisor == 0 for own in own_ids):
                with _hold_lock(lock_path, conflict_message, exclusive=False):
                    pass
        yield


def _list_shard_locks(path: Path) -> list[tuple[Path, int, int]]:
    """Return the path, shard id and shard count of each shard lock file of the database `path`."""
    return [
        (lock_path, int(match[1]), int(match[2]))
        for lock_path in path.parent.iterdir()
        if lock_path.name.startswith(path.name)
        and (match := _SHARD_SUFFIX_PATTERN.fullmatch(lock_path.name, len(path.name)))
    ]


@contextmanager
def _hold_lock(lock_path: Path, conflict_message: str, *, exclusive: bool) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            # Closing any descriptor of an existing file would release this process's locks on it.
            if not lock_path.exists():
                lock_path.parent.mkdir(parents=True, exist_ok=True)
                lock_path.touch(mode=0o600)
                copy_owner(lock_path.parent, lock_path)
            connection = stack.enter_context(closing(apsw.Connection(str(lock_path))))
            connection.set_busy_timeout(_TIMEOUT_MILLISECONDS)
            connection.pragma("journal_mode", "OFF")
            connection.execute(
                "BEGIN EXCLUSIVE" if exclusive else "BEGIN; SELECT * FROM sqlite_schema"
            ).fetchall()
        except apsw.BusyError:
            raise StorageError(conflict_message) from None
        except (OSError, apsw.Error) as error:
            raise StorageError(
                f"{lock_path} cannot be locked ({error}). Check who owns it and its directory."
            ) from error
        yield
