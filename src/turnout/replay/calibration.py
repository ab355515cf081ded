"""Finding a case's volatile values, by replaying it on the very workflow that it was recorded from."""

import asyncio
import re
from dataclasses import replace

from turnout.journal.reader import entries, fold, run_row, workflow_of
from turnout.replay.case import Case
from turnout.replay.execution import ReplayOutcome, replay
from turnout.replay.volatile import Learning
from turnout.store import tables
from turnout.store.home import Home
from turnout.store.snapshots import AFTER, BEFORE
from turnout.workflow.definition import Workflow

RUNS_CHECKED_FOR_OVERLAP = 100

_READS_CLOCK = re.compile(rb"\b(?:today|now|utcnow|time|strftime)\(|(?i:current_(?:date|time)|'now')")


async def calibrate(home: Home, run_id: str, case: Case) -> tuple[Case, ReplayOutcome]:
    """The run's case with its volatile values, and how the workflow as the run had it does on that case."""
    workflow, overlapped, retried = await asyncio.to_thread(_circumstances, home, run_id)
    case, outcome = await learn_volatile(home, case, workflow, shared_data=overlapped)
    if (overlapped or retried or case.recording.children) and outcome.status == "failed" and outcome.data:
        # Only the data differs. The run's second snapshot also holds what other runs and failed attempts wrote, and
        # what its children wrote in an order of their own. The replay shows what the run itself does.
        written, changes = outcome.data
        files = {
            name: data for name, data in case.files.items() if not name.startswith(f"{AFTER}/") or _is_made(case, name)
        }
        files |= {f"{AFTER}/{name}": data for name, data in written.items()}
        case = replace(case, recording=case.recording.model_copy(update={"changes": changes}), files=files)
        case, outcome = await learn_volatile(home, case, workflow, shared_data=overlapped)
    return case, outcome


async def learn_volatile(
    home: Home, case: Case, workflow: Workflow, *, shared_data: bool = False
) -> tuple[Case, ReplayOutcome]:
    """Replay a copy of the case, which takes whatever differs for volatile. `workflow` must be the recorded one."""
    case = replace(case, recording=case.recording.model_copy(deep=True))
    grants = (path for entry in workflow.configs.steps for path in entry.agent_configs.additional_read_paths)
    code = (text for files in workflow.snapshot.code.values() for text in files.values())
    inputs = (data for name, data in case.files.items() if name.startswith(f"{BEFORE}/") or name.endswith(".response"))
    learning = Learning(
        # Files outside the workflow are not recorded, so they may have changed since.
        only_generated=shared_data or any(path.startswith(("/", "~", "..", "{{")) for path in grants),
        reads_clock=any(map(_READS_CLOCK.search, code)),
        inputs=b"\n".join(inputs),
    )
    case.recording.stand_ins_suffice = False
    outcome = await replay(home, case, workflow, learning=learning)
    _keep_answer_times(case)
    holds_secrets = any(workflow.config(step_id).secrets for step_id in case.step_ids)
    case.recording.stand_ins_suffice = holds_secrets and outcome.status == "passed"
    return case, outcome


def _keep_answer_times(case: Case) -> None:
    """A replay takes `answered_at` from the recording, so it never varies, however recent it looks."""
    recording = case.recording
    for place, selectors in list(recording.volatile.values.items()):
        visit = recording.visits.get(place.partition("/")[0])
        if visit and visit.answers and selectors == ["$.answered_at (time 1)"]:
            del recording.volatile.values[place]


def _circumstances(home: Home, run_id: str) -> tuple[Workflow, bool, bool]:
    """The run's workflow, whether another run of it was under way at the same time, and whether it retried a step."""
    run = run_row(home.db, run_id)
    began = tables.runs.newest(home.db, run["workflow_key"], "run", RUNS_CHECKED_FOR_OVERLAP, before=run["updated_at"])
    others = (other for other in began if other["id"] != run_id)
    overlapped = any(other["updated_at"] > run["created_at"] or other["status"] == "running" for other in others)
    retried = any(visit.retry for visit in fold(run_id, entries(home.db, run_id)).visits)
    return workflow_of(home.db, run), overlapped, retried


def _is_made(case: Case, file: str) -> bool:
    return any(file in call.made for visit in case.recording.visits.values() for call in visit.calls)
