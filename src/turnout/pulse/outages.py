"""Proposing a `retry` for a step that keeps meeting outages. No model is involved."""

import time
from itertools import pairwise

from turnout.engine.http.exchanges import exchanges_of
from turnout.pulse import fixes
from turnout.pulse.detection import OUTAGE
from turnout.pulse.findings import FindingStore, StoredFinding
from turnout.pulse.proof import Proof
from turnout.pulse.traces import endpoint_of, state_of
from turnout.store import tables
from turnout.store.database import Database
from turnout.workflow.definition import Workflow
from turnout.workflow.edits.draft import Draft
from turnout.workflow.steps import RetryableStep

RECURRING = 3
WINDOW_DAYS = 30
RETRY = {"attempts": 4, "backoff_seconds": 15}


def propose_retries(db: Database, findings: FindingStore, workflow_key: str, workflow: Workflow, pass_id: str) -> None:
    """Hold a `retry` for a person's approval, on each step that has none and whose outage keeps coming back."""
    for finding in findings.unclosed():
        step = workflow.plan.by_id.get(finding.step_id or "")
        if (finding.check_id, finding.status, finding.fix_undone) != (OUTAGE, "open", False):
            continue
        if not isinstance(step, RetryableStep) or step.retry:
            continue
        if (count := _separate_outages(db, workflow_key, finding)) >= RECURRING:
            draft = Draft(workflow.folder, workflow.snapshot)
            draft.step(step.id)["retry"] = dict(RETRY)
            account = f'"{step.id}" has met {count} separate outages in {WINDOW_DAYS} days. A retry waits them out.'
            proof = Proof([("unproved", "A recording cannot show that a later attempt would have succeeded.")])
            held = ["A retry runs the whole step again.", *_repeated_writes(db, finding)]
            change = draft.change()
            with findings.changing(finding.id) as current:
                current.fix, current.fix_due = (
                    fixes.describe(change, change.workflow, pass_id, account, proof, held),
                    False,
                )
                current.move("awaiting_approval", "It keeps coming back, so a retry is proposed.")


def _separate_outages(db: Database, workflow_key: str, finding: StoredFinding) -> int:
    """Failed runs with no completed run between them met the same outage."""
    recent = [each for each in finding.evidence if each.ended_at > time.time() - WINDOW_DAYS * 86_400]
    recoveries = (
        tables.runs.newest(db, workflow_key, "run", 1, after=a.ended_at, before=b.started_at, statuses=["completed"])
        for a, b in pairwise(recent)
    )
    return bool(recent) + sum(map(bool, recoveries))


def _repeated_writes(db: Database, finding: StoredFinding) -> list[str]:
    """A warning about each write that the step had sent when it failed, which a retry would send again."""
    run_id = finding.evidence[-1].child_run_id or finding.evidence[-1].run_id
    state = state_of(db, row) if (row := tables.runs.find(db, run_id)) else None
    visits = {visit.number for visit in state.visits if visit.step_id == finding.step_id} if state else set()
    sent = (each for visit, own in exchanges_of(db, run_id, bodies=False).items() if visit in visits for each in own)
    endpoints = dict.fromkeys(endpoint_of(each) for each in sent if each.is_write)
    return [f"It would send {endpoint} again. Make sure that this is harmless." for endpoint in endpoints]
