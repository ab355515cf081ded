"""The history of a workflow's schedules: what came of each due instant, and of each "Run now"."""

import json
import math
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import Status
from turnout.reports.runs import utc_datetime
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.tables import ticks
from turnout.store.tables.ticks import Position

TickOutcome = Literal["started", "skipped", "missed", "refused"]

_NEWEST = Position(2**62)
_IDS_PER_QUERY = 1000
_WORST_FIRST: tuple[Status, ...] = ("failed", "waiting", "running", "queued", "cancelled", "completed")


@dataclass
class Tick:
    """One entry of a schedule's history."""

    schedule_id: str
    due_at: datetime
    through: datetime | None
    """Set if this one record stands for every due instant up to then, as after a long outage."""
    outcome: TickOutcome
    reason: str | None
    run_ids: list[str]
    held: bool
    """Skipped so far, but queue_latest will start it unless a later instant takes its place."""
    manual: bool
    """Someone fired the schedule by hand."""
    run_status: Status | None
    """The status of its run. Of several runs, the status that most needs attention."""
    position: str
    """Pass this as `older_than` to get the ticks that follow this one in the history."""


def recent_ticks(
    db: Database,
    key: str,
    limit: int,
    schedule_id: str | None = None,
    before: datetime | None = None,
    older_than: str | None = None,
) -> list[Tick]:
    """A workflow's ticks, newest first."""
    start = Position(math.ceil(before.timestamp())) if before else _NEWEST
    rows = ticks.newest(db, key, limit, schedule_id, min(start, _parse_position(older_than)) if older_than else start)
    statuses = _run_statuses(db, [run_id for row in rows for run_id in json.loads(row["run_ids"])])
    return [_tick(row, statuses) for row in rows]


def _parse_position(text: str) -> Position:
    try:
        due_at, schedule_id, manual_id = text.split(":")
        return Position(max(int(due_at), 0), schedule_id, manual_id)
    except ValueError:
        raise Refusal(
            ErrorCode.INVALID_ARGUMENTS, 'older_than must be the "position" of an entry in the history, unchanged.'
        ) from None


def _run_statuses(db: Database, run_ids: list[str]) -> dict[str, Status]:
    batches = (run_ids[start : start + _IDS_PER_QUERY] for start in range(0, len(run_ids), _IDS_PER_QUERY))
    return {run["id"]: run["status"] for batch in batches for run in tables.runs.by_ids(db, batch)}


def _tick(row: Row, statuses: dict[str, Status]) -> Tick:
    run_ids = json.loads(row["run_ids"])
    own_statuses = {statuses.get(run_id) for run_id in run_ids}
    return Tick(
        schedule_id=row["schedule_id"],
        due_at=utc_datetime(row["due_at"]),
        through=utc_datetime(row["through"]) if row["through"] else None,
        outcome=row["outcome"],
        reason=row["reason"],
        run_ids=run_ids,
        held=row["outcome"] == "skipped" and row["held_at"] == row["due_at"],
        manual=bool(row["manual_id"]),
        run_status=next((status for status in _WORST_FIRST if status in own_statuses), None),
        position=f"{row['due_at']}:{row['schedule_id']}:{row['manual_id']}",
    )
