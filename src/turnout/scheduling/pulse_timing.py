"""When Pulse runs: its built-in schedule (`pulse_paces`), and requests for an early pass (`pulse_requests`)."""

import time
from pathlib import Path
from zlib import crc32

from turnout.journal.events import RunCreated
from turnout.store import tables, workflows
from turnout.store.database import Database
from turnout.workflow.definition import Workflow
from turnout.workflow.manifest import Manifest
from turnout.workflow.schedules import PULSE, Schedule

WEEK = 7 * 86_400
DAILY = "5 * * *"
FREQUENCIES = ((500, "* * * *"), (50, "*/6 * * *"), (3, DAILY), (0, "5 * * MON"))
"""Pairs of a least number of runs in a week, and Pulse's cron expression for it, without the minute."""

_SPARE_ID = f"{PULSE}.built-in"


def built_in(db: Database, workflow_key: str, manifest: Manifest) -> list[Schedule]:
    """The built-in Pulse schedule. A workflow has it if it has enabled schedules, and none of them is for Pulse."""
    enabled = [schedule for schedule in manifest.schedules if schedule.enabled]
    if not enabled or any(schedule.pulse_review_only for schedule in enabled):
        return []
    row = db.row("SELECT cron_expression FROM pulse_paces WHERE workflow_key = ?", [workflow_key])
    cron = row["cron_expression"] if row else _cron(workflow_key, DAILY)
    schedule_id = _SPARE_ID if any(schedule.id == PULSE for schedule in manifest.schedules) else PULSE
    return [Schedule.model_construct(id=schedule_id, cron_expression=cron, pulse_review_only=True)]


def is_built_in(schedule: Schedule) -> bool:
    return schedule.pulse_review_only and schedule.id in (PULSE, _SPARE_ID)


def update_frequency(db: Database, workflow_key: str, now: float) -> None:
    """Set how often the built-in schedule fires, from the number of runs in the last week."""
    run_count = tables.runs.count_created_after(db, workflow_key, "run", now - WEEK, limit=FREQUENCIES[0][0])
    timing = next(timing for least, timing in FREQUENCIES if run_count >= least)
    sql = """
        INSERT INTO pulse_paces (workflow_key, cron_expression) VALUES (?, ?)
        ON CONFLICT (workflow_key) DO UPDATE SET cron_expression = excluded.cron_expression"""
    db.execute(sql, [workflow_key, _cron(workflow_key, timing)])


def _cron(workflow_key: str, timing: str) -> str:
    """Each workflow has a minute of its own, so that a server's passes do not all start together."""
    return f"{crc32(workflow_key.encode()) % 60} {timing}"


def new_pass(db: Database, workflow: Workflow, schedule_id: str) -> RunCreated:
    """The first event of a Pulse pass."""
    key, revision = workflows.register(db, workflow), workflow.snapshot.revision
    return RunCreated(workflow_key=key, revision=revision, kind="pulse", attended=False, schedule_id=schedule_id)


def request(db: Database, workflow_key: str, reason: str) -> None:
    """Ask for an early pass. Requests are merged until a pass starts, and the first reason is kept."""
    sql = """
        INSERT INTO pulse_requests (workflow_key, at, reason) VALUES (?, ?, ?)
        ON CONFLICT (workflow_key) DO UPDATE SET at = excluded.at, pass_queued = 0"""
    db.execute(sql, [workflow_key, time.time(), reason])


def pending_request(db: Database, workflow_key: str) -> str | None:
    """The reason of the request that no pass has consumed yet, if there is one."""
    row = db.row("SELECT reason FROM pulse_requests WHERE workflow_key = ?", [workflow_key])
    return row["reason"] if row else None


def is_unanswered(db: Database, workflow_key: str) -> bool:
    """Whether there is a request for which no pass has been queued."""
    return db.row("SELECT 1 FROM pulse_requests WHERE workflow_key = ? AND pass_queued = 0", [workflow_key]) is not None


def unanswered_requests(db: Database) -> list[tuple[str, Path]]:
    """The key and folder of each workflow that has a request for which no pass has been queued."""
    rows = db.rows("SELECT key, folder FROM pulse_requests JOIN workflows ON key = workflow_key WHERE pass_queued = 0")
    return [(row["key"], Path(row["folder"])) for row in rows]


def mark_pass_queued(db: Database, workflow_key: str) -> bool:
    """Returns False if that was done already. A request gets one pass, even if that fails or is cancelled."""
    sql = "UPDATE pulse_requests SET pass_queued = 1 WHERE workflow_key = ? AND pass_queued = 0"
    return db.execute(sql, [workflow_key]) == 1


def consume_request(db: Database, workflow_key: str) -> str | None:
    """Delete the request as a pass starts, and return its reason."""
    row = db.row("DELETE FROM pulse_requests WHERE workflow_key = ? RETURNING reason", [workflow_key])
    return row["reason"] if row else None
