"""The runs that took a route, by what each of them selected."""

from datetime import datetime

from turnout.journal.reader import entries, fold
from turnout.reports.routes import verify_route
from turnout.reports.runs import cutoff
from turnout.store.database import Database, Row
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import RoutingStep

MAX_JOURNALS = 1000

Pair = tuple[str, str]


def declared_routes(workflow: Workflow) -> list[Pair]:
    routers = (step for step in workflow.plan.steps if isinstance(step, RoutingStep))
    return [(router.id, route.route_id) for router in routers for route in router.routes]


def latest_on(
    db: Database, key: str, route: Pair | None, limit: int, before: datetime | None = None, where: str = "TRUE"
) -> list[Row]:
    """The newest runs on a routing step's route or, for None, of those that took no such route."""
    if route is None:
        source = "runs WHERE workflow_key = ? AND kind = 'run' AND route_id IS NULL"
        time = "created_at"
    else:
        source = """run_routes AS taken JOIN runs ON id = run_id
            WHERE taken.workflow_key = ? AND taken.route_step_id = ? AND taken.route_id = ?"""
        time = "taken.created_at"
    sql = f"SELECT runs.* FROM {source} AND {time} < ? AND {where} ORDER BY {time} DESC LIMIT ?"
    return db.rows(sql, [key, *(route or ()), cutoff(before), limit])


def latest_choosing(
    db: Database, key: str, workflow: Workflow, route: Pair, limit: int, before: datetime | None = None
) -> list[Row]:
    """As `latest_on`, for a pair that a person gave: it may be a branch's, one that the plan has lost, or a slip."""
    if route in declared_routes(workflow) or latest_on(db, key, route, 1):
        return latest_on(db, key, route, limit, before)
    verify_route(workflow, *route)
    # Only its journal says which way a run went at a branch.
    sql = (
        "SELECT * FROM runs WHERE workflow_key = ? AND kind = 'run' AND created_at < ? ORDER BY created_at DESC LIMIT ?"
    )
    found: list[Row] = []
    for row in db.rows(sql, [key, cutoff(before), MAX_JOURNALS]):
        if len(found) < limit and (journal := entries(db, row["id"])):
            visits = fold(row["id"], journal).visits
            found += [row] * any(v.selected and (v.step_id, v.selected.route_id) == route for v in visits)
    return found


def took(db: Database, run: Row, route: Pair) -> bool:
    sql = """
        SELECT 1 FROM run_routes
        WHERE workflow_key = ? AND route_step_id = ? AND route_id = ? AND created_at = ? AND run_id = ?"""
    return db.row(sql, [run["workflow_key"], *route, run["created_at"], run["id"]]) is not None
