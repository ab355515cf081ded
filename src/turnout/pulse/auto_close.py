"""Closing findings whose fault has gone away without a fix from Pulse."""

from turnout.journal.reader import run_row, workflow_of
from turnout.pulse import traces
from turnout.pulse.baselines import score_fractions
from turnout.pulse.detection import COST_REGRESSION, FAILURE, FROM_RUNS, OUTAGE, SCORE_REGRESSION
from turnout.pulse.findings import FindingStore, StoredFinding
from turnout.reports.route_runs import latest_on
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.workflow.definition import Workflow
from turnout.workflow.edits.drift import fingerprint

CLEAN_RUNS = 10


def close_resolved(db: Database, findings: FindingStore, workflow_key: str, workflow: Workflow) -> None:
    """Close them. Call this after the backlog is filed, so that any recurrence is already in the evidence."""
    for finding in findings.unclosed():
        if finding.status == "awaiting_verification" or finding.standing:
            continue
        if finding.step_id and finding.step_id not in workflow.steps:
            findings.move(finding.id, "resolved", "The plan no longer has this step.")
        elif finding.check_id == OUTAGE:
            if finding.status == "open" and (run_id := _cleared_in(db, workflow_key, finding)):
                findings.move(finding.id, "resolved", f"It was transient: run {run_id} has completed since.")
        elif finding.check_id in FROM_RUNS and (why := _why_resolved(db, workflow_key, workflow, finding)):
            findings.move(finding.id, "resolved", why)


def _cleared_in(db: Database, workflow_key: str, finding: StoredFinding) -> str | None:
    """A run that shows an outage to be over: a later one, or the same one once it has been resumed."""
    last = finding.evidence[-1]
    if (same := run_row(db, last.run_id))["status"] == "completed" and same["updated_at"] > last.ended_at:
        return last.run_id
    return next((run["id"] for run in reversed(_completed_since(db, workflow_key, finding))), None)


def _why_resolved(db: Database, workflow_key: str, workflow: Workflow, finding: StoredFinding) -> str | None:
    since = _completed_since(db, workflow_key, finding)
    if not since or _still_regressed(db, finding, since):
        return None
    if len(since) == CLEAN_RUNS:
        return f"It has not recurred in {CLEAN_RUNS} runs."
    if _tried_an_edit(db, workflow, finding, since[0]):
        return f"The workflow was changed, and run {since[0]['id']} is free of it."
    return None


def _completed_since(db: Database, workflow_key: str, finding: StoredFinding) -> list[Row]:
    """The completed runs of the finding's route since its last evidence, newest first. With no route, all count."""
    last = finding.evidence[-1]
    if last.route:
        runs = latest_on(db, workflow_key, last.route, CLEAN_RUNS, statuses=["completed"])
    else:
        runs = tables.runs.newest(db, workflow_key, "run", CLEAN_RUNS, after=last.ended_at, statuses=["completed"])
    return [run for run in runs if run["created_at"] > last.ended_at]


def _still_regressed(db: Database, finding: StoredFinding, runs: list[Row]) -> bool:
    """Compares with the baseline from before the regression, so a long slump never counts as cured."""
    if finding.check_id not in (SCORE_REGRESSION, COST_REGRESSION):
        return False
    baseline = finding.baseline(db, runs[0])
    if finding.check_id == COST_REGRESSION:
        return any(baseline.overspend(db, run) for run in runs)
    return any(finding.step_id in baseline.drops(score_fractions(db, run["id"])) for run in runs)


def _tried_an_edit(db: Database, workflow: Workflow, finding: StoredFinding, run: Row) -> bool:
    """Whether the run tried an edit. After a failure, the failed step itself must have been edited and have run."""
    bad, step_id = run_row(db, finding.evidence[-1].run_id), finding.step_id
    if run["revision"] != workflow.snapshot.revision or run["revision"] == bad["revision"]:
        return False
    if finding.check_id != FAILURE or step_id is None:
        return True
    if bad["pruned"] or not any(each.step_id == step_id and each.completed for each in traces.of_run(db, run)):
        return False
    return fingerprint(workflow_of(db, bad), step_id) != fingerprint(workflow, step_id)
