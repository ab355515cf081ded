"""Who owns each run. Every new owner raises the run's epoch, and the database refuses an earlier owner's appends.

A process proves that it is alive by holding the run's file lock. A worker holds none, since a frozen one would never
let go of it: Temporal watches the worker, and names the next.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from turnout.errors import StorageError
from turnout.store.database import Database, Row
from turnout.store.locks import Lock, is_held

_WITH_WORKER = "worker IS NOT NULL AND status = 'running'"


class Claim(NamedTuple):
    epoch: int
    release: Callable[[], None]

    @contextmanager
    def released_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.release()
            raise


class Owners:
    def __init__(self, db: Database, lock_path: Callable[[str], str]) -> None:
        self._db = db
        self._lock_path = lock_path

    def first(self, run_id: str) -> Claim | None:
        """Own a run that has yet to be stored."""
        lock = Lock.take(self._lock_path(run_id))
        return Claim(0, lock.release) if lock else None

    def claim(self, run_id: str) -> Claim | None:
        """Own a run, unless it has an owner."""
        if not (lock := Lock.take(self._lock_path(run_id))):
            return None
        sql = f"UPDATE runs SET epoch = epoch + 1, worker = NULL WHERE id = ? AND NOT ({_WITH_WORKER}) RETURNING epoch"
        row = None
        try:
            row = self._db.row(sql, [run_id])
        finally:
            if not row:
                lock.release()
        return Claim(row["epoch"], lock.release) if row else None

    def assign(self, run: Row, worker: str) -> Claim | None:
        """Own a run on Temporal's word, in place of any other worker. None if it was claimed after `run` was read."""
        sql = "UPDATE runs SET epoch = epoch + 1, worker = ? WHERE id = ? AND epoch = ? AND status = ?"
        if self.is_locked(run["id"]) or not self._db.execute(sql, [worker, run["id"], run["epoch"], run["status"]]):
            return None
        return Claim(run["epoch"] + 1, partial(self._leave, run["id"], run["epoch"] + 1))

    def dismiss(self, run_id: str) -> None:
        """Take a run away from its worker."""
        self._db.execute(f"UPDATE runs SET epoch = epoch + 1, worker = NULL WHERE id = ? AND {_WITH_WORKER}", [run_id])

    def is_locked(self, run_id: str) -> bool:
        """Whether it has an owner other than a worker."""
        return is_held(self._lock_path(run_id))

    def is_owned(self, run_id: str) -> bool:
        with_worker = f"SELECT 1 FROM runs WHERE id = ? AND {_WITH_WORKER}"
        return self.is_locked(run_id) or bool(self._db.row(with_worker, [run_id]))

    def _leave(self, run_id: str, epoch: int) -> None:
        with suppress(StorageError):  # Temporal names the next owner all the same
            self._db.execute(
                f"UPDATE runs SET worker = NULL WHERE id = ? AND epoch = ? AND {_WITH_WORKER}", [run_id, epoch]
            )
