"""The runner of a caller who waits for the run: a command, the Python API or the builder."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from turnout.engine.lifecycle import control
from turnout.engine.run import OwnedRun
from turnout.journal.kinds import TRAITS
from turnout.journal.reader import JournalEntry, entries, fold, run_pruned, run_row
from turnout.journal.state import RunState
from turnout.journal.writer import Listener
from turnout.runners.base import Execute, Runner
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.store.servers import is_served

FOLLOW_SECONDS = 0.1
FIRST_POLL_SECONDS = 0.005


class InlineRunner(Runner):
    """Executes a run in the caller's own task, until it ends or waits."""

    def __init__(self, home: Home, execute: Execute, listeners: Sequence[Listener] = ()) -> None:
        super().__init__(home, execute)
        self.active: set[OwnedRun] = set()
        self._listeners = listeners

    async def submit(self, run: OwnedRun) -> None:
        await self.execute_until_stopped(run)

    async def _execute_once(self, run: OwnedRun) -> None:
        run.journal.listeners += self._listeners
        self.active.add(run)
        try:
            await self.execute(run, self)
        finally:
            self.active.discard(run)

    def executes_here(self, run: Row) -> bool:
        """A server has the models' keys, which the shell of someone who only answers a question may lack."""
        return not (TRAITS[run["kind"]].reported and is_served(self.home, Path(run["folder"])))

    async def continue_run(self, run: Row) -> None:
        """A run that had stopped is followed to its next stop, whoever executes it. One that was busy is left alone."""
        here, was_stopped = await asyncio.to_thread(self.executes_here, run), run["status"] != "running"
        if here and (owned := await control.claim_if_due(self.home, run["id"])):
            return await self.submit(owned)
        past = await asyncio.to_thread(entries, self.home.db, run["id"])
        past = [entry for entry in past if entry.at <= run["updated_at"]]
        if was_stopped or not await asyncio.to_thread(self.home.owners.is_owned, run["id"]):
            async for _ in self.follow(fold(run["id"], past), len(past)):
                if not await asyncio.to_thread(self._has_executor, run):
                    break
        return None

    async def follow(self, state: RunState, length: int) -> AsyncIterator[None]:
        """Keep `state` up with a run that is executed elsewhere, until it ends or waits. It yields after each poll."""
        began = time.monotonic()
        while True:
            # Often at first, so that a short run's end is not noticed much later than it came.
            await asyncio.sleep(min(FIRST_POLL_SECONDS + (time.monotonic() - began) / 20, FOLLOW_SECONDS))
            status, news = await asyncio.to_thread(self._poll, state.run_id, length)
            for entry in news:
                state.apply(entry.event, entry.at)
                for listener in self._listeners:
                    listener(state, entry.event)
            length += len(news)
            if status not in ("queued", "running"):
                return
            yield

    def cancel_all(self) -> bool:
        """Cancel the runs that are being executed, and say whether there were any."""
        for run in self.active:
            run.cancel()
        return bool(self.active)

    def _poll(self, run_id: str, length: int) -> tuple[str, list[JournalEntry]]:
        """The status is read first, so a run that has stopped has all of its events read."""
        if (row := run_row(self.home.db, run_id))["pruned"]:
            raise run_pruned(run_id)
        return row["status"], entries(self.home.db, run_id, after=length - 1)

    def _has_executor(self, run: Row) -> bool:
        return self.home.owners.is_owned(run["id"]) or is_served(self.home, Path(run["folder"]))
