"""The life of a worker: take runs from Temporal, and drain."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable
from datetime import timedelta

from temporalio.worker import FixedSizeSlotSupplier, Worker, WorkerTuner

from turnout.cluster.activities import HEARTBEAT_SECONDS, RunActivities
from turnout.cluster.permits import RunPermits
from turnout.cluster.worker_runner import WorkerRunner
from turnout.cluster.workflows import RunWorkflow
from turnout.store.home import Home
from turnout.store.temporal import Temporal

SHUTDOWN_SECONDS = 5
WORKFLOW_TASKS = 100

log = logging.getLogger(__name__)


class RunWorker:
    """A Temporal worker that executes runs. Make it on the event loop that is to run it."""

    def __init__(self, home: Home, *, max_runs: int, grace: float) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.stopping = asyncio.Event()
        self._permits = RunPermits(max_runs)
        self._grace = grace
        self._temporal = Temporal(home)
        self._task_queue = self._temporal.task_queue
        self._activities = RunActivities(home, self.name, WorkerRunner(home, self._permits, max_runs))
        # Each attempt that fails would be logged again, with a traceback that says nothing.
        logging.getLogger("temporalio.activity").setLevel(logging.ERROR)

    async def reach_temporal(self) -> None:
        await self._temporal.workers(self._task_queue)

    def stop(self) -> None:
        """Take no more runs. Asked again, interrupt those that are going."""
        if self.stopping.is_set():
            self._activities.interrupt()
        self.stopping.set()

    async def work(self, on_ready: Callable[[], None]) -> None:
        await self.reach_temporal()
        worker = await self._connect()
        working = asyncio.create_task(worker.run())
        on_ready()
        await asyncio.wait([working, asyncio.create_task(self.stopping.wait())], return_when=asyncio.FIRST_COMPLETED)
        log.info(
            "Stopping. Running work has %g seconds to finish; signal again to hand it to another worker now.",
            self._grace,
        )
        # Temporal may be out of reach, and then it learns of our leaving from the silence.
        await asyncio.wait([asyncio.create_task(worker.shutdown())], timeout=self._grace + SHUTDOWN_SECONDS)
        await self._activities.close()
        if working.done():
            working.result()

    async def _connect(self) -> Worker:
        async with self._temporal.client() as client:
            return Worker(
                client,
                task_queue=self._task_queue,
                identity=self.name,
                workflows=[RunWorkflow],
                activities=[self._activities.execute],
                tuner=WorkerTuner.create_composite(
                    activity_supplier=self._permits,
                    workflow_supplier=FixedSizeSlotSupplier(WORKFLOW_TASKS),
                    local_activity_supplier=FixedSizeSlotSupplier(1),
                    nexus_supplier=FixedSizeSlotSupplier(1),
                ),
                max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
                graceful_shutdown_timeout=timedelta(seconds=self._grace),
                max_cached_workflows=0,  # a cached one is offered first to the worker that has it, even a dead one
                debug_mode=True,  # which only stops a busy machine from being taken for a deadlock
            )
