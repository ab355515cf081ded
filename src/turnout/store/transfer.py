"""Moving all of a home's records from SQLite into PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store.database import Database
from turnout.store.home import URL_VARIABLE, Home
from turnout.store.sqlite import Sqlite
from turnout.store.tables.sql import insert_into

BATCH_SIZE = 500


def move_records(home: Home) -> tuple[dict[str, int], Path]:
    """Move every row in one transaction. Returns each table's row count, and the SQLite file's new path."""
    if not home.database_url:
        raise Refusal(
            ErrorCode.BAD_DATABASE, f"Set {URL_VARIABLE} to the empty PostgreSQL database that is to get the records."
        )
    if not home.sqlite_file.exists():
        raise Refusal(ErrorCode.NOTHING_TO_MOVE, f"There is no {home.sqlite_file}, so there is nothing to move.")
    target = home.connect()
    Sqlite(home.sqlite_file).close()  # which brings it up to the same migration
    with _exclusive_connection(home.sqlite_file) as source:
        with target.transaction():
            tables = {name: columns for name, columns in target.tables().items() if name != "migrations"}
            if any(target.row(f"SELECT 1 FROM {name} LIMIT 1") for name in tables):
                raise Refusal(
                    ErrorCode.DATABASE_IN_USE,
                    f"{target.name} holds records already. Give an empty one. If they are this home's, from a move "
                    f"that was cut off, remove {home.sqlite_file}.",
                )
            counts = {name: _copy(source, target, name, columns) for name, columns in tables.items()}
            home.pair_with(target)
        return counts, home.sqlite_file.rename(home.sqlite_file.with_suffix(".moved.sqlite"))


@contextmanager
def _exclusive_connection(path: Path) -> Iterator[sqlite3.Connection]:
    """Connect, or refuse if anything else has the file open. SQLite leaves WAL mode only if nothing has."""
    with closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as connection:
        try:
            connection.executescript("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise Refusal(
                ErrorCode.HOME_IN_USE, f"{path} is in use. Stop every server and run, and try again."
            ) from None
        yield connection


def _copy(source: sqlite3.Connection, target: Database, table: str, columns: list[str]) -> int:
    names, copied = [f'"{column}"' for column in columns], 0
    rows = source.execute(f"SELECT {', '.join(names)} FROM {table}")
    while batch := rows.fetchmany(BATCH_SIZE):
        copied += target.execute_many(insert_into(table, names), batch)
    return copied
