"""The state of each route of a workflow, and what needs a person.

Each route is read separately, so a busy route never hides a quiet one.
"""

from dataclasses import dataclass
from datetime import datetime

from turnout.journal.kinds import TRAITS
from turnout.journal.reader import live_status
from turnout.reports.route_runs import RouteKey, declared_routes, latest_on
from turnout.reports.runs import RunSummary, summaries
from turnout.reports.ticks import Tick, recent_ticks
from turnout.store import notifications, tables
from turnout.store.database import Database, Row
from turnout.store.digests import Content, Health
from turnout.store.home import Home
from turnout.workflow.definition import Workflow

LISTED_FAILURES = 10


@dataclass
class StatusReport:
    """The status that a notification gave a route."""

    status: Health
    title: str
    message: str
    at: datetime
    run_id: str | None


@dataclass
class RouteActivity:
    """The latest run of one route, what holds the route up, and what was last reported about it."""

    routing_step_id: str | None
    route_id: str | None
    """Both are null for runs that took no route: the plan has no routing step, or they did not get past it."""
    run: RunSummary | None
    blocker: RunSummary | None
    """The route's latest unresolved failure, or else its latest waiting run."""
    update: StatusReport | None
    """The latest report from its runs. A step can report that it is blocked, and still complete."""
    pulse: StatusReport | None

    @property
    def route(self) -> RouteKey | None:
        return (self.routing_step_id, self.route_id) if self.routing_step_id and self.route_id else None


@dataclass
class Activity:
    """Every route of a workflow, with the runs and schedules that need a person."""

    routes: list[RouteActivity]
    refused: list[Tick]
    """Schedules that could not start a run when they were last due."""
    failures: list[RunSummary]
    """The latest ten unresolved failures, and the latest of each route."""
    failure_count: int
    """How many failures are unresolved in all."""
    interrupted: list[RunSummary]


def activity(home: Home, key: str, workflow: Workflow) -> Activity:
    """Report the state of a workflow's routes. `key` is the workflow's key in the database."""
    db, declared = home.db, declared_routes(workflow)
    failed = tables.failures.of_workflow(db, key)
    unfinished = [row for row in tables.runs.unfinished(db, key) if TRAITS[row["kind"]].reported]
    waiting = [row for row in unfinished if row["status"] == "waiting"]
    interrupted = [row["id"] for row in unfinished if live_status(home, row["id"], row["status"]) == "interrupted"]
    latest_failures = _last_by_route(failed[::-1], declared)
    blockers = _last_by_route(waiting, declared) | latest_failures
    listed = {*(row["id"] for row in failed[:LISTED_FAILURES]), *latest_failures.values()}
    return Activity(
        routes=_routes(home, key, declared, blockers),
        refused=_refused_ticks(db, key, workflow),
        failures=summaries(home, list(listed)),
        failure_count=len(failed),
        interrupted=summaries(home, interrupted),
    )


def _last_by_route(runs: list[Row], declared: list[RouteKey]) -> dict[RouteKey | None, str]:
    """The id of the last run on each route. A route that has left the plan counts as no route, so it still shows."""
    routes = ((row["route_step_id"], row["route_id"]) for row in runs)
    return {route if route in declared else None: row["id"] for route, row in zip(routes, runs, strict=True)}


def _routes(
    home: Home, key: str, declared: list[RouteKey], blockers: dict[RouteKey | None, str]
) -> list[RouteActivity]:
    db = home.db
    latest = {route: row for route in (*declared, None) for row in latest_on(db, key, route, 1)}
    if declared and None in latest and tables.runs.any_routed_after(db, key, latest[None]["created_at"]):
        del latest[None]
    latest_ids = blockers | {route: row["id"] for route, row in latest.items()}
    runs = {run.run_id: run for run in summaries(home, [*latest_ids.values(), *blockers.values()])}
    updates, reviews = _reports(db, key, "run", bool(declared)), _reports(db, key, "pulse", bool(declared))
    routes = []
    for route in declared if declared and None not in latest_ids else (*declared, None):
        run, blocker = (runs.get(ids.get(route, "")) for ids in (latest_ids, blockers))
        update = _current_update(db, key, run, updates.get(route))
        step_id, route_id = route or (None, None)
        routes.append(RouteActivity(step_id, route_id, run, blocker, update, reviews.get(route)))
    return routes


def _reports(db: Database, key: str, kind: notifications.Kind, routed: bool) -> dict[RouteKey | None, StatusReport]:
    """The latest report on each route. If the plan has no routes, the latest digest reports on the whole workflow."""
    if not routed:
        last = next(iter(notifications.recent(db, key, kind, limit=1)), None)
        return {None: _report(last.digest, last.at, last.run_id)} if last else {}
    latest = notifications.latest_by_route(db, key, kind)
    return {route: _report(each.entry, each.at, each.run_id) for route, each in latest.items()}


def _current_update(db: Database, key: str, run: RunSummary | None, last: StatusReport | None) -> StatusReport | None:
    """The route's last report, corrected by what has happened since.

    A question that has been answered no longer waits. A problem that the latest run reported without naming a route is
    about the route that the run took.
    """
    if last and last.status == "waiting" and last.run_id and not tables.questions.open_of_runs(db, [last.run_id]):
        last = None
    unnamed = [each for each in notifications.of_run(db, key, run.run_id) if not each.digest.routes] if run else []
    if unnamed and (own := unnamed[-1]).digest.reports_problem and not (last and last.at > own.at):
        return _report(own.digest, own.at, own.run_id)
    return last


def _report(content: Content, at: datetime, run_id: str | None) -> StatusReport:
    return StatusReport(content.status, content.title, content.message, at, run_id)


def _refused_ticks(db: Database, key: str, workflow: Workflow) -> list[Tick]:
    enabled = (schedule.id for schedule in workflow.manifest.schedules if schedule.enabled)
    last_ticks = (tick for schedule_id in enabled for tick in recent_ticks(db, key, 1, schedule_id))
    return [tick for tick in last_ticks if tick.outcome == "refused"]
