"""The `inbox` table: messages that a run's owner has yet to read."""

from collections.abc import Collection

from turnout.store.database import Database, Row
from turnout.store.tables.sql import insert_into, placeholders

CANCEL = "cancel"
WAKE = "wake"
RETRY = "retry"
CHECK_BUDGET = "check-budget"
"""The keys of requests to cancel, to end a wait early, to retry a failed child, and to look at the budget again.

An answer has its question's id.
"""
REQUESTS = (CANCEL, WAKE, RETRY, CHECK_BUDGET)

_INSERT = insert_into("inbox", ("run_id", "key", "body")) + " ON CONFLICT DO NOTHING"


def insert(db: Database, run_id: str, key: str, body: str = "{}") -> bool:
    """Store a message. Returns False if the run already has one with this key."""
    return db.execute(_INSERT, [run_id, key, body]) == 1


def of_runs(db: Database, run_ids: Collection[str]) -> list[Row]:
    return db.rows(f"SELECT run_id, key, body FROM inbox WHERE run_id IN ({placeholders(run_ids)})", list(run_ids))


def has(db: Database, run_id: str, key: str) -> bool:
    return db.row("SELECT 1 FROM inbox WHERE run_id = ? AND key = ?", [run_id, key]) is not None


def run_ids_with(db: Database, key: str) -> list[str]:
    return [row["run_id"] for row in db.rows("SELECT run_id FROM inbox WHERE key = ?", [key])]


def delete(db: Database, run_id: str, key: str) -> None:
    db.execute("DELETE FROM inbox WHERE run_id = ? AND key = ?", [run_id, key])


def clear(db: Database, run_id: str) -> None:
    db.execute("DELETE FROM inbox WHERE run_id = ?", [run_id])
