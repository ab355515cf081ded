"""The handlers of the runs that execute a plan."""

from functools import partial

from turnout.engine.lifecycle.interpreter import drive, follow_plan
from turnout.engine.run import OwnedRun
from turnout.engine.tools.runtime import LiveRuntime
from turnout.runners.base import Runner


async def execute_plan(run: OwnedRun, runner: Runner) -> None:
    """An ordinary run. A scheduled one is then backed up, published and notified, and may bring Pulse forward."""
    runtime = LiveRuntime(send=partial(_send, run), repairs_scripts=True)
    await drive(run, partial(follow_plan, runtime=runtime))
    if run.state.created.schedule_id:
        from turnout.delivery import finalize
        from turnout.handlers.pulse import consider_early_pass

        await finalize(run.home, run.id)
        await consider_early_pass(run, runner)


async def execute_trial(run: OwnedRun, runner: Runner) -> None:
    """One step with its real effects, but with no notification and no repair."""
    await drive(run, partial(follow_plan, runtime=LiveRuntime()))


async def _send(run: OwnedRun, notification_id: str) -> str:
    from turnout.delivery.finalizer import send_for_run

    return await send_for_run(run.home, run.id, notification_id)
