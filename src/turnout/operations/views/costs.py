"""The operation that reports what model calls have cost."""

from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.operations.views.history import RouteFilter, one_route
from turnout.reports.costs import Costs, run_costs, workflow_costs
from turnout.reports.routes import verify_route


@operation("read")
def get_costs(ctx: Context, workflow: WorkflowName, *, run_id: str | None = None, route: RouteFilter = None) -> Costs:
    """Tokens and dollars by route, step, model, phase and day. With a filter, `total` is that subtotal."""
    db, pair = ctx.home.db, one_route(route)
    if run_id is None:
        costs = workflow_costs(db, ctx.workflow_key(workflow), pair)
    else:
        costs = run_costs(db, ctx.run_of(workflow, run_id)["id"], pair)
    # A route that has since left the plan can still be asked about.
    if pair and not costs.total.calls:
        verify_route(ctx.workflow(workflow), *pair)
    return costs
