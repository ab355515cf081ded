"""The rules between objects that a workflow must meet to load: unique ids, and targets that exist."""

from collections.abc import Iterator
from typing import assert_never

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.workflow.config import StepConfigs
from turnout.workflow.evaluation import EvaluationPlan
from turnout.workflow.model import END
from turnout.workflow.plan import Plan
from turnout.workflow.snapshot import EVALUATION_PLAN, PLAN, STEP_CONFIG
from turnout.workflow.steps import (
    SUB_AGENT_RULE,
    BranchStep,
    DelegatingStep,
    ForEachStep,
    HumanInputStep,
    MessageSequenceStep,
    OrchestratorStep,
    ParallelStep,
    RegularStep,
    RoutingStep,
    Step,
    Switch,
    WaitStep,
    WorkflowStep,
    WorkStep,
)


class LoadError(Refusal):
    """A refusal that is about one step."""

    def __init__(self, code: ErrorCode, file: str, step_id: str, problem: str) -> None:
        super().__init__(code, f'{file}: step "{step_id}" {problem}')
        self.step_id = step_id
        self.at([], f'Step "{step_id}" {problem}')


def verify_references(plan: Plan, configs: StepConfigs, evaluation: EvaluationPlan) -> None:
    """Refuse a workflow with repeated ids, or with a reference to a step or route that does not exist."""
    _verify_ids(plan, evaluation)
    orphans = {orphan.id: orphan for orphan in plan.orphan_steps if isinstance(orphan, WorkStep)}
    _verify_scopes(plan)
    for step in plan.walk():
        if isinstance(step, Switch):
            _verify_route_ids(step)
        elif isinstance(step, DelegatingStep):
            _verify_orphan_refs(plan, orphans, step)
    for step in plan.walk():
        _verify_nesting(plan, step)
    _verify_configs(plan, configs)


def _verify_ids(plan: Plan, evaluation: EvaluationPlan) -> None:
    seen: dict[str, str] = {}
    ids = [(PLAN, step.id) for step in plan.walk()] + [(EVALUATION_PLAN, step.id) for step in evaluation.steps]
    for file, step_id in ids:
        if earlier := seen.get(step_id.casefold()):
            problem = f'has the same id as step "{earlier}". Ids name folders, so case does not count. Rename one.'
            raise LoadError(ErrorCode.DUPLICATE_ID, file, step_id, problem)
        seen[step_id.casefold()] = step_id


def _targets(step: Step) -> Iterator[str | None]:
    yield step.on_failure_step_id
    match step:
        case RoutingStep() | BranchStep():
            yield from (route.next_step_id for route in step.routes)
        case HumanInputStep():
            yield from (step.next_step_id, *step.jumps.values())
        case (
            RegularStep()
            | MessageSequenceStep()
            | OrchestratorStep()
            | WaitStep()
            | ForEachStep()
            | ParallelStep()
            | WorkflowStep()
        ):
            yield step.next_step_id
        case _:
            assert_never(step)


def _verify_scopes(plan: Plan) -> None:
    """A step leads only to steps of its own list, since a child run executes just that list."""
    flows = {step.id: scope for scope in plan.scopes.values() for step in scope.steps}
    for step in plan.walk():
        _verify_targets(flows.get(step.id, plan), step)
        if isinstance(step, RoutingStep) and step.id in flows:
            problem = 'is a routing step inside another step. Make it a "branch", or move it to the top of the plan.'
            raise LoadError(ErrorCode.INVALID_FILE, PLAN, step.id, problem)
    if (handler := plan.on_failure_step_id) and not plan.in_flow(handler):
        remedy = suggestion(handler, (step.id for step in plan.steps))
        raise Refusal(
            ErrorCode.UNKNOWN_TARGET, f'{PLAN}: on_failure_step_id is "{handler}", which is not in "steps". {remedy}'
        )


def _verify_targets(plan: Plan, step: Step) -> None:
    for target in _targets(step):
        if target and target != END and not plan.in_flow(target):
            remedy = suggestion(target, [END, *(other.id for other in plan.steps)])
            if target in plan.by_id:
                remedy = 'Orphans and sub-agents are called through predefined_routes; or move it into "steps".'
                if any(scope.in_flow(target) for scope in plan.scopes.values()):
                    remedy = "It is inside a batch or a parallel step. Lead to that outer step instead."
            raise LoadError(
                ErrorCode.UNKNOWN_TARGET, PLAN, step.id, f'leads to "{target}", which is not in "steps". {remedy}'
            )


def _verify_route_ids(step: Switch) -> None:
    timeout_route_id = step.timeout_route_id if isinstance(step, BranchStep) else None
    for key, route_id in (("default_route_id", step.default_route_id), ("timeout_route_id", timeout_route_id)):
        if route_id and not step.route(route_id):
            remedy = suggestion(route_id, (route.route_id for route in step.routes))
            raise LoadError(
                ErrorCode.UNKNOWN_TARGET,
                PLAN,
                step.id,
                f'has the {key} "{route_id}", which is not one of its routes. {remedy}',
            )


def _verify_orphan_refs(plan: Plan, orphans: dict[str, WorkStep], step: DelegatingStep) -> None:
    for ref in filter(None, (route.orphan_step_ref for route in step.predefined_routes)):
        if (named := plan.by_id.get(ref)) and not isinstance(named, WorkStep):
            problem = f'refers to "{ref}", which is a {named.type} step. {SUB_AGENT_RULE}'
            raise LoadError(ErrorCode.UNKNOWN_TARGET, PLAN, step.id, problem)
        if ref not in orphans:
            problem = (
                f'refers to "{ref}", which is not a script or an agent in orphan_steps. {suggestion(ref, orphans)}'
            )
            raise LoadError(ErrorCode.UNKNOWN_TARGET, PLAN, step.id, problem)
        shared_with = orphans[ref].shared_with
        if not shared_with or step.id not in shared_with.orchestrator_ids:
            problem = f'calls the orphan "{ref}". Add "{step.id}" to that step\'s shared_with.orchestrator_ids.'
            raise LoadError(ErrorCode.UNKNOWN_TARGET, PLAN, step.id, problem)


def _verify_nesting(plan: Plan, step: Step) -> None:
    for child in plan.sub_agents(step).values():
        for grandchild in plan.sub_agents(child).values():
            if isinstance(grandchild, OrchestratorStep) or plan.sub_agents(grandchild):
                problem = (
                    f'calls "{child.id}", which calls "{grandchild.id}", which delegates again. Sub-agents can be '
                    "nested only one level deep, so remove one of these calls."
                )
                raise LoadError(ErrorCode.INVALID_FILE, PLAN, step.id, problem)


def _verify_configs(plan: Plan, configs: StepConfigs) -> None:
    for entry in configs.steps:
        step = plan.by_id.get(entry.id)
        if step and entry.agent_configs.declared_execution_mode == "scripted" and not isinstance(step, RegularStep):
            problem = (
                f'has the type "{step.type}", which cannot be scripted. Remove declared_execution_mode, or make it a '
                '"regular" step; a script can call predefined_routes too.'
            )
            raise LoadError(ErrorCode.INVALID_FILE, STEP_CONFIG, step.id, problem)
