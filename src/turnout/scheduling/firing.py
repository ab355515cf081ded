"""A workflow's schedules, and the runs that one of them starts."""

from collections.abc import Callable, Mapping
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


def schedules_of(db: Database, workflow_key: str, manifest: Manifest) -> list[Schedule]:
    """The schedules in the manifest, and the built-in Pulse schedule if the workflow has one."""
    return [*manifest.schedules, *pulse_timing.built_in(db, workflow_key, manifest)]


def admit_runs(
    home: Home,
    workflow: Workflow,
    schedule: Schedule,
    due_at: float,
    attribute: Callable[[RunRequest], RunRequest] = lambda request: request,
) -> list[RunCreated]:
    """Check that a due instant's runs can start, and return the first event of each. One refusal stops them all.

    For a schedule that is fired by hand, `attribute` adds the caller to each request.
    """
    if schedule.pulse_review_only:
        return [pulse_timing.new_pass(home.db, workflow, schedule.id)]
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
    return [launch.admit(home, workflow, attribute(request)) for request in requests]


def find_schedule(known: Mapping[str, S], schedule_id: str) -> S:
    """Look up a schedule by its id, or refuse with the nearest id."""
    if schedule_id not in known:
        raise Refusal(
            ErrorCode.UNKNOWN_SCHEDULE, f'{MANIFEST} has no schedule "{schedule_id}". {suggestion(schedule_id, known)}'
        )
    return known[schedule_id]
