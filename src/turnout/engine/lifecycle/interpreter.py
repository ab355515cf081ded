"""Moving through a plan. A new run and a resumed one take the same path: both go on from the journal's state."""

import asyncio
from contextlib import suppress
from typing import cast

from turnout.engine.context import Runtime
from turnout.engine.environment.supplied_files import load_item, write_error
from turnout.engine.executors.visits import perform
from turnout.engine.lifecycle.evaluation import evaluate
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal.events import FailureHandled, FailurePathStarted, VisitReopened
from turnout.journal.state import Error, VisitState
from turnout.workflow.model import END
from turnout.workflow.steps import SequentialStep

OUTSIDE_CAUSES = frozenset(
    {
        ErrorCode.MODEL_ERROR,
        ErrorCode.NO_MODEL,
        ErrorCode.BUDGET_EXCEEDED,
        ErrorCode.MCP_ERROR,
        ErrorCode.CODING_AGENT_ERROR,
    }
)
"""Failures that say nothing against a visit's work so far. Resuming carries on with the same conversation."""
VISITS_BETWEEN_PAUSES = 50


async def follow_plan(run: OwnedRun, runtime: Runtime) -> None:
    """Visit steps until the plan ends, and then score the run. Raises Failure if the run fails."""
    load_item(run)
    if not run.state.failing:
        try:
            await _follow(run, runtime, _starting_point(run))
        except Failure as error:
            if not (handler := run.workflow.plan.on_failure_step_id) or run.state.traits.single_step:
                raise
            started = FailurePathStarted(code=error.code, message=error.message, details=error.details.stored())
            run.journal.record(started)
            run.begin(run.workflow.steps[handler])
    if failing := run.state.failing:
        with suppress(Failure):  # which is in its own visit, and must not hide the first
            await _follow(run, runtime, run.state.current)
        raise Failure(ErrorCode(failing.error.code), failing.error.message, failing.error.details)
    if run.workflow.evaluation.steps and not run.state.traits.single_step:
        await evaluate(run, runtime)


async def _follow(run: OwnedRun, runtime: Runtime, visit: VisitState | None) -> None:
    write_error(run)
    while visit:
        if visit.status == "running":
            visit = await perform(run, runtime, visit)
        step = cast(SequentialStep, run.workflow.steps[visit.step_id])
        if visit.error:
            visit = _handle_failure(run, visit, visit.error)
        elif run.state.traits.single_step:
            return
        else:
            await _let_others_work(visit)
            visit = _enter(run, visit.next_step_id or run.workflow.plan.after(step))


async def _let_others_work(visit: VisitState) -> None:
    """Decisions await nothing, so a long row of them would hold up the event loop.

    A loop that never really sleeps also starves the threads that serve pages: it retakes the GIL before they wake.
    """
    await asyncio.sleep(0 if (visit.number + 1) % VISITS_BETWEEN_PAUSES else 0.001)


def _handle_failure(run: OwnedRun, visit: VisitState, error: Error) -> VisitState | None:
    """Go down the step's failure path, or raise its failure."""
    handler = run.workflow.steps[visit.step_id].on_failure_step_id
    # A spent budget is no fault of an item's. If the item went on to complete, `once_per_key` would never do it again.
    out_of_money = error.code == ErrorCode.BUDGET_EXCEEDED and run.state.created.ancestors
    if not handler or out_of_money or run.state.traits.single_step:
        raise Failure(ErrorCode(error.code), f'Step "{visit.step_id}" failed. {error.message}', error.details)
    run.journal.record(FailureHandled(visit=visit.number, by="failure-path"))
    following = _enter(run, handler)
    write_error(run)
    return following


def _starting_point(run: OwnedRun) -> VisitState | None:
    visit = run.state.current
    if visit is None:
        return _enter(run, run.workflow.plan.entry)
    if visit.handled_by:  # The run was cut off on its way to "end", or failed on entering the failure path.
        return _enter(run, run.workflow.steps[visit.step_id].on_failure_step_id or END)
    # A visit that the run's end cut short has no error of its own. Its executor knows what may be repeated.
    step_changed = run.state.revised and run.state.revised.step_changed and visit.conversation.messages
    if visit.status == "failed" and (visit.error is None or visit.error.code in OUTSIDE_CAUSES) and not step_changed:
        run.journal.record(VisitReopened(visit=visit.number))
    return run.begin_again(visit, attempt=1) if visit.status == "failed" else visit


def _enter(run: OwnedRun, step_id: str) -> VisitState | None:
    if step_id == END:
        return None
    if run.state.entries[step_id] >= (limit := run.workflow.manifest.max_step_visits):
        raise Failure(
            ErrorCode.LOOP_LIMIT,
            f'Step "{step_id}" would be visited more than {limit} times. '
            "Give the loop a way out, or raise max_step_visits in workflow.json.",
        )
    return run.begin(run.workflow.steps[step_id])
