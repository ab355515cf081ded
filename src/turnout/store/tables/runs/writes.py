"""Statements that add or change rows of `runs`."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from turnout.store.database import Database
from turnout.store.tables.runs.fragments import ON_WORKER
from turnout.store.tables.sql import insert_into


class RunOrigin(NamedTuple):
    """The columns that are set once, when a run is created."""

    workflow_key: str
    kind: str
    revision: str
    group_name: str | None
    schedule_id: str | None
    created_at: float


class RunProgress(NamedTuple):
    """The columns that every commit of the run's journal rewrites."""

    updated_at: float
    status: str
    route_step_id: str | None
    route_id: str | None
    error_step_id: str | None
    error_code: str | None
    error_message: str | None
    error_details: str | None
    wakes_at: float | None


_INSERT = insert_into("runs", ("id", "epoch", *RunOrigin._fields, *RunProgress._fields)) + " ON CONFLICT DO NOTHING"
_UPDATE = f"UPDATE runs SET {', '.join(f'{name} = ?' for name in RunProgress._fields)} WHERE id = ? AND epoch = ?"


def insert(db: Database, run_id: str, epoch: int, origin: RunOrigin, progress: RunProgress) -> bool:
    """Store a new run. Returns False if there is already one with this id."""
    return db.execute(_INSERT, [run_id, epoch, *origin, *progress]) == 1


def update(db: Database, run_id: str, epoch: int, progress: RunProgress) -> bool:
    """Store a run's progress. Returns False if the run has a later epoch, which means another owner."""
    return db.execute(_UPDATE, [*progress, run_id, epoch]) == 1


def queue_if_waiting(db: Database, run_id: str) -> str | None:
    """Queue a waiting run, and return the id of the parent that waits for it, if one does.

    The row is locked whatever its status, so an owner that is parking the run at this moment cannot miss the news.
    """
    queued = "status = CASE status WHEN 'waiting' THEN 'queued' ELSE status END"
    row = db.row(f"UPDATE runs SET {queued} WHERE id = ? RETURNING awaited, parent_run_id", [run_id])
    return row["parent_run_id"] if row and row["awaited"] else None


def set_revision(db: Database, run_id: str, revision: str) -> None:
    db.execute("UPDATE runs SET revision = ? WHERE id = ?", [revision, run_id])


def next_epoch(db: Database, run_id: str) -> int | None:
    """Raise the epoch for a new local owner, and return it. Returns None if a worker is running the run."""
    sql = f"UPDATE runs SET epoch = epoch + 1, worker = NULL WHERE id = ? AND NOT ({ON_WORKER}) RETURNING epoch"
    row = db.row(sql, [run_id])
    return row["epoch"] if row else None


def assign_worker(db: Database, run_id: str, worker: str, epoch: int, status: str) -> bool:
    """Raise the epoch and give the run to a worker. Returns False if it no longer has this epoch and status."""
    sql = "UPDATE runs SET epoch = epoch + 1, worker = ? WHERE id = ? AND epoch = ? AND status = ?"
    return db.execute(sql, [worker, run_id, epoch, status]) == 1


def revoke_worker(db: Database, run_id: str) -> None:
    """Take the run from its worker, and raise the epoch so that the worker's later commits are refused."""
    db.execute(f"UPDATE runs SET epoch = epoch + 1, worker = NULL WHERE id = ? AND {ON_WORKER}", [run_id])


def release_worker(db: Database, run_id: str, epoch: int) -> None:
    """Record that the worker which was given this epoch has left the run."""
    db.execute(f"UPDATE runs SET worker = NULL WHERE id = ? AND epoch = ? AND {ON_WORKER}", [run_id, epoch])


def mark_finalized(db: Database, run_id: str, updated_at: float) -> None:
    """Record that the finalizer has handled the run as of `updated_at`. A later event makes it due again."""
    db.execute("UPDATE runs SET finalized_at = ? WHERE id = ?", [updated_at, run_id])


def mark_reviewed(db: Database, updated_at: Mapping[str, float]) -> None:
    """Record that Pulse has reviewed each of these run ids as of its time. A later event makes it due again."""
    db.execute_many("UPDATE runs SET reviewed_at = ? WHERE id = ?", [[at, run_id] for run_id, at in updated_at.items()])


def mark_pruned(db: Database, run_ids: Iterable[str]) -> None:
    db.execute_many("UPDATE runs SET pruned = 1 WHERE id = ?", [[run_id] for run_id in run_ids])


def mark_failed(db: Database, run_id: str, at: float, code: str, message: str) -> None:
    """Fail a run that has no owner, as a restore does. The caller appends the matching event."""
    sql = "UPDATE runs SET status = 'failed', updated_at = ?, error_code = ?, error_message = ? WHERE id = ?"
    db.execute(sql, [at, code, message, run_id])


def mark_all_finalized(db: Database) -> None:
    db.execute("UPDATE runs SET finalized_at = updated_at")


def replace_revision(db: Database, old: str, new: str) -> None:
    db.execute("UPDATE runs SET revision = ? WHERE revision = ?", [new, old])
