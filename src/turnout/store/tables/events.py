"""The `events` table: every run's journal. Rows are appended, and deleted only when their run is pruned."""

from collections.abc import Iterable
from typing import NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.sql import insert_into


class EventRow(NamedTuple):
    run_id: str
    seq: int
    at: float
    kind: str
    body: str


_INSERT = insert_into("events", EventRow._fields)


def append(db: Database, events: Iterable[EventRow]) -> None:
    db.execute_many(_INSERT, events)


def after(db: Database, run_id: str, seq: int = -1) -> list[Row]:
    """The run's events that follow `seq`, in order."""
    return db.rows("SELECT seq, at, kind, body FROM events WHERE run_id = ? AND seq > ? ORDER BY seq", [run_id, seq])


def first(db: Database, run_id: str) -> Row | None:
    return db.row("SELECT kind, body FROM events WHERE run_id = ? AND seq = 0", [run_id])


def count(db: Database, run_id: str) -> int:
    return int(db.rows("SELECT count(*) FROM events WHERE run_id = ?", [run_id])[0][0])


def any_after(db: Database, run_id: str, seq: int) -> bool:
    return db.row("SELECT 1 FROM events WHERE run_id = ? AND seq > ? LIMIT 1", [run_id, seq]) is not None


def last_seq(db: Database, run_id: str, epoch: int) -> int | None:
    """The number of the run's last stored event, or None if the run is not stored with this epoch."""
    sql = "SELECT MAX(seq) FROM events JOIN runs ON id = run_id WHERE id = ? AND epoch = ?"
    seq: int | None = db.rows(sql, [run_id, epoch])[0][0]
    return seq


def last_ending_seq(db: Database, run_id: str, until: float) -> int | None:
    """The number of the run's last `RunEnded` event up to a time. A resumed run can have several."""
    sql = "SELECT MAX(seq) FROM events WHERE run_id = ? AND kind = 'RunEnded' AND at <= ?"
    seq: int | None = db.rows(sql, [run_id, until])[0][0]
    return seq


def total_length(db: Database, run_id: str) -> int:
    """The number of characters in the run's events, which is close to their size in bytes."""
    return int(db.rows("SELECT COALESCE(SUM(length(body)), 0) FROM events WHERE run_id = ?", [run_id])[0][0])


def delete_of_runs(db: Database, run_ids: Iterable[str]) -> None:
    db.execute_many("DELETE FROM events WHERE run_id = ?", [[run_id] for run_id in run_ids])
