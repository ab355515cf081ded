"""The handlers of the runs that execute a plan."""

import asyncio
from functools import partial

from turnout.engine.lifecycle.calls import admit_call
from turnout.engine.lifecycle.driver import drive
from turnout.engine.lifecycle.interpreter import follow_plan
from turnout.engine.run import OwnedRun
from turnout.engine.tools.runtime import LiveRuntime
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.handlers.notifying import notifying
from turnout.journal.kinds import TRAITS
from turnout.runners.base import Runner
from turnout.store import tables


async def execute_plan(run: OwnedRun, runner: Runner) -> None:
    """An ordinary run. A scheduled one is then backed up, published and notified, and may bring Pulse forward."""
    async with notifying(run):
        await _follow(run, runner, reported=True)
    await _judge_fixes(run)
    if run.state.created.schedule_id:
        from turnout.delivery import finalize
        from turnout.handlers.pulse import consider_early_pass

        await finalize(run.home, run.id)
        await consider_early_pass(run, runner)


async def _judge_fixes(run: OwnedRun) -> None:
    """A fix of Pulse's that this run has tried is verified or reverted now, before the next run can meet it."""
    key = run.state.created.workflow_key
    if run.state.status != "waiting" and await asyncio.to_thread(tables.findings.awaits_verification, run.home.db, key):
        from turnout.pulse.verification import judge_by_run

        await judge_by_run(run.home, key, run.workflow.folder, run.id)


async def execute_trial(run: OwnedRun, runner: Runner) -> None:
    """One step with its real effects, but with no notification and no repair."""
    await _follow(run, runner, reported=False)


async def execute_child(run: OwnedRun, runner: Runner) -> None:
    """An item, a branch or a called workflow, which may do what the run at the top may."""
    await _follow(run, runner, reported=TRAITS[run.state.created.root_kind or "run"].reported)


async def _follow(run: OwnedRun, runner: Runner, *, reported: bool) -> None:
    send = partial(_send, run) if reported else None
    runtime = LiveRuntime(send, repairs_scripts=reported, children=_Children(runner))
    await drive(run, partial(follow_plan, runtime=runtime))


class _Children:
    """The `ChildRunner` that hands children to the runner of their parent."""

    def __init__(self, runner: Runner) -> None:
        self.admit = admit_call
        self.execute = runner.execute_child
        self.slot_released = runner.slot_released


async def abandon_test(run: OwnedRun, runner: Runner) -> None:
    """`turnout test --live` drives its own run. One that gets here was interrupted, and nobody awaits its result."""

    async def fail(_: OwnedRun) -> None:
        raise Failure(ErrorCode.NOT_REPLAYABLE, "The live test was interrupted. Start it again: turnout test --live")

    await drive(run, fail)


async def execute_comparison(run: OwnedRun, runner: Runner) -> None:
    """Replays of the plan's variants, which this run pays for."""
    from turnout.replay.comparison.execution import compare_variants

    await drive(run, compare_variants)


async def _send(run: OwnedRun, notification_id: str) -> str:
    from turnout.delivery.finalizer import send_for_run

    return await send_for_run(run.home, run.id, notification_id)
