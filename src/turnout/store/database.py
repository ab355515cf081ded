"""Turnout's database: plain SQL with `?` for values, durable commits and numbered migrations."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal

MIGRATIONS = Path(__file__).with_name("migrations")

Values = Sequence[Any]


class Row(Protocol):
    """One row of a result, whose values can be read by column name or by position."""

    def keys(self) -> list[str]: ...
    def __getitem__(self, key: str | int | slice, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...


class Database(ABC):
    """A SQLite or PostgreSQL database. It is safe to share between threads, and every error is a StorageError."""

    name: str
    """Where it is, for messages."""

    @abstractmethod
    def rows(self, sql: str, values: Values = ()) -> list[Row]: ...

    def row(self, sql: str, values: Values = ()) -> Row | None:
        rows = self.rows(sql, values)
        return rows[0] if rows else None

    def execute(self, sql: str, values: Values = ()) -> int:
        """Run one statement, and return how many rows it changed."""
        return self.execute_many(sql, [values])

    @abstractmethod
    def execute_many(self, sql: str, batch: Iterable[Values]) -> int: ...

    @abstractmethod
    def transaction(self, workflow_key: str | None = None) -> AbstractContextManager[None]:
        """A transaction that is on disk once the block ends. Never await inside it: tasks share the connection.

        Transactions run one at a time, except that those which name different workflows may run together.
        """

    @abstractmethod
    def unsynced_transaction(self) -> AbstractContextManager[None]:
        """A transaction that does not wait for the disk. A power cut can undo it until a later one is synced."""

    @abstractmethod
    def read_snapshot(self) -> AbstractContextManager[None]:
        """A block in which every read sees the same state, without blocking writers."""

    @abstractmethod
    def tables(self) -> dict[str, list[str]]:
        """The columns of each table."""

    @abstractmethod
    def close(self) -> None:
        """Close every connection. No thread may be using the database, now or afterwards."""

    def _migrate(self) -> None:
        """Apply the migrations that are missing. The caller holds a lock that keeps other processes out."""
        self._define("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)")
        applied = {row["name"] for row in self.rows("SELECT name FROM migrations")}
        known = {path.stem: path for path in MIGRATIONS.glob("*.sql")}
        if applied - known.keys():
            raise Refusal(ErrorCode.NEWER_DATABASE, f"{self.name} was written by a newer release. Upgrade Turnout.")
        if pending := sorted(known.keys() - applied):
            with self.transaction():
                for name in pending:
                    for statement in known[name].read_text("utf-8").split(";\n"):
                        self._define(statement)
                    self.execute("INSERT INTO migrations (name) VALUES (?)", [name])

    def _define(self, statement: str) -> None:
        self.rows(statement)
