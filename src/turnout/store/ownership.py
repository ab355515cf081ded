"""Who owns each run. Every new owner raises the run's epoch, and the database refuses an earlier owner's appends.

A process proves that it is alive by holding the run's file lock. A worker holds none, since a frozen one would never
let go of it: Temporal watches the worker, and names the next.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from turnout.errors import StorageError
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.locks import Lock, is_held


class Claim(NamedTuple):
    """Ownership of one run. The epoch is the fencing token that each of the owner's commits carries."""

    epoch: int
    release: Callable[[], None]


@contextmanager
def on_error(clean_up: Callable[[], None]) -> Iterator[None]:
    """Call `clean_up` if the block raises or is cancelled."""
    try:
        yield
    except BaseException:
        clean_up()
        raise


class Owners:
    """Grants and checks ownership of runs."""

    def __init__(self, db: Database, lock_path: Callable[[str], str]) -> None:
        self._db = db
        self._lock_path = lock_path

    def first(self, run_id: str) -> Claim | None:
        """Claim a new run, before it is stored."""
        lock = Lock.take(self._lock_path(run_id))
        return Claim(0, lock.release) if lock else None

    def claim(self, run_id: str) -> Claim | None:
        """Claim a stored run. Returns None if it already has an owner."""
        if not (lock := Lock.take(self._lock_path(run_id))):
            return None
        epoch = None
        try:
            # A child that has never had an owner has none to fence off, which spares each item of a batch a commit.
            epoch = 0 if tables.runs.is_unstarted_child(self._db, run_id) else tables.runs.next_epoch(self._db, run_id)
        finally:
            if epoch is None:
                lock.release()
        return None if epoch is None else Claim(epoch, lock.release)

    def assign(self, run: Row, worker: str) -> Claim | None:
        """Claim a run for the worker that Temporal chose. Returns None if it was claimed after `run` was read."""
        run_id, epoch = run["id"], run["epoch"]
        if self.is_locked(run_id) or not tables.runs.assign_worker(self._db, run_id, worker, epoch, run["status"]):
            return None
        return Claim(epoch + 1, partial(self._leave, run_id, epoch + 1))

    def dismiss(self, run_id: str) -> None:
        """Take a run away from its worker."""
        tables.runs.revoke_worker(self._db, run_id)

    def is_locked(self, run_id: str) -> bool:
        """Whether a process other than a worker owns the run."""
        return is_held(self._lock_path(run_id))

    def is_owned(self, run_id: str) -> bool:
        return self.is_locked(run_id) or tables.runs.is_on_worker(self._db, run_id)

    def _leave(self, run_id: str, epoch: int) -> None:
        with suppress(StorageError):  # Temporal assigns the next owner even if this write is lost
            tables.runs.release_worker(self._db, run_id, epoch)
