"""Route files: the JSON in which a step chooses the route of a later switch."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from turnout.engine.context import StepContext
from turnout.engine.environment.inputs import Input
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal, suggestion
from turnout.workflow import traversal
from turnout.workflow.graph import graph_of
from turnout.workflow.parsing import parse_json
from turnout.workflow.steps import Route, Step, Switch

SELECTION_KEYS = ("select_route", "route_id", "selected_route_id")
MAX_SELECTION_BYTES = 2**20


def route_in(file: Input, switch: Switch, shown_as: str) -> Route:
    """The route that the file names. Raises a Failure that says what is wrong with it otherwise."""
    try:
        document = parse_json(file.read(MAX_SELECTION_BYTES), shown_as)
    except (OSError, Refusal) as error:
        raise Failure(ErrorCode.BAD_SELECTION, f"The selection file cannot be read. {error}") from None
    values = [document.get(key) for key in SELECTION_KEYS] if isinstance(document, dict) else []
    value = next((str(value) for value in values if value not in (None, "")), None)
    if value is None:
        raise Failure(
            ErrorCode.BAD_SELECTION, f'{shown_as} names no route. Write it as {{"select_route": "<route id>"}}.'
        )
    if route := switch.find_route(value):
        return route
    remedy = suggestion(value, (route.route_id for route in switch.routes))
    raise Failure(
        ErrorCode.BAD_SELECTION, f'{shown_as} selects "{value}", which is no route of "{switch.id}". {remedy}'
    )


def check_route_files(folder: Path, readers: Mapping[str, Sequence[Switch]]) -> dict[str, str]:
    """What is wrong with each route file in an output folder, by name. `readers` comes from `route_files_of`."""
    found = {}
    for name, switches in readers.items():
        if (file := Input(folder, name)).path.is_file():
            problems = [_problem(file, switch) for switch in switches]
            # Which of several switches will read the file is not known yet, so it has to suit only one.
            if all(problems):
                found[name] = problems[0]
    return found


def _problem(file: Input, switch: Switch) -> str:
    try:
        route_in(file, switch, file.relative)
    except Failure as failure:
        return failure.message
    return ""


def route_files_of(ctx: StepContext[Step]) -> dict[str, list[Switch]]:
    """For each file in the step's output folder that a switch may read next, those switches."""
    steps, prefix = ctx.run.workflow.plan.steps, f"{ctx.step.id}/"
    sources = {source for step in steps if isinstance(step, Switch) for source in step.selection_files}
    readers: dict[str, list[Switch]] = {}
    for source in sorted(source for source in sources if source in ctx.step.outputs or source.startswith(prefix)):
        for switch in _next_readers(ctx, source):
            readers.setdefault(source.removeprefix(prefix), []).append(switch)
    return readers


def _next_readers(ctx: StepContext[Step], source: str) -> Iterator[Switch]:
    """The first switch on each path that reads `source`, unless another step writes that name before it does."""
    run, visit = ctx.run, ctx.visit
    while (parent := visit.started.parent) is not None:
        visit = run.state.visits[parent]
    chosen = run.state.created.route_selections
    successors = graph_of(run.workflow).given(chosen).successors
    switches = {
        step.id: step
        for step in run.workflow.plan.steps
        if isinstance(step, Switch) and source in step.selection_files and step.id not in chosen
    }
    ends = {*switches, *run.workflow.plan.writers.get(source, ())}
    reached = traversal.search(successors.get(visit.step_id, ()), lambda step: () if step in ends else successors[step])
    return (switches[step] for step, _ in reached if step in switches)
