"""Statements on `runs` that retention uses to measure, choose and prune ended runs."""

from typing import NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.failures import IS_UNRESOLVED
from turnout.store.tables.runs.fragments import UNFINALIZED, UNPRUNED, WITH_WORKFLOW

_PRUNABLE = f"{UNPRUNED} AND kind NOT IN ('builder', 'child') AND NOT ({UNFINALIZED})"
"""The runs that retention may choose. Every reason for which a run must never be chosen belongs here."""

_COLUMNS = "id, kind, status, revision, updated_at, route_step_id, route_id, disk_bytes"


class RunSeries(NamedTuple):
    """The runs that retention counts together: those of one workflow and kind that ended on one route, or on none."""

    workflow_key: str
    kind: str
    route: tuple[str, str] | None


class Cutoffs(NamedTuple):
    """A run has expired if it ended before each of the times that applies to it."""

    any_run: float
    unresolved_failure: float
    unreviewed_run: float


def nth_latest_end(db: Database, series: RunSeries, n: int, until: float) -> float | None:
    """When the nth latest of the kept runs that ended by `until` did so. None if there are fewer."""
    condition, values = _in_series(series)
    sql = f"""
        SELECT updated_at FROM runs WHERE {UNPRUNED} AND {condition} AND updated_at <= ?
        ORDER BY updated_at DESC LIMIT 1 OFFSET ?"""
    row = db.row(sql, [*values, until, n - 1])
    return row["updated_at"] if row else None


def expired(db: Database, series: RunSeries, cutoffs: Cutoffs, limit: int) -> list[Row]:
    """The runs of a series that have expired, oldest first."""
    condition, values = _in_series(series)
    sql = f"""
        SELECT {_COLUMNS} FROM runs WHERE {_PRUNABLE} AND {condition} AND updated_at < ?
            AND (updated_at < ? OR NOT {IS_UNRESOLVED}) AND (updated_at < ? OR reviewed_at = updated_at)
        ORDER BY updated_at LIMIT ?"""
    return db.rows(sql, [*values, *cutoffs, limit])


def prunable(db: Database, workflow_key: str) -> list[Row]:
    """All of a workflow's runs that could be pruned, latest first, each with whether it is an `unresolved` failure."""
    sql = f"""
        SELECT {_COLUMNS}, {IS_UNRESOLVED} AS unresolved FROM runs WHERE {_PRUNABLE} AND workflow_key = ?
        ORDER BY updated_at DESC"""
    return db.rows(sql, [workflow_key])


def unmeasured(db: Database, workflow_key: str, limit: int) -> list[Row]:
    """The kept runs that have ended since their disk space was last measured."""
    sql = f"""
        SELECT {_COLUMNS} FROM runs WHERE {UNPRUNED} AND measured_at <> updated_at AND workflow_key = ?
            AND parent_run_id IS NULL LIMIT ?"""
    return db.rows(sql, [workflow_key, limit])


def set_disk_bytes(db: Database, run_id: str, updated_at: float, disk_bytes: int) -> None:
    """Record the disk space of the run as of `updated_at`. A later event makes it due to be measured again."""
    db.execute("UPDATE runs SET disk_bytes = ?, measured_at = ? WHERE id = ?", [disk_bytes, updated_at, run_id])
    db.execute("UPDATE runs SET measured_at = updated_at WHERE root_run_id = ?", [run_id])  # they count in their root


def below(db: Database, root_run_id: str) -> list[Row]:
    """All the child runs of a top-level run, at any depth, with their workflow."""
    return db.rows(f"{WITH_WORKFLOW} WHERE root_run_id = ?", [root_run_id])


def total_disk_bytes(db: Database, workflow_key: str) -> int:
    sql = f"SELECT COALESCE(SUM(disk_bytes), 0) FROM runs WHERE {UNPRUNED} AND workflow_key = ?"
    return int(db.rows(sql, [workflow_key])[0][0])


def _in_series(series: RunSeries) -> tuple[str, list[str]]:
    route = "route_step_id = ? AND route_id = ?" if series.route else "route_step_id IS NULL AND route_id IS NULL"
    return f"workflow_key = ? AND kind = ? AND {route}", [series.workflow_key, series.kind, *(series.route or ())]
