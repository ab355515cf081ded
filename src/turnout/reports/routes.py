"""Which of a run's visits belong to one route."""

from collections.abc import Iterator

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.journal.branches import with_branches
from turnout.journal.state import RunState, VisitState
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import RoutingStep, Switch


def visits_on(state: RunState, workflow: Workflow, step_id: str, route_id: str) -> Iterator[VisitState]:
    """The visits on a route. For a branch, these run from its choice to its join, inclusive.

    `workflow` must be the run's own revision, since a step's type may have changed since.
    """
    step = workflow.plan.by_id.get(step_id)
    if isinstance(step, RoutingStep):
        yield from (visit for visit in state.visits if visit.tag == (step_id, route_id))
        return
    yield from (visit for visit, on in with_branches(state.visits, workflow) if on.get(step_id) == route_id)


def verify_route(workflow: Workflow, step_id: str, route_id: str) -> None:
    """Refuse a switch or a route that the plan does not have, and suggest the nearest name."""
    switches = {step.id: step for step in workflow.plan.steps if isinstance(step, Switch)}
    if step_id not in switches:
        raise Refusal(
            ErrorCode.UNKNOWN_STEP, f'The plan has no routing or branch "{step_id}". {suggestion(step_id, switches)}'
        )
    if not switches[step_id].route(route_id):
        remedy = suggestion(route_id, (route.route_id for route in switches[step_id].routes))
        raise Refusal(ErrorCode.UNKNOWN_ROUTE, f'Step "{step_id}" has no route "{route_id}". {remedy}')
