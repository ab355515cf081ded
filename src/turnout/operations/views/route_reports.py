"""Operations that report the activity and the scores of each route."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.operations.views.history import RouteFilter, one_route
from turnout.pulse.report import update_pulse_statuses
from turnout.reports.activity import Activity, activity
from turnout.reports.evaluations import Evaluations, evaluations
from turnout.store.home import Home
from turnout.workflow.definition import Workflow


@operation("read")
def get_activity(ctx: Context, workflow: WorkflowName) -> Activity:
    """The latest run and Pulse status of each route, the unresolved failures, and the schedules that are refused."""
    return current_activity(ctx.home, ctx.workflow_key(workflow), ctx.workflow(workflow))


def current_activity(home: Home, key: str, workflow: Workflow) -> Activity:
    """A workflow's activity, with each route's Pulse status brought up to date."""
    result = activity(home, key, workflow)
    update_pulse_statuses(home, key, result.routes)
    return result


@operation("read")
def get_evaluations(
    ctx: Context,
    workflow: WorkflowName,
    *,
    route: RouteFilter = None,
    limit: Annotated[int, Field(ge=1, le=1000, description="How many completed runs to cover for each route.")] = 30,
    before: Annotated[AwareDatetime | None, Field(description="Only runs that were created before this.")] = None,
) -> Evaluations:
    """Scores over time and their trend, by route and evaluation step. Skipped and failed steps are left out."""
    key, loaded = ctx.workflow_key(workflow), ctx.workflow(workflow)
    return evaluations(ctx.home.db, key, loaded, one_route(route), limit, before)
