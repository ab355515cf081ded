"""Measuring and deleting the folders, journals and snapshots of ended runs. Their rows, costs and scores stay."""

import logging
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from turnout.engine.run import run_folder
from turnout.errors import Failure
from turnout.journal.lineage import plan_run_id
from turnout.journal.state import FINISHED
from turnout.sandbox.files import remove_tree, walk_beneath
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.store.locks import Lock
from turnout.store.snapshots import SnapshotStore
from turnout.store.tables import disk_usage, http_exchanges

BATCH_SIZE = 200
BLOCK_BYTES = 4096
COLLECT_AFTER = 0.1
"""Snapshots are collected once this share of the kept runs' space was pruned, since collecting reads every ref."""

log = logging.getLogger(__name__)


class Pruner:
    """Acts on the runs of one workflow. Every method blocks, and the caller keeps other pruners out."""

    def __init__(self, home: Home, workflow_key: str, folder: Path) -> None:
        self._home, self._db, self._key, self._folder = home, home.db, workflow_key, folder
        self._snapshots = SnapshotStore(home, workflow_key)

    @property
    def kept_bytes(self) -> int:
        return disk_usage.read(self._db, self._key).kept_bytes

    def measure_ended_runs(self) -> None:
        """Record the disk space of the runs that have ended since the last call."""
        if not (runs := tables.runs.unmeasured(self._db, self._key, BATCH_SIZE)):
            return
        sizes = [self._disk_bytes(run["id"]) for run in runs]
        with self._db.unsynced_transaction():
            for run, size in zip(runs, sizes, strict=True):
                tables.runs.set_disk_bytes(self._db, run["id"], run["updated_at"], size)
            disk_usage.add(self._db, self._key, kept_bytes=sum(sizes) - sum(run["disk_bytes"] for run in runs))

    def exceeds(self, limit_bytes: int) -> bool:
        """Whether the ended runs take more space than this. The running total is checked before it is believed."""
        if (total := self.kept_bytes) <= limit_bytes:
            return False
        actual = tables.runs.total_disk_bytes(self._db, self._key)
        disk_usage.add(self._db, self._key, kept_bytes=actual - total)
        return actual > limit_bytes

    def prune(self, runs: list[Row]) -> int:
        """Prune these runs, except any that is being resumed, and return how many were pruned."""
        return sum(self._prune_batch(runs[start : start + BATCH_SIZE]) for start in range(0, len(runs), BATCH_SIZE))

    def collect_snapshots_if_due(self) -> None:
        """Delete the snapshot data that no kept run uses, if enough has been pruned to make that worthwhile."""
        usage = disk_usage.read(self._db, self._key)
        if usage.pruned_bytes > usage.kept_bytes * COLLECT_AFTER and self._snapshots.folder.exists():
            self._snapshots.collect_garbage()
            disk_usage.add(self._db, self._key, pruned_bytes=-usage.pruned_bytes)

    def _disk_bytes(self, run_id: str) -> int:
        """With its child runs, which are kept and pruned together with it."""
        children = tables.runs.below(self._db, run_id)
        size = BLOCK_BYTES + self._snapshots.added_bytes(run_id) + tables.comparisons.total_length(self._db, run_id)
        for each in (run_id, *(child["id"] for child in children)):
            size += tables.events.total_length(self._db, each) + http_exchanges.total_length(self._db, each)
        return size + sum(map(_folder_bytes, self._folders(run_id, children)))

    def _folders(self, run_id: str, children: list[Row]) -> list[Path]:
        """An item's folder is within its parent's, and a called workflow's run has one under that workflow."""
        called = (child for child in children if plan_run_id(child["id"]) == child["id"])
        return [run_folder(self._folder, run_id), *(run_folder(child["folder"], child["id"]) for child in called)]

    def _prune_batch(self, runs: list[Row]) -> int:
        db = self._db
        with ExitStack() as locks:
            runs = [run for run in runs if run["status"] != "failed" or self._lock_against_resume(run, locks)]
            below = {run["id"]: tables.runs.below(db, run["id"]) for run in runs}
            # A failed item can be resumed by itself, after its parent has ended.
            runs = [run for run in runs if all(child["status"] in FINISHED for child in below[run["id"]])]
            rows = [*runs, *(child for run in runs for child in below[run["id"]])]
            run_ids, size = [row["id"] for row in rows], sum(run["disk_bytes"] for run in runs)
            # Files go first, so that after a crash here the rows still say that there is pruning to do.
            for run in runs:
                for folder in self._folders(run["id"], below[run["id"]]):
                    _remove(folder)
                self._snapshots.release(run["id"])
            with db.unsynced_transaction():
                tables.runs.mark_pruned(db, run_ids)
                tables.events.delete_of_runs(db, run_ids)
                http_exchanges.delete(db, run_ids)
                tables.comparisons.delete(db, [run["id"] for run in runs if run["kind"] == "comparison"])
                tables.failures.resolve(db, [run["id"] for run in runs])
                disk_usage.add(db, self._key, kept_bytes=-size, pruned_bytes=size)
                for revision in {row["revision"] for row in rows}:
                    if not tables.runs.uses_revision(db, revision):
                        tables.revisions.unpin(db, revision)
        return len(runs)

    def _lock_against_resume(self, run: Row, locks: ExitStack) -> bool:
        """Take a failed run's lock. Returns False if the run is being resumed, or has been since it was read."""
        if not (lock := Lock.take(self._home.lock_path(run["id"]))):
            return False
        locks.callback(lock.release)
        current = tables.runs.find(self._db, run["id"])
        return current is not None and current["updated_at"] == run["updated_at"]


def _folder_bytes(folder: Path) -> int:
    size = 0
    if not folder.is_symlink():
        with suppress(Failure, OSError):  # a step may have left a folder that cannot be read
            for name in walk_beneath(folder):
                size += max((folder / name).lstat().st_size, BLOCK_BYTES)
    return size


def _remove(folder: Path) -> None:
    """Remove a run's folder, or whatever a step has put in its place. No link is followed."""
    if folder.is_symlink() or not folder.is_dir():
        folder.unlink(missing_ok=True)
        return
    remove_tree(folder)
    if os.path.lexists(folder):
        log.warning("Some of %s could not be removed. Check its permissions, and remove it by hand.", folder)
