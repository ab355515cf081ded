"""One task that watches all the runs which an event loop executes, with one query for all of them."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from turnout.engine.run import OwnedRun
from turnout.errors import StorageError
from turnout.store.home import Home

WATCH_SECONDS = 0.2

_watchers: dict[tuple[asyncio.AbstractEventLoop, Home], "_Watcher"] = {}


@contextmanager
def watched(run: OwnedRun) -> Iterator[None]:
    """Within the block the run can be cancelled, and what it records, such as a script's output, is soon committed."""
    if run.cancelling:
        raise asyncio.CancelledError
    key = asyncio.get_running_loop(), run.home
    watcher = _watchers[key] = _watchers.get(key) or _Watcher(run.home)
    watcher.runs.add(run)
    run.task = asyncio.current_task()
    try:
        yield
    finally:
        run.task = None
        watcher.runs.remove(run)
        if not watcher.runs:
            _watchers.pop(key).task.cancel()


class _Watcher:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.runs: set[OwnedRun] = set()
        self.task = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            with suppress(StorageError):  # each run's own next commit reports it
                await self._look()
            await asyncio.gather(*map(self._commit, self.runs), return_exceptions=True)

    async def _look(self) -> None:
        runs = {run.id: run for run in self.runs}
        query = f"SELECT id, epoch, cancel_requested FROM runs WHERE id IN ({', '.join('?' * len(runs))})"
        for row in await asyncio.to_thread(self._home.db.rows, query, list(runs)):
            # An owner that has been replaced stops its work in the same way, but cannot record that the run has ended.
            if (run := runs[row["id"]]) in self.runs and (row["cancel_requested"] or row["epoch"] != run.journal.epoch):
                run.cancel()

    async def _commit(self, run: OwnedRun) -> None:
        if run in self.runs:  # one that has left by now commits its own ending
            await run.journal.commit()
