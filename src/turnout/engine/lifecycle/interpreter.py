"""Moving through a plan. A new run and a resumed one take the same path: both go on from the journal's state."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import partial
from traceback import format_exception
from typing import cast

from turnout.engine.context import Runtime
from turnout.engine.data.snapshots import snapshot_after
from turnout.engine.environment.workspace import clear_leftovers
from turnout.engine.executors.visits import perform
from turnout.engine.lifecycle.telemetry import traced
from turnout.engine.lifecycle.watcher import watched
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal, StorageError
from turnout.journal.events import RunEnded, RunParked, RunStarted, VisitReopened
from turnout.journal.questions import Waiting, until_unanswered
from turnout.journal.state import VisitState
from turnout.workflow.model import END
from turnout.workflow.steps import SequentialStep

MAX_RECOVERIES = 3
OUTSIDE_CAUSES = frozenset({ErrorCode.MODEL_ERROR, ErrorCode.NO_MODEL, ErrorCode.BUDGET_EXCEEDED, ErrorCode.MCP_ERROR})
"""Failures that say nothing against a visit's work so far. Resuming carries on with the same conversation."""


async def follow_plan(run: OwnedRun, runtime: Runtime) -> None:
    visit = _starting_point(run)
    while visit:
        if visit.status == "running":
            visit = await perform(run, runtime, visit)
        if visit.error:
            message = f'Step "{visit.step_id}" failed. {visit.error.message}'
            raise Failure(ErrorCode(visit.error.code), message, visit.error.details)
        if run.state.traits.single_step:
            return
        await asyncio.sleep(0)  # decisions await nothing, and a long row of them would hold up the event loop
        step = cast(SequentialStep, run.workflow.steps[visit.step_id])
        visit = _enter(run, visit.next_step_id or run.workflow.plan.after(step))
    if run.workflow.evaluation.steps:
        from turnout.engine.lifecycle.evaluation import evaluate

        await evaluate(run, runtime)


async def drive(run: OwnedRun, work: Callable[[OwnedRun], Awaitable[None]]) -> None:
    """Run until the run ends or waits, and then give up ownership."""
    try:
        with traced(run):
            await _begin(run)
            outcome = await _outcome(run, work)
            if isinstance(outcome, RunEnded) and outcome.status != "cancelled" and os.path.isdir(run.kept):
                await snapshot_after(run)
            run.journal.record(outcome)
    finally:
        await run.journal.close()


async def _begin(run: OwnedRun) -> None:
    if run.state.status == "running":
        await asyncio.to_thread(clear_leftovers, run.id)
    run.journal.record(RunStarted())
    if run.state.recoveries:
        await run.journal.commit()  # or a run that kills its owner at once would never be seen to have been tried


async def _outcome(run: OwnedRun, work: Callable[[OwnedRun], Awaitable[None]]) -> RunEnded | RunParked:
    try:
        _prepare(run)
        async with run.resources:
            with watched(run):
                await until_unanswered(run.state, partial(work, run))
    except Waiting:
        return RunEnded(status="cancelled") if run.cancelling else RunParked()
    except (Failure, Refusal) as error:
        return RunEnded(status="failed", code=error.code, message=error.message, details=error.details.stored())
    except asyncio.CancelledError:
        if not run.cancelling:
            raise
        if task := asyncio.current_task():
            task.uncancel()
        return RunEnded(status="cancelled")
    except StorageError:
        raise
    except Exception as error:
        return _internal_error(run, error)
    return RunEnded(status="completed")


def _internal_error(run: OwnedRun, error: Exception) -> RunEnded:
    """A bug would only strike again, so the run fails rather than look interrupted and be picked up once more."""
    message = (
        f"Turnout met an internal error ({type(error).__name__}: {error}). Please report it, with the traceback in: "
        f"turnout logs {run.id} --json"
    )
    traceback = "".join(format_exception(error))
    return RunEnded(status="failed", code=ErrorCode.INTERNAL_ERROR, message=message, traceback=traceback)


def _prepare(run: OwnedRun) -> None:
    if run.state.recoveries > MAX_RECOVERIES:
        raise Failure(
            ErrorCode.RECOVERY_LIMIT,
            f"The run was interrupted {run.state.recoveries} times at the same point. "
            f"Find what ends its process, such as a lack of memory, and then: turnout resume {run.id}",
        )
    try:
        os.makedirs(run.folder, exist_ok=True)
    except OSError as error:
        raise Failure(
            ErrorCode.OS_ERROR, f"{run.folder} cannot be made: {error.strerror}. Make the folder writable."
        ) from None


def _starting_point(run: OwnedRun) -> VisitState | None:
    visit = run.state.current
    if visit is None:
        return _enter(run, run.workflow.plan.entry)
    # A visit that the run's end cut short has no error of its own. Its executor knows what may be repeated.
    step_changed = run.state.revised and run.state.revised.step_changed and visit.conversation.messages
    if visit.status == "failed" and (visit.error is None or visit.error.code in OUTSIDE_CAUSES) and not step_changed:
        run.journal.record(VisitReopened(visit=visit.number))
    return run.begin_again(visit) if visit.status == "failed" else visit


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
