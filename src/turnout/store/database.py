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
    """Values by their column's name or position."""

    def keys(self) -> list[str]: ...
    def __getitem__(self, key: str | int | slice, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...


class Database(ABC):
    """Safe to share between threads. Whatever goes wrong is a StorageError."""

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
        """All or nothing, and on disk once the block is left. Never await inside: tasks share the connection.

        Transactions take turns. Only those that name different workflows may run side by side.
        """

    @abstractmethod
    def unsynced_transaction(self) -> AbstractContextManager[None]:
        """All or nothing, but a power cut can undo it until a later transaction is on disk. It waits for no disk."""

    @abstractmethod
    def read_snapshot(self) -> AbstractContextManager[None]:
        """Every read in the block sees the same state, and no writer is held up."""

    @abstractmethod
    def tables(self) -> dict[str, list[str]]:
        """The columns of each table."""

    def _migrate(self) -> None:
        """The caller keeps other processes out."""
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
