"""One handler for each kind of run. Every runner executes its runs with `execute_run`."""

from typing import assert_never

from turnout.engine.run import OwnedRun
from turnout.handlers import plan
from turnout.runners.base import Execute, Runner
from turnout.scheduling.retention import prune_after


async def execute_run(run: OwnedRun, runner: Runner) -> None:
    """Execute a run until it ends or waits, and then do whatever follows that."""
    await _handler(run)(run, runner)
    if not run.state.created.ancestors:  # A child is kept as long as its parent.
        await prune_after(run)


def _handler(run: OwnedRun) -> Execute:
    """The builder and Pulse import every operation and the model stack, which a plan of scripts does without."""
    match kind := run.state.created.kind:
        case "run":
            return plan.execute_plan
        case "trial":
            return plan.execute_trial
        case "child":
            return plan.execute_child
        case "test":
            return plan.abandon_test
        case "comparison":
            return plan.execute_comparison
        case "builder":
            from turnout.handlers import builder

            return builder.execute_chat
        case "pulse" | "triage" | "approval":
            from turnout.handlers import pulse

            return pulse.HANDLERS[kind]
        case _:
            assert_never(kind)
