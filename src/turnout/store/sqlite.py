"""The database as one file, which is all that a single machine needs."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

from turnout.error_codes import ErrorCode
from turnout.errors import StorageError
from turnout.store.database import Database, Row, Values
from turnout.store.locks import exclusive

BUSY_TIMEOUT = 30
MAX_LOG_GROWTH = 32 * 2**20
"""The bytes by which the write-ahead log may grow before a writer waits for readers in order to empty it."""
CHECKPOINT_TIMEOUT = 1


class _Connection(sqlite3.Connection):
    """Unlike its base class, it can be weakly referenced."""


class Sqlite(Database):
    """A SQLite database, with a connection for each thread that uses it."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._local = threading.local()
        self._connections = WeakSet[_Connection]()
        self._log_floor = 0
        # SQLite does not wait its turn when two processes switch a new file to WAL together.
        with exclusive(path.with_suffix(".lock")):
            self._migrate()

    def rows(self, sql: str, values: Values = ()) -> list[Row]:
        try:
            return self._connection().execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def execute_many(self, sql: str, batch: Iterable[Values]) -> int:
        try:
            return self._connection().executemany(sql, batch).rowcount
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    @contextmanager
    def transaction(self, workflow_key: str | None = None) -> Iterator[None]:
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self.rows("COMMIT")
        except BaseException:
            self._connection().rollback()
            raise
        with suppress(OSError, sqlite3.Error):  # The commit stands, whatever becomes of this.
            self._limit_log()

    def _limit_log(self) -> None:
        """SQLite reuses its log only at a moment when nobody is reading, and a busy server may never have one."""
        log = f"{self.name}-wal"
        size = os.stat(log).st_size
        self._log_floor = min(self._log_floor, size)
        if size < self._log_floor + MAX_LOG_GROWTH:
            return
        self._log_floor = size  # A long read, such as a backup, must not hold up every later commit too.
        with closing(sqlite3.connect(self.name, timeout=CHECKPOINT_TIMEOUT)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def unsynced_transaction(self) -> Iterator[None]:
        self.rows("PRAGMA synchronous = NORMAL")
        try:
            with self.transaction():
                yield
        finally:
            self.rows("PRAGMA synchronous = FULL")

    @contextmanager
    def read_snapshot(self) -> Iterator[None]:
        self.rows("BEGIN")
        try:
            yield
        finally:
            self.rows("ROLLBACK")

    def tables(self) -> dict[str, list[str]]:
        names = [name for (name,) in self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: [row[0] for row in self.rows("SELECT name FROM pragma_table_info(?)", [name])] for name in names}

    def close(self) -> None:
        for connection in list(self._connections):
            connection.close()

    def _connection(self) -> sqlite3.Connection:
        connection: _Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            # Only `close` touches a connection from another thread.
            connection = sqlite3.connect(
                self.name, timeout=BUSY_TIMEOUT, isolation_level=None, check_same_thread=False, factory=_Connection
            )
            self._connections.add(connection)
            connection.row_factory = sqlite3.Row
            connection.executescript("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
            # In KB. Each thread has a cache of its own, and must drop it whenever another has written.
            connection.execute("PRAGMA cache_size = -400")
            self._local.connection = connection
        return connection

    def _explain(self, error: sqlite3.DatabaseError) -> StorageError:
        remedies = {
            "SQLITE_FULL": "Free some disk space.",
            "SQLITE_BUSY": f"Another program has held it for {BUSY_TIMEOUT} seconds. Close that program.",
            "SQLITE_NOTADB": "Restore the file from a backup, or set TURNOUT_HOME to another folder.",
        }
        remedy = remedies.get(getattr(error, "sqlite_errorname", ""), "Check the disk and the file's permissions.")
        return StorageError(
            ErrorCode.STORAGE, f"{self.name}: {error}. {remedy} A run that this stopped can be resumed."
        )
