"""The runner of a single server."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager

from turnout.engine.lifecycle import control
from turnout.engine.run import OwnedRun
from turnout.errors import TurnoutError
from turnout.journal.state import Error
from turnout.runners.base import RETRY_SECONDS, Execute, ServingRunner, commit_as_queued
from turnout.runners.slots import Slots
from turnout.store.home import Home

log = logging.getLogger(__name__)


class BackgroundRunner(ServingRunner):
    """Executes each run in a task of its own. A run that waits for a slot has no owner, and none of it is in memory."""

    def __init__(self, home: Home, execute: Execute, limit: int) -> None:
        super().__init__(home, execute)
        self._slots = Slots(limit)
        self._tasks: dict[asyncio.Task[None], str] = {}
        self._executing: set[object] = set()
        self._not_before: dict[str, float] = {}
        self._draining = False

    async def submit(self, run: OwnedRun) -> None:
        await commit_as_queued(run)
        run.journal.release()
        self._start(run.id, run.state.created.workflow_key)

    async def pick_up(self, due: Mapping[str, str]) -> None:
        self._not_before = {run_id: when for run_id, when in self._not_before.items() if when > time.monotonic()}
        known = {*self._tasks.values(), *self._not_before}
        unknown = [run_id for run_id in due if run_id not in known]
        for run_id in await asyncio.to_thread(self._unowned, unknown) if unknown else ():
            self._start(run_id, due[run_id])

    async def execute_child(self, run_id: str, workflow_key: str) -> Error | None:
        async with self._slots.held(workflow_key):
            return await super().execute_child(run_id, workflow_key)

    def slot_released(self, parent: OwnedRun) -> AbstractAsyncContextManager[None]:
        return self._slots.released(parent.state.created.workflow_key)

    async def drain(self, grace: float) -> None:
        self._draining = True
        for task in self._tasks.keys() - self._executing:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=grace)
        self.interrupt()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def interrupt(self) -> None:
        for task, run_id in self._tasks.items():
            if not task.cancelling() and task.cancel() and task in self._executing:
                log.warning("Run %s was interrupted, and can be resumed.", run_id)

    def _unowned(self, run_ids: list[str]) -> list[str]:
        return [run_id for run_id in run_ids if not self.home.owners.is_owned(run_id)]

    def _start(self, run_id: str, workflow_key: str) -> None:
        if not self._draining:
            task = asyncio.create_task(self._execute(run_id, workflow_key))
            self._tasks[task] = run_id
            task.add_done_callback(self._tasks.pop)
            task.add_done_callback(self._executing.discard)

    async def _execute(self, run_id: str, workflow_key: str) -> None:
        try:
            async with self._slots.held(workflow_key):
                self._executing.add(asyncio.current_task())
                if run := await control.claim_if_due(self.home, run_id):
                    await self.execute(run, self)
                    log.info("Run %s of %s: %s", run_id, run.workflow.id, run.state.status)
        except Exception as error:
            self._not_before[run_id] = time.monotonic() + RETRY_SECONDS
            log.error("Run %s stopped: %s", run_id, error, exc_info=not isinstance(error, TurnoutError))
