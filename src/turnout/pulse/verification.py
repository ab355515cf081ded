"""Judging an applied fix by the real runs that exercise it."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from turnout.delivery.concurrency import in_thread, named_lock
from turnout.engine.lifecycle.interpreter import OUTSIDE_CAUSES
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.reader import run_row, workflow_of
from turnout.journal.state import VisitState
from turnout.pulse import fixes
from turnout.pulse.anomalies import UsualProfiles, describe
from turnout.pulse.baselines import Baseline, route_of, score_fractions
from turnout.pulse.detection import OUTAGE, UNUSUAL_RESULT, evaluation_cause
from turnout.pulse.failures import StepFailure, failures_of
from turnout.pulse.findings import FindingStore, Fix, StoredFinding
from turnout.pulse.fingerprints import Fingerprints
from turnout.pulse.profiles import profile_of
from turnout.pulse.reverts import is_in, notice_reverts
from turnout.pulse.traces import of_run, visits_within
from turnout.replay import ReplayOutcome, calibrate, capture, replay
from turnout.reports.route_runs import RouteKey
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.store.tables import pulse_requests
from turnout.workflow.definition import Workflow, load
from turnout.workflow.edits.draft import Draft
from turnout.workflow.edits.reverting import revert

UNRELATED_FAILURES = OUTSIDE_CAUSES | {
    ErrorCode.RESTORED,
    ErrorCode.CUT_OFF,
    ErrorCode.INSTALL_FAILED,
    ErrorCode.OS_ERROR,
}
"""Failures that say nothing about a fix."""
MAX_REPLAYS = 3
"""How many runs with one cause of failure are replayed in one pass."""


async def judge_by_run(home: Home, workflow_key: str, folder: Path, run_id: str) -> None:
    """Judge the fixes that await verification by a run that has just ended."""
    findings = FindingStore(home, workflow_key)
    with suppress(Refusal):  # The workflow does not load just now, which leaves this run to the next pass.
        workflow, run = await in_thread(lambda: (load(folder), run_row(home.db, run_id)))
        async with named_lock(home, f"pulse-verification-{workflow_key}"):
            await in_thread(partial(notice_reverts, findings, workflow))
            for finding in await in_thread(findings.unclosed):
                if finding.fix and finding.status == "awaiting_verification":
                    verifier = await in_thread(partial(FixVerifier, home, findings, finding, finding.fix))
                    await verifier.judge(workflow, [run])
                    await in_thread(partial(_report_if_reopened, home, workflow_key, finding.id))


async def judge_by_backlog(home: Home, workflow_key: str, workflow: Workflow, runs: Sequence[Row]) -> None:
    """Judge by a pass's runs both those fixes, and the ones that a single run has verified since the last pass."""
    findings = FindingStore(home, workflow_key)
    async with named_lock(home, f"pulse-verification-{workflow_key}"):
        for finding in await in_thread(lambda: [*findings.unclosed(), *findings.closed()]):
            if (
                (fix := finding.fix)
                and fix.change_id
                and (finding.status == "awaiting_verification" or fix.on_probation)
            ):
                verifier = await in_thread(partial(FixVerifier, home, findings, finding, fix))
                await verifier.judge(workflow, runs)
                await in_thread(partial(_end_probation, findings, finding.id))


def _report_if_reopened(home: Home, workflow_key: str, finding_id: str) -> None:
    """A pass is what tells people, and what drafts another fix."""
    if FindingStore(home, workflow_key).get(finding_id).status == "open":
        pulse_requests.add(home.db, workflow_key, f"The fix for {finding_id} did not work.")


def _end_probation(findings: FindingStore, finding_id: str) -> None:
    with findings.changing(finding_id) as finding:
        if finding.fix:
            finding.fix.on_probation = False


class FixVerifier:
    """Resolves a finding when a real run shows that its fix works, and reverts a fix that does harm."""

    def __init__(self, home: Home, findings: FindingStore, finding: StoredFinding, fix: Fix) -> None:
        self._home, self._findings, self._finding, self._fix = home, findings, finding, fix
        self._baselines: dict[RouteKey | None, Baseline] = {}
        self._fingerprints = Fingerprints(findings)
        self._replayed: Counter[str] = Counter()

    async def judge(self, workflow: Workflow, runs: Sequence[Row]) -> None:
        """Judge the fix by these runs. One regression outweighs any number of successes."""
        finding, verified_by = self._finding, None
        for run in (run for run in runs if run["created_at"] >= (self._fix.applied_at or 0)):
            if (visits := await in_thread(partial(self._exercised, run))) is None:
                continue
            if harm := await self._harm(run, visits):
                return await in_thread(partial(self._revert, workflow, harm))
            on_route = not finding.routes or route_of(run) in finding.routes
            if run["status"] == "completed" and on_route and not any(map(self._failed_in_fix, visits)):
                verified_by = verified_by or run["id"]
        return await in_thread(partial(self._conclude, workflow, verified_by))

    def _conclude(self, workflow: Workflow, verified_by: str | None) -> None:
        with self._findings.changing(self._finding.id) as finding:
            if not finding.fix or finding.status != "awaiting_verification":
                return
            if verified_by:
                finding.fix.on_probation = True
                finding.move("resolved", f"Run {verified_by} shows that the fix works.")
            elif not is_in(self._fix, workflow):
                finding.move("open", "The fixed step was edited before any run had tried the fix.")

    def _exercised(self, run: Row) -> list[VisitState] | None:
        """The visits of the run and of a sample of its items, or None if it did not try the fix."""
        db, steps = self._home.db, self._fix.fingerprints
        if run["pruned"]:
            return [] if run["error_step_id"] in steps else None  # A pruned run has only its row.
        if not is_in(self._fix, workflow_of(db, run)):
            return None
        visits = [each for each in visits_within(db, run) if each.status in ("completed", "failed")]
        visits = [each for each in visits if not each.started.reused]
        return visits if not steps or any(visit.step_id in steps for visit in visits) else None

    def _failed_in_fix(self, visit: VisitState) -> bool:
        return visit.step_id in self._fix.fingerprints and bool(visit.error) and not visit.retry

    async def _harm(self, run: Row, visits: Sequence[VisitState]) -> str | None:
        """How the run shows that the fix did harm or did not work, if it does."""
        if run["status"] not in ("completed", "failed"):
            return None
        failures = await in_thread(partial(failures_of, self._home.db, run, self._fingerprints))
        for failure in failures:
            if await self._is_to_blame(run, failure):
                return f"Run {run['id']} failed with it. {failure.error.summary}"
        if run["status"] == "failed":
            return None
        # A run can complete though a sub-agent or an evaluator failed, or a script had to be repaired.
        judged = {failure.step_id for failure in failures}
        for visit in (visit for visit in visits if visit.step_id not in judged and not visit.batch):
            error = visit.fault or (None if visit.retry else visit.error)
            if (
                error
                and error.code not in UNRELATED_FAILURES
                and await in_thread(partial(self._is_responsible_for, visit))
            ):
                return f'In run {run["id"]}, "{visit.step_id}" failed. {error.summary}'
        return await in_thread(partial(self._regression, run))

    def _is_responsible_for(self, visit: VisitState) -> bool:
        newly_broken = visit.started.phase == "evaluation" and not self._was_known(evaluation_cause(visit.step_id))
        return newly_broken or visit.step_id in self._fix.fingerprints

    def _regression(self, run: Row) -> str | None:
        db, route = self._home.db, route_of(run)
        if route not in self._baselines:
            self._baselines[route] = self._finding.baseline(db, run)
        for step_id, drop in self._baselines[route].drops(score_fractions(db, run["id"])).items():
            return f'In run {run["id"]}, "{step_id}" scored {drop}.'
        if self._finding.check_id == UNUSUAL_RESULT:
            usual = UsualProfiles.before(db, run).deviations(profile_of(of_run(db, run)))
            if losses := [each for each in usual if each.is_loss and each.measure.kind in ("number", "length")]:
                return f"The fault is still there in run {run['id']}. {describe(losses)}"
        for evidence in self._finding.evidence if self._finding.check_id != OUTAGE else ():
            if evidence.run_id == run["id"]:
                return f"The fault is still there in run {run['id']}. {evidence.note}"
        return None

    async def _is_to_blame(self, run: Row, failure: StepFailure) -> bool:
        """Whether the fix caused a failure. If a replay cannot tell, it is blamed for any new kind of failure."""
        cause, code = failure.cause, failure.error.code
        # A stricter gate that stops another wrong result is doing what a person approved it for.
        stopped_by_gate = code == ErrorCode.GATE_FAILED and failure.step_id in self._fix.fingerprints
        if failure.outage or (stopped_by_gate and self._fix.wrong_run_ids):
            return False
        if cause == self._finding.cause:
            return True
        if code in UNRELATED_FAILURES or self._replayed[cause] == MAX_REPLAYS:
            return False
        self._replayed[cause] += 1
        without = await self._without_the_fix(run)
        if without and not without.doubts:
            visits = without.visits
            fails_too = any(visit.step_id == failure.step_id and visit.error and not visit.retry for visit in visits)
            return without.state.status == "completed" and not fails_too
        # A step that needs the network cannot be replayed, but all before it may be shown to go the same either way.
        later = {failure.step_id} - self._fix.fingerprints.keys()
        if without and without.status == "inconclusive" and without.doubts.keys() == later:
            return False
        return not await in_thread(partial(self._was_known, cause))

    def _was_known(self, cause: str) -> bool:
        other = self._findings.by_cause(cause)
        return other is not None and other.first_seen.timestamp() < (self._fix.applied_at or 0)

    async def _without_the_fix(self, run: Row) -> ReplayOutcome | None:
        try:
            case = await in_thread(partial(capture, self._home, run["id"]))
            pinned = await in_thread(partial(workflow_of, self._home.db, run))
            revert(draft := Draft(pinned.folder, pinned.snapshot), self._fix.change_id or "")
            former = draft.change().workflow
        except Refusal:
            return None
        case, _ = await calibrate(self._home, run["id"], case)
        return await replay(self._home, case, former)

    def _revert(self, workflow: Workflow, harm: str) -> None:
        try:
            fixes.revert_applied(self._home, self._findings, workflow.folder, self._finding.id, harm)
        except (Refusal, OSError) as error:
            self._findings.move(self._finding.id, "open", f"{harm} The fix could not be reverted: {error}")
