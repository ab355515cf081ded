"""Performing one visit: choosing its executor, and recording how it ended."""

from dataclasses import replace
from typing import Any, assert_never

from turnout.engine.context import GENERIC_SUFFIX, Retry, Runtime, Skip, StepContext
from turnout.engine.data.snapshots import snapshot_before
from turnout.engine.environment.workspace import Workspace
from turnout.engine.executors.child_runs.for_each import run_for_each
from turnout.engine.executors.child_runs.parallel import run_parallel
from turnout.engine.executors.child_runs.workflow_call import run_workflow_call
from turnout.engine.executors.delegation import SubAgents
from turnout.engine.executors.human_input import run_human_input
from turnout.engine.executors.retries import next_attempt, was_stopped_by_person
from turnout.engine.executors.scripts import run_script
from turnout.engine.executors.switches import run_switch
from turnout.engine.executors.waits import run_wait, wait_for_timer
from turnout.engine.gates.checking import pass_final_gate
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal.events import VisitEnded
from turnout.journal.state import VisitState
from turnout.workflow.steps import (
    BranchStep,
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
)


async def perform(run: OwnedRun, runtime: Runtime, visit: VisitState) -> VisitState:
    """Take a running visit to its end, and return its last try. Only a wait or a stop leaves it unfinished."""
    while True:
        ctx = StepContext(run, visit, _step_of(run, visit), runtime)
        run.journal.record(await _try(ctx))
        if visit.status == "interrupted" or visit.rewrite:
            visit = run.begin_again(visit)
        elif attempt := next_attempt(ctx):
            visit = attempt
        else:
            return visit


async def _try(ctx: StepContext[Step]) -> VisitEnded:
    ended = VisitEnded(visit=ctx.visit.number, status="completed")
    try:
        await wait_for_timer(ctx)
        ended.next_step_id = await _execute(ctx)
    except Skip:
        ended.status = "skipped"
    except Retry:
        ended.status = "interrupted"
    except (Failure, Refusal) as error:
        ended.status, ended.code, ended.message = "failed", error.code, error.message
        stopped = error.details.stopped_by_person or was_stopped_by_person(ctx.visit)
        ended.details = replace(error.details, stopped_by_person=stopped).stored()
    except OSError as error:
        ended.status, ended.code, ended.message = "failed", ErrorCode.OS_ERROR, str(error)
    return ended


async def _execute(ctx: StepContext[Any]) -> str | None:
    """The step that this visit chose to go to, if it made a choice."""
    step: Step = ctx.step
    if _has_output_folder(step):
        await ctx.run.move_earlier_output_aside(ctx.visit)
    match step:
        case RoutingStep() | BranchStep():
            return await _gated(ctx, await run_switch(ctx))
        case HumanInputStep():
            return await _gated(ctx, await run_human_input(ctx))
        case RegularStep() | MessageSequenceStep() | OrchestratorStep():
            await _work(ctx)
            return None
        case WaitStep():
            await run_wait(ctx)
            return await _gated(ctx, None)
        case ForEachStep() | ParallelStep() | WorkflowStep():
            await _run_children(ctx)
            return await _gated(ctx, None)
        case _:
            assert_never(step)


def _has_output_folder(step: Step) -> bool:
    """Most decisions have none, which spares a loop of them a commit and a folder for each visit."""
    return not isinstance(step, Switch) or bool(step.outputs or step.asks_person or step.validation_schema)


async def _gated(ctx: StepContext[Step], choice: str | None) -> str | None:
    if ctx.step.validation_schema:
        async with Workspace.open(ctx) as workspace:
            await pass_final_gate(workspace)
    return choice


async def _run_children(ctx: StepContext[Any]) -> None:
    await snapshot_before(ctx.run)
    if isinstance(ctx.step, ForEachStep):
        await run_for_each(ctx)
    else:
        await (run_parallel if isinstance(ctx.step, ParallelStep) else run_workflow_call)(ctx)


async def _work(ctx: StepContext[Any]) -> None:
    await snapshot_before(ctx.run)
    async with SubAgents(ctx, perform) as sub_agents:
        if ctx.run.workflow.is_scripted(ctx.step):
            await run_script(ctx, sub_agents)
        else:
            # The model stack takes seconds to load, which a plan of scripts is spared.
            from turnout.engine.executors.sequences import run_sequence

            await run_sequence(ctx, sub_agents)


def _step_of(run: OwnedRun, visit: VisitState) -> Step:
    if visit.step_id.endswith(GENERIC_SUFFIX):
        return MessageSequenceStep.model_construct(type="message_sequence", id=visit.step_id, description="")
    step = run.workflow.steps[visit.step_id]
    if handed := visit.started.files:
        return step.model_copy(update={"context_dependencies": [*step.context_dependencies, *handed]})
    return step
