"""Pruning old runs' folders and journals. Their rows, costs and scores stay."""

import asyncio
import logging
import os
from contextlib import ExitStack, suppress

from turnout.engine.run import OwnedRun
from turnout.errors import Refusal, StorageError
from turnout.sandbox.files import remove_tree
from turnout.store import workflows
from turnout.store.database import Database, Row
from turnout.store.home import Home
from turnout.store.locks import Lock
from turnout.workflow.manifest import Manifest
from turnout.workflow.snapshot import MANIFEST, manifest_bytes

MAX_AT_ONCE = 200

_KEPT = "pruned = 0 AND status IN ('completed', 'failed', 'cancelled')"
"""The condition of the index runs_kept."""

_in_hand: set[str] = set()
"""The runs that this process is pruning. Runs that end together would otherwise each prune them all."""

log = logging.getLogger(__name__)


def still_needed(db: Database, run: Row, manifest: Manifest) -> bool:
    """Whether something has yet to read this ended run. Every reason to keep one past its turn belongs here."""
    if run["kind"] == "run" and run["reviewed_at"] != run["updated_at"] and any(s.enabled for s in manifest.schedules):
        return True
    if run["schedule_id"] is None:
        return False
    from turnout.delivery import is_finalized

    return not is_finalized(db, run["id"])


async def prune_after(run: OwnedRun) -> None:
    """Prune the route on which a run has just ended. What cannot be pruned now goes when the next run ends."""
    if run.state.created.kind == "builder":
        return
    try:
        free = (row for row in _surplus(run) if row["id"] not in _in_hand)
        surplus = [row for row in free if not still_needed(run.home.db, row, run.workflow.manifest)]
        if surplus and _limit_is_current(run):
            await _prune(run, surplus)
    except (StorageError, Refusal, OSError) as error:
        log.warning("Old runs of %s could not be pruned: %s", run.workflow.id, error)


def _surplus(run: OwnedRun) -> list[Row]:
    """Runs are kept by when they ended, so one that waited for long is not pruned the moment it completes."""
    created, tag = run.state.created, run.state.tag
    route = "route_step_id = ? AND route_id = ?" if tag else "route_step_id IS NULL AND route_id IS NULL"
    sql = f"""
        SELECT id, kind, status, revision, schedule_id, updated_at, reviewed_at FROM runs
        WHERE {_KEPT} AND workflow_key = ? AND kind = ? AND {route}
        ORDER BY updated_at DESC LIMIT {MAX_AT_ONCE} OFFSET ?"""
    return run.home.db.rows(
        sql, [created.workflow_key, created.kind, *(tag or ()), run.workflow.manifest.run_retention_count]
    )


def _limit_is_current(run: OwnedRun) -> bool:
    """The limit may have been raised since this run was pinned."""
    return manifest_bytes(run.workflow.folder) == run.workflow.snapshot.files.get(MANIFEST)


async def _prune(run: OwnedRun, surplus: list[Row]) -> None:
    db = run.home.db
    with ExitStack() as locks:
        _in_hand.update(taken := [row["id"] for row in surplus])
        locks.callback(_in_hand.difference_update, taken)
        doomed = [row for row in surplus if row["status"] != "failed" or _hold(run.home, row, locks)]
        # Folders go first: after a crash here the rows still say that there is pruning to do.
        for row in doomed:
            await _remove(f"{run.workflow.folder}/runs/{row['id']}")
        ids = [[row["id"]] for row in doomed]
        with db.unsynced_transaction():
            db.execute_many("UPDATE runs SET pruned = 1 WHERE id = ?", ids)
            db.execute_many("DELETE FROM events WHERE run_id = ?", ids)
            for revision in {row["revision"] for row in doomed} - {run.state.created.revision}:
                if not _in_use(db, revision):
                    workflows.unpin(db, revision)


def _hold(home: Home, run: Row, locks: ExitStack) -> bool:
    """A failed run can be resumed. False if that has happened, or is happening."""
    if not (lock := Lock.take(home.lock_path(run["id"]))):
        return False
    locks.callback(lock.release)
    return bool(home.db.row("SELECT 1 FROM runs WHERE id = ? AND updated_at = ?", [run["id"], run["updated_at"]]))


async def _remove(folder: str) -> None:
    """Neither call follows a link. A run that only decided has an empty folder, which is not worth a thread."""
    try:
        os.rmdir(folder)
    except FileNotFoundError:
        pass
    except NotADirectoryError:
        with suppress(FileNotFoundError):
            os.unlink(folder)
    except OSError:
        await asyncio.to_thread(remove_tree, folder)
        if os.path.lexists(folder):
            log.warning("Some of %s could not be removed. Check its permissions, and remove it by hand.", folder)


def _in_use(db: Database, revision: str) -> bool:
    unfinished = "status IN ('queued', 'running', 'waiting')"
    return any(
        db.row(f"SELECT 1 FROM runs WHERE {each} AND revision = ? LIMIT 1", [revision]) for each in (_KEPT, unfinished)
    )
