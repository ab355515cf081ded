"""Finding the runs that need an owner: queued, interrupted, or past a question's deadline."""

import asyncio
import logging
import time
from contextlib import suppress
from pathlib import Path

from turnout.delivery import finalize_each, finalize_pending
from turnout.engine.lifecycle import control
from turnout.errors import Refusal, StorageError
from turnout.journal.reader import run_row
from turnout.operations.context import Context
from turnout.pulse.report import finalize as finalize_pass
from turnout.runners.base import RETRY_SECONDS, ServingRunner
from turnout.store import tables
from turnout.store.tables.inbox import CANCEL

POLL_SECONDS = 0.5
TICK_SECONDS = 5
DELIVER_SECONDS = 15

log = logging.getLogger(__name__)


async def pick_up_runs(ctx: Context, runner: ServingRunner, between_ticks: asyncio.Event) -> None:
    """Poll for the runs that need an owner, and hand them to the runner."""
    while True:
        # The first runs of a large tick would compete with the rest of it for the interpreter and the database.
        with suppress(TimeoutError):
            async with asyncio.timeout(TICK_SECONDS):
                await between_ticks.wait()
        try:
            await runner.pick_up(await asyncio.to_thread(_due, ctx))
        except (StorageError, OSError) as error:
            log.error("Runs cannot be picked up just now: %s", error)
            await asyncio.sleep(RETRY_SECONDS)
        await asyncio.sleep(POLL_SECONDS)


async def pick_up_deliveries(ctx: Context) -> None:
    """Finalize the scheduled runs that a crash cut off, or that ended without an owner, as cancelled ones can."""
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
    for run_id in await asyncio.to_thread(_abandoned_cancels, ctx):
        with suppress(Refusal):  # someone else has got to it since
            await control.cancel(ctx.home, run_id)


def _abandoned_cancels(ctx: Context) -> list[str]:
    runs = (run_row(ctx.home.db, run_id) for run_id in tables.inbox.run_ids_with(ctx.home.db, CANCEL))
    return [run["id"] for run in runs if ctx.reaches(Path(run["folder"])) and not ctx.home.owners.is_owned(run["id"])]


def _due(ctx: Context) -> dict[str, str]:
    """The key of each due run's workflow, by the run's id."""
    rows = tables.runs.due(ctx.home.db, time.time())
    reached = {folder for folder in {row["folder"] for row in rows} if ctx.reaches(Path(folder))}
    return {row["id"]: row["workflow_key"] for row in rows if row["folder"] in reached}
