"""The stored record of each pass: which runs it took, and how far it got."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.pulse.findings import Module
from turnout.store.database import Database

KEPT = 100


class PassRecord(BaseModel):
    """The progress of one pass, from which it is resumed. The field names are a stored format."""

    id: str
    started_at: datetime
    ended_at: datetime | None = None
    revision: str
    contract: int
    status: Literal["running", "completed", "incomplete"] = "running"
    judged: bool
    """False with no model: then only what code can establish was filed."""
    backlog: dict[str, float]
    """The runs that it took on, each with the time at which it had ended."""
    reviewed: bool = False
    """Whether those runs have left the backlog."""
    requested_because: str | None = None
    due_steps: list[str] = []
    worklist: dict[Module, str] | None = None
    """The reviews that Gate called for, and why."""
    results: dict[Module, str] = {}
    finished: list[Module] = []
    fix_queue: list[str] | None = None
    notes: list[str] = []
    problems: list[str] = []


def save(db: Database, workflow_key: str, record: PassRecord) -> None:
    db.execute(
        "INSERT INTO passes (run_id, workflow_key, started_at, body) VALUES (?, ?, ?, ?) "
        "ON CONFLICT (run_id) DO UPDATE SET body = excluded.body",
        [record.id, workflow_key, record.started_at.timestamp(), record.model_dump_json()],
    )


def find(db: Database, workflow_key: str, pass_id: str) -> PassRecord | None:
    row = db.row("SELECT body FROM passes WHERE workflow_key = ? AND run_id = ?", [workflow_key, pass_id])
    return PassRecord.model_validate_json(row["body"]) if row else None


def recent(db: Database, workflow_key: str, limit: int) -> list[PassRecord]:
    """The workflow's latest passes, newest first."""
    sql = "SELECT body FROM passes WHERE workflow_key = ? ORDER BY started_at DESC LIMIT ?"
    return [PassRecord.model_validate_json(row["body"]) for row in db.rows(sql, [workflow_key, limit])]


def forget_old(db: Database, workflow_key: str) -> None:
    """Delete all but the latest records, since every backup reads them in full."""
    latest = "SELECT run_id FROM passes WHERE workflow_key = ? ORDER BY started_at DESC LIMIT ?"
    db.execute(f"DELETE FROM passes WHERE workflow_key = ? AND run_id NOT IN ({latest})", [*[workflow_key] * 2, KEPT])


@contextmanager
def changing(db: Database, workflow_key: str, pass_id: str) -> Iterator[PassRecord]:
    """Read a running pass's record, and save it when the block ends, in one transaction."""
    with db.transaction():
        if (record := find(db, workflow_key, pass_id)) is None or record.status != "running":
            raise Refusal(
                ErrorCode.NO_PASS, f'No pass "{pass_id}" of this workflow is under way. trigger_pulse starts one.'
            )
        yield record
        save(db, workflow_key, record)
