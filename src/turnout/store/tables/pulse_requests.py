"""The `pulse_requests` table: the workflows for which an early Pulse pass has been asked."""

import time
from pathlib import Path

from turnout.store.database import Database


def add(db: Database, workflow_key: str, reason: str) -> None:
    """Ask for an early pass. Requests are merged until a pass starts, and the first reason is kept."""
    sql = """
        INSERT INTO pulse_requests (workflow_key, at, reason) VALUES (?, ?, ?)
        ON CONFLICT (workflow_key) DO UPDATE SET at = excluded.at, pass_queued = 0"""
    db.execute(sql, [workflow_key, time.time(), reason])


def pending_reason(db: Database, workflow_key: str) -> str | None:
    """The reason of the request that no pass has consumed yet, if there is one."""
    row = db.row("SELECT reason FROM pulse_requests WHERE workflow_key = ?", [workflow_key])
    return row["reason"] if row else None


def is_unanswered(db: Database, workflow_key: str) -> bool:
    """Whether there is a request for which no pass has been queued."""
    return db.row("SELECT 1 FROM pulse_requests WHERE workflow_key = ? AND pass_queued = 0", [workflow_key]) is not None


def unanswered(db: Database) -> list[tuple[str, Path]]:
    """The key and folder of each workflow that has a request for which no pass has been queued."""
    rows = db.rows("SELECT key, folder FROM pulse_requests JOIN workflows ON key = workflow_key WHERE pass_queued = 0")
    return [(row["key"], Path(row["folder"])) for row in rows]


def mark_pass_queued(db: Database, workflow_key: str) -> bool:
    """Returns False if that was done already. A request gets one pass, even if that fails or is cancelled."""
    sql = "UPDATE pulse_requests SET pass_queued = 1 WHERE workflow_key = ? AND pass_queued = 0"
    return db.execute(sql, [workflow_key]) == 1


def consume(db: Database, workflow_key: str) -> str | None:
    """Delete the request as a pass starts, and return its reason."""
    row = db.row("DELETE FROM pulse_requests WHERE workflow_key = ? RETURNING reason", [workflow_key])
    return row["reason"] if row else None
