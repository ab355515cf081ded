"""Deciding whether a scheduled run should bring the next pass forward. A routine run costs no model call."""

import asyncio
import time

from turnout.engine.lifecycle import launch
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal.events import RunCreated, VisitEnded
from turnout.journal.reader import run_row
from turnout.pulse import anomalies
from turnout.pulse.baselines import Baseline, route_of, score_fractions
from turnout.pulse.detection import UNUSUAL_RESULT
from turnout.pulse.failures import failures_of
from turnout.pulse.findings import FindingStore
from turnout.pulse.fingerprints import Fingerprints, summary_of
from turnout.pulse.roles import PulseAgent, Toolbox, models_of, visit_for
from turnout.reports.route_runs import latest_on
from turnout.reports.runs import utc_datetime
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.tables import pulse_requests

TRIAGE = PulseAgent("pulse_triage", max_turns=1)
MAX_PER_HOUR = 6


def triage_for(ended: OwnedRun) -> OwnedRun | None:
    """Request a pass if code can decide that. Otherwise return the run that asks a model, if one is needed."""
    home, workflow, db = ended.home, ended.workflow, ended.home.db
    run = run_row(db, ended.id)
    key = run["workflow_key"]
    findings = FindingStore(home, key)
    if run["status"] not in ("completed", "failed") or pulse_requests.is_unanswered(db, key):
        return None
    # A failure that is already on file would otherwise start a pass after every run, and an outage needs none.
    failures = failures_of(db, run, Fingerprints(findings))
    known = [findings.by_cause(failure.cause) for failure in failures if not failure.outage]
    if run["status"] == "failed" and all(each and each.status in ("open", "awaiting_approval") for each in known):
        return None
    if not failures and (deviations := anomalies.assess(home, run)):
        if not any(each.check_id == UNUSUAL_RESULT for each in findings.unclosed()):
            pulse_requests.add(db, key, anomalies.describe(deviations))
        return None
    if not (signals := _signals(db, run)):
        return None
    if not models_of(workflow):
        if run["status"] == "failed":
            pulse_requests.add(db, key, signals[0])
        return None
    if tables.runs.count_created_after(db, key, "triage", time.time() - 3600, MAX_PER_HOUR) >= MAX_PER_HOUR:
        return None
    created = RunCreated(
        workflow_key=key, revision=run["revision"], kind="triage", attended=False, source_run_id=ended.id
    )
    return launch.create(home, workflow, created)


async def triage(run: OwnedRun, toolbox: Toolbox) -> None:
    """The work of a triage run: one model turn, which may request a pass."""
    db, visit = run.home.db, visit_for(run, "triage")
    subject = await asyncio.to_thread(run_row, db, run.state.created.source_run_id or "")
    signals = await asyncio.to_thread(_signals, db, subject)
    context = {"run_id": subject["id"], "route": route_of(subject), "signals": signals}
    try:
        await TRIAGE.ask(run, visit, toolbox.operations(["record_pulse_fast_request"]), context)
    except Failure as failure:
        # Calling the tool uses up its one turn. If the model gave no answer, a failed run requests a pass anyway.
        if failure.code != ErrorCode.TURN_LIMIT and subject["status"] == "failed":
            await asyncio.to_thread(pulse_requests.add, db, subject["workflow_key"], summary_of(subject))
    run.journal.record(VisitEnded(visit=visit.number, status="completed"))


def _signals(db: Database, run: Row) -> list[str]:
    """What is unusual about a run, in sentences."""
    if run["status"] == "failed":
        return [f"Run {run['id']} failed. {summary_of(run)}"]
    baseline = Baseline.before(db, run)
    signals = [
        f'"{step_id}" scored {drop}.' for step_id, drop in baseline.drops(score_fractions(db, run["id"])).items()
    ]
    signals += [f"It cost {cost}." for cost in [baseline.overspend(db, run)] if cost]
    signals += [f"It took {took}." for took in [baseline.odd_duration(run)] if took]
    previous = latest_on(db, run["workflow_key"], route_of(run), 1, utc_datetime(run["created_at"]))
    changed = previous and previous[0]["revision"] != run["revision"]
    return signals + ["It is the first run of its route since the workflow was changed."] * bool(changed)
