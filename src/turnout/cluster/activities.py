"""The activity: one stretch of a run, from wherever it stands until it ends or waits."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from datetime import timedelta

from prometheus_client import Counter, Gauge
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from turnout.cluster.takeover import take
from turnout.cluster.workflows import STRETCH
from turnout.error_codes import ErrorCode
from turnout.errors import StorageError, TurnoutError
from turnout.handlers import execute_run
from turnout.runners.base import RETRY_SECONDS
from turnout.runners.inline import InlineRunner
from turnout.store.home import Home

BEAT_SECONDS = 1

_CARRIED = Gauge("turnout_worker_runs", "Runs that this worker is carrying.")
_STRETCHES = Counter("turnout_worker_stretches", "Stretches of runs that this worker has carried.", ["outcome"])

log = logging.getLogger(__name__)


class RunActivities:
    """Runs have an event loop of their own, so that one which waits for the database does not stop the heartbeats."""

    def __init__(self, home: Home, worker: str) -> None:
        self._home = home
        self._worker = worker
        self._loop = asyncio.new_event_loop()
        self._tasks: set[asyncio.Task[object]] = set()
        threading.Thread(target=self._loop.run_forever, name="turnout-runs", daemon=True).start()

    @activity.defn(name=STRETCH)
    async def stretch(self, run_id: str) -> None:
        confirm = activity.client().get_async_activity_handle(task_token=activity.info().task_token).heartbeat
        work = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._attend(run_id, confirm), self._loop))
        try:
            while not work.done():
                activity.heartbeat()
                await asyncio.wait([work], timeout=BEAT_SECONDS)
        finally:
            work.cancel()
        if setback := ApplicationError("interrupted") if work.cancelled() else work.result():
            raise setback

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

    async def _attend(self, run_id: str, confirm: Callable[[], Awaitable[None]]) -> ApplicationError | None:
        """What Temporal is to be told, if it must try again. That is only ever a code: messages can quote anything."""
        if task := asyncio.current_task():
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        try:
            with _CARRIED.track_inprogress():
                if run := await take(self._home, run_id, self._worker, confirm):
                    await execute_run(run, InlineRunner(self._home, execute_run))
                    _STRETCHES.labels(run.state.status).inc()
                    log.info("Run %s of %s: %s", run_id, run.workflow.id, run.state.status)
        except asyncio.CancelledError:
            _STRETCHES.labels("interrupted").inc()
            log.warning("Run %s was interrupted here. Temporal places it anew.", run_id)
            raise
        except RPCError:
            return ApplicationError("unconfirmed")
        except Exception as error:
            return _setback(run_id, error)
        return None


def _setback(run_id: str, error: Exception) -> ApplicationError:
    code = error.code if isinstance(error, TurnoutError) else "bug"
    if code == ErrorCode.RUN_BUSY:
        return ApplicationError(code)
    _STRETCHES.labels("stopped").inc()
    log.error("Run %s stopped: %s", run_id, error, exc_info=not isinstance(error, TurnoutError))
    passing = isinstance(error, StorageError)
    return ApplicationError(code, next_retry_delay=None if passing else timedelta(seconds=RETRY_SECONDS))
