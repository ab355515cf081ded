"""Queries of `runs` that give one run, one fact or a count."""

from turnout.store.database import Database, Row
from turnout.store.tables.runs.fragments import (
    ON_WORKER,
    SCHEDULED_AND_ACTIVE,
    UNFINALIZED,
    UNFINISHED,
    UNREVIEWED,
    WITH_WORKFLOW,
)


def find(db: Database, run_id: str) -> Row | None:
    """The run's row, with its workflow's id as `workflow`, and its `folder`."""
    return db.row(f"{WITH_WORKFLOW} WHERE runs.id = ?", [run_id])


def find_if_due(db: Database, run_id: str, now: float) -> Row | None:
    """The run's row if it has work to do: it is queued or running, its wait is over, or a question is overdue."""
    sql = """
        SELECT * FROM runs WHERE id = ? AND (
            status IN ('queued', 'running') OR (status = 'waiting' AND wakes_at <= ?)
            OR EXISTS (SELECT 1 FROM questions WHERE run_id = runs.id AND open = 1 AND deadline <= ?)
        )"""
    return db.row(sql, [run_id, now, now])


def is_on_worker(db: Database, run_id: str) -> bool:
    return _exists(db, f"id = ? AND {ON_WORKER}", run_id)


def is_unfinalized(db: Database, run_id: str) -> bool:
    """Whether it is a scheduled run that has changed since the finalizer last handled it."""
    return _exists(db, f"id = ? AND {UNFINALIZED}", run_id)


def has_active_scheduled(db: Database, workflow_key: str, kind: str) -> bool:
    """Whether a scheduled run of this kind is queued or running."""
    return _exists(db, f"{SCHEDULED_AND_ACTIVE} AND workflow_key = ? AND kind = ?", workflow_key, kind)


def any_routed_after(db: Database, workflow_key: str, after: float) -> bool:
    """Whether a run that was created after this time has taken a route."""
    routed = "workflow_key = ? AND kind = 'run' AND created_at > ? AND route_id IS NOT NULL"
    return _exists(db, routed, workflow_key, after)


def uses_revision(db: Database, revision: str) -> bool:
    """Whether any run that has not been pruned is pinned to the revision."""
    return _exists(db, "pruned = 0 AND revision = ?", revision)


def oldest_queued_at(db: Database) -> float | None:
    """When the run that has been queued for longest was queued."""
    at: float | None = db.rows(f"SELECT MIN(updated_at) FROM runs WHERE {UNFINISHED} AND status = 'queued'")[0][0]
    return at


def count(db: Database) -> int:
    return int(db.rows("SELECT count(*) FROM runs")[0][0])


def count_created_after(db: Database, workflow_key: str, kind: str, after: float, limit: int) -> int:
    """How many runs were created after this time. Counting stops at `limit`."""
    sql = "SELECT 1 FROM runs WHERE workflow_key = ? AND kind = ? AND created_at > ? LIMIT ?"
    return len(db.rows(sql, [workflow_key, kind, after, limit]))


def count_unreviewed(db: Database, workflow_key: str) -> int:
    sql = f"SELECT count(*) FROM runs WHERE kind = 'run' AND {UNREVIEWED} AND workflow_key = ?"
    return int(db.rows(sql, [workflow_key])[0][0])


def count_by_status(db: Database) -> dict[tuple[str, str, str], int]:
    """The number of runs, by workflow id, kind and status."""
    sql = """
        SELECT workflows.id, kind, status, count(*) FROM runs JOIN workflows ON key = workflow_key
        GROUP BY workflows.id, kind, status"""
    return {(workflow_id, kind, status): runs for workflow_id, kind, status, runs in db.rows(sql)}


def _exists(db: Database, condition: str, *values: object) -> bool:
    return db.row(f"SELECT 1 FROM runs WHERE {condition} LIMIT 1", values) is not None
