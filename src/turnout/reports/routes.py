"""Which of a run's visits belong to one route."""

from collections.abc import Iterator

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.journal.branches import with_branches
from turnout.journal.state import RunState, VisitState
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import RoutingStep, Switch


def visits_on(state: RunState, workflow: Workflow, step_id: str, route_id: str) -> Iterator[VisitState]:
    """For a routing step, those tagged with the route. For a branch, those from its choice to its join, inclusive.

    `workflow` is the revision that the run is pinned to, so a step counts as the type that it ran as.
    """
    step = workflow.plan.by_id.get(step_id)
    if isinstance(step, RoutingStep):
        yield from (visit for visit in state.visits if visit.tag == (step_id, route_id))
        return
    yield from (visit for visit, on in with_branches(state.visits, workflow) if on.get(step_id) == route_id)


def verify_route(workflow: Workflow, step_id: str, route_id: str) -> None:
    switches = {step.id: step for step in workflow.plan.steps if isinstance(step, Switch)}
    if step_id not in switches:
        raise Refusal(
            ErrorCode.UNKNOWN_STEP, f'The plan has no routing or branch "{step_id}". {suggestion(step_id, switches)}'
        )
    if not switches[step_id].route(route_id):
        remedy = suggestion(route_id, (route.route_id for route in switches[step_id].routes))
        raise Refusal(ErrorCode.UNKNOWN_ROUTE, f'Step "{step_id}" has no route "{route_id}". {remedy}')
