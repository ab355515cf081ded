"""A summary of one workflow: its problems, the state of each route, its next run and its recent spend."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from turnout.journal.events import Status
from turnout.reports.activity import Activity, RouteActivity
from turnout.reports.costs import Usage, usage_since
from turnout.reports.runs import RunSummary, recent, utc_datetime
from turnout.store.home import Home
from turnout.store.identity import pause_reason
from turnout.workflow.definition import Workflow

SPEND_DAYS = 30
RECENT_RUNS = 24

AlertKind = Literal["broken", "failed", "interrupted", "blocked", "refused", "paused"]


@dataclass
class Alert:
    """A problem that needs a person. Open questions are listed separately."""

    kind: AlertKind
    message: str
    at: datetime | None = None
    run_id: str | None = None
    routing_step_id: str | None = None
    route_id: str | None = None
    group_name: str | None = None


@dataclass
class RecentRun:
    """The status of one of a workflow's latest runs."""

    run_id: str
    status: Status
    created_at: datetime


@dataclass
class WorkflowSummary:
    """One workflow, as the console's home page shows it."""

    workflow: str
    """The name to give other operations: its id, or its folder if the id is ambiguous."""
    label: str
    troubles: list[Alert]
    unlisted_failures: int = 0
    """How many more failures are unresolved than `troubles` lists."""
    routes: list[RouteActivity] = field(default_factory=list)
    recent: list[RecentRun] = field(default_factory=list)
    """Its latest runs, oldest first."""
    next_at: datetime | None = None
    spend: Usage | None = None
    """Its usage over the last 30 days. Null if the workflow does not load."""


def summarize_workflow(home: Home, key: str, workflow: Workflow, name: str, activity: Activity) -> WorkflowSummary:
    """Summarize a workflow. `name` is what the caller should call it in other operations."""
    now, paused = time.time(), pause_reason(home.db, key)
    schedules = (each for each in workflow.manifest.schedules if each.enabled and not each.pulse_review_only)
    next_at = min((at for each in schedules if (at := next(each.times(now), None))), default=None)
    return WorkflowSummary(
        workflow=name,
        label=workflow.manifest.label or workflow.id,
        troubles=[*([Alert("paused", paused)] if paused else []), *_alerts(activity)],
        unlisted_failures=activity.failure_count - len(activity.failures),
        routes=activity.routes,
        recent=[RecentRun(run.run_id, run.status, run.created_at) for run in recent(home, [key], RECENT_RUNS)[::-1]],
        next_at=utc_datetime(next_at) if next_at and not paused else None,
        spend=usage_since(home.db, key, utc_datetime(now - (SPEND_DAYS - 1) * 86_400).date()),
    )


def _alerts(activity: Activity) -> Iterator[Alert]:
    for run in activity.failures:
        yield _run_alert("failed", run.error_gist or "It failed.", run)
    for run in activity.interrupted:
        yield _run_alert("interrupted", "The process that ran it has stopped.", run)
    for route in activity.routes:
        if (report := route.update) and report.status == "blocked":
            yield Alert("blocked", report.title, report.at, report.run_id, route.routing_step_id, route.route_id)
    for tick in activity.refused:
        yield Alert("refused", f"{tick.schedule_id}: {tick.reason}", tick.due_at)


def _run_alert(kind: AlertKind, message: str, run: RunSummary) -> Alert:
    return Alert(kind, message, run.updated_at, run.run_id, run.route_step_id, run.route_id, run.group_name)
