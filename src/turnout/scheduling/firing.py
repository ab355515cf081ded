"""Which schedules a workflow has, and what one does when it is due."""

from collections.abc import Mapping
from typing import TypeVar

from turnout.engine.lifecycle import launch
from turnout.engine.lifecycle.launch import RunRequest
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.journal.events import RunCreated
from turnout.scheduling import pulse_timing
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.workflow.definition import Workflow
from turnout.workflow.manifest import Manifest
from turnout.workflow.schedules import Schedule
from turnout.workflow.snapshot import MANIFEST

S = TypeVar("S")

GOING = "schedule_id IS NOT NULL AND status IN ('queued', 'running')"
"""The condition of the index runs_going. A run that waits for a person is not going."""


def schedules_of(db: Database, workflow_key: str, manifest: Manifest) -> list[Schedule]:
    return [*manifest.schedules, *pulse_timing.built_in(db, workflow_key, manifest)]


def runs_for(home: Home, workflow: Workflow, schedule: Schedule, due_at: float) -> list[RunCreated]:
    """The first event of each run that a due instant calls for, or a refusal of them all."""
    if schedule.pulse_review_only:
        return [pulse_timing.a_pass(home.db, workflow, schedule.id)]
    requests = [
        RunRequest(
            route_selections=schedule.route_selections,
            human_inputs=schedule.human_inputs,
            group_name=group,
            attended=schedule.wait_for_human,
            schedule_id=schedule.id,
            run_date=schedule.local(due_at).date(),
        )
        for group in launch.group_names(workflow, schedule.group_names)
    ]
    return [launch.admit(home, workflow, request) for request in requests]


def find_schedule(known: Mapping[str, S], schedule_id: str) -> S:
    if schedule_id not in known:
        raise Refusal(
            ErrorCode.UNKNOWN_SCHEDULE, f'{MANIFEST} has no schedule "{schedule_id}". {suggestion(schedule_id, known)}'
        )
    return known[schedule_id]


def going(db: Database, workflow_key: str, schedule_id: str) -> list[str]:
    rows = db.rows(
        f"SELECT id FROM runs WHERE {GOING} AND workflow_key = ? AND schedule_id = ?", [workflow_key, schedule_id]
    )
    return [row["id"] for row in rows]
