"""Sends a run's questions and failure from the process that executes it, when no server is there to do that."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from turnout.engine.run import OwnedRun
from turnout.errors import Refusal
from turnout.journal.outbox import terminal_lock
from turnout.store import tables, users
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.store.locks import is_held
from turnout.store.servers import is_served
from turnout.workflow.definition import Workflow, load

POLL_SECONDS = 5
LEFTOVER_SECONDS = 60
"""Another run's row that has been due for this long was left behind by its process."""

log = logging.getLogger(__name__)


@asynccontextmanager
async def notifying(run: OwnedRun) -> AsyncIterator[None]:
    """Send what the run queues during the block: now and then while it works, and the rest when it has stopped."""
    loop, state = asyncio.get_running_loop(), run.state
    flushes: list[asyncio.Task[None]] = []
    timer: asyncio.TimerHandle

    def poll() -> None:
        nonlocal timer
        timer = loop.call_later(POLL_SECONDS, poll)
        if (state.open_questions or state.awaits_children) and all(task.done() for task in flushes):
            flushes[:] = [loop.create_task(flush(run.home, run.id, run.workflow))]

    timer = loop.call_later(POLL_SECONDS, poll)
    try:
        yield
        timer.cancel()
        await asyncio.gather(*flushes)
    finally:
        timer.cancel()
        for task in flushes:
            task.cancel()
    has_news = state.questions or state.batches or state.status == "failed"
    if has_news or run.workflow.manifest.notifications.has_destinations:
        await flush(run.home, run.id, run.workflow)


async def flush(home: Home, run_id: str, workflow: Workflow) -> None:
    """Send a run's due messages, and any that its workflow has left over. An error here never fails the run."""
    try:
        if (rows := await asyncio.to_thread(_rows_to_send, home, run_id, workflow)) is None:
            return
        from turnout.delivery import finalizer, outbox
        from turnout.delivery.slack.messages import close_outdated

        for row in rows:
            await outbox.deliver(home, row)
        await finalizer.send_pending(home, workflow.folder)
        await close_outdated(home)
    except Exception as error:  # The rows stay, for a server or the workflow's next run.
        log.warning("The notifications of run %s have not been sent yet: %s", run_id, error)


def _rows_to_send(home: Home, run_id: str, workflow: Workflow) -> list[Row] | None:
    """None if there is nothing to do here, which spares a run that notifies nobody the import of `delivery`."""
    if home.is_scratch or is_held(terminal_lock(home, run_id)) or is_served(home, workflow.folder):
        return None
    now = time.time()
    own = tables.outbox.due_of_run(home.db, run_id, now)
    if _has_recipients(home, workflow, reload=bool(own)) or any(_is_of_called_workflow(home, row) for row in own):
        late = [row for row in tables.outbox.due(home.db, now - LEFTOVER_SECONDS) if row["run_id"] != run_id]
        left = [row for row in late if Path(row["folder"]) == workflow.folder]
        return [*own, *(row for row in left if not is_held(terminal_lock(home, row["run_id"])))]
    if own:
        with home.db.unsynced_transaction():
            tables.outbox.delete_of_run(home.db, run_id)
    return None


def _has_recipients(home: Home, workflow: Workflow, *, reload: bool) -> bool:
    """With `reload`, a destination that was added after the run began counts too."""
    if workflow.manifest.notifications.has_destinations or users.any_notified(home.db):
        return True
    with suppress(Refusal):
        return reload and load(workflow.folder).manifest.notifications.has_destinations
    return False


def _is_of_called_workflow(home: Home, row: Row) -> bool:
    run = tables.runs.find(home.db, row["run_id"])
    return run is not None and run["workflow_key"] != row["workflow_key"]
