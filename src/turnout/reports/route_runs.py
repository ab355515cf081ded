"""Finding the runs that took a route or a branch."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice

from turnout.journal.reader import entries, fold
from turnout.reports.routes import verify_route
from turnout.reports.runs import timestamp_before
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.tables.runs.searching import RunFilter
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import RoutingStep

MAX_JOURNALS = 1000

RouteKey = tuple[str, str]
"""A switch's id, and the id of one of its routes."""


def declared_routes(workflow: Workflow) -> list[RouteKey]:
    """Every route of every routing step in the plan. The choices of branches are not included."""
    routers = (step for step in workflow.plan.steps if isinstance(step, RoutingStep))
    return [(router.id, route.route_id) for router in routers for route in router.routes]


def latest_on(
    db: Database,
    key: str,
    route: RouteKey | None,
    limit: int,
    before: datetime | None = None,
    statuses: Sequence[str] = (),
) -> list[Row]:
    """The newest runs on a routing step's route or, for None, the newest that took no route."""
    where = RunFilter(route=route, unrouted=route is None, statuses=statuses, before=timestamp_before(before))
    return tables.runs.search(db, key, where, limit)


def latest_with_choice(
    db: Database, key: str, workflow: Workflow, choice: RouteKey, where: RunFilter, limit: int
) -> list[Row]:
    """The newest runs that made a choice: a route, a route that has left the plan, or a branch's choice.

    A choice that no run made and the plan does not have is refused.
    """
    if choice in declared_routes(workflow) or latest_on(db, key, choice, 1):
        return tables.runs.search(db, key, replace(where, route=choice), limit)
    verify_route(workflow, *choice)
    candidates = tables.runs.search(db, key, where, MAX_JOURNALS)
    return list(islice((run for run in candidates if _chose(db, run["id"], choice)), limit))


def _chose(db: Database, run_id: str, choice: RouteKey) -> bool:
    """Only a run's journal says which way it went at a branch, so a pruned run never matches."""
    visits = fold(run_id, journal).visits if (journal := entries(db, run_id)) else []
    return any(visit.selected and (visit.step_id, visit.selected.route_id) == choice for visit in visits)
