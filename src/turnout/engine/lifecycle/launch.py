"""Creating a run. Whatever would doom it is refused here, before anything has happened."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import NamedTuple

from turnout.agents.model_selection import models_for_step, options_for_step
from turnout.engine.environment.programs import require_programs, require_reported_cost
from turnout.engine.executors.human_input import meaning_of
from turnout.engine.lifecycle import approvers
from turnout.engine.lifecycle.approvers import ReservedStep
from turnout.engine.lifecycle.given_files import GivenFiles, save_given
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, closest, suggestion
from turnout.journal.events import RunCreated, RunKind
from turnout.journal.kinds import TRAITS
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal
from turnout.sandbox.confine import require_sandbox
from turnout.store import workflows
from turnout.store.home import Home
from turnout.workflow.calls import CallChecker, calls_of
from turnout.workflow.checks import Finding, blocking
from turnout.workflow.checks.inputs import PAYLOAD_FILE
from turnout.workflow.definition import Workflow
from turnout.workflow.graph import graph_of
from turnout.workflow.memo import memoized
from turnout.workflow.model import UPPER_NAME
from turnout.workflow.snapshot import PLAN, VARIABLES
from turnout.workflow.steps import Asker, HumanInputStep, Switch
from turnout.workflow.variables import BUILT_IN, VALUE_RULE, fits_environment


@dataclass(frozen=True)
class RunRequest:
    """What a caller asks of a new run."""

    route_selections: Mapping[str, str] = field(default_factory=dict)
    human_inputs: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    group_name: str | None = None
    attended: bool = True
    schedule_id: str | None = None
    run_date: date | None = None
    kind: RunKind = "run"
    file_names: Collection[str] = ()
    """The files that the run is given, for the plan's `inputs`."""
    model: str | None = None
    actor: str | None = None
    restricted: bool = False
    """Whether `actor` needs to be among a step's approvers to decide it in advance."""


class Scope(NamedTuple):
    """How much of a plan lies ahead of a run."""

    selections: frozenset[tuple[str, str]]
    start: str | None
    one_step: bool
    taken: frozenset[tuple[str, str]] = frozenset()
    """The routes that the run took before `start`. They decide which evaluation steps will apply."""


def routes_taken(visits: Iterable[VisitState]) -> frozenset[tuple[str, str]]:
    return frozenset((visit.step_id, visit.selected.route_id) for visit in visits if visit.selected)


def group_names(workflow: Workflow, named: Collection[str] = ()) -> list[str | None]:
    """One entry for each run to make: the named groups, or all that are enabled, or None where there are no groups."""
    groups = workflow.variables.groups
    known = [group.name for group in groups]
    for name in (name for name in named if name not in known):
        raise Refusal(ErrorCode.UNKNOWN_GROUP, f'{VARIABLES} has no group "{name}". {suggestion(name, known)}')
    chosen: list[str | None] = [*(dict.fromkeys(named) or (group.name for group in groups if group.enabled))]
    if groups and not chosen:
        raise Refusal(
            ErrorCode.UNKNOWN_GROUP, f"Every group in {VARIABLES} is disabled. Enable one, or name one with --group."
        )
    return chosen or [None]


def admit(
    home: Home,
    workflow: Workflow,
    request: RunRequest,
    start: str | None = None,
    earlier: Iterable[VisitState] = (),
    *,
    with_prerequisites: bool = True,
) -> RunCreated:
    """Check a request, and return the first event of its run. A fork begins at `start`, after `earlier` visits."""
    if not workflow.plan.steps:
        raise Refusal(ErrorCode.EMPTY_PLAN, f"{PLAN} has no steps. Add one.")
    if request.group_name:
        group_names(workflow, [request.group_name])
    selections, inputs = choices_of(home, workflow, request)
    _verify_variables(home, workflow, request.variables)
    if not start:
        _verify_files(workflow, request.file_names)
    errors = blocking(workflow, selections=selections, secrets=home.secrets.names(), variables=request.variables)
    scope = Scope(frozenset(selections.items()), start, TRAITS[request.kind].single_step, routes_taken(earlier))
    if start:
        ahead = _reached(workflow, scope)
        errors = [error for error in errors if error.step_id in ahead]
    errors = errors or _call_errors(home, workflow, scope)
    if errors:
        more = f"\n`turnout check` lists {len(errors) - 1} more." if len(errors) > 1 else ""
        raise Refusal(ErrorCode(errors[0].code), errors[0].message + more)
    if request.restricted:
        refuse_deciding(approvers.reserved_steps(home.db, workflow, request.actor), workflow, request, scope)
    if with_prerequisites:
        check_prerequisites(workflow, scope, request.model)
    return RunCreated(
        workflow_key=workflows.register(home.db, workflow),
        revision=workflow.snapshot.revision,
        kind=request.kind,
        model=request.model,
        actor=request.actor,
        restricted=request.restricted or None,
        attended=request.attended,
        group_name=request.group_name,
        schedule_id=request.schedule_id,
        route_selections=selections,
        human_inputs=inputs,
        variables=dict(request.variables),
        run_date=(request.run_date or date.today()).isoformat(),  # noqa: DTZ011 (the user's own date is meant)
    )


def _call_errors(home: Home, workflow: Workflow, scope: Scope) -> list[Finding]:
    if not calls_of(workflow):
        return []
    checker = CallChecker(partial(workflows.load_called, home.db), home.secrets.names())
    return list(checker.errors(workflow, _reached(workflow, scope)))


def refuse_deciding(reserved: list[ReservedStep], workflow: Workflow, request: RunRequest, scope: Scope) -> None:
    """Refuse a request that decides one of these steps in advance, or lets its default decide it."""
    approvers.refuse_choices(reserved, {*request.route_selections, *request.human_inputs})
    if reserved and not request.attended:
        approvers.refuse_defaults(reserved, _reached(workflow, scope))


def choices_of(home: Home, workflow: Workflow, request: RunRequest) -> tuple[dict[str, str], dict[str, str]]:
    """The request's route ids and answers, by step, as the plan spells them."""
    selections = dict(_selection(workflow, *pair) for pair in request.route_selections.items())
    return selections, dict(_input(home, workflow, *pair) for pair in request.human_inputs.items())


def create(
    home: Home, workflow: Workflow, created: RunCreated, run_id: str | None = None, files: GivenFiles | None = None
) -> OwnedRun:
    """Own a new run, which is given `files`. It is stored by its first commit."""
    run = OwnedRun(workflow, Journal.create(home, created, workflow.snapshot, run_id))
    with run.journal.released_on_error():
        save_given(run.folder, files or {})
    return run


def check_prerequisites(workflow: Workflow, scope: Scope, default_model: str | None) -> None:
    """Refuse unless this process has the sandbox, programs and models for every step that the run could reach."""
    scripts, agents = _workers(workflow, scope)
    with_programs = [step for step in agents if workflow.config(step).coding_agent or workflow.config(step).browser]
    if scripts or with_programs:
        require_sandbox()
    for step_id in with_programs:
        require_programs(workflow, step_id)
        require_reported_cost(workflow, step_id)
    agents = [step for step in agents if not workflow.config(step).coding_agent]
    if uses := [(step, name) for step in agents for name in models_for_step(workflow, step, default_model)]:
        from turnout.agents.budget import limits, require_price
        from turnout.agents.models import inspect_model

        for step_id, name in uses:
            model = inspect_model(workflow.manifest, name, options_for_step(workflow, step_id))
            if limits(workflow.manifest.budget, "execution"):
                require_price(model)


@memoized
def _workers(workflow: Workflow, scope: Scope) -> tuple[bool, list[str]]:
    """Whether a script can be reached, and which agent steps can."""
    reached = _reached(workflow, scope)
    steps = [step for step in workflow.steps.values() if step.id in reached]
    return any(map(workflow.is_scripted, steps)), [step.id for step in steps if workflow.is_agent(step)]


def _reached(workflow: Workflow, scope: Scope) -> set[str]:
    plan = workflow.plan
    foregone = {step.id: route for step in plan.walk() if isinstance(step, Switch) and (route := _foregone_route(step))}
    graph = graph_of(workflow).given(foregone | dict(scope.selections))
    start = scope.start or plan.entry
    if scope.one_step:
        return graph.flow_of.get(start, graph).with_parts([start]) | {
            step.id for step in plan.delegates(plan.by_id[start])
        }
    flow = graph.reachable_from(start)
    routes = scope.taken | {(step_id, edge.choice or "") for step_id in flow for edge in graph.edges(step_id)}
    return flow | {evaluator.id for evaluator in workflow.evaluation.steps if evaluator.applies_to(routes)}


def _foregone_route(step: Switch) -> str | None:
    """The default, if nothing but the caller could choose another."""
    return None if step.selection_files or step.asks_person else step.default_route_id


def _selection(workflow: Workflow, step_id: str, value: str) -> tuple[str, str]:
    step = workflow.plan.by_id.get(step_id)
    if not isinstance(step, Switch):
        switches = (step.id for step in workflow.plan.walk() if isinstance(step, Switch))
        raise Refusal(
            ErrorCode.UNKNOWN_STEP, f'The plan has no routing or branch "{step_id}". {suggestion(step_id, switches)}'
        )
    if not (route := step.find_route(value)):
        remedy = suggestion(value, (route.route_id for route in step.routes))
        raise Refusal(ErrorCode.UNKNOWN_ROUTE, f'Step "{step_id}" has no route "{value}". {remedy}')
    return step_id, route.route_id


def _input(home: Home, workflow: Workflow, step_id: str, answer: str) -> tuple[str, str]:
    askers = {step.id: step for step in workflow.plan.walk() if isinstance(step, Asker) and step.asks_person}
    if step_id not in askers:
        raise Refusal(
            ErrorCode.UNKNOWN_STEP, f'No step "{step_id}" of the plan asks a person. {suggestion(step_id, askers)}'
        )
    if isinstance(step := askers[step_id], HumanInputStep) and not step.jumps:
        refuse_secret(home, step_id, answer)
    return step_id, meaning_of(step, answer)


def _verify_variables(home: Home, workflow: Workflow, variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        if not re.fullmatch(UPPER_NAME, name):
            raise Refusal(ErrorCode.UNKNOWN_VARIABLE, f'Write the variable "{name}" in capitals, digits and "_".')
        # A script may read a variable that nothing declares, so only what looks like a slip is refused.
        if name not in (declared := _declared(workflow)) and (meant := closest(name, declared)):
            raise Refusal(
                ErrorCode.UNKNOWN_VARIABLE, f'{VARIABLES} has no "{name}". Did you mean "{meant}"? If not, declare it.'
            )
        if name in BUILT_IN:
            raise Refusal(ErrorCode.INVALID_VARIABLE, f"Turnout sets {name} itself.")
        if not fits_environment(value):
            raise Refusal(ErrorCode.INVALID_VARIABLE, f"{name} {VALUE_RULE}")
        refuse_secret(home, name, value)


def _verify_files(workflow: Workflow, names: Collection[str]) -> None:
    declared = workflow.plan.inputs
    for name in (name for name in names if name not in (*declared, PAYLOAD_FILE)):
        problem = f'The plan of {workflow.id} declares no input "{name}". {suggestion(name, declared)}'
        raise Refusal(ErrorCode.MISSING_INPUT, f'{problem} Inputs are listed in "inputs", beside "steps".')
    for name in (name for name in declared if name not in names):
        remedy = f"Give it with --file {name}=PATH, or as a dependency of the step that calls this workflow."
        raise Refusal(ErrorCode.MISSING_INPUT, f'The plan of {workflow.id} needs the input "{name}". {remedy}')


def _declared(workflow: Workflow) -> set[str]:
    in_groups: Iterable[str] = (name for group in workflow.variables.groups for name in group.values)
    asked = (step.variable_name for step in workflow.plan.steps if isinstance(step, HumanInputStep))
    return {variable.name for variable in workflow.variables.variables}.union(in_groups, filter(None, asked))


def refuse_secret(home: Home, name: str, value: str) -> None:
    """Refuse a value that holds a secret. It would be stored, and masking would change what the step gets."""
    if home.secrets.mask()(value) != value:
        raise Refusal(
            ErrorCode.SECRET_IN_INPUT, f'The value for "{name}" holds a secret. Grant it with selected_secrets.'
        )
