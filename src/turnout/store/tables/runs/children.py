"""Queries and statements of `runs` that are about parents and their child runs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.runs.fragments import UNFINISHED, WITH_WORKFLOW
from turnout.store.tables.sql import insert_into

_OF_VISIT = "parent_run_id = ? AND parent_visit = ? AND position IS NOT NULL"
_AWAITED = "awaited = 1 AND parent_run_id = ?"
DESCENDANTS = """
    WITH RECURSIVE descendants (id) AS (
        SELECT id FROM runs WHERE awaited = 1 AND parent_run_id = ? AND status IN ('queued', 'running', 'waiting')
        UNION ALL SELECT runs.id FROM descendants JOIN runs ON parent_run_id = descendants.id
        WHERE awaited = 1 AND status IN ('queued', 'running', 'waiting')
    )"""
"""The unfinished runs that one run is waiting for, at any depth."""


class ChildRow(NamedTuple):
    id: str
    workflow_key: str
    revision: str
    group_name: str | None
    created_at: float
    updated_at: float
    route_step_id: str | None
    route_id: str | None
    parent_run_id: str
    root_run_id: str
    parent_visit: int
    position: int
    item_key: str
    kind: str = "child"
    status: str = "queued"
    epoch: int = 0
    awaited: int = 1


def insert_children(db: Database, children: Iterable[ChildRow]) -> None:
    db.execute_many(insert_into("runs", ChildRow._fields), children)


def children(
    db: Database, parent_run_id: str, visit: int, *, status: str | None = None, after: int = -1, limit: int = 2**31
) -> list[Row]:
    """The children of one visit with their workflow, in order of position."""
    only, values = ("AND status = ?", [status]) if status else ("", [])
    sql = f"{WITH_WORKFLOW} WHERE {_OF_VISIT} AND position > ? {only} ORDER BY position LIMIT ?"
    return db.rows(sql, [parent_run_id, visit, after, *values, limit])


def children_with_errors(db: Database, parent_run_id: str, visit: int, limit: int) -> list[Row]:
    """The first children of one visit that failed, or that completed by going on from a failure."""
    sql = f"{WITH_WORKFLOW} WHERE {_OF_VISIT} AND error_code IS NOT NULL ORDER BY position LIMIT ?"
    return db.rows(sql, [parent_run_id, visit, limit])


def count_children(db: Database, parent_run_id: str, visit: int) -> dict[str, int]:
    """The number of one visit's children, by status."""
    rows = db.rows(f"SELECT status, count(*) FROM runs WHERE {_OF_VISIT} GROUP BY status", [parent_run_id, visit])
    return {row[0]: row[1] for row in rows}


def due_children(db: Database, parent_run_id: str, now: float, limit: int) -> list[Row]:
    """The `id` and `workflow_key` of awaited children that have work to do. Those that have begun come first."""
    select = f"SELECT id, workflow_key, item_key FROM runs WHERE {_AWAITED}"
    return [
        *db.rows(f"{select} AND status = 'running'", [parent_run_id]),
        *db.rows(
            "SELECT id, workflow_key, item_key FROM runs WHERE status = 'waiting' AND wakes_at IS NOT NULL "
            "AND wakes_at <= ? AND awaited = 1 AND parent_run_id || '' = ? LIMIT ?",
            [now, parent_run_id, limit],
        ),
        *db.rows(f"{select} AND status = 'queued' ORDER BY position LIMIT ?", [parent_run_id, limit]),
    ]


def is_unstarted_child(db: Database, run_id: str) -> bool:
    sql = "SELECT 1 FROM runs WHERE id = ? AND awaited = 1 AND epoch = 0 AND updated_at = created_at"
    return db.row(sql, [run_id]) is not None


def first_wake_of_children(db: Database, parent_run_id: str) -> float | None:
    sql = f"SELECT MIN(wakes_at) FROM runs WHERE {_AWAITED} AND status = 'waiting'"
    at: float | None = db.rows(sql, [parent_run_id])[0][0]
    return at


def has_active_child(db: Database, parent_run_id: str) -> bool:
    sql = f"SELECT 1 FROM runs WHERE {_AWAITED} AND status IN ('queued', 'running') LIMIT 1"
    return db.row(sql, [parent_run_id]) is not None


def unfinished_descendants(db: Database, run_id: str) -> list[Row]:
    return db.rows(f"{DESCENDANTS} SELECT runs.* FROM descendants JOIN runs ON runs.id = descendants.id", [run_id])


def requeue_child(db: Database, run_id: str) -> None:
    sql = (
        "UPDATE runs SET status = 'queued', error_step_id = NULL, error_code = NULL, error_message = NULL WHERE id = ?"
    )
    db.execute(sql, [run_id])


def limit_retries(db: Database, parent_run_id: str, visit: int, limit: int) -> None:
    """Have `due` offer no more than this many of a visit's failed children at once, when they are queued again."""
    sql = f"UPDATE runs SET retry_limit = ? WHERE {_OF_VISIT} AND status = 'failed'"
    db.execute(sql, [limit, parent_run_id, visit])


def begun_children_without_question(db: Database, root_run_id: str) -> list[str]:
    """The running and waiting child runs below a top-level run that have no open question of their own."""
    sql = """SELECT id FROM runs WHERE root_run_id = ? AND status || '' IN ('running', 'waiting')
        AND id NOT IN (SELECT run_id FROM questions WHERE open = 1)"""
    return [row["id"] for row in db.rows(sql, [root_run_id])]


def detach_child(db: Database, run_id: str) -> None:
    """Take a child out of its parent's results, where its item then counts as skipped."""
    db.execute("UPDATE runs SET position = NULL, awaited = 0 WHERE id = ?", [run_id])


def await_children(db: Database, parent_run_id: str, visit: int) -> None:
    db.execute(f"UPDATE runs SET awaited = 1 WHERE {_OF_VISIT} AND {UNFINISHED}", [parent_run_id, visit])


def stop_awaiting_children(db: Database, parent_run_id: str) -> None:
    db.execute(f"UPDATE runs SET awaited = 0 WHERE {_AWAITED}", [parent_run_id])


def end_by_force(db: Database, run_id: str, at: float, status: str, error: Sequence[str | None]) -> bool:
    """End an unfinished run, and raise its epoch so that any owner's later commits are refused."""
    sql = f"""
        UPDATE runs SET epoch = epoch + 1, worker = NULL, wakes_at = NULL, updated_at = ?, status = ?,
            error_code = ?, error_message = ?
        WHERE id = ? AND {UNFINISHED}"""
    return db.execute(sql, [at, status, *error, run_id]) == 1
