"""The retention policy: which ended runs are pruned, and when. `pruning` does the deleting."""

import asyncio
import logging
import math
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from turnout.engine.run import OwnedRun
from turnout.errors import Refusal, StorageError
from turnout.scheduling import alerts
from turnout.scheduling.cursors import CLOCK_TOLERANCE_SECONDS
from turnout.scheduling.pruning import BATCH_SIZE, Pruner
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.home import Home
from turnout.store.locks import exclusive
from turnout.store.tables.runs.retention import Cutoffs, RunSeries
from turnout.workflow.definition import Workflow
from turnout.workflow.manifest import Manifest
from turnout.workflow.snapshot import MANIFEST, manifest_bytes

DAY = 86_400
KEEP_SECONDS = 7 * DAY
KEEP_UNRESOLVED_SECONDS = 30 * DAY
KEEP_UNREVIEWED_SECONDS = 2 * DAY
"""The longest that retention waits for Pulse, which reviews a workflow with three runs a week at least daily."""
KEEP_PER_ROUTE = 20
MAX_TRUSTED_GAP_SECONDS = 90 * DAY
DISK_TARGET = 0.9
"""The share of the disk limit to prune down to, so that the next run does not pass the limit again."""

# Not the event loop's own pool, which runs that end together would fill while they wait for one workflow's lock.
_threads = ThreadPoolExecutor(4, thread_name_prefix="turnout-retention")

log = logging.getLogger(__name__)


async def prune_after(run: OwnedRun) -> None:
    """Apply the policy once a run has ended. Whatever cannot be pruned now is tried when the next run ends."""
    try:
        await asyncio.wrap_future(_threads.submit(_apply_policy, run))
    except (StorageError, Refusal, OSError) as error:
        log.warning("Old runs of %s could not be pruned: %s", run.workflow.id, error)


def _apply_policy(run: OwnedRun) -> None:
    home, workflow, created = run.home, run.workflow, run.state.created
    series = RunSeries(created.workflow_key, created.kind, run.state.tag)
    if manifest_bytes(workflow.folder) != workflow.snapshot.files.get(MANIFEST):
        return  # The limits may have been raised since this run started.
    pruner = Pruner(home, series.workflow_key, workflow.folder)
    with exclusive(Path(home.lock_path(f"retention-{series.workflow_key}"))):
        pruner.measure_ended_runs()
        pruner.prune(_expired(home.db, series, workflow.manifest, time.time(), reported=run.state.traits.reported))
        if pruner.exceeds(limit := workflow.manifest.run_retention_mb * 2**20):
            excess_bytes = pruner.kept_bytes - limit * DISK_TARGET
            if count := pruner.prune(_to_free_space(home.db, series.workflow_key, excess_bytes)):
                _report_disk_limit(home, series.workflow_key, workflow, count)
        pruner.collect_snapshots_if_due()


def _expired(db: Database, series: RunSeries, manifest: Manifest, now: float, *, reported: bool) -> list[Row]:
    """Runs are ranked by when they ended, so one that waited for weeks is not pruned as soon as it completes."""
    count = manifest.run_retention_count
    oldest_protected = tables.runs.nth_latest_end(db, series, count or KEEP_PER_ROUTE, now + CLOCK_TOLERANCE_SECONDS)
    if oldest_protected is None:
        return []
    if now - oldest_protected > MAX_TRUSTED_GAP_SECONDS:
        # A clock that has jumped a year ahead would make every run look old, so count back from the runs instead.
        now = oldest_protected
    pulse_reviews_them = reported and any(schedule.enabled for schedule in manifest.schedules)
    cutoffs = Cutoffs(
        any_run=oldest_protected if count else min(oldest_protected, now - KEEP_SECONDS),
        unresolved_failure=now - KEEP_UNRESOLVED_SECONDS,
        unreviewed_run=now - KEEP_UNREVIEWED_SECONDS if pulse_reviews_them else math.inf,
    )
    return tables.runs.expired(db, series, cutoffs, BATCH_SIZE)


def _to_free_space(db: Database, workflow_key: str, excess_bytes: float) -> list[Row]:
    """The runs to prune for the disk limit, which never include a route's latest.

    Unresolved failures go last. Of the others, those beyond a route's latest 20 go first. Within that, oldest first.
    """
    seen, candidates = Counter[tuple[str, ...]](), []
    for run in tables.runs.prunable(db, workflow_key):
        seen[route := (run["kind"], run["route_step_id"], run["route_id"])] += 1
        if seen[route] > 1:
            candidates.append(((bool(run["unresolved"]), seen[route] <= KEEP_PER_ROUTE, run["updated_at"]), run))
    chosen = []
    for _, run in sorted(candidates, key=lambda candidate: candidate[0]):
        if excess_bytes <= 0:
            break
        chosen.append(run)
        excess_bytes -= run["disk_bytes"]
    return chosen


def _report_disk_limit(home: Home, workflow_key: str, workflow: Workflow, count: int) -> None:
    message = (
        f"The runs of {workflow.id} passed {workflow.manifest.run_retention_mb:,} MB, so Turnout pruned {count:,} of "
        f"them early, oldest successes first. To keep more, raise run_retention_mb in {MANIFEST}."
    )
    log.warning("%s", message)
    occasion = f"disk-limit-{int(time.time()) // KEEP_SECONDS}"
    alerts.record(home, workflow_key, occasion, "attention", "old runs were pruned to save disk space", message)
