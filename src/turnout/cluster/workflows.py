"""All that Temporal knows of a run: its id, and that some worker must execute it until it ends or waits."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

EXECUTE_ACTIVITY = "stretch"
"""Temporal stores this name in the histories of runs that are under way."""
HEARTBEAT_TIMEOUT = timedelta(seconds=5)
"""How long a worker may go unheard before its runs are given to another."""

_RETRY = RetryPolicy(initial_interval=timedelta(seconds=1), backoff_coefficient=1)


@workflow.defn(name="turnout-run", sandboxed=False)
class RunWorkflow:
    """Its id is the run's, so a run has one at a time. It ends when the run waits, and an answer starts the next."""

    def __init__(self) -> None:
        self._woken = True

    @workflow.run
    async def run(self, run_id: str) -> None:
        while self._woken:
            self._woken = False
            await workflow.execute_activity(
                EXECUTE_ACTIVITY,
                run_id,
                start_to_close_timeout=timedelta(days=365),
                heartbeat_timeout=HEARTBEAT_TIMEOUT,
                retry_policy=_RETRY,
            )

    @workflow.signal
    def wake(self) -> None:
        """An answer can come before the activity that asked has ended."""
        self._woken = True
