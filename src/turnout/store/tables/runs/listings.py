"""Queries of `runs` that give lists. Rows that are said to come with their workflow have `workflow` and `folder`."""

from collections.abc import Sequence
from math import inf

from turnout.store.database import Database, Row
from turnout.store.tables.runs.fragments import (
    SCHEDULED_AND_ACTIVE,
    UNFINALIZED,
    UNFINISHED,
    UNREVIEWED,
    WITH_WORKFLOW,
)
from turnout.store.tables.sql import placeholders


def by_ids(db: Database, run_ids: Sequence[str]) -> list[Row]:
    """These runs with their workflow, newest first."""
    return db.rows(f"{WITH_WORKFLOW} WHERE runs.id IN ({placeholders(run_ids)}) ORDER BY created_at DESC", run_ids)


def newest(
    db: Database,
    workflow_key: str,
    kind: str,
    limit: int,
    *,
    before: float = inf,
    after: float = -inf,
    statuses: Sequence[str] = (),
    unpruned: bool = False,
) -> list[Row]:
    """A workflow's newest runs of one kind, with their workflow. Each keyword argument narrows the list."""
    conditions = ["workflow_key = ? AND kind = ? AND created_at < ? AND created_at > ?"]
    if statuses:
        conditions.append(f"status IN ({placeholders(statuses)})")
    if unpruned:
        conditions.append("pruned = 0")
    sql = f"{WITH_WORKFLOW} WHERE {' AND '.join(conditions)} ORDER BY created_at DESC LIMIT ?"
    return db.rows(sql, [workflow_key, kind, before, after, *statuses, limit])


def ids_starting_with(db: Database, prefix: str, limit: int) -> list[str]:
    sql = "SELECT id FROM runs WHERE substr(id, 1, ?) = ? ORDER BY id DESC LIMIT ?"
    return [row["id"] for row in db.rows(sql, [len(prefix), prefix, limit])]


def unfinished(db: Database, workflow_key: str) -> list[Row]:
    """A workflow's queued, running and waiting runs, oldest first."""
    # The concatenation keeps SQLite off the index of all the workflow's runs, and on that of the few unfinished ones.
    return db.rows(
        f"SELECT * FROM runs WHERE {UNFINISHED} AND workflow_key || '' = ? ORDER BY created_at", [workflow_key]
    )


def waiting(db: Database, workflow_key: str, kind: str) -> list[Row]:
    """A workflow's waiting runs of one kind, oldest first."""
    return [row for row in unfinished(db, workflow_key) if (row["status"], row["kind"]) == ("waiting", kind)]


def due(db: Database, now: float) -> list[Row]:
    """The `id`, `workflow_key` and `folder` of the runs that have work to do, oldest first.

    A child that its parent is waiting for is left to that parent. Items that are retried after their batch has ended
    have no parent to pace them, so only the first `retry_limit` of each batch count.
    """
    sql = """
        SELECT runs.id, workflow_key, folder FROM runs JOIN workflows ON key = workflow_key
        WHERE awaited = 0 AND runs.id IN (
            SELECT id FROM (
                SELECT id, status, retry_limit, row_number() OVER (
                    PARTITION BY parent_run_id, parent_visit ORDER BY status = 'queued', position
                ) AS turn FROM runs WHERE awaited = 0 AND status IN ('queued', 'running')
            ) AS active WHERE retry_limit IS NULL OR status = 'running' OR turn <= retry_limit
            UNION ALL SELECT id FROM runs WHERE status = 'waiting' AND wakes_at IS NOT NULL AND wakes_at <= ?
            UNION ALL SELECT run_id FROM questions WHERE open = 1 AND deadline <= ?
        ) ORDER BY created_at"""
    return db.rows(sql, [now, now])


def epochs(db: Database, run_ids: Sequence[str]) -> dict[str, int]:
    rows = db.rows(f"SELECT id, epoch FROM runs WHERE id IN ({placeholders(run_ids)})", run_ids)
    return {row["id"]: row["epoch"] for row in rows}


def active_ids_of_schedule(db: Database, workflow_key: str, schedule_id: str) -> list[str]:
    """The ids of a schedule's queued and running runs."""
    sql = f"SELECT id FROM runs WHERE {SCHEDULED_AND_ACTIVE} AND workflow_key = ? AND schedule_id = ?"
    return [row["id"] for row in db.rows(sql, [workflow_key, schedule_id])]


def unfinalized(db: Database, kind: str) -> list[Row]:
    """The scheduled runs that have changed since the finalizer last handled them, with their workflow."""
    return db.rows(f"{WITH_WORKFLOW} WHERE kind = ? AND {UNFINALIZED}", [kind])


def unreviewed(db: Database, workflow_key: str, limit: int) -> list[Row]:
    """The runs that have ended since Pulse last reviewed them, oldest first."""
    sql = f"SELECT * FROM runs WHERE kind = 'run' AND {UNREVIEWED} AND workflow_key = ? ORDER BY updated_at LIMIT ?"
    return db.rows(sql, [workflow_key, limit])


def revisions_in_use(db: Database, workflow_key: str) -> list[str]:
    """The revisions of a workflow's runs that have not been pruned."""
    sql = "SELECT DISTINCT revision FROM runs WHERE workflow_key = ? AND pruned = 0"
    return [row["revision"] for row in db.rows(sql, [workflow_key])]


def ids_of_workflow(db: Database, workflow_key: str) -> list[str]:
    """The id of every run of a workflow, ordered by kind and then oldest first."""
    rows = db.rows("SELECT id FROM runs WHERE workflow_key = ? ORDER BY kind, created_at", [workflow_key])
    return [row["id"] for row in rows]


def with_ids(db: Database, run_ids: Sequence[str]) -> list[Row]:
    """These runs, in the order of `run_ids`."""
    found = {row["id"]: row for row in db.rows(f"SELECT * FROM runs WHERE id IN ({placeholders(run_ids)})", run_ids)}
    return [found[run_id] for run_id in run_ids]


def active(db: Database) -> list[Row]:
    """The queued and running runs of all workflows."""
    return db.rows(f"SELECT * FROM runs WHERE {UNFINISHED} AND status <> 'waiting'")
