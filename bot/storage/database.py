"""Opens, validates and migrates the database, and runs its queries off the event loop."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import (
    AsyncIterator,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Concatenate, cast

import aiosqlite
import apsw

from bot.errors import NoDatabaseError, StorageError
from bot.storage import files
from bot.storage.keys import build_uri, describe_key_error
from bot.storage.locks import lock_database
from bot.storage.migrations import FILE_SIGNATURE, MIGRATIONS
from bot.storage.migrator import migrate_database
from bot.storage.replacement import Replacement, ReplacementDetector

type Parameters = Sequence[Any] | Mapping[str, Any]
type Row = tuple[Any, ...]

LOCK_TIMEOUT_SECONDS = 10.0

_RESTORE_HINT = "Restore a backup with `mynah restore`, or move the file aside to start afresh."
_NOT_WRITABLE = "cannot be written. Check DATABASE_PATH, and who owns the file and its directory."
_MESSAGES_BY_ERROR_CODE = {
    apsw.SQLITE_FULL: "cannot grow because the disk is full. Free some space, then try again.",
    apsw.SQLITE_IOERR: "cannot be read or written. Check the disk and its free space.",
    apsw.SQLITE_BUSY: "is locked by another program. Close that program, or try again later.",
    apsw.SQLITE_CORRUPT: f"is corrupt. {_RESTORE_HINT}",
    apsw.SQLITE_NOTADB: f"is corrupt, or is not a database. {_RESTORE_HINT}",
    apsw.SQLITE_READONLY: _NOT_WRITABLE,
    apsw.SQLITE_CANTOPEN: _NOT_WRITABLE,
}


@contextmanager
def translate_sqlite_errors(subject: str = "The database") -> Iterator[None]:
    """Raise errors that the operator can fix as a StorageError that begins with `subject`."""
    try:
        yield
    except apsw.Error as error:
        message = _MESSAGES_BY_ERROR_CODE.get(getattr(error, "result", 0))
        if message is None:
            raise
        raise StorageError(f"{subject} {message}") from error


class _Worker(aiosqlite.Connection):
    """aiosqlite's thread and queue, around an APSW connection instead of a `sqlite3` one."""

    def __init__(self, connector: Callable[[], apsw.Connection]) -> None:
        super().__init__(cast(Any, connector), iter_chunk_size=64)

    async def call_function(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return await self._execute(function, self._conn, *args, **kwargs)  # type: ignore[no-untyped-call]


class _InlineWorker:
    """Takes the place of `_Worker` for code that is already on the worker thread."""

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection

    async def call_function(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return function(self._connection, *args, **kwargs)

    async def interrupt(self) -> None:
        self._connection.interrupt()


class Connection:
    """An SQLite connection. Each method makes one round trip to its worker thread."""

    def __init__(self, worker: _Worker | _InlineWorker) -> None:
        self._worker = worker

    async def run[**P, T](
        self,
        function: Callable[Concatenate[apsw.Connection, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Call `function` on the worker thread, with the APSW connection as its first argument."""
        with translate_sqlite_errors():
            return cast(T, await self._worker.call_function(function, *args, **kwargs))

    async def run_queries[**P, T](
        self,
        function: Callable[Concatenate[Connection, P], Coroutine[Any, Any, T]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Run all of `function` on the worker thread, so that its queries share one round trip.

        It must await nothing but the connection that it is passed as its first argument.
        """

        def run_to_completion(connection: apsw.Connection) -> T:
            coroutine = function(Connection(_InlineWorker(connection)), *args, **kwargs)
            try:
                coroutine.send(None)
            except StopIteration as stop:
                return cast(T, stop.value)
            coroutine.close()
            raise RuntimeError(f"{function!r} awaited something other than its connection")

        return await self.run(run_to_completion)

    async def fetch_all(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        return await self.run(_fetch_all, sql, parameters)

    async def fetch_grouped(
        self, sql: str, parameters: Parameters = ()
    ) -> defaultdict[Any, list[Row]]:
        """Group the rows by their first column, which is omitted from the grouped rows."""
        groups = defaultdict(list)
        for row in await self.fetch_all(sql, parameters):
            groups[row[0]].append(row[1:])
        return groups

    async def fetch_column(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        """Return the first column of every row."""
        return [row[0] for row in await self.fetch_all(sql, parameters)]

    async def fetch_value(self, sql: str, parameters: Parameters = ()) -> Any:
        """Return the first column of the first row, or None if there are no rows."""
        rows = await self.fetch_all(sql, parameters)
        return rows[0][0] if rows else None

    async def execute(self, sql: str, parameters: Parameters = ()) -> int:
        """Execute one or more statements. Return the number of rows that the last one changed."""
        return await self.run(_execute, sql, parameters)

    async def execute_many(self, sql: str, parameters: Iterable[Parameters]) -> int:
        """Execute `sql` once for each item of `parameters`. Return the number of rows changed."""
        return await self.run(_execute_many, sql, parameters)

    async def rollback(self) -> None:
        """Roll back the open transaction, if there is one."""
        await self.run(
            lambda connection: connection.in_transaction and _execute(connection, "ROLLBACK")
        )

    async def interrupt(self) -> None:
        """Abort the running statement."""
        await self._worker.interrupt()


def _fetch_all(connection: apsw.Connection, sql: str, parameters: Any) -> list[Row]:
    return connection.execute(sql, parameters).fetchall()


def _execute(connection: apsw.Connection, sql: str, parameters: Any = ()) -> int:
    initial_count = connection.total_changes()
    connection.execute(sql, parameters).fetchall()
    # After a statement such as BEGIN, changes() still reports an earlier statement.
    return connection.changes() if connection.total_changes() != initial_count else 0


def _execute_many(connection: apsw.Connection, sql: str, parameters: Iterable[Any]) -> int:
    changed_count = 0

    def count_changes() -> Iterator[Any]:
        # total_changes() would include the rows that triggers change.
        nonlocal changed_count
        for bindings in parameters:
            yield bindings
            changed_count += connection.changes()

    connection.executemany(sql, count_changes()).fetchall()
    return changed_count


class Database:
    """One write connection and two read connections, so that a blocked write delays no read."""

    def __init__(
        self, path: Path, reader: Connection, bulk_reader: Connection, writer: Connection
    ) -> None:
        self.path = path
        self.reader = reader
        self.bulk_reader = bulk_reader  # For full-channel scans, which would delay short queries.
        self._writer = writer
        self._write_lock = asyncio.Lock()
        self._replacement_detector = ReplacementDetector(path)

    def require_same_file(self) -> None:
        """Raise StorageError if the file at `path` is no longer the one that is open."""
        if self._replacement_detector.detect_replacement():
            raise StorageError(
                "The database file was replaced or removed while Mynah was running."
                " Start Mynah again. To restore a backup, stop it and use `mynah restore`."
            )

    async def detach_wal_if_replaced(self) -> None:
        """Keep SQLite from applying this database's WAL to a file that has replaced it."""
        match self._replacement_detector.detect_replacement():
            case Replacement.MOVED:  # The checkpoint writes to the open file, wherever that is now.
                await self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            case Replacement.OVERWRITTEN:
                for db in (self.reader, self.bulk_reader, self._writer):
                    await db.run(apsw.Connection.config, apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
                files.remove_wal_files(self.path)

    @asynccontextmanager
    async def acquire_writer(self) -> AsyncIterator[Connection]:
        """Lock the write connection, for statements that cannot run in a transaction."""
        async with self._write_lock:
            self.require_same_file()
            yield self._writer

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        """Run a write transaction, which rolls back on any exception or cancellation."""
        async with self.acquire_writer() as db:
            try:
                await db.execute("BEGIN IMMEDIATE")
                yield db
                self.require_same_file()
                await db.execute("COMMIT")
            except BaseException:
                await asyncio.shield(db.rollback())
                raise


@asynccontextmanager
async def connect(
    path: Path, key: str | None = None, *, preserve_files: bool = False
) -> AsyncIterator[Connection]:
    """Open an autocommit connection to `path`. Every connection is created here.

    With `preserve_files`, the database must exist, and opening and closing the connection leaves
    it and its write-ahead log (WAL) unchanged.
    """
    with translate_sqlite_errors():
        async with _Worker(lambda: _open_connection(path, key, preserve_files)) as worker:
            yield Connection(cast(_Worker, worker))


def _open_connection(path: Path, key: str | None, preserve_files: bool) -> apsw.Connection:
    uri = build_uri(path, key, _choose_preserving_mode(path) if preserve_files else "rwc")
    flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE | apsw.SQLITE_OPEN_URI
    connection = apsw.Connection(uri, flags)
    connection.set_busy_timeout(int(LOCK_TIMEOUT_SECONDS * 1000))
    # The default keeps a large sort or a VACUUM's copy in memory. SQLite3 Multiple Ciphers
    # encrypts each temporary file with a random key.
    connection.pragma("temp_store", "FILE")
    # VACUUM INTO needs this too, or its copy keeps rows in the root page that they moved out of.
    connection.pragma("secure_delete", "ON")
    return connection


def _choose_preserving_mode(path: Path) -> str:
    # A read-write connection checkpoints the WAL that a crash left, and a read-only connection
    # creates an empty WAL if there is none. Choose the mode that has no side effect.
    # Only a read-write connection can roll back the journal of an interrupted mode change.
    path = path.resolve()
    has_wal, has_journal = (Path(f"{path}-{suffix}").exists() for suffix in ("wal", "journal"))
    return "ro" if has_wal and not has_journal else "rw"


@asynccontextmanager
async def open_database(
    path: Path, *, key: str | None = None, create: bool = True
) -> AsyncIterator[Database]:
    """Open and migrate the database at `path`. If it is missing, create it only if `create`.

    A wrong `key`, or a database of another program or of a newer release, raises StorageError and
    modifies nothing.
    """
    if not create and not os.access(path, os.F_OK):
        raise make_no_database_error(path)
    require_writable(path)
    async with AsyncExitStack() as stack:
        stack.enter_context(lock_database(path))
        files.remove_staging_directory(path)
        _ensure_file(path)
        try:
            async with connect(path, key, preserve_files=True) as db:
                await _check_key(db, path, key)
            writer = await _open_configured_connection(path, key, stack)
            version = await read_format_version(writer)
            await _enable_wal(writer)
            # An import writes to the fingerprint index in random order, so it needs a larger cache.
            await writer.execute("PRAGMA cache_size = -8000")
            reader = await _open_configured_connection(path, key, stack)
            bulk_reader = await _open_configured_connection(path, key, stack)
            database = Database(path, reader, bulk_reader, writer)
            await migrate_database(database, version)
            # Statement journals would otherwise spill to a file, which triples an import's writes.
            # This comes after the migration, whose VACUUM would hold the database in memory.
            await writer.execute("PRAGMA temp_store = MEMORY")
        except StorageError as error:
            raise StorageError(f"{path}: {error}") from error
        stack.push_async_callback(database.detach_wal_if_replaced)
        yield database


async def _check_key(db: Connection, path: Path, key: str | None) -> None:
    """Read the first page, which raises StorageError if `key` is wrong or missing."""
    try:
        await db.execute("PRAGMA schema_version")
    except StorageError as error:
        if isinstance(error.__cause__, apsw.NotADBError | apsw.CorruptError) and (
            message := describe_key_error(path, key)
        ):
            raise StorageError(message) from error
        raise


@asynccontextmanager
async def open_validated(path: Path, key: str | None) -> AsyncIterator[Connection]:
    """Open an existing database for reading, without migrating or modifying it.

    Raise StorageError if `key` is wrong, or the database is corrupt, or belongs to another program
    or a newer release.
    """
    try:
        async with connect(path, key, preserve_files=True) as db:
            try:
                await _check_key(db, path, key)
                await read_format_version(db)
                if await db.fetch_value("PRAGMA quick_check(1)") != "ok":
                    raise StorageError(f"The database is corrupt. {_RESTORE_HINT}")
                yield db
            except asyncio.CancelledError:
                # Closing waits for the running statement, which is slow on a large file.
                await db.interrupt()
                raise
    except (StorageError, apsw.Error) as error:
        raise StorageError(f"{path}: {error}") from error


async def validate_database(path: Path, key: str | None) -> None:
    """Raise StorageError unless `path` is writable and is either missing or a valid database."""
    require_writable(path)
    if is_database_present(path):
        async with open_validated(path, key):
            pass


def is_database_present(path: Path) -> bool:
    """Return False for an empty file too, because SQLite treats it as a new database."""
    try:
        return path.is_file() and path.stat().st_size > 0
    except OSError:
        return False


def find_existing_ancestor(path: Path) -> Path:
    """Return the nearest ancestor of `path` that exists."""
    return next(parent for parent in path.absolute().parents if os.access(parent, os.F_OK))


def require_writable(path: Path) -> None:
    """Raise StorageError unless the database at `path` can be created or written.

    SQLite opens a read-only file without an error, and fails only at the first write.
    """
    directory = find_existing_ancestor(path)
    is_writable = directory.is_dir() and os.access(directory, os.W_OK | os.X_OK)
    if is_writable and path.exists():
        is_writable = path.is_file() and os.access(path, os.R_OK | os.W_OK)
    if not is_writable:
        raise StorageError(f"{path}: The database {_NOT_WRITABLE}")


def make_no_database_error(path: Path) -> NoDatabaseError:
    return NoDatabaseError(
        f"There is no database at {path}. Set DATABASE_PATH, or go to the bot's directory."
    )


async def read_format_version(db: Connection) -> int:
    """Return the number of migrations applied, which is 0 for a new database.

    Raise StorageError if the database belongs to another program or a newer release.
    """
    [(signature, version, schema_object_count)] = await db.fetch_all(
        "SELECT *, (SELECT count(*) FROM sqlite_schema)"
        " FROM pragma_application_id, pragma_user_version"
    )
    if signature != FILE_SIGNATURE and (signature or version or schema_object_count):
        raise StorageError(
            "The database belongs to another program. Point DATABASE_PATH at a different file."
        )
    if version > len(MIGRATIONS):
        raise StorageError(
            "The database was written by a newer release of Mynah."
            " Upgrade Mynah, or restore an older backup."
        )
    return int(version)


def _ensure_file(path: Path) -> None:
    try:
        if not path.exists():
            # SQLite creates the WAL and shared-memory files with this file's mode.
            path.touch(mode=0o600)
    except OSError as error:
        raise StorageError(f"{path}: The database {_NOT_WRITABLE} ({error.strerror})") from error


async def _open_configured_connection(
    path: Path, key: str | None, stack: AsyncExitStack
) -> Connection:
    db = await stack.enter_async_context(connect(path, key))
    await db.execute("PRAGMA synchronous = NORMAL;PRAGMA journal_size_limit = 16777216")
    return db


async def _enable_wal(db: Connection) -> None:
    # If two processes enable WAL on a new file concurrently, one gets SQLITE_BUSY immediately,
    # regardless of the busy timeout.
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            await db.execute("PRAGMA journal_mode = WAL")
            return
        except StorageError as error:
            if not isinstance(error.__cause__, apsw.BusyError) or time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.01)
