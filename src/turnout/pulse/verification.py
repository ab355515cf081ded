"""Judging an applied fix by the real runs that exercise it."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from turnout.delivery.concurrency import in_thread
from turnout.engine.lifecycle.interpreter import OUTSIDE_CAUSES
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.reader import entries, fold, workflow_of
from turnout.journal.state import VisitState
from turnout.pulse import fixes
from turnout.pulse.baselines import Baseline, route_of, score_fractions
from turnout.pulse.detection import evaluation_cause
from turnout.pulse.findings import FindingStore, Fix, StoredFinding
from turnout.pulse.fingerprints import Fingerprints, summary_of
from turnout.pulse.reverts import is_in
from turnout.replay import ReplayOutcome, calibrate, capture, replay
from turnout.reports.route_runs import RouteKey
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.workflow.definition import Workflow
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
            if run["status"] == "completed" and (not finding.routes or route_of(run) in finding.routes):
                verified_by = verified_by or run["id"]
        if verified_by:
            self._findings.move(finding.id, "resolved", f"Run {verified_by} shows that the fix works.")
        elif not is_in(self._fix, workflow):
            self._findings.move(finding.id, "open", "The fixed step was edited before any run had tried the fix.")
        return None

    def _exercised(self, run: Row) -> list[VisitState] | None:
        """The run's visits, or None if it did not try the fix."""
        db, steps = self._home.db, self._fix.fingerprints
        if not (journal := entries(db, run["id"])):
            return [] if run["error_step_id"] in steps else None  # A pruned run has only its row.
        if not is_in(self._fix, workflow_of(db, run)):
            return None
        every = fold(run["id"], journal).visits
        visits = [visit for visit in every if visit.status in ("completed", "failed") and not visit.started.reused]
        return visits if not steps or any(visit.step_id in steps for visit in visits) else None

    async def _harm(self, run: Row, visits: Sequence[VisitState]) -> str | None:
        """How the run shows that the fix did harm or did not work, if it does."""
        if run["status"] == "failed":
            blamed = await self._is_to_blame(run)
            return f"Run {run['id']} failed with it. {summary_of(run)}" if blamed else None
        if run["status"] != "completed":
            return None
        # A run can complete though a sub-agent or an evaluator failed, or a script had to be repaired.
        for visit in visits:
            error = visit.fault or (None if visit.retry else visit.error)
            if error and error.code not in UNRELATED_FAILURES and self._is_responsible_for(visit):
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
        for evidence in self._finding.evidence:
            if evidence.run_id == run["id"]:
                return f"The fault is still there in run {run['id']}. {evidence.note}"
        return None

    async def _is_to_blame(self, run: Row) -> bool:
        """Whether the fix caused a failure. If a replay cannot tell, it is blamed for any new kind of failure."""
        cause = self._fingerprints.cause_of(run)
        if cause == self._finding.cause:
            return True
        if run["error_code"] in UNRELATED_FAILURES or self._replayed[cause] == MAX_REPLAYS:
            return False
        self._replayed[cause] += 1
        without = await self._without_the_fix(run)
        if without and not without.doubts:
            return without.state.status == "completed"
        # A step that needs the network cannot be replayed, but all before it may be shown to go the same either way.
        later = {run["error_step_id"]} - self._fix.fingerprints.keys()
        if without and without.status == "inconclusive" and without.doubts.keys() == later:
            return False
        return not self._was_known(cause)

    def _was_known(self, cause: str) -> bool:
        other = self._findings.by_cause(cause)
        return other is not None and other.first_seen.timestamp() < (self._fix.applied_at or 0)

    async def _without_the_fix(self, run: Row) -> ReplayOutcome | None:
        try:
            case = await in_thread(partial(capture, self._home, run["id"]))
            pinned = workflow_of(self._home.db, run)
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
