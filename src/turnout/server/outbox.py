"""The server's loops that send the outbox's messages and close Slack messages."""

import asyncio
import logging
import time
from collections import Counter
from pathlib import Path

from turnout.delivery import outbox
from turnout.delivery.slack.messages import close_outdated
from turnout.delivery.stages import explain
from turnout.errors import StorageError
from turnout.journal.outbox import terminal_lock
from turnout.operations.context import Context
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.locks import is_held

POLL_SECONDS = 0.5
SETTLE_SECONDS = 0.5
"""A command that follows a run which this server executes needs a moment to say that a person is attending to it."""
CLOSE_SECONDS = 1
RETRY_SECONDS = 30
MAX_AT_ONCE = 4
"""For each workflow, so that one with a slow service holds up no other."""

log = logging.getLogger(__name__)


async def send_outbox(ctx: Context) -> None:
    """Send each row of the outbox as it becomes due."""
    sending: dict[str, str] = {}

    async def deliver(row: Row) -> None:
        try:
            await outbox.deliver(ctx.home, row)
        except Exception as error:  # one broken workflow must not stop the server
            log.warning("A notification about run %s has not been sent yet: %s", row["run_id"], explain(error))
            await asyncio.sleep(RETRY_SECONDS)
        del sending[row["id"]]

    async with asyncio.TaskGroup() as tasks:
        while True:
            try:
                for row in await asyncio.to_thread(_rows_to_send, ctx, dict(sending)):
                    sending[row["id"]] = row["workflow_key"]
                    tasks.create_task(deliver(row))
            except (StorageError, OSError) as error:
                log.error("Notifications cannot be picked up just now: %s", error)
                await asyncio.sleep(RETRY_SECONDS)
            await asyncio.sleep(POLL_SECONDS)


def _rows_to_send(ctx: Context, sending: dict[str, str]) -> list[Row]:
    """`sending` has the workflow's key for each row that this server is working on."""
    rows, busy = [], Counter(sending.values())
    for row in tables.outbox.due(ctx.home.db, time.time() - SETTLE_SECONDS):
        if row["id"] in sending or busy[row["workflow_key"]] >= MAX_AT_ONCE or not ctx.reaches(Path(row["folder"])):
            continue
        if not any(map(is_held, [terminal_lock(ctx.home, row["run_id"]), ctx.home.lock_path(outbox.lock_name(row))])):
            busy[row["workflow_key"]] += 1
            rows.append(row)
    return rows


async def close_slack_messages(ctx: Context) -> None:
    """Close each Slack message whose question has closed, whichever way that happened."""
    while True:
        try:
            await close_outdated(ctx.home)
        except Exception as error:  # Slack's outage must not stop the server
            log.warning("Slack messages cannot be closed just now: %s", explain(error))
            await asyncio.sleep(RETRY_SECONDS)
        await asyncio.sleep(CLOSE_SECONDS)
