"""When Pulse runs: its built-in schedule, which fires more often the busier the workflow is."""

from zlib import crc32

from turnout.journal.events import RunCreated
from turnout.store import tables, workflows
from turnout.store.database import Database
from turnout.store.tables import pulse_paces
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
    cron = pulse_paces.cron_expression(db, workflow_key) or _cron(workflow_key, DAILY)
    schedule_id = _SPARE_ID if any(schedule.id == PULSE for schedule in manifest.schedules) else PULSE
    return [Schedule.model_construct(id=schedule_id, cron_expression=cron, pulse_review_only=True)]


def is_built_in(schedule: Schedule) -> bool:
    return schedule.pulse_review_only and schedule.id in (PULSE, _SPARE_ID)


def update_frequency(db: Database, workflow_key: str, now: float) -> None:
    """Set how often the built-in schedule fires, from the number of runs in the last week."""
    run_count = tables.runs.count_created_after(db, workflow_key, "run", now - WEEK, limit=FREQUENCIES[0][0])
    timing = next(timing for least, timing in FREQUENCIES if run_count >= least)
    pulse_paces.save(db, workflow_key, _cron(workflow_key, timing))


def _cron(workflow_key: str, timing: str) -> str:
    """Each workflow has a minute of its own, so that a server's passes do not all start together."""
    return f"{crc32(workflow_key.encode()) % 60} {timing}"


def new_pass(db: Database, workflow: Workflow, schedule_id: str) -> RunCreated:
    """The first event of a Pulse pass."""
    key, revision = workflows.register(db, workflow), workflow.snapshot.revision
    return RunCreated(workflow_key=key, revision=revision, kind="pulse", attended=False, schedule_id=schedule_id)
