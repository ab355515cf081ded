"""Settling what has come due.

A due instant's record and its runs are written in one transaction. That need not wait for the disk: a run commits
durably before its first effect, and a power cut before then leaves the instant due again.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from turnout.errors import Refusal, quoted
from turnout.journal.events import RunCreated
from turnout.journal.writer import enqueue
from turnout.reports.ticks import Outcome
from turnout.scheduling import cursors, pulse_timing
from turnout.scheduling.cursors import Cursor, Span
from turnout.scheduling.firing import GOING, going, runs_for, schedules_of
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.workflow.definition import Workflow, load
from turnout.workflow.schedules import PULSE
from turnout.workflow.snapshot import Snapshot

MISSED = "No server was there to start it. Only the latest due instant is caught up."

_INSERT = "INSERT INTO ticks VALUES (?, ?, ?, ?, ?, ?, '[]') ON CONFLICT DO NOTHING"
_UPDATE = """
    UPDATE ticks SET outcome = ?, reason = ?, run_ids = ? WHERE workflow_key = ? AND schedule_id = ? AND due_at = ?"""


@dataclass
class _Verdict:
    """What comes of the last of the spans. Those before it were missed."""

    cursor: Cursor
    spans: list[Span]
    outcome: Outcome
    reason: str | None = None
    runs: Sequence[tuple[RunCreated, Snapshot]] = ()


def settle(home: Home, key: str, folder: Path, now: float) -> float:
    """Record all of one workflow's instants that are due by `now`, queue their runs, and return when the next is."""
    db = home.db
    if due := [(cursor, spans) for cursor in cursors.read(db, key) if (spans := _unsettled(db, cursor, now))]:
        try:
            workflow = load(folder)
        except Refusal as refusal:
            with db.unsynced_transaction():
                for cursor, spans in due:
                    _write(db, _Verdict(cursor, spans, "refused", refusal.message))
        else:
            _fire(home, key, workflow, due)
    return min((cursor.next_due for cursor in cursors.read(db, key)), default=math.inf)


def start_requested_pass(home: Home, key: str, folder: Path) -> None:
    """Fire the Pulse schedule out of turn. A pass that is under way began before the request, so this waits for it."""
    if not pulse_timing.is_unanswered(db := home.db, key):
        return
    workflow = load(folder)
    reviews = (each.id for each in schedules_of(db, key, workflow.manifest) if each.pulse_review_only and each.enabled)
    created = pulse_timing.a_pass(db, workflow, next(reviews, PULSE))
    with db.transaction():
        busy = db.row(f"SELECT 1 FROM runs WHERE {GOING} AND workflow_key = ? AND kind = 'pulse'", [key])
        if not busy and pulse_timing.is_unanswered(db, key):
            enqueue(db, created, workflow.snapshot)


def _unsettled(db: Database, cursor: Cursor, now: float) -> list[Span]:
    if spans := cursor.due(now):
        return spans
    return [(cursor.held_at, None)] if cursor.held_at and not going(db, cursor.workflow_key, cursor.id) else []


def _fire(home: Home, key: str, workflow: Workflow, due: list[tuple[Cursor, list[Span]]]) -> None:
    # A schedule that was edited a moment ago is left for the next tick, which reads the edit.
    current = {schedule.model_dump_json() for schedule in schedules_of(home.db, key, workflow.manifest)}
    verdicts = [_judge(home, workflow, cursor, spans) for cursor, spans in due if cursor.definition in current]
    with home.db.unsynced_transaction():
        for verdict in verdicts:
            _write(home.db, verdict)


def _judge(home: Home, workflow: Workflow, cursor: Cursor, spans: list[Span]) -> _Verdict:
    if busy := going(home.db, cursor.workflow_key, cursor.id):
        return _Verdict(cursor, spans, "skipped", f"Run {quoted(busy)} was still going.")
    try:
        runs = runs_for(home, workflow, cursor.schedule, spans[-1][0])
    except Refusal as refusal:
        return _Verdict(cursor, spans, "refused", refusal.message)
    return _Verdict(cursor, spans, "started", runs=[(created, workflow.snapshot) for created in runs])


def _write(db: Database, verdict: _Verdict) -> None:
    cursor, (*missed, (due_at, _)) = verdict.cursor, verdict.spans
    schedule = (cursor.workflow_key, cursor.id)
    hold = verdict.outcome == "skipped" and cursor.schedule.collision_policy == "queue_latest"
    if not cursor.advance(db, due_at, due_at if hold else None):
        return
    db.execute_many(_INSERT, [(*schedule, *span, "missed", MISSED) for span in missed])
    if db.execute(_INSERT, [*schedule, due_at, None, verdict.outcome, verdict.reason]) or due_at == cursor.held_at:
        run_ids = [enqueue(db, *run) for run in verdict.runs]
        db.execute(_UPDATE, [verdict.outcome, verdict.reason, json.dumps(run_ids), *schedule, due_at])
