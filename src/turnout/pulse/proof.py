"""Deciding by replay whether a change is a fix. No model has a say in this."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from turnout.errors import Refusal
from turnout.journal.reader import run_row
from turnout.pulse.baselines import SCORE_DROP, Baseline, share_of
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
LOOKED_AT = 40
PASSING_SHARE = 0.8
"""For an evaluation that has no usual score, or one too low to fall from."""

_IDLE = """\
from pathlib import Path
for path in map(Path, {names!r}):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
"""

Point = tuple[Verdict, str]
GoodCase = tuple[Case, str | None]
"""A case, and its run unless it is a saved one."""


@dataclass
class Proof:
    points: list[Point] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        """That of its weakest point."""
        found = {verdict for verdict, _ in self.points}
        return "rejected" if "rejected" in found else "proved" if found == {"proved"} else "unproved"


@dataclass(frozen=True)
class Trial:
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
            proof.points.append(cure := await self._check_cure(finding, [case for case, _ in good]))
            if cure[0] != "rejected":
                proof.points += await self._check_good_cases(good, unusable)
        return proof

    def _new_errors(self) -> Iterator[Point]:
        secrets = self.home.secrets.names()
        known = {(found.code, found.step_id) for found in check(self.workflow, secrets=secrets)}
        for found in check(self.changed, secrets=secrets):
            if found.severity == "error" and (found.code, found.step_id) not in known:
                yield "rejected", f"The plan no longer checks: {found.message}"

    async def _check_cure(self, finding: StoredFinding, good: Sequence[Case]) -> Point:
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
        norm = finding.norm(self.home.db, run)
        verdict, said = self._judge(finding, after, norm)
        idle = self._idle(finding.step_id) if verdict == "proved" and finding.check_id == FAILURE else None
        if idle and self._judge(finding, await replay(self.home, case, idle, good_cases=good), norm)[0] == "proved":
            verdict, said = "unproved", f"{said} But so it would with a script that does nothing."
        for request, source in after.borrowed.items():
            said += f" The run never reached {request}, so that was answered as it was in {source}."
        return verdict, f"Replaying run {run['id']}: {said}"

    def _idle(self, step_id: str) -> Workflow | None:
        """The workflow with a script that only leaves empty files. A check which that passes vouches for nothing."""
        step = self.changed.steps[step_id]
        if not self.changed.is_scripted(step):
            return None
        names = [*step.outputs, *(file.file_name for file in (step.validation_schema or ValidationSchema()).files)]
        draft = Draft(self.changed.folder, self.changed.snapshot)
        draft.write(script_path(step_id), _IDLE.format(names=names))
        return draft.change().workflow

    def _judge(self, finding: StoredFinding, after: ReplayOutcome, norm: Baseline) -> Point:
        state, step_id = after.state, finding.step_id or ""
        if doubt := next((after.doubts[name] for name in (step_id, *self.step_ids) if name in after.doubts), None):
            return "unproved", doubt
        if state.error and not after.doubts:
            return "rejected", f"it fails. {state.error.message}"
        # Only a gate or an evaluation that was there before, and that the change leaves alone, can vouch for it.
        scores = {name: share for name, share in _scores(after).items() if name not in self.step_ids}
        if low := norm.drops(scores):
            return "rejected", "; ".join(f'"{name}" scores {drop}.' for name, drop in low.items())
        passing = [name for name, share in scores.items() if share >= _bar(norm, name)]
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
        """Saved cases, and the latest completed runs, that came to a step which the change touches."""
        yield from ((case, None) for case in saved_cases(self.workflow.folder) if self._concerns(case))
        found = 0
        for run_id in self._good_runs(finding):
            try:
                case = capture(self.home, run_id)
            except Refusal as refusal:
                unusable.append(refusal.message)
                continue
            if self._concerns(case):
                yield case, run_id
                if (found := found + 1) == GOOD_RUNS:
                    return

    def _good_runs(self, finding: StoredFinding) -> list[str]:
        """Those of the finding's own route come first, since a busier one would crowd them out."""
        db, key, completed = self.home.db, self.workflow_key, ["completed"]
        own = [latest_on(db, key, each.route, GOOD_RUNS, statuses=completed) for each in finding.evidence[-1:]]
        others = tables.runs.newest(db, key, "run", LOOKED_AT, statuses=completed, unpruned=True)
        bad = {evidence.run_id for evidence in finding.evidence}
        return list(dict.fromkeys(run["id"] for run in chain(*own, others) if run["id"] not in bad))

    def _concerns(self, case: Case) -> bool:
        return not self.step_ids or not set(self.step_ids).isdisjoint(case.step_ids)

    async def _check_good_cases(self, good: Sequence[GoodCase], unusable: list[str]) -> list[Point]:
        points = []
        for case, run_id in good:
            if (point := await self._compare(case, run_id)) is None:
                unusable.append(f"{case.name} gives other results when it is replayed, with or without this change.")
                continue
            points.append(point)
            if point[0] == "rejected":
                break
        if unusable and not points:
            return [("unproved", f"Nothing shows that good runs are unharmed. {unusable[0]}")]
        return points

    async def _compare(self, case: Case, run_id: str | None) -> Point | None:
        """None for a case that cannot tell: it is from an earlier plan, or its results vary from run to run."""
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
            # A live agent's outputs are not compared, so the scores have to speak for them.
            now = dict.fromkeys(_scores(before), 0.0) | _scores(after)
            for name, drop in Baseline(_scores(before), None, None).drops(now).items():
                return "rejected", f'In {case.name}, "{name}" scores {drop}.'
            return "proved", f"{case.name} still passes."
        if before.status != "failed" or (after.state.error and not before.state.error):
            return "rejected", f"{case.name} no longer passes. {_why(after)}"
        return None


def _scores(outcome: ReplayOutcome) -> dict[str, float]:
    scored = outcome.state.scores.items() if not outcome.doubts else ()
    return {name: share_of(score) for name, score in scored if score.status == "scored"}


def _bar(norm: Baseline, step_id: str) -> float:
    usual = norm.scores.get(step_id, 0)
    return usual - SCORE_DROP if usual > SCORE_DROP else PASSING_SHARE


def _judges_content(schema: ValidationSchema) -> bool:
    """A script that swallows its error passes a gate that only asks for a file, or for the calls that came before."""
    required = (check for file in schema.files if file.must_exist for check in file.json_checks)
    return bool(schema.db) or any(check.must_exist for check in required)


def _why(outcome: ReplayOutcome) -> str:
    return " ".join(outcome.reasons[:3])
