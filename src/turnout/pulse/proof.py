"""Proving a fix by replaying recorded runs on it. No model has a say in the verdict."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from turnout.errors import Refusal
from turnout.journal.reader import run_row
from turnout.pulse.baselines import SCORE_DROP, Baseline, fraction_of
from turnout.pulse.detection import FAILURE, SCORE_REGRESSION
from turnout.pulse.findings import StoredFinding, Verdict
from turnout.replay import Case, LiveTurns, ReplayOutcome, calibrate, capture, replay, saved_cases
from turnout.reports.route_runs import latest_on
from turnout.store import tables
from turnout.store.home import Home
from turnout.workflow.checks import check
from turnout.workflow.definition import Workflow
from turnout.workflow.edits.draft import Draft
from turnout.workflow.snapshot import script_path
from turnout.workflow.validation import ValidationSchema

GOOD_RUNS = 3
RUNS_SEARCHED = 40
PASSING_FRACTION = 0.8
"""For an evaluation that has no usual score, or one too low to fall from."""

_EMPTY_SCRIPT = """\
from pathlib import Path
for path in map(Path, {names!r}):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
"""

ProofStep = tuple[Verdict, str]
GoodCase = tuple[Case, str | None]
"""A case, and its run unless it is a saved one."""


@dataclass
class Proof:
    """The checks that a fix went through, each with its verdict and a sentence about it."""

    steps: list[ProofStep] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        """The worst verdict among the steps."""
        found = {verdict for verdict, _ in self.steps}
        return "rejected" if "rejected" in found else "proved" if found == {"proved"} else "unproved"


@dataclass(frozen=True)
class Prover:
    """Proves one change: the plan still checks, the bad run is cured, and good runs are unharmed."""

    home: Home
    workflow_key: str
    workflow: Workflow
    changed: Workflow
    step_ids: list[str]
    """Those that the change touches."""
    live: LiveTurns

    async def prove(self, finding: StoredFinding) -> Proof:
        proof = Proof(list(self._new_errors()) or [("proved", "The plan checks.")])
        if proof.verdict != "rejected":
            unusable: list[str] = []
            good = await asyncio.to_thread(lambda: list(self._good_cases(finding, unusable)))
            proof.steps.append(cure := await self._check_cure(finding, [case for case, _ in good]))
            if cure[0] != "rejected":
                proof.steps += await self._check_good_cases(good, unusable)
        return proof

    def _new_errors(self) -> Iterator[ProofStep]:
        secrets = self.home.secrets.names()
        known = {(found.code, found.step_id) for found in check(self.workflow, secrets=secrets)}
        for found in check(self.changed, secrets=secrets):
            if found.severity == "error" and (found.code, found.step_id) not in known:
                yield "rejected", f"The plan no longer checks: {found.message}"

    async def _check_cure(self, finding: StoredFinding, good: Sequence[Case]) -> ProofStep:
        """Whether the change cures the finding's latest bad run."""
        if finding.check_id not in (FAILURE, SCORE_REGRESSION) or not finding.step_id:
            return "unproved", "No recorded failure or score can show that this is cured."
        run = run_row(self.home.db, finding.evidence[-1].run_id)
        try:
            case = await asyncio.to_thread(capture, self.home, run["id"])
        except Refusal as refusal:
            return "unproved", f"Run {run['id']} cannot be replayed. {refusal.message}"
        case, before = await calibrate(self.home, run["id"], case)
        if run["revision"] != self.workflow.snapshot.revision:
            before = await replay(self.home, case, self.workflow)
        if before.status != "passed":
            return "unproved", f"Run {run['id']} does not replay as it happened, even with no change. {_why(before)}"
        after = await replay(self.home, case, self.changed, live=self.live, good_cases=good)
        baseline = finding.baseline(self.home.db, run)
        verdict, text = self._judge(finding, after, baseline)
        emptied = (
            self._with_empty_script(finding.step_id) if verdict == "proved" and finding.check_id == FAILURE else None
        )
        if (
            emptied
            and self._judge(finding, await replay(self.home, case, emptied, good_cases=good), baseline)[0] == "proved"
        ):
            verdict, text = "unproved", f"{text} But so it would with a script that does nothing."
        for request, source in after.borrowed.items():
            text += f" The run never reached {request}, so that was answered as it was in {source}."
        return verdict, f"Replaying run {run['id']}: {text}"

    def _with_empty_script(self, step_id: str) -> Workflow | None:
        """The workflow with a script that only makes empty files. A check that this passes proves nothing."""
        step = self.changed.steps[step_id]
        if not self.changed.is_scripted(step):
            return None
        names = [*step.outputs, *(file.file_name for file in (step.validation_schema or ValidationSchema()).files)]
        draft = Draft(self.changed.folder, self.changed.snapshot)
        draft.write(script_path(step_id), _EMPTY_SCRIPT.format(names=names))
        return draft.change().workflow

    def _judge(self, finding: StoredFinding, after: ReplayOutcome, baseline: Baseline) -> ProofStep:
        state, step_id = after.state, finding.step_id or ""
        if doubt := next((after.doubts[name] for name in (step_id, *self.step_ids) if name in after.doubts), None):
            return "unproved", doubt
        if state.error and not after.doubts:
            return "rejected", f"it fails. {state.error.message}"
        # Only a gate or an evaluation that was there before, and that the change leaves alone, counts as proof.
        scores = {name: fraction for name, fraction in _scores(after).items() if name not in self.step_ids}
        if low := baseline.drops(scores):
            return "rejected", "; ".join(f'"{name}" scores {drop}.' for name, drop in low.items())
        passing = [name for name, fraction in scores.items() if fraction >= _passing_score(baseline, name)]
        if finding.check_id == SCORE_REGRESSION:
            cured = step_id in passing
            return ("proved", f'"{step_id}" scores as usual again.') if cured else ("unproved", "it was not scored.")
        if step_id not in state.last_done:
            return "unproved", f'it does not get past "{step_id}".'
        if self._has_same_gate(step_id):
            return "proved", f'"{step_id}" now passes its gate.'
        if passing and len(passing) == len(scores):
            return "proved", f'"{step_id}" no longer fails, and the run passes "{passing[0]}".'
        return "unproved", f'"{step_id}" no longer fails, but no gate or evaluation shows that its work is right.'

    def _has_same_gate(self, step_id: str) -> bool:
        before, after = (workflow.steps.get(step_id) for workflow in (self.workflow, self.changed))
        if not (before and after and (schema := before.validation_schema)):
            return False
        return schema == after.validation_schema and _judges_content(schema)

    def _good_cases(self, finding: StoredFinding, unusable: list[str]) -> Iterator[GoodCase]:
        """The saved cases, and the latest completed runs, that reach a step which the change touches."""
        yield from ((case, None) for case in saved_cases(self.workflow.folder) if self._reaches_change(case))
        found = 0
        for run_id in self._good_runs(finding):
            try:
                case = capture(self.home, run_id)
            except Refusal as refusal:
                unusable.append(refusal.message)
                continue
            if self._reaches_change(case):
                yield case, run_id
                if (found := found + 1) == GOOD_RUNS:
                    return

    def _good_runs(self, finding: StoredFinding) -> list[str]:
        """Completed runs, with those of the finding's route first so that a busier route cannot crowd them out."""
        db, key, completed = self.home.db, self.workflow_key, ["completed"]
        own = [latest_on(db, key, each.route, GOOD_RUNS, statuses=completed) for each in finding.evidence[-1:]]
        others = tables.runs.newest(db, key, "run", RUNS_SEARCHED, statuses=completed, unpruned=True)
        bad = {evidence.run_id for evidence in finding.evidence}
        return list(dict.fromkeys(run["id"] for run in chain(*own, others) if run["id"] not in bad))

    def _reaches_change(self, case: Case) -> bool:
        return not self.step_ids or not set(self.step_ids).isdisjoint(case.step_ids)

    async def _check_good_cases(self, good: Sequence[GoodCase], unusable: list[str]) -> list[ProofStep]:
        steps = []
        for case, run_id in good:
            if (result := await self._compare(case, run_id)) is None:
                unusable.append(f"{case.name} gives other results when it is replayed, with or without this change.")
                continue
            steps.append(result)
            if result[0] == "rejected":
                break
        if unusable and not steps:
            return [("unproved", f"Nothing shows that good runs are unharmed. {unusable[0]}")]
        return steps

    async def _compare(self, case: Case, run_id: str | None) -> ProofStep | None:
        """Whether a good case still passes. None if it fails without the change too, and so cannot tell."""
        if run_id:
            case, _ = await calibrate(self.home, run_id, case)
        turns = self.live.used
        after = await replay(self.home, case, self.changed, live=self.live)
        if after.status == "inconclusive":
            return "unproved", f"{case.name} is inconclusive. {_why(after)}"
        if after.status == "passed" and self.live.used == turns:
            return "proved", f"{case.name} still passes."
        before = await replay(self.home, case, self.workflow)
        if after.status == "passed":
            # A live agent's outputs are not compared, so its scores are compared instead.
            now = dict.fromkeys(_scores(before), 0.0) | _scores(after)
            for name, drop in Baseline(_scores(before), None, None).drops(now).items():
                return "rejected", f'In {case.name}, "{name}" scores {drop}.'
            return "proved", f"{case.name} still passes."
        if before.status != "failed" or (after.state.error and not before.state.error):
            return "rejected", f"{case.name} no longer passes. {_why(after)}"
        return None


def _scores(outcome: ReplayOutcome) -> dict[str, float]:
    scored = outcome.state.scores.items() if not outcome.doubts else ()
    return {name: fraction_of(score) for name, score in scored if score.status == "scored"}


def _passing_score(baseline: Baseline, step_id: str) -> float:
    usual = baseline.scores.get(step_id, 0)
    return usual - SCORE_DROP if usual > SCORE_DROP else PASSING_FRACTION


def _judges_content(schema: ValidationSchema) -> bool:
    """Whether a gate checks content. A script that swallows its error passes one that only asks for a file."""
    required = (check for file in schema.files if file.must_exist for check in file.json_checks)
    return bool(schema.db) or any(check.must_exist for check in required)


def _why(outcome: ReplayOutcome) -> str:
    return " ".join(outcome.reasons[:3])
