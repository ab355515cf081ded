"""One task that watches all the runs which an event loop executes, and asks the database about all of them at once."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from turnout.engine.run import OwnedRun
from turnout.errors import StorageError
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.home import Home

WATCH_SECONDS = 0.2

_watchers: dict[tuple[asyncio.AbstractEventLoop, Home], "_Watcher"] = {}


@contextmanager
def watched(run: OwnedRun) -> Iterator[None]:
    """Within the block the run reads its inbox, and what it records, such as a script's output, is soon committed."""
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
                await self._poll()
            await asyncio.gather(*map(self._commit, self.runs), return_exceptions=True)

    async def _poll(self) -> None:
        runs = {run.id: run for run in self.runs}
        epochs, messages = await asyncio.to_thread(self._read, list(runs))
        for run_id, epoch in epochs.items():
            # An owner that has been replaced stops its work like a cancelled one, but cannot record an ending.
            if runs[run_id] in self.runs and epoch != runs[run_id].journal.epoch:
                runs[run_id].cancel()
        for message in messages:
            if (run := runs[message["run_id"]]) in self.runs:
                run.receive(message)

    def _read(self, run_ids: list[str]) -> tuple[dict[str, int], list[Row]]:
        return tables.runs.epochs(self._home.db, run_ids), tables.inbox.of_runs(self._home.db, run_ids)

    async def _commit(self, run: OwnedRun) -> None:
        if run in self.runs:  # one that has left by now commits its own ending
            await run.journal.commit()
