"""The one executor for `routing` and `branch` steps. It calls no model."""

from dataclasses import replace
from typing import cast

from turnout.engine.context import StepContext
from turnout.engine.environment.inputs import Input, resolve
from turnout.engine.executors.human_input import (
    Response,
    await_response,
    default_fields,
    response_in_advance,
    timed_out,
    write_response,
)
from turnout.engine.gates.route_files import route_in
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal.events import RouteSelected, SelectionSource
from turnout.workflow.steps import SELECTION_FILE, BranchStep, Route, Switch


async def run_switch(ctx: StepContext[Switch]) -> str:
    """Choose a route, and return the step that it leads to."""
    step, asking = ctx.step, cast(StepContext[BranchStep], ctx)
    route, source, response = await _choose(ctx)
    if step.asks_person and source == "caller":
        response = response_in_advance(asking, route.route_id)
    ctx.journal.record(RouteSelected(visit=ctx.visit.number, route_id=route.route_id, source=source))
    if step.asks_person:
        response = response or Response(None, fields=default_fields(asking))
        await write_response(asking, replace(response, value=route.route_id))
    elif step.outputs:
        chosen = route.route_id
        ctx.write_outputs({"select_route": chosen, "question": ctx.fill(step.question), "response": chosen})
    return route.next_step_id


async def _choose(ctx: StepContext[Switch]) -> tuple[Route, SelectionSource, Response | None]:
    step = ctx.step
    if route := step.route(ctx.run.state.created.route_selections.get(step.id)):
        return route, "caller", None
    # Once a person has been asked, a file that turns up later must not overrule them.
    if not ctx.visit.questions and (file := _selection_file(ctx)):
        return route_in(file, step, str(file.path)), "file", None
    asks = isinstance(step, BranchStep) and step.asks_person
    if asks and (response := await await_response(asking := cast(StepContext[BranchStep], ctx))):
        if not (route := step.route(response.value or asking.step.timeout_route_id)):
            raise timed_out(asking.step)
        return route, "human" if response.value else "timeout", response
    if route := step.route(step.default_route_id):
        return route, "default", None
    raise Failure(
        ErrorCode.NO_ROUTE,
        f"Nothing chose a route. Pass one in route_selections (--route {step.id}={step.routes[0].route_id}), "
        f"set the step's default_route_id, or have an earlier step write {SELECTION_FILE}. "
        'If another file has the "select_route", name that file in route_source_file.',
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
                "pass route_selections; default_route_id is not used when that file is missing.",
            )
    return None
