"""Checks of `workflow` steps. They read the called workflows, so unlike other checks they cannot be cached."""

import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, quoted, suggestion
from turnout.workflow.checks import blocking
from turnout.workflow.checks.finding import Finding, error, warning
from turnout.workflow.checks.nesting import MAX_DEPTH, sources
from turnout.workflow.checks.unattended import Presets, unanswered, visited
from turnout.workflow.decisions import is_decision
from turnout.workflow.definition import Workflow
from turnout.workflow.graph import graph_of
from turnout.workflow.memo import memoized
from turnout.workflow.steps import ParentStep, Switch, WorkflowStep
from turnout.workflow.variables import PLACEHOLDER


class CallChecker:
    """Checks a workflow's calls, and theirs. `load` reads the workflow that a name means from a caller's folder."""

    def __init__(self, load: Callable[[Path, str], Workflow], secrets: Collection[str]) -> None:
        self._load, self._secrets = load, secrets
        self._loaded: dict[tuple[Path, str], Workflow] = {}
        self._first_errors: dict[tuple[object, ...], Finding | None] = {}

    def findings(self, workflow: Workflow) -> list[Finding]:
        """Every error and warning about the workflow's calls."""
        return [*self.errors(workflow, workflow.plan.by_id), *self._unattended_questions(workflow)]

    def errors(
        self, workflow: Workflow, step_ids: Collection[str], callers: tuple[Workflow, ...] = (), depth: int = 0
    ) -> Iterator[Finding]:
        """What would make the calls among these steps fail. `depth` counts the runs above this workflow's."""
        for step in (step for step in calls_of(workflow) if step.id in step_ids):
            level = depth + _level(workflow, step.id)
            yield from self._errors(step, (*callers, workflow), level)

    def _called(self, caller: Workflow, step: WorkflowStep) -> Workflow:
        if (key := (caller.folder, step.workflow)) not in self._loaded:
            self._loaded[key] = self._load(*key)
        return self._loaded[key]

    def _errors(self, step: WorkflowStep, callers: tuple[Workflow, ...], level: int) -> Iterator[Finding]:
        try:
            called = self._called(callers[-1], step)
        except Refusal as refusal:
            problem = f'calls "{step.workflow}", which cannot be loaded: {refusal.message}'
            yield error(ErrorCode(refusal.code), step.id, problem)
            return
        chain = " -> ".join(each.id for each in (*callers, called))
        if any(each.folder == called.folder for each in callers):
            remedy = "Use a loop or a for_each step instead."
            problem = f"makes {called.id} call itself ({chain}). {remedy}"
            yield error(ErrorCode.RECURSIVE_WORKFLOW, step.id, problem)
        elif level + _deepest(called) > MAX_DEPTH:
            problem = (
                f"would nest child runs more than {MAX_DEPTH} deep ({chain}). Remove a level of batches, parallel "
                "steps or workflow calls."
            )
            yield error(ErrorCode.NESTING_TOO_DEEP, step.id, problem)
        else:
            yield from (*_input_errors(step, called), *_output_errors(step, called), *_route_errors(step, called))
            if found := self._first_error(step, called, callers, level):
                problem = f"calls {called.id}, which cannot run: {found.message}"
                yield error(ErrorCode(found.code), step.id, problem)

    def _first_error(
        self, step: WorkflowStep, called: Workflow, callers: tuple[Workflow, ...], level: int
    ) -> Finding | None:
        """Remembered, or workflows that each call the next many times would take exponential time."""
        routes = _fixed_routes(step, called)
        key = (called, callers, level, frozenset(routes.items()), frozenset(step.variables))
        if key not in self._first_errors:
            own = blocking(called, selections=routes, secrets=self._secrets, variables=step.variables)
            deeper = self.errors(called, graph_of(called).reachable(routes), callers, level)
            self._first_errors[key] = own[0] if own else next(deeper, None)
        return self._first_errors[key]

    def _unattended_questions(self, workflow: Workflow) -> Iterator[Finding]:
        for schedule in workflow.manifest.schedules if calls_of(workflow) else ():
            if schedule.wait_for_human or schedule.pulse_review_only or not schedule.enabled:
                continue
            for step in visited(graph_of(workflow), schedule):
                if isinstance(step, WorkflowStep) and (question := self._question(workflow, step, {workflow.folder})):
                    problem = (
                        f'calls a workflow that stops at {question}. Nobody answers when schedule "{schedule.id}" '
                        "runs, so the run fails. Set wait_for_human on the schedule, or give that step a default."
                    )
                    yield warning("unattended-question", step.id, problem, cause="call", names=[schedule.id])

    def _question(self, caller: Workflow, step: WorkflowStep, seen: set[Path]) -> str | None:
        """The first question that an unattended call would meet, at any depth."""
        try:
            called = self._called(caller, step)
        except Refusal:
            return None  # which `errors` reports
        if called.folder in seen or step.on_failure_step_id:
            return None
        seen.add(called.folder)
        graph, presets = graph_of(called), Presets(step.route_selections, {}, wait_for_human=False)
        if stuck := next(unanswered(graph, presets), None):
            return f'"{stuck}" of {called.id}'
        calls = (each for each in visited(graph, presets) if isinstance(each, WorkflowStep))
        return next(filter(None, (self._question(called, each, seen) for each in calls)), None)


@memoized
def calls_of(workflow: Workflow) -> list[WorkflowStep]:
    """A workflow's steps that call another, at any depth."""
    return [step for step in workflow.plan.walk() if isinstance(step, WorkflowStep)]


def _level(workflow: Workflow, step_id: str) -> int:
    """How far below a run of the workflow the children of this step are."""
    return 1 + sum(1 for _ in graph_of(workflow).containers(step_id))


@memoized
def _deepest(workflow: Workflow) -> int:
    return max((_level(workflow, step.id) for step in workflow.plan.walk() if isinstance(step, ParentStep)), default=0)


def _input_errors(step: WorkflowStep, called: Workflow) -> Iterator[Finding]:
    given = Counter(map(posixpath.basename, dict.fromkeys(step.context_dependencies)))
    for name in (name for name, count in given.items() if count > 1):
        problem = f'would give {called.id} two files called "{name}". Rename one, or remove it.'
        yield error(ErrorCode.AMBIGUOUS_INPUT, step.id, problem)
    for name in (name for name in given if name not in called.plan.inputs):
        remedy = 'Add it to "inputs" in that plan, or remove the dependency.'
        remedy += f" {suggestion(name, called.plan.inputs)}" if called.plan.inputs else ""
        problem = f'gives "{name}" to {called.id}, which declares no such input. {remedy}'
        yield error(ErrorCode.MISSING_INPUT, step.id, problem, cause="not-accepted", name=name)
    if missing := [name for name in called.plan.inputs if name not in given]:
        problem = (
            f"does not give {called.id} its input {quoted(missing)}. Add a file of that name to context_dependencies; "
            "each is passed under the last part of its name."
        )
        yield error(ErrorCode.MISSING_INPUT, step.id, problem, cause="not-given", names=missing)


def _output_errors(step: WorkflowStep, called: Workflow) -> Iterator[Finding]:
    graph = graph_of(called)
    parts = [part for each in called.plan.steps for part in sources(graph, each)] if step.outputs else []
    written, writers = {name for part in parts for name in part.outputs}, {part.id for part in parts}
    for name in step.outputs:
        head, _, rest = name.partition("/")
        if name not in written and not (rest and head in writers):
            remedy = suggestion(name, sorted(written)) if written else "Add it to a step's context_output there."
            problem = f'expects "{name}", which no step of {called.id} writes. {remedy}'
            yield error(ErrorCode.MISSING_OUTPUT, step.id, problem, name=name)


def _route_errors(step: WorkflowStep, called: Workflow) -> Iterator[Finding]:
    for name, value in step.route_selections.items():
        switch = called.plan.by_id.get(name)
        if switch and is_decision(switch):
            problem = f'selects a route of "{name}", which in {called.id} is a person\'s decision.'
            yield error(ErrorCode.NEEDS_PERSON, step.id, f"{problem} Take it out of route_selections.", name=name)
        elif not isinstance(switch, Switch):
            remedy = suggestion(name, (each.id for each in called.plan.walk() if isinstance(each, Switch)))
            problem = f'selects a route of "{name}", which is not a routing or branch step of {called.id}. {remedy}'
            yield error(ErrorCode.UNKNOWN_STEP, step.id, problem)
        elif not PLACEHOLDER.search(value) and not switch.find_route(value):
            remedy = suggestion(value, (route.route_id for route in switch.routes))
            problem = f'selects "{value}", which is not a route of "{name}" in {called.id}. {remedy}'
            yield error(ErrorCode.UNKNOWN_ROUTE, step.id, problem)


def _fixed_routes(step: WorkflowStep, called: Workflow) -> dict[str, str]:
    """The route ids that the step selects without a placeholder."""
    chosen = ((called.plan.by_id.get(name), value) for name, value in step.route_selections.items())
    return {
        switch.id: route.route_id
        for switch, value in chosen
        if isinstance(switch, Switch) and (route := switch.find_route(value))
    }
