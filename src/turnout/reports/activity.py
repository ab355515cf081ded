"""Which routes need a person. Each is read on its own, so a busy route never hides a quiet one."""

from dataclasses import dataclass
from datetime import datetime

from turnout.reports.route_runs import Pair, declared_routes, latest_on
from turnout.reports.runs import RunSummary, summaries
from turnout.reports.ticks import Tick, recent_ticks
from turnout.store import notifications, tables
from turnout.store.database import Database, Row
from turnout.store.digests import Content, Health
from turnout.store.home import Home
from turnout.workflow.definition import Workflow


@dataclass
class Word:
    """What a notification last said of a route."""

    status: Health
    title: str
    message: str
    at: datetime
    run_id: str | None


@dataclass
class RouteActivity:
    routing_step_id: str | None
    route_id: str | None
    """Both are null for runs that took no route: the plan has no routing step, or they did not get past it."""
    run: RunSummary | None
    blocker: RunSummary | None
    """The latest failure, until a later run of this route completes; or else the latest run that still waits."""
    update: Word | None
    """From its runs. A step can report that it is blocked, and still complete."""
    pulse: Word | None


@dataclass
class Activity:
    routes: list[RouteActivity]
    refused: list[Tick]
    """Schedules that could not start a run when they were last due."""


def activity(home: Home, key: str, workflow: Workflow) -> Activity:
    db, declared = home.db, declared_routes(workflow)
    waiting = _waiting(db, key)
    updates, reviews = _words(db, key, "run", bool(declared)), _words(db, key, "pulse", bool(declared))
    routes = []
    for route in (*declared, None):
        latest, failure = next(iter(latest_on(db, key, route, 1)), None), _failure(db, key, route)
        if declared and route is None:
            latest, failure = (None if row and _got_past(db, workflow, row) else row for row in (latest, failure))
            if not (latest := latest or failure or waiting.get(None)):
                break
        run, blocker = (summaries(home, [r["id"]])[0] if r else None for r in (latest, failure or waiting.get(route)))
        step_id, route_id = route or (None, None)
        routes.append(RouteActivity(step_id, route_id, run, blocker, updates.get(route), reviews.get(route)))
    enabled = (schedule.id for schedule in workflow.manifest.schedules if schedule.enabled)
    last_ticks = (tick for schedule_id in enabled for tick in recent_ticks(db, key, 1, schedule_id))
    return Activity(routes, [tick for tick in last_ticks if tick.outcome == "refused"])


def _failure(db: Database, key: str, route: Pair | None) -> Row | None:
    decided = latest_on(db, key, route, 1, statuses=["completed", "failed"])
    return next((row for row in decided if row["status"] == "failed"), None)


def _waiting(db: Database, key: str) -> dict[Pair | None, Row]:
    own = tables.runs.waiting(db, key, "run")
    return {(row["route_step_id"], row["route_id"]) if row["route_id"] else None: row for row in own}


def _words(db: Database, key: str, kind: notifications.Kind, routed: bool) -> dict[Pair | None, Word]:
    """A digest's lead speaks for the whole workflow, so it stands in only where there are no routes."""
    if not routed:
        last = next(iter(notifications.recent(db, key, kind, limit=1)), None)
        return {None: _word(last.digest, last.at, last.run_id)} if last else {}
    latest = notifications.latest_by_route(db, key, kind)
    return {route: _word(each.entry, each.at, each.run_id) for route, each in latest.items()}


def _word(content: Content, at: datetime, run_id: str | None) -> Word:
    return Word(content.status, content.title, content.message, at, run_id)


def _got_past(db: Database, workflow: Workflow, run: Row) -> bool:
    """Whether a later run has reached a route. For a schedule's run, only a run of that same schedule counts."""
    own = any(schedule.enabled and schedule.id == run["schedule_id"] for schedule in workflow.manifest.schedules)
    return tables.runs.any_routed_after(db, run["workflow_key"], run["created_at"], run["schedule_id"] if own else None)
