"""Executing an owned run until it ends or waits, whatever kind of work it does."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import partial
from traceback import format_exception

from turnout.engine.data.snapshots import snapshot_after
from turnout.engine.environment.workspace import clear_leftovers
from turnout.engine.lifecycle.control import cancel_running_children
from turnout.engine.lifecycle.telemetry import traced
from turnout.engine.lifecycle.watcher import watched
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal, StorageError
from turnout.journal.events import RunEnded, RunParked, RunStarted
from turnout.journal.questions import Waiting, until_unanswered

MAX_RECOVERIES = 3


async def drive(run: OwnedRun, work: Callable[[OwnedRun], Awaitable[None]]) -> None:
    """Run until the run ends or waits, and then give up ownership."""
    try:
        with traced(run):
            await _begin(run)
            outcome = await _outcome(run, work)
            if isinstance(outcome, RunEnded) and outcome.status != "cancelled" and os.path.isdir(run.kept):
                await snapshot_after(run)
            if isinstance(outcome, RunEnded) and outcome.status == "cancelled":
                await cancel_running_children(run.journal, outcome.actor)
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
    except Waiting as waiting:
        return _cancelled(run) if run.cancelling else RunParked(wakes_at=waiting.wakes_at)
    except (Failure, Refusal) as error:
        return RunEnded(status="failed", code=error.code, message=error.message, details=error.details.stored())
    except asyncio.CancelledError:
        if not run.cancelling:
            raise
        if task := asyncio.current_task():
            task.uncancel()
        return _cancelled(run)
    except StorageError:
        raise
    except Exception as error:
        return _internal_error(run, error)
    return RunEnded(status="completed")


def _cancelled(run: OwnedRun) -> RunEnded:
    return RunEnded(status="cancelled", actor=run.cancelled_by)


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
            f"Find out what stops its process, such as a lack of memory, and then: turnout resume {run.id}",
        )
    try:
        os.makedirs(run.folder, exist_ok=True)
    except OSError as error:
        raise Failure(
            ErrorCode.OS_ERROR, f"{run.folder} cannot be made: {error.strerror}. Make the folder writable."
        ) from None
