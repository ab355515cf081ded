"""Finding the runs that need an owner: queued, interrupted, or past a question's deadline."""

import asyncio
import logging
import time
from contextlib import suppress
from pathlib import Path

from turnout.delivery import finalize_each, finalize_pending
from turnout.engine.lifecycle import control
from turnout.errors import Refusal, StorageError
from turnout.journal.reader import RUN_ROWS
from turnout.operations.context import Context
from turnout.operations.runners.local import RETRY_SECONDS, ServingRunner
from turnout.pulse.report import finalize as finalize_pass

LOOK_SECONDS = 0.5
TICK_SECONDS = 5
DELIVER_SECONDS = 15

# The first test of the status is the index's own condition, without which SQLite would not use it.
_DUE = """
    SELECT runs.id, folder FROM runs JOIN workflows ON key = workflow_key
    WHERE cancel_requested = 0 AND runs.id IN (
        SELECT id FROM runs WHERE status IN ('queued', 'running', 'waiting') AND status IN ('queued', 'running')
        UNION ALL SELECT run_id FROM questions WHERE open = 1 AND deadline <= ?
    ) ORDER BY created_at"""
_CANCELLING = f"{RUN_ROWS} WHERE status IN ('queued', 'running', 'waiting') AND cancel_requested = 1"

log = logging.getLogger(__name__)


async def pick_up_runs(ctx: Context, runner: ServingRunner, between_ticks: asyncio.Event) -> None:
    while True:
        # The first runs of a large tick would compete with the rest of it for the interpreter and the database.
        with suppress(TimeoutError):
            async with asyncio.timeout(TICK_SECONDS):
                await between_ticks.wait()
        try:
            runner.pick_up(await asyncio.to_thread(_due, ctx))
        except (StorageError, OSError) as error:
            log.error("Runs cannot be picked up just now: %s", error)
            await asyncio.sleep(RETRY_SECONDS)
        await asyncio.sleep(LOOK_SECONDS)


async def pick_up_deliveries(ctx: Context) -> None:
    """Finalize the scheduled runs that a crash cut off, and those that ended with no owner, as by being cancelled."""
    while True:
        try:
            await _finish_cancelling(ctx)
            await finalize_pending(ctx.home, ctx.root)
            await finalize_each(ctx.home, ctx.root, "pulse", finalize_pass)
        except (StorageError, OSError) as error:
            log.error("Deliveries cannot be picked up just now: %s", error)
        await asyncio.sleep(DELIVER_SECONDS)


async def _finish_cancelling(ctx: Context) -> None:
    """If both a run's owner and whoever was cancelling it have died, it would hold up its schedule for good."""
    for run in ctx.home.db.rows(_CANCELLING):
        if ctx.reaches(Path(run["folder"])) and not ctx.home.owners.is_owned(run["id"]):
            with suppress(Refusal):  # someone else has got to it since
                await control.cancel(ctx.home, run["id"])


def _due(ctx: Context) -> list[str]:
    rows = ctx.home.db.rows(_DUE, [time.time()])
    reached = {folder for folder in {row["folder"] for row in rows} if ctx.reaches(Path(folder))}
    return [row["id"] for row in rows if row["folder"] in reached]
