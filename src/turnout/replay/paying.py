"""A run that only pays for other runs' model calls, so that those are in the ledger and within the budget."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from turnout.engine.lifecycle import control, launch
from turnout.engine.lifecycle.driver import drive
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import RunCreated, VisitStarted
from turnout.replay.live import LiveTurns
from turnout.store import workflows
from turnout.store.home import Home
from turnout.workflow.definition import Workflow

T = TypeVar("T")


async def paid_for(home: Home, workflow: Workflow, name: str, work: Callable[[OwnedRun], Awaitable[T]]) -> T:
    """Do `work` with a new paying run. `name`, such as "live test", is for the refusal if it does not finish."""
    results = []

    async def keep_result(run: OwnedRun) -> None:
        results.append(await work(run))

    await drive(run := await control.own(partial(_create, home, workflow)), keep_result)
    if run.state.status != "completed":
        reason = run.state.error.message if run.state.error else f"It was {run.state.status}."
        raise Refusal(ErrorCode.NOT_REPLAYABLE, f"The {name} did not finish. {reason}")
    return results[0]


def allowance(run: OwnedRun, name: str, turns: int) -> LiveTurns:
    """Start a visit of the paying run, under which up to `turns` model calls are recorded."""
    started = VisitStarted(visit=run.journal.next_visit, step_id=name, type="test", phase="evaluation")
    return LiveTurns(run, run.journal.start_visit(started), turns)


def _create(home: Home, workflow: Workflow) -> OwnedRun:
    key, revision = workflows.register(home.db, workflow), workflow.snapshot.revision
    return launch.create(home, workflow, RunCreated(workflow_key=key, revision=revision, kind="test", attended=False))
