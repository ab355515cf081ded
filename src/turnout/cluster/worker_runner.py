"""The runner inside a worker. It hands child runs to Temporal, so that a batch spreads over all the workers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count

from turnout.cluster.dispatch import Dispatcher
from turnout.cluster.permits import RunPermits
from turnout.engine.run import OwnedRun
from turnout.journal.reader import run_row
from turnout.journal.state import Error
from turnout.reports.runs import error_of
from turnout.runners.inline import FOLLOW_SECONDS
from turnout.runners.slots import Slots
from turnout.store.home import Home

OFFER_AGAIN_POLLS = 50


class WorkerRunner(Dispatcher):
    """Gives a worker's child runs to Temporal, and keeps count of each workflow's share of the worker."""

    def __init__(self, home: Home, permits: RunPermits, max_runs: int) -> None:
        super().__init__(home)
        self.slots = Slots(max_runs)
        self._permits = permits

    async def execute_child(self, run_id: str, workflow_key: str) -> Error | None:
        """The child goes on even if this worker is lost, and the parent's next owner waits for it again."""
        for poll in count():
            if poll % OFFER_AGAIN_POLLS == 0:  # again, in case Temporal was out of reach or the child was queued anew
                await self.offer_now(run_id, wake=True)
            await asyncio.sleep(FOLLOW_SECONDS)
            if (row := await asyncio.to_thread(run_row, self.home.db, run_id))["status"] not in ("queued", "running"):
                break
        self._not_before.pop(run_id, None)
        return error_of(row)

    @asynccontextmanager
    async def slot_released(self, parent: OwnedRun) -> AsyncIterator[None]:
        with self._permits.lent():
            async with self.slots.released(parent.state.created.workflow_key):
                yield
