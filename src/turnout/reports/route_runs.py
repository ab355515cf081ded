"""The runs that took a route, by what each of them selected."""

from collections.abc import Sequence
from datetime import datetime

from turnout.journal.reader import entries, fold
from turnout.reports.routes import verify_route
from turnout.reports.runs import cutoff
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import RoutingStep

MAX_JOURNALS = 1000

Pair = tuple[str, str]


def declared_routes(workflow: Workflow) -> list[Pair]:
    routers = (step for step in workflow.plan.steps if isinstance(step, RoutingStep))
    return [(router.id, route.route_id) for router in routers for route in router.routes]


def latest_on(
    db: Database, key: str, route: Pair | None, limit: int, before: datetime | None = None, statuses: Sequence[str] = ()
) -> list[Row]:
    """The newest runs on a routing step's route or, for None, of those that took no such route."""
    if route is None:
        return tables.runs.newest(db, key, "run", limit, before=cutoff(before), statuses=statuses, unrouted=True)
    return tables.run_routes.newest_runs(db, key, route, limit, cutoff(before), statuses)


def latest_choosing(
    db: Database, key: str, workflow: Workflow, route: Pair, limit: int, before: datetime | None = None
) -> list[Row]:
    """As `latest_on`, for a pair that a person gave: it may be a branch's, one that the plan has lost, or a slip."""
    if route in declared_routes(workflow) or latest_on(db, key, route, 1):
        return latest_on(db, key, route, limit, before)
    verify_route(workflow, *route)
    # Only its journal says which way a run went at a branch.
    found: list[Row] = []
    for row in tables.runs.newest(db, key, "run", MAX_JOURNALS, before=cutoff(before)):
        if len(found) < limit and (journal := entries(db, row["id"])):
            visits = fold(row["id"], journal).visits
            found += [row] * any(v.selected and (v.step_id, v.selected.route_id) == route for v in visits)
    return found
