"""The one executor for `routing` and `branch` steps. It calls no model."""

from typing import cast

from turnout.engine.context import StepContext
from turnout.engine.environment.inputs import Input, resolve
from turnout.engine.executors.human_input import as_output, await_response, timed_out
from turnout.engine.gates.route_files import route_in
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal.events import RouteSelected, SelectionSource
from turnout.workflow.steps import SELECTION_FILE, BranchStep, Route, Switch


def run_switch(ctx: StepContext[Switch]) -> str:
    """The step that the chosen route leads to."""
    route, source, details = _choose(ctx)
    ctx.journal.record(RouteSelected(visit=ctx.visit.number, route_id=route.route_id, source=source))
    if ctx.step.outputs:
        plain = {"question": ctx.fill(ctx.step.question), "response": route.route_id}
        ctx.write_outputs({"select_route": route.route_id, **details, **plain})
    return route.next_step_id


def _choose(ctx: StepContext[Switch]) -> tuple[Route, SelectionSource, dict[str, object]]:
    step = ctx.step
    if route := step.route(ctx.run.state.created.route_selections.get(step.id)):
        return route, "caller", {}
    # Once a person has been asked, a file that turns up later must not overrule them.
    if not ctx.visit.questions and (file := _selection_file(ctx)):
        return route_in(file, step, str(file.path)), "file", {}
    if isinstance(step, BranchStep) and step.asks_person:
        asking = cast(StepContext[BranchStep], ctx)
        if response := await_response(asking):
            if not (route := step.route(response.value or step.timeout_route_id)):
                raise timed_out(step)
            return route, "human" if response.value else "timeout", as_output(asking, response)
    if route := step.route(step.default_route_id):
        return route, "default", {}
    raise Failure(
        ErrorCode.NO_ROUTE,
        f"Nothing chose a route. Pass one in route_selections (--route {step.id}={step.routes[0].route_id}), "
        f"set the step's default_route_id, or have an earlier step write {SELECTION_FILE}.",
    )


def _selection_file(ctx: StepContext[Switch]) -> Input | None:
    step = ctx.step
    for name in step.selection_files:
        if file := resolve(ctx.run, name):
            return file
        if name == step.route_source_file and not step.asks_person:
            raise Failure(
                ErrorCode.NO_ROUTE,
                f'The route_source_file "{name}" does not exist. Have an earlier step write it, or '
                "pass route_selections; default_route_id does not stand in for a declared file.",
            )
    return None
