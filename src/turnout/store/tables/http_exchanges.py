"""The `http_exchanges` table: each HTTP request that a script made, with its response."""

from collections.abc import Iterable
from typing import NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.sql import insert_into


class ExchangeRow(NamedTuple):
    run_id: str
    visit: int
    number: int
    summary: str
    request_body: str
    response_body: str


def insert(db: Database, rows: Iterable[ExchangeRow]) -> None:
    db.execute_many(insert_into("http_exchanges", ExchangeRow._fields) + " ON CONFLICT DO NOTHING", list(rows))


def of_run(db: Database, run_id: str, *, bodies: bool) -> list[Row]:
    """The run's exchanges, by visit and then in the order in which they began."""
    columns = "*" if bodies else "visit, number, summary"
    return db.rows(f"SELECT {columns} FROM http_exchanges WHERE run_id = ? ORDER BY visit, number", [run_id])


def find(db: Database, run_id: str, visit: int, number: int) -> Row | None:
    return db.row("SELECT * FROM http_exchanges WHERE run_id = ? AND visit = ? AND number = ?", [run_id, visit, number])


def delete(db: Database, run_ids: Iterable[str]) -> None:
    db.execute_many("DELETE FROM http_exchanges WHERE run_id = ?", [[run_id] for run_id in run_ids])


def total_length(db: Database, run_id: str) -> int:
    """The number of characters in the run's exchanges, which is close to their size in bytes."""
    length = "length(summary) + length(request_body) + length(response_body)"
    return int(db.rows(f"SELECT COALESCE(SUM({length}), 0) FROM http_exchanges WHERE run_id = ?", [run_id])[0][0])
