"""Group commit: one thread makes the writes of all concurrent runs, so that they share a wait for the disk."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from turnout.store.database import Database

T = TypeVar("T")

Write = Callable[[Database], object]
"""A change to the database. It runs on the writer's thread, so it must read nothing that the event loop changes."""


@dataclass
class _Job:
    write: Write
    future: Future[Any] = field(default_factory=Future)


class Writer:
    """Runs the writes of each workflow in the order in which they were submitted."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._queue: deque[tuple[str, _Job]] = deque()
        self._thread = ThreadPoolExecutor(1, "turnout-writer")

    async def write(self, workflow_key: str, write: Callable[[Database], T]) -> T:
        """Run `write` in a transaction, and return its result once that is on disk.

        Cancelling the caller does not take the write back. It is run again if another write of its group fails.
        """
        return await asyncio.wrap_future(self.submit(workflow_key, write))

    def submit(self, workflow_key: str, write: Callable[[Database], T]) -> Future[T]:
        """Like `write`, for a caller that does not wait."""
        job = _Job(write)
        job.future.set_running_or_notify_cancel()
        self._queue.append((workflow_key, job))
        self._thread.submit(self._flush)
        return job.future

    def close(self) -> None:
        """Wait for the writes that have been submitted."""
        self._thread.shutdown()

    def _flush(self) -> None:
        groups: defaultdict[str, list[_Job]] = defaultdict(list)
        for _ in range(len(self._queue)):
            workflow_key, job = self._queue.popleft()
            groups[workflow_key].append(job)
        for workflow_key, jobs in groups.items():
            while jobs:
                jobs = self._commit(workflow_key, jobs)

    def _commit(self, workflow_key: str, jobs: list[_Job]) -> list[_Job]:
        """Make the writes in one transaction. If one of them raises, return the others, which were rolled back."""
        results, running = [], None
        try:
            with self._db.transaction(workflow_key):
                for running in jobs:
                    results.append(running.write(self._db))
                running = None
        except Exception as error:
            for job in [running] if running else jobs:
                job.future.set_exception(error)
            return [job for job in jobs if not job.future.done()]
        for job, result in zip(jobs, results, strict=True):
            job.future.set_result(result)
        return []
