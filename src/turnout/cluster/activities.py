"""The Temporal activity that executes a run, from wherever it stands until it ends or waits."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta

from prometheus_client import Counter, Gauge
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from turnout.cluster.takeover import take
from turnout.cluster.worker_runner import WorkerRunner
from turnout.cluster.workflows import EXECUTE_ACTIVITY
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, StorageError, TurnoutError
from turnout.handlers import execute_run
from turnout.runners.base import RETRY_SECONDS, fail_child
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.home import Home

HEARTBEAT_SECONDS = 1
MAX_DELAY_SECONDS = 10
"""How long a run is put off when its workflow has its share of this worker."""

_EXECUTING = Gauge("turnout_worker_runs", "Runs that this worker is executing.")
_EXECUTIONS = Counter(
    "turnout_worker_stretches", "Times that this worker has stopped executing a run, by reason.", ["outcome"]
)

log = logging.getLogger(__name__)


class RunActivities:
    """Runs have an event loop of their own, so that one which waits for the database does not stop the heartbeats."""

    def __init__(self, home: Home, worker: str, runner: WorkerRunner) -> None:
        self._runner = runner
        self._home = home
        self._worker = worker
        self._loop = asyncio.new_event_loop()
        self._tasks: set[asyncio.Task[object]] = set()
        threading.Thread(target=self._loop.run_forever, name="turnout-runs", daemon=True).start()

    @activity.defn(name=EXECUTE_ACTIVITY)
    async def execute(self, run_id: str) -> None:
        confirm = activity.client().get_async_activity_handle(task_token=activity.info().task_token).heartbeat
        work = asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(self._execute(run_id, activity.info().attempt, confirm), self._loop)
        )
        try:
            while not work.done():
                activity.heartbeat()
                await asyncio.wait([work], timeout=HEARTBEAT_SECONDS)
        finally:
            work.cancel()
        if retry := ApplicationError("interrupted") if work.cancelled() else work.result():
            raise retry

    def interrupt(self) -> None:
        self._loop.call_soon_threadsafe(self._cancel_all)

    async def close(self) -> None:
        """Interrupt what is left, and wait until its processes have been ended."""

        async def ended() -> None:
            self._cancel_all()
            await asyncio.gather(*self._tasks, return_exceptions=True)

        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(ended(), self._loop))

    def _cancel_all(self) -> None:
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()

    async def _execute(
        self, run_id: str, attempt: int, confirm: Callable[[], Awaitable[None]]
    ) -> ApplicationError | None:
        """What Temporal is to be told, if it must try again. That is only ever a code: messages can quote anything."""
        if task := asyncio.current_task():
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        try:
            if not (row := await asyncio.to_thread(tables.runs.find_if_due, self._home.db, run_id, time.time())):
                return None
            if not self._runner.slots.has_room(row["workflow_key"]):
                return ApplicationError("no-room", next_retry_delay=timedelta(seconds=min(attempt, MAX_DELAY_SECONDS)))
            async with self._runner.slots.held(row["workflow_key"]):
                with _EXECUTING.track_inprogress():
                    await self._take_and_execute(row, confirm)
        except asyncio.CancelledError:
            _EXECUTIONS.labels("interrupted").inc()
            log.warning("Run %s was interrupted on this worker. Temporal will assign it again.", run_id)
            raise
        except RPCError:
            return ApplicationError("unconfirmed")
        except Exception as error:
            return _retry_request(run_id, error)
        return None

    async def _take_and_execute(self, row: Row, confirm: Callable[[], Awaitable[None]]) -> None:
        try:
            run = await take(self._home, row, self._worker, confirm)
        except Refusal as refusal:
            # Another worker may have what this one lacks. Any other refusal would keep a parent waiting for good.
            if not row["awaited"] or refusal.code in (ErrorCode.RUN_BUSY, ErrorCode.RUN_FOLDER_MISSING):
                raise
            await fail_child(self._home, row["id"], row["workflow_key"], refusal)
            return
        await execute_run(run, self._runner)
        _EXECUTIONS.labels(run.state.status).inc()
        log.info("Run %s of %s: %s", run.id, run.workflow.id, run.state.status)
        # News that came just as the run was parked found it still owned, so its sender has not woken it.
        due = await asyncio.to_thread(tables.runs.find_if_due, self._home.db, run.id, time.time())
        if due and run.state.status == "waiting":
            await self._runner.offer_now(run.id, wake=True)


def _retry_request(run_id: str, error: Exception) -> ApplicationError:
    code = error.code if isinstance(error, TurnoutError) else "bug"
    if code == ErrorCode.RUN_BUSY:
        return ApplicationError(code)
    _EXECUTIONS.labels("stopped").inc()
    log.error("Run %s stopped: %s", run_id, error, exc_info=not isinstance(error, TurnoutError))
    passing = isinstance(error, StorageError)
    return ApplicationError(code, next_retry_delay=None if passing else timedelta(seconds=RETRY_SECONDS))
