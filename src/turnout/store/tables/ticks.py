"""The `ticks` table: what came of each instant at which a schedule was due, and of each "Run now"."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.sql import insert_into

Span = tuple[int, int | None]
"""One due instant, or the first and the last of many."""

_COLUMNS = ("workflow_key", "schedule_id", "due_at", "manual_id", "through", "outcome", "reason", "run_ids")
_INSERT = f"{insert_into('ticks', _COLUMNS)} ON CONFLICT (workflow_key, schedule_id, due_at, manual_id)"
_OF_SCHEDULE = "workflow_key = ? AND schedule_id = ?"


class Position(NamedTuple):
    """A tick's place in the history. Several ticks can share a time, so the time alone cannot mark a page's end."""

    due_at: int
    schedule_id: str = ""
    manual_id: str = ""


def save(
    db: Database, key: str, schedule_id: str, due_at: int, outcome: str, reason: str | None, run_ids: Sequence[str]
) -> None:
    """Record what came of a due instant, in place of any earlier record of it."""
    update = "through = NULL, outcome = excluded.outcome, reason = excluded.reason, run_ids = excluded.run_ids"
    values = [key, schedule_id, due_at, "", None, outcome, reason, json.dumps(run_ids)]
    db.execute(f"{_INSERT} DO UPDATE SET {update}", values)


def add_missed(db: Database, key: str, schedule_id: str, spans: Iterable[Span], reason: str) -> None:
    rows = [(key, schedule_id, first, "", last, "missed", reason, "[]") for first, last in spans]
    db.execute_many(f"{_INSERT} DO NOTHING", rows)


def add_manual(db: Database, key: str, schedule_id: str, at: float, run_ids: Sequence[str]) -> None:
    """Record that a schedule was fired by hand."""
    values = [key, schedule_id, int(at), run_ids[0], None, "started", None, json.dumps(run_ids)]
    db.execute(f"{_INSERT} DO NOTHING", values)


def has_started(db: Database, key: str, schedule_id: str, due_at: int) -> bool:
    sql = f"SELECT 1 FROM ticks WHERE {_OF_SCHEDULE} AND due_at = ? AND manual_id = '' AND outcome = 'started'"
    return db.row(sql, [key, schedule_id, due_at]) is not None


def end_missed_span(db: Database, key: str, schedule_id: str, at: int) -> None:
    """Shorten a span of missed instants that reaches past `at`, so that it ends there."""
    sql = f"UPDATE ticks SET through = ? WHERE {_OF_SCHEDULE} AND due_at <= ? AND through > ?"
    db.execute(sql, [at, key, schedule_id, at, at])


def newest(db: Database, key: str, limit: int, schedule_id: str | None, before: Position) -> list[Row]:
    """The ticks before a position, newest first, each with its schedule's `held_at`.

    After the clock has gone back, the ticks that are now in the future are left out.
    """
    only, values = ("AND schedule_id = ?", [schedule_id]) if schedule_id else ("", [])
    sql = f"""
        SELECT ticks.*, held_at FROM ticks
        LEFT JOIN schedules ON schedules.workflow_key = ticks.workflow_key AND id = schedule_id
        WHERE ticks.workflow_key = ? {only} AND due_at <= ? AND (due_at, schedule_id, manual_id) < (?, ?, ?)
            AND (rewound_from IS NULL OR due_at <= recorded_until OR manual_id <> '')
        ORDER BY due_at DESC, schedule_id DESC, manual_id DESC LIMIT ?"""
    return db.rows(sql, [key, *values, before.due_at, *before, limit])


def counts_by_period(db: Database, key: str) -> list[Row]:
    """For each 100 seconds with ticks: the `earliest`, the `latest`, their number and how many were not skipped."""
    sql = """
        SELECT MIN(due_at) AS earliest, MAX(due_at) AS latest, COUNT(*) AS size, COUNT(NULLIF(outcome, 'skipped'))
        FROM ticks WHERE workflow_key = ? GROUP BY due_at / 100 ORDER BY earliest"""
    return db.rows(sql, [key])


def between(db: Database, key: str, first: int, last: int) -> list[Row]:
    order = "due_at, schedule_id, manual_id"
    sql = f"SELECT * FROM ticks WHERE workflow_key = ? AND due_at BETWEEN ? AND ? ORDER BY {order}"
    return db.rows(sql, [key, first, last])
