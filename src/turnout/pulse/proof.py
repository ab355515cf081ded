"""Proving a fix by replaying recorded runs on it. No model has a say in the verdict."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field

from turnout.errors import Refusal
from turnout.pulse import traces
from turnout.pulse.bad_run_checks import BadRunChecks, ProofStep, scores_of
from turnout.pulse.baselines import Baseline
from turnout.pulse.detection import FAILURE, FROM_RUNS, SCORE_REGRESSION, UNUSUAL_RESULT
from turnout.pulse.findings import StoredFinding, Verdict
from turnout.pulse.recordings import GoodCase, Recordings
from turnout.replay import Case, LiveTurns, ReplayOutcome, replay
from turnout.workflow.checks import check
from turnout.workflow.definition import Workflow


@dataclass
class Proof:
    """The checks that a fix went through, each with its verdict and a sentence about it."""

    steps: list[ProofStep] = field(default_factory=list)
    outputs_diff: str = ""
    wrong_run_ids: list[str] = field(default_factory=list)
    may_hide_fault: bool = False
    """Something speaks against it, which is worse than a lack of proof."""
    is_untried: bool = False
    """It changes a script, and its replay stopped before there was a result to check."""

    @property
    def verdict(self) -> Verdict:
        """The worst verdict among the steps."""
        found = {verdict for verdict, _ in self.steps}
        return "rejected" if "rejected" in found else "proved" if found == {"proved"} else "unproved"


def is_wrong_result(finding: StoredFinding) -> bool:
    """Whether code or a reviewer found something wrong with a run that reported no failure."""
    return finding.check_id == UNUSUAL_RESULT or (finding.check_id not in FROM_RUNS and bool(finding.evidence))


@dataclass(frozen=True)
class Prover:
    """Proves one change: the plan still checks, the bad run is fixed, and good runs are unharmed."""

    recordings: Recordings
    changed: Workflow
    step_ids: list[str]
    """Those that the change touches."""
    live: LiveTurns

    async def prove(self) -> Proof:
        """The proof ends at the first check that rejects the change."""
        proof = Proof(await asyncio.to_thread(list, self._new_errors()) or [("proved", "The plan checks.")])
        if proof.verdict == "rejected":
            return proof
        unusable: list[str] = []
        good = await asyncio.to_thread(list, self.recordings.good_cases(self.step_ids, unusable))
        for checks in (self._check_bad_run(proof, good), self._check_good_cases(good, unusable)):
            async for step in checks:
                proof.steps.append(step)
                if step[0] == "rejected":
                    return proof
        return proof

    def _new_errors(self) -> Iterator[ProofStep]:
        secrets = self.recordings.home.secrets.names()
        known = {(found.code, found.step_id) for found in check(self.recordings.workflow, secrets=secrets)}
        for found in check(self.changed, secrets=secrets):
            if found.severity == "error" and (found.code, found.step_id) not in known:
                yield "rejected", f"With the fix, the plan has an error: {found.message}"

    async def _check_bad_run(self, proof: Proof, good: Sequence[GoodCase]) -> AsyncIterator[ProofStep]:
        """Whether the change fixes the finding's latest bad run."""
        recordings, finding = self.recordings, self.recordings.finding
        checks = (
            {FAILURE: BadRunChecks.of_failure, SCORE_REGRESSION: BadRunChecks.of_low_score} if finding.step_id else {}
        )
        if not (check := BadRunChecks.of_wrong_result if is_wrong_result(finding) else checks.get(finding.check_id)):
            yield "unproved", "No recorded failure or score can show that this is fixed."
            return
        run_id = finding.evidence[-1].run_id
        try:
            case, before = await recordings.calibrated_bad_case()
        except Refusal as refusal:
            yield "unproved", f"Run {run_id} cannot be replayed. {refusal.message}"
            return
        if before.status != "passed":
            yield "unproved", f"Run {run_id} does not replay as it happened, even with no change. {_why(before)}"
            return
        yield "proved", f"Without the fix, run {run_id} replays as it happened."
        baseline = await asyncio.to_thread(finding.baseline, recordings.home.db, recordings.bad_run)
        bad_run = BadRunChecks(
            recordings, case, [each.case for each in good], self.changed, self.step_ids, self.live, baseline
        )
        async for step in check(bad_run):
            yield step
        proof.outputs_diff, proof.wrong_run_ids = bad_run.outputs_diff, bad_run.wrong_run_ids
        proof.may_hide_fault, proof.is_untried = bad_run.may_hide_fault, bad_run.is_untried

    async def _check_good_cases(self, good: Sequence[GoodCase], unusable: list[str]) -> AsyncIterator[ProofStep]:
        compared, live_outputs = False, []
        for each in good:
            before = await self.recordings.unchanged(each)
            after = await replay(self.recordings.home, each.case, self.changed, live=self.live, recapture=True)
            if after.went_live and after.recaptured:
                live_outputs.append([self._changed_outputs(case) for case in (each.case, after.recaptured)])
            if result := _compare(each.case.name, before, after):
                compared = True
                yield result
            else:
                unusable.append(f"{each.case.name} gives other results when it is replayed, with or without the fix.")
        if unusable and not compared:
            yield "unproved", f"Nothing shows that good runs are unharmed. {unusable[0]}"
        if len({now for _, now in live_outputs}) == 1 < len({was for was, _ in live_outputs}):
            yield "rejected", "With the fix, the output is the same in good runs whose outputs differed."

    def _changed_outputs(self, case: Case) -> tuple[bytes, ...]:
        own = (trace for trace in traces.of_case(case).values() if trace.step_id in self.step_ids)
        return tuple(data for trace in own for _, data in sorted(trace.files.items()))


def _compare(name: str, before: ReplayOutcome, after: ReplayOutcome) -> ProofStep | None:
    """Whether a good case still passes. None if it fails without the change too, and so cannot tell."""
    if after.status == "inconclusive":
        return "unproved", f"{name} is inconclusive. {_why(after)}"
    if after.status == "passed":
        # A live agent's outputs are not compared, so its scores are compared instead.
        now = dict.fromkeys(scores_of(before), 0.0) | scores_of(after)
        for step_id, drop in Baseline(scores_of(before), None, None).drops(now).items() if after.went_live else ():
            return "rejected", f'In {name}, "{step_id}" scores {drop}.'
        return "proved", f"{name} still passes."
    if before.status != "failed" or (after.state.error and not before.state.error):
        return "rejected", f"{name} no longer passes. {_why(after)}"
    return None


def _why(outcome: ReplayOutcome) -> str:
    return " ".join(outcome.reasons[:3])
