"""Firing the schedules that have come due.

A due instant's record and its runs are written in one transaction. That need not wait for the disk: a run commits
durably before its first effect, and a power cut before then leaves the instant due again.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from turnout.errors import Refusal, quoted
from turnout.journal.events import RunCreated
from turnout.journal.writer import enqueue
from turnout.reports.ticks import TickOutcome
from turnout.scheduling import alerts, cursors, pulse_timing
from turnout.scheduling.cursors import Cursor
from turnout.scheduling.firing import admit_runs, schedules_of
from turnout.store import tables
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.store.tables import pulse_requests, refused_schedules, ticks
from turnout.store.tables.ticks import Span
from turnout.workflow.definition import Workflow, load
from turnout.workflow.schedules import PULSE
from turnout.workflow.snapshot import Snapshot

MISSED = "No server was running at that time. After an outage, only the latest missed time starts a run."


@dataclass
class _Decision:
    """What to do for the last of a schedule's due spans. The spans before it were missed."""

    cursor: Cursor
    spans: list[Span]
    outcome: TickOutcome
    reason: str = ""
    runs: Sequence[tuple[RunCreated, Snapshot]] = ()

    @property
    def due_at(self) -> int:
        return self.spans[-1][0]


def fire_due(home: Home, key: str, folder: Path, now: float) -> list[str]:
    """Record one workflow's instants that are due by `now`, and queue their runs.

    Returns the ids of the notifications that this stored, for the caller to send.
    """
    db, notification_ids = home.db, _follow_clock_changes(home, key, int(now))
    if due := [(cursor, spans) for cursor in cursors.read(db, key) if (spans := _due_spans(db, cursor, now))]:
        decisions = _decide_all(home, key, folder, due)
        notification_ids += _record_alerts(home, key, decisions)
        with db.unsynced_transaction():
            for decision in decisions:
                _apply(db, decision)
    return notification_ids


def next_due(db: Database, key: str) -> float:
    """When the first of a workflow's schedules is next due."""
    return min((cursor.next_due for cursor in cursors.read(db, key)), default=math.inf)


def start_requested_pass(home: Home, key: str, folder: Path) -> None:
    """Queue a Pulse pass for an early request. If one is under way it began before the request, so this waits."""
    workflow, db = load(folder), home.db
    reviews = (each.id for each in schedules_of(db, key, workflow.manifest) if each.pulse_review_only and each.enabled)
    created = pulse_timing.new_pass(db, workflow, next(reviews, PULSE))
    with db.transaction():
        if not tables.runs.has_active_scheduled(db, key, "pulse") and pulse_requests.mark_pass_queued(db, key):
            enqueue(db, created, workflow.snapshot)


def _follow_clock_changes(home: Home, key: str, now: int) -> list[str]:
    """Move cursors with the clock, or a clock that was briefly a year ahead would stop the schedules for a year."""
    db, notification_ids = home.db, set()
    for cursor in cursors.read(db, key):
        if cursor.is_ahead_of(now):
            notification_ids.add(alerts.record_clock_change(home, key, cursor.recorded_until, now))
            with db.transaction():
                if cursor.rewind(db, now):
                    ticks.end_missed_span(db, key, cursor.id, now)
        elif cursor.rewound_from and cursor.was_rewound_in_error(now):
            cursor.advance(db, cursor.rewound_from, None)
    return list(notification_ids)


def _due_spans(db: Database, cursor: Cursor, now: float) -> list[Span]:
    if spans := cursor.due(now):
        return spans
    return [(cursor.held_at, None)] if cursor.held_at and not _active_runs(db, cursor) else []


def _active_runs(db: Database, cursor: Cursor) -> list[str]:
    return tables.runs.active_ids_of_schedule(db, cursor.workflow_key, cursor.id)


def _decide_all(home: Home, key: str, folder: Path, due: list[tuple[Cursor, list[Span]]]) -> list[_Decision]:
    try:
        workflow = load(folder)
    except Refusal as refusal:
        return [_Decision(cursor, spans, "refused", refusal.message) for cursor, spans in due]
    # A schedule that was edited a moment ago is left for the next tick, which reads the edit.
    current = {schedule.model_dump_json() for schedule in schedules_of(home.db, key, workflow.manifest)}
    return [_decide(home, workflow, cursor, spans) for cursor, spans in due if cursor.definition in current]


def _decide(home: Home, workflow: Workflow, cursor: Cursor, spans: list[Span]) -> _Decision:
    if active := _active_runs(home.db, cursor):
        return _Decision(cursor, spans, "skipped", f"Run {quoted(active)} was still going.")
    try:
        runs = admit_runs(home, workflow, cursor.schedule, spans[-1][0])
    except Refusal as refusal:
        return _Decision(cursor, spans, "refused", refusal.message)
    return _Decision(cursor, spans, "started", runs=[(created, workflow.snapshot) for created in runs])


def _record_alerts(home: Home, key: str, decisions: list[_Decision]) -> list[str]:
    """Notify of the schedules that have just begun to be refused, and of those that have recovered."""
    known, notification_ids = refused_schedules.ids(home.db, key), []
    own = [each for each in decisions if not pulse_timing.is_built_in(each.cursor.schedule)]
    due_at = max((each.due_at for each in own), default=0)
    refused = [each for each in own if each.outcome == "refused" and each.cursor.id not in known]
    if refused:
        reasons = {each.cursor.id: each.reason for each in refused}
        notification_ids.append(alerts.record_refusal(home, key, reasons, due_at))
    if recovered := [each.cursor.id for each in own if each.outcome == "started" and each.cursor.id in known]:
        notification_ids.append(alerts.record_recovery(home, key, recovered, due_at))
    return notification_ids


def _apply(db: Database, decision: _Decision) -> None:
    cursor, due_at, key = decision.cursor, decision.due_at, decision.cursor.workflow_key
    hold = decision.outcome == "skipped" and cursor.schedule.collision_policy == "queue_latest"
    if not cursor.advance(db, due_at, due_at if hold else None):
        return
    ticks.add_missed(db, key, cursor.id, decision.spans[:-1], MISSED)
    if decision.outcome != "skipped":
        (refused_schedules.add if decision.outcome == "refused" else refused_schedules.remove)(db, key, [cursor.id])
    if not ticks.has_started(db, key, cursor.id, due_at) or cursor.was_reached_by_wrong_clock(due_at):
        run_ids = [enqueue(db, *run) for run in decision.runs]
        ticks.save(db, key, cursor.id, due_at, decision.outcome, decision.reason or None, run_ids)
