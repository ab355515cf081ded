"""Where a run is carried out once an operation has accepted it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Protocol

from turnout.engine.lifecycle import control
from turnout.engine.lifecycle.interpreter import drive, follow_plan
from turnout.engine.run import OwnedRun
from turnout.engine.tools.runtime import LiveRuntime
from turnout.errors import TurnoutError
from turnout.journal.events import PLAN_KINDS, RunQueued
from turnout.journal.reader import entries, run_pruned, run_row
from turnout.journal.writer import Listener
from turnout.scheduling.retention import prune_after
from turnout.store.home import Home
from turnout.store.servers import is_served

RETRY_SECONDS = 60
FOLLOW_SECONDS = 0.1
FIRST_LOOK_SECONDS = 0.005

log = logging.getLogger(__name__)


class Runner(Protocol):
    async def submit(self, run: OwnedRun) -> None:
        """Take over the run and its ownership. What has been recorded so far is committed before this returns."""


class ServingRunner(Runner, Protocol):
    """One that returns at once, in a process that stays."""

    def pick_up(self, run_ids: Sequence[str]) -> None: ...
    async def drain(self, grace: float) -> None: ...
    def interrupt(self) -> None: ...


async def execute_run(run: OwnedRun) -> None:
    """Every runner carries its runs with this, so whatever follows the end of a run is called here."""
    if run.state.created.kind in PLAN_KINDS:
        await _execute(run)
    elif run.state.created.kind == "builder":
        from turnout.operations.runners.builder_tools import execute_chat

        await execute_chat(run)
    else:
        from turnout.operations.runners.pulse_runs import execute_pulse_run

        await execute_pulse_run(run)
    await prune_after(run)


async def _execute(run: OwnedRun) -> None:
    real = run.state.created.kind == "run"
    runtime = LiveRuntime(partial(_send, run.home, run.id) if real else None, repairs_scripts=real)
    await drive(run, partial(follow_plan, runtime=runtime))
    if run.state.created.schedule_id:
        from turnout.delivery import finalize
        from turnout.operations.runners.pulse_runs import consider_early_pass

        await finalize(run.home, run.id)
        await consider_early_pass(run)


async def _send(home: Home, run_id: str, notification_id: str) -> str:
    from turnout.delivery.finalizer import send_for_run

    return await send_for_run(home, run_id, notification_id)


async def commit_as_queued(run: OwnedRun) -> None:
    try:
        # An interrupted run stays as it is, since that tells its next owner to clear up after the last.
        if run.state.status in ("failed", "waiting"):
            run.journal.record(RunQueued())
        await run.journal.commit()
    except BaseException:
        run.journal.release()
        raise


class InlineRunner:
    """Carries a run in the caller's own task, until it ends or waits."""

    def __init__(self, listeners: Sequence[Listener] = ()) -> None:
        self._listeners = listeners
        self.active: set[OwnedRun] = set()

    async def submit(self, run: OwnedRun) -> None:
        run.journal.listeners += self._listeners
        self.active.add(run)
        try:
            await execute_run(run)
        finally:
            self.active.discard(run)

    async def leave_to_server(self, run: OwnedRun) -> None:
        """Let go of the run, and follow it until it ends or waits, or until nobody is left to carry it."""
        await run.journal.close()
        async for _ in self.follow(run):
            if not (run.home.owners.is_owned(run.id) or is_served(run.home, run.workflow.folder)):
                break

    async def follow(self, run: OwnedRun) -> AsyncIterator[None]:
        """Keep up with a run that was let go of, until it ends or waits. It yields after each look at the journal."""
        db, state, seen = run.home.db, run.state, run.journal.length - 1
        began = time.monotonic()
        while state.status in ("queued", "running"):
            # Often at first, so that a short run's end is not noticed much later than it came.
            await asyncio.sleep(min(FIRST_LOOK_SECONDS + (time.monotonic() - began) / 20, FOLLOW_SECONDS))
            pruned = run_row(db, run.id)["pruned"]
            for entry in entries(db, run.id, after=seen):
                seen = entry.seq
                state.apply(entry.event, entry.at)
                for listener in self._listeners:
                    listener(state, entry.event)
            if pruned:
                raise run_pruned(run.id)
            if state.status in ("queued", "running"):
                yield

    def cancel_all(self) -> bool:
        for run in self.active:
            run.cancel()
        return bool(self.active)


class BackgroundRunner:
    """Carries each run in a task of its own. Past the limit, all that it keeps of a run is its id in a queue."""

    def __init__(self, home: Home, limit: int) -> None:
        self._home = home
        self._limit = limit
        self._tasks: dict[asyncio.Task[None], str] = {}
        self._queue: dict[str, None] = {}
        self._not_before: dict[str, float] = {}

    async def submit(self, run: OwnedRun) -> None:
        await commit_as_queued(run)
        if len(self._tasks) < self._limit:
            self._start(run.id, run)
        else:
            run.journal.release()
            self._queue[run.id] = None

    def pick_up(self, run_ids: Sequence[str]) -> None:
        """Queue those of the runs that nobody owns."""
        self._not_before = {run_id: when for run_id, when in self._not_before.items() if when > time.monotonic()}
        known = {*self._tasks.values(), *self._queue, *self._not_before}
        for run_id in run_ids:
            if run_id not in known and not self._home.owners.is_owned(run_id):
                self._queue[run_id] = None
        self._fill()

    async def drain(self, grace: float) -> None:
        """Start nothing more, and interrupt whatever is still going after `grace` seconds."""
        self._limit = 0
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=grace)
        self.interrupt()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def interrupt(self) -> None:
        for task, run_id in self._tasks.items():
            if not task.cancelling() and task.cancel():
                log.warning("Run %s was interrupted, and can be resumed.", run_id)

    def _fill(self) -> None:
        while self._queue and len(self._tasks) < self._limit:
            del self._queue[run_id := next(iter(self._queue))]
            self._start(run_id)

    def _start(self, run_id: str, run: OwnedRun | None = None) -> None:
        task = asyncio.create_task(self._attend(run_id, run))
        self._tasks[task] = run_id
        task.add_done_callback(self._make_room)

    def _make_room(self, task: asyncio.Task[None]) -> None:
        del self._tasks[task]
        self._fill()

    async def _attend(self, run_id: str, run: OwnedRun | None) -> None:
        try:
            if run := run or await control.claim_if_due(self._home, run_id):
                await execute_run(run)
                log.info("Run %s of %s: %s", run_id, run.workflow.id, run.state.status)
        except Exception as error:
            self._not_before[run_id] = time.monotonic() + RETRY_SECONDS
            log.error("Run %s stopped: %s", run_id, error, exc_info=not isinstance(error, TurnoutError))
