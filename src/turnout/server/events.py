"""A run's journal as server-sent events. It reads the database, so any process may be executing the run."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable

from starlette.responses import Response, StreamingResponse

from turnout.errors import Refusal
from turnout.journal.reader import entries, run_row
from turnout.journal.state import FINISHED
from turnout.operations.results import to_json
from turnout.reports.logs import log_entry
from turnout.store import tables
from turnout.store.database import Database

POLL_SECONDS = 0.2
KEEP_ALIVE_SECONDS = 15


def event_stream(
    db: Database, run_id: str, after: int, stopping: asyncio.Event, authorize: Callable[[], object]
) -> Response:
    """Stream the events that follow `after`, until the run finishes or the server stops.

    It also ends once `authorize` refuses, as it does for a user who has signed out or been removed.
    """
    if _is_over(db, run_id, after):
        return Response(status_code=204)  # which tells a browser to stop reconnecting
    events = _events(db, run_id, after, stopping, authorize)
    return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


async def _events(
    db: Database, run_id: str, after: int, stopping: asyncio.Event, authorize: Callable[[], object]
) -> AsyncIterator[str]:
    yield "retry: 1000\n\n"
    sent_at = time.monotonic()
    while not stopping.is_set() and not await asyncio.to_thread(_is_over, db, run_id, after):
        text, after = await asyncio.to_thread(_read_new_events, db, run_id, after)
        try:
            await asyncio.to_thread(authorize)
        except Refusal:
            return
        if text or time.monotonic() - sent_at > KEEP_ALIVE_SECONDS:
            yield text or ":\n\n"
            sent_at = time.monotonic()
        await asyncio.sleep(POLL_SECONDS)


def _read_new_events(db: Database, run_id: str, after: int) -> tuple[str, int]:
    new = entries(db, run_id, after)
    text = "".join(f"id: {entry.seq}\ndata: {to_json(log_entry(entry))}\n\n" for entry in new)
    return text, new[-1].seq if new else after


def _is_over(db: Database, run_id: str, after: int) -> bool:
    """Whether every event has been sent. The status is read first, as a finished run has committed them all."""
    return run_row(db, run_id)["status"] in FINISHED and not tables.events.any_after(db, run_id, after)
