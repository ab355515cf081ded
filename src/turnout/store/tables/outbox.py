"""The `outbox` table: the questions and failures that people have yet to be told of, or reminded of."""

from typing import Literal, NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.sql import insert_into

_WITH_RUN = """
    SELECT outbox.*, runs.status AS run_status, folder
    FROM outbox JOIN runs ON runs.id = run_id JOIN workflows ON key = runs.workflow_key"""


class OutboxKey(NamedTuple):
    """What one row is about. The migration describes the columns."""

    kind: Literal["question", "batch", "failure"]
    run_id: str
    workflow_key: str
    topic: str


def add(db: Database, key: OutboxKey, at: float) -> None:
    """Queue a piece of news. A batch's row collects all of its questions, and keeps the time that it is due."""
    sql = f"""
        {insert_into("outbox", ["id", *key._fields, "queued_at", "due_at"])} ON CONFLICT (id) DO UPDATE SET
        version = outbox.version + 1, queued_at = COALESCE(outbox.queued_at, excluded.queued_at),
        due_at = CASE WHEN outbox.queued_at IS NULL THEN excluded.due_at ELSE outbox.due_at END"""
    db.execute(sql, ["/".join(key), *key, at, at])


def make_due(db: Database, run_id: str, at: float) -> None:
    """Have a run's news that is being held back looked at again."""
    sql = "UPDATE outbox SET due_at = ? WHERE run_id = ? AND queued_at IS NOT NULL"
    db.execute(sql, [at, run_id])


def due(db: Database, at: float) -> list[Row]:
    """The rows that are due, oldest first, each with its run's `run_status` and `folder`."""
    return db.rows(f"{_WITH_RUN} WHERE due_at <= ? ORDER BY due_at", [at])


def due_of_run(db: Database, run_id: str, at: float) -> list[Row]:
    return db.rows(f"{_WITH_RUN} WHERE run_id = ? AND due_at <= ? ORDER BY due_at", [run_id, at])


def find_if_due(db: Database, id: str, at: float) -> Row | None:
    return db.row(f"{_WITH_RUN} WHERE outbox.id = ? AND due_at <= ?", [id, at])


def postpone(db: Database, row: Row, due_at: float) -> None:
    """Hold the row's news back, unless it has been made due again since it was read."""
    db.execute("UPDATE outbox SET due_at = ? WHERE id = ? AND due_at = ?", [due_at, row["id"], row["due_at"]])


def mark_announced(db: Database, row: Row, at: float, reminders: int, remind_at: float | None) -> None:
    """Count a message. If more news has come since the row was read, the row stays due."""
    count = "UPDATE outbox SET announcements = ?, reminders = ?, queued_at = ?, due_at = ? WHERE id = ?"
    db.execute(count, [row["announcements"] + 1, reminders, at, at, row["id"]])
    mark_idle(db, row, remind_at)


def mark_idle(db: Database, row: Row, remind_at: float | None = None) -> None:
    """Record that the row has no news, unless more has come since it was read."""
    sql = "UPDATE outbox SET queued_at = NULL, due_at = ? WHERE id = ? AND version = ?"
    db.execute(sql, [remind_at, row["id"], row["version"]])


def delete(db: Database, row: Row) -> None:
    db.execute("DELETE FROM outbox WHERE id = ?", [row["id"]])


def delete_of_run(db: Database, run_id: str) -> None:
    db.execute("DELETE FROM outbox WHERE run_id = ?", [run_id])


def delete_failures(db: Database, run_id: str) -> None:
    db.execute("DELETE FROM outbox WHERE run_id = ? AND kind = 'failure'", [run_id])
