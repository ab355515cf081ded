"""The database on a PostgreSQL server, which several machines can share."""

import re
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import TypeVar
from zlib import crc32

import psycopg
from psycopg.conninfo import conninfo_to_dict

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, StorageError
from turnout.store.database import Database, Row, Values
from turnout.store.postgres_pool import Connection, borrow, open_pool

T = TypeVar("T")

# Advisory locks, which end with the transaction. Locks with one key never collide with locks with two.
_KEY = crc32(b"turnout") >> 1
_EXCLUSIVE = f"BEGIN; SELECT pg_advisory_xact_lock({_KEY})"
_FOR_WORKFLOW = f"BEGIN; SELECT pg_advisory_xact_lock_shared({_KEY}), pg_advisory_xact_lock({_KEY}, {{}})"
_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0"

_COLUMNS = """
    SELECT table_name::text, array_agg(column_name::text ORDER BY ordinal_position)
    FROM information_schema.columns WHERE table_schema = current_schema() GROUP BY table_name"""


class _ThreadState(threading.local):
    connection: Connection | None = None
    """The connection of the thread's open transaction, if it has one."""


class Postgres(Database):
    """A PostgreSQL database. Callers wait out a restart of the server.

    A read that loses its connection is tried again. A write fails instead, because it may have taken effect.
    """

    def __init__(self, url: str) -> None:
        self.name = _display_name(url)
        self._thread = _ThreadState()
        try:
            self._pool = open_pool(url)
        except psycopg.Error as error:
            raise self._explain(error) from error
        weakref.finalize(self, self._pool.close)
        with self.transaction():
            self._migrate()

    def rows(self, sql: str, values: Values = ()) -> list[Row]:
        def fetch(connection: Connection) -> list[Row]:
            cursor = connection.execute(_number_placeholders(sql), values)
            return cursor.fetchall() if cursor.rownumber is not None else []

        return self._with_connection(fetch, repeatable=sql.lstrip().startswith("SELECT"))

    def execute(self, sql: str, values: Values = ()) -> int:
        return self._with_connection(lambda connection: connection.execute(_number_placeholders(sql), values).rowcount)

    def execute_many(self, sql: str, batch: Iterable[Values]) -> int:
        def send(connection: Connection) -> int:
            cursor = connection.cursor()
            cursor.executemany(_number_placeholders(sql), rows)
            return cursor.rowcount

        return self._with_connection(send) if (rows := list(batch)) else 0

    def transaction(self, workflow_key: str | None = None) -> AbstractContextManager[None]:
        return self._transaction(
            _FOR_WORKFLOW.format(crc32(workflow_key.encode()) >> 1) if workflow_key else _EXCLUSIVE
        )

    def unsynced_transaction(self) -> AbstractContextManager[None]:
        return self._transaction(f"{_EXCLUSIVE}; SET LOCAL synchronous_commit = off")

    def read_snapshot(self) -> AbstractContextManager[None]:
        return self._transaction(_SNAPSHOT)

    def tables(self) -> dict[str, list[str]]:
        return {row[0]: row[1] for row in self.rows(_COLUMNS)}

    def close(self) -> None:
        self._pool.close()

    def _define(self, statement: str) -> None:
        """Make text columns sort by their bytes, as in SQLite, whatever the server's locale."""
        self.rows(re.sub(r"\bTEXT\b", 'TEXT COLLATE "C"', statement))

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        if self._thread.connection:  # migrating, within the transaction that keeps other processes out
            yield
            return
        try:
            with borrow(self._pool) as connection:
                self._thread.connection = connection
                try:
                    connection.execute(begin, prepare=False)
                    yield
                    connection.commit()
                finally:
                    self._thread.connection = None
                    with suppress(psycopg.Error):
                        connection.rollback()
        except psycopg.Error as error:
            raise self._explain(error) from error

    def _with_connection(self, work: Callable[[Connection], T], *, repeatable: bool = False) -> T:
        try:
            if self._thread.connection:
                return work(self._thread.connection)
            with borrow(self._pool) as connection:
                try:
                    return work(connection)
                except psycopg.OperationalError:
                    if not (repeatable and connection.broken):
                        raise
        except psycopg.Error as error:
            raise self._explain(error) from error
        return self._with_connection(work)

    def _explain(self, error: psycopg.Error) -> StorageError:
        reason = str(error).partition("\n")[0].rstrip(".")  # later lines can quote a row
        remedy = "Check the server, and TURNOUT_DATABASE_URL."
        return StorageError(
            ErrorCode.STORAGE, f"{self.name}: {reason}. {remedy} A run that this stopped can be resumed."
        )


def _display_name(url: str) -> str:
    """The URL without its password. The parser's errors are not shown, because they can quote the password."""
    with suppress(psycopg.Error):
        if url.startswith(("postgresql://", "postgres://")):
            parts = conninfo_to_dict(url)
            return f"postgresql://{parts.get('host', '')}:{parts.get('port', 5432)}/{parts.get('dbname', '')}"
    raise Refusal(
        ErrorCode.BAD_DATABASE, "TURNOUT_DATABASE_URL must look like postgresql://user:password@host:5432/turnout"
    )


@lru_cache(maxsize=1024)
def _number_placeholders(sql: str) -> str:
    """Each `?` that is not in quotes becomes $1, $2 and so on."""
    numbers = count(1)
    return re.sub(r"'[^']*'|\?", lambda found: f"${next(numbers)}" if found[0] == "?" else found[0], sql)
