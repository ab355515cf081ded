"""Handing runs to Temporal. A run is stored as queued first, so one that cannot be handed over now is handed later."""

import asyncio
import logging
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from temporalio.common import WorkflowIDConflictPolicy

from turnout.cluster.workflows import HEARTBEAT_TIMEOUT, RunWorkflow
from turnout.engine.lifecycle import control
from turnout.engine.run import OwnedRun
from turnout.errors import Refusal
from turnout.handlers import execute_run
from turnout.journal.writer import Listener
from turnout.runners.base import ServingRunner, commit_as_queued
from turnout.runners.inline import InlineRunner
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.store.temporal import Temporal

MAX_AT_ONCE = 16
AGAIN_SECONDS = 30
HINT_SECONDS = 10

log = logging.getLogger(__name__)


class Dispatcher(ServingRunner):
    """A server's runner. Offering a run that Temporal has already changes nothing, so all servers can offer all."""

    def __init__(self, home: Home) -> None:
        super().__init__(home, execute_run)
        self._temporal = Temporal(home)
        self._task_queue = self._temporal.task_queue
        self._room = asyncio.Semaphore(MAX_AT_ONCE)
        self._tasks: set[asyncio.Task[None]] = set()
        self._not_before: dict[str, float] = {}
        self._failing = False

    async def submit(self, run: OwnedRun) -> None:
        await commit_as_queued(run)
        run.journal.release()
        self.offer(run.id, wake=True)

    async def pick_up(self, due: Mapping[str, str]) -> None:
        """Even a run that has a worker is offered now and then, in case Temporal has lost its own records."""
        now, known = time.monotonic(), self._not_before
        self._not_before = {run_id: known[run_id] for run_id in due if known.get(run_id, now) > now}
        for run_id in due:
            if run_id not in self._not_before and not self.home.owners.is_locked(run_id):
                self.offer(run_id)

    def offer(self, run_id: str, *, wake: bool = False) -> None:
        """Offer a run in the background."""
        self._not_before[run_id] = math.inf
        self._tasks.add(task := asyncio.create_task(self.offer_now(run_id, wake=wake)))
        task.add_done_callback(self._tasks.discard)

    async def drain(self, grace: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=max(grace, 1))
        self.interrupt()

    def interrupt(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def offer_now(self, run_id: str, *, wake: bool) -> None:
        """Start the run's Temporal workflow. With `wake`, one that is just ending executes the run once more."""
        try:
            async with self._room, self._temporal.client() as client:
                await client.start_workflow(
                    RunWorkflow.run,
                    run_id,
                    id=run_id,
                    task_queue=self._task_queue,
                    task_timeout=HEARTBEAT_TIMEOUT,
                    id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                    start_signal="wake" if wake else None,
                )
        except Refusal as refusal:
            if not self._failing:
                log.warning("%s Runs stay queued until then.", refusal.message)
            self._failing, self._not_before[run_id] = True, time.monotonic() + 1
        else:
            self._failing, self._not_before[run_id] = False, time.monotonic() + AGAIN_SECONDS


class FollowingRunner(InlineRunner):
    """A command's runner. Workers execute the run, and go on with it if the command is ended."""

    def __init__(self, home: Home, listeners: Sequence[Listener] = ()) -> None:
        super().__init__(home, execute_run, listeners)
        self._followed: set[OwnedRun] = set()

    async def submit(self, run: OwnedRun) -> None:
        with run.journal.released_on_error():
            dispatcher = await asyncio.to_thread(Dispatcher, self.home)
        await dispatcher.submit(run)
        hint_at = time.monotonic() + HINT_SECONDS
        self._followed.add(run)
        try:
            async for _ in self.follow(run.state, run.journal.length):
                await dispatcher.pick_up({run.id: run.state.created.workflow_key})
                if run.cancelling:
                    with suppress(Refusal):  # it has just ended by itself
                        await control.cancel(self.home, run.id)
                elif run.state.status == "queued" and time.monotonic() > hint_at:
                    log.warning("Run %s is waiting for a free worker. Start one with: turnout worker", run.id)
                    hint_at = math.inf
        finally:
            self._followed.discard(run)
            dispatcher.interrupt()

    def _has_executor(self, run: Row) -> bool:
        return True

    def cancel_all(self) -> bool:
        for run in self._followed:
            run.cancel()
        return bool(self._followed)
