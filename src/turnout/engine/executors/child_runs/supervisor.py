"""Running a visit's child runs, a few at a time, until all have ended or all that are left are waiting.

The children are rows of `runs`, so the parent keeps none of them in memory, and a crash loses nothing: its next owner
asks the database which are due, and goes on.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

from turnout.engine.context import ChildRunner, StepContext
from turnout.engine.executors.waits import MAX_SLEEP_SECONDS
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, error_summary
from turnout.journal import children
from turnout.journal.events import ChildFailed, ChildrenCounted, ChildrenEnded, ChildrenRetried, ChildrenStarted
from turnout.journal.questions import Waiting
from turnout.journal.state import Error
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.writer import Write
from turnout.workflow.checks.nesting import MAX_DEPTH
from turnout.workflow.steps import Step

MAX_LOGGED_FAILURES = 100
POLL_SECONDS = 0.2
PREFETCH = 200

Start = Callable[[], Awaitable[tuple[int, Write]]]
"""Works out how many children there are to be, and the write that queues them."""


async def run_children(ctx: StepContext[Step], start: Start, max_concurrent: int) -> list[Row]:
    """The rows of the visit's children in order, once all have ended. Raises Waiting while some wait."""
    run, visit = ctx.run, ctx.visit
    if (runner := ctx.runtime.children) is None:
        raise Failure(ErrorCode.NOT_REPLAYABLE, "Child runs cannot be started from here.")
    if not visit.batch:
        await _start(ctx, start)
        await run.journal.commit()
    if run.state.awaits_children:
        async with runner.slot_released(run):
            await _Supervisor(ctx, runner, max_concurrent).run()
        run.journal.record(ChildrenEnded(visit=visit.number), lambda db: tables.runs.stop_awaiting_children(db, run.id))
    rows = await asyncio.to_thread(tables.runs.children, run.home.db, run.id, visit.origin)
    for row in (row for row in rows if row["status"] == "completed" and row["error_code"]):
        _log_failure(ctx, row, Error(row["error_code"], row["error_message"]), handled=True)
    return rows


def _log_failure(ctx: StepContext[Step], child: Row, error: Error, handled: bool | None = None) -> None:
    """A child sends no notification, so its parent reports its failure, even one that the child went on from."""
    if not (batch := ctx.visit.batch) or len(batch.failures) >= MAX_LOGGED_FAILURES:
        return
    if not any(each.handled and each.run_id == child["id"] for each in batch.failures):
        failed = ChildFailed(
            visit=ctx.visit.number,
            run_id=child["id"],
            key=child["item_key"],
            code=error.code,
            message=error_summary(error.message),
            handled=handled,
        )
        ctx.journal.record(failed)


async def _start(ctx: StepContext[Step], start: Start) -> None:
    """Queue the children. A later try of the visit has the same ones, and repeats only those that failed."""
    run, visit = ctx.run, ctx.visit
    if earlier := run.state.batches.get(visit.origin):
        revision = None if run.state.keeps_definition else run.state.revision
        retry = partial(children.retry_failed, run.id, visit.origin, revision)
        return run.journal.record(ChildrenRetried(visit=visit.number, count=earlier.count), retry)
    if len(run.state.created.ancestors) >= MAX_DEPTH:
        raise Failure(
            ErrorCode.NESTING_TOO_DEEP,
            f"Batches, parallel steps and called workflows can be nested only {MAX_DEPTH} deep. Remove a level.",
        )
    count, write = await start()
    return run.journal.record(ChildrenStarted(visit=visit.number, count=count), write)


class _Supervisor:
    def __init__(self, ctx: StepContext[Step], runner: ChildRunner, max_concurrent: int) -> None:
        self._ctx, self._db, self._run_id = ctx, ctx.run.home.db, ctx.run.id
        self._runner = runner
        self._max_concurrent = max_concurrent
        self._due: deque[Row] = deque()
        self._active: dict[str, asyncio.Task[None]] = {}
        self._count_at = 0.0

    async def run(self) -> None:
        try:
            while await self._fill() or await self._sleep_or_wait():
                if self._active:
                    await self._until_one_ends()
                if time.monotonic() >= self._count_at:
                    await self._count()
        finally:
            for task in self._active.values():
                task.cancel()
            await asyncio.gather(*self._active.values(), return_exceptions=True)

    async def _fill(self) -> bool:
        """Start due children up to the limit, and say whether any is under way."""
        if not self._due and len(self._active) < self._max_concurrent:
            limit = self._max_concurrent + PREFETCH
            rows = await asyncio.to_thread(tables.runs.due_children, self._db, self._run_id, time.time(), limit)
            self._due.extend({row["id"]: row for row in rows if row["id"] not in self._active}.values())
        while self._due and len(self._active) < self._max_concurrent:
            child = self._due.popleft()
            self._active[child["id"]] = asyncio.create_task(self._execute(child))
        return bool(self._active)

    async def _execute(self, child: Row) -> None:
        if error := await self._runner.execute(child["id"], child["workflow_key"]):
            _log_failure(self._ctx, child, error)

    async def _until_one_ends(self) -> None:
        """Or until it is time to look for children that have been answered or have woken."""
        await asyncio.wait(self._active.values(), timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        for run_id in [run_id for run_id, task in self._active.items() if task.done()]:
            self._active.pop(run_id).result()

    async def _sleep_or_wait(self) -> bool:
        """With no child due: False if all have ended. Otherwise sleep for one that wakes soon, or raise Waiting."""
        if not (await self._count()).keys() & {"queued", "running", "waiting"}:
            return False
        wakes_at = await asyncio.to_thread(tables.runs.first_wake_of_children, self._db, self._run_id)
        if wakes_at is None or wakes_at - time.time() > MAX_SLEEP_SECONDS or self._ctx.run.state.created.ancestors:
            raise Waiting(wakes_at)
        await asyncio.sleep(min(wakes_at - time.time(), 5 * POLL_SECONDS))
        return True

    async def _count(self) -> dict[str, int]:
        """Record the children's progress. The longer the batch, the less often, so that its journal stays small."""
        visit = self._ctx.visit
        counts = await asyncio.to_thread(tables.runs.count_children, self._db, self._run_id, visit.origin)
        self._count_at = time.monotonic() + max(POLL_SECONDS, (time.time() - visit.started_at) / 50)
        if visit.batch and counts != visit.batch.statuses:
            self._ctx.journal.record(ChildrenCounted(visit=visit.number, statuses=counts))
        return counts
