"""Whether a change fixes the bad run of a finding: a failure, a low score, or a wrong result that had passed."""

import asyncio
import json
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from turnout.engine.gates.checking import file_failures
from turnout.error_codes import ErrorCode
from turnout.errors import quoted
from turnout.pulse import gate_strength, suspects, traces
from turnout.pulse.anomalies import UsualProfiles
from turnout.pulse.baselines import SCORE_DROP, Baseline
from turnout.pulse.documents import json_tree, text_diff
from turnout.pulse.findings import Verdict
from turnout.pulse.profiles import profile_of
from turnout.pulse.recordings import GOOD_RUNS, Recordings
from turnout.pulse.sensitivity import SensitivityTest, new_ways_to_skip
from turnout.replay import Case, LiveTurns, ReplayOutcome, replay
from turnout.replay.case import Ending
from turnout.workflow.definition import Workflow

PASSING_FRACTION = 0.8
"""For an evaluation that has no usual score, or one too low to fall from."""
MAX_OUTPUTS_DIFF = 8000

ProofStep = tuple[Verdict, str]


@dataclass
class BadRunChecks:
    """The checks of one change on one bad run. Each yields its verdicts, and the caller stops at a rejection."""

    recordings: Recordings
    bad: Case
    good: Sequence[Case]
    changed: Workflow
    step_ids: Collection[str]
    """Those that the change touches."""
    live: LiveTurns
    baseline: Baseline
    outputs_diff: str = field(default="", init=False)
    wrong_run_ids: list[str] = field(default_factory=list, init=False)
    may_hide_fault: bool = field(default=False, init=False)
    is_untried: bool = field(default=False, init=False)
    """The changed script does something that the recording cannot answer, so none of the checks could be made."""
    _is_like_usual: bool = field(default=False, init=False)
    _uses_value: bool = field(default=False, init=False)

    async def of_failure(self) -> AsyncIterator[ProofStep]:
        step_id, after = self._step_id, await self._replay(self.changed, live=self.live)
        result = self._judge_failure(after)
        if result and result[0] == "proved" and await self._passes_when_empty(step_id):
            result = None
        if result:
            yield result
        if not (fixed := after.recaptured) or self._doubt(after):
            self.is_untried = self.changed.snapshot.code != self.recordings.workflow.snapshot.code
            return
        async for step in self._hides_nothing(after, fixed, self._newly_completed(fixed)):
            yield step
        # With no gate to go by, the usual profile stands in for one, but only if the odd value is shown to be used.
        if not result and self._is_like_usual and self._uses_value:
            yield (
                "proved",
                f'"{step_id}" no longer fails. It has no gate, and its outputs are like those of usual runs.',
            )
        elif not result:
            yield "unproved", f'"{step_id}" no longer fails, but no gate or evaluation shows that its work is right.'

    async def of_low_score(self) -> AsyncIterator[ProofStep]:
        after = await self._replay(self.changed, live=self.live)
        cured = self._step_id in self._passed_evaluations(after)
        scored: ProofStep = ("proved", f'"{self._step_id}" scores as usual again.')
        yield self._harm(after) or (scored if cured else ("unproved", "It was not scored."))

    async def of_wrong_result(self) -> AsyncIterator[ProofStep]:
        workflow = self.recordings.workflow
        if not (gated := gate_strength.tightened(workflow, self.changed)):
            yield (
                "unproved",
                "The run had passed, so only a stricter gate can show that the fix works. The change adds none.",
            )
            return
        only_gates = gate_strength.with_gates_of(workflow, self.changed, gated)
        endings = _endings((await self._replay(only_gates)).recaptured, gated)
        if not any(ending.code == ErrorCode.GATE_FAILED for ending in endings):
            yield "rejected", f"The stricter gate of {quoted(gated)} passes the wrong result too."
            return
        yield "proved", f"Without the fix, the run fails the stricter gate of {quoted(gated)}."
        self.wrong_run_ids = await asyncio.to_thread(self._wrong_runs, gated)
        if only_gates.snapshot.code == self.changed.snapshot.code and only_gates.plan == self.changed.plan:
            yield "unproved", "Only the gate changes, so such a run will fail instead of giving a wrong result."
            return
        after = await self._replay(self.changed, live=self.live)
        fixed = after.recaptured
        passes = (endings := _endings(fixed, gated)) and all(ending.status == "completed" for ending in endings)
        failing: ProofStep = ("unproved" if after.doubts else "rejected", "With the fix, it does not pass that gate.")
        yield self._harm(after) or (("proved", "With the fix, it passes that gate.") if passes else failing)
        if fixed and not self._doubt(after):
            self.outputs_diff = _outputs_diff(self.bad, fixed)[:MAX_OUTPUTS_DIFF]
            visits = [name for name, visit in fixed.recording.visits.items() if visit.step_id in gated]
            async for step in self._hides_nothing(after, fixed, visits):
                yield step

    @property
    def _step_id(self) -> str:
        return self.recordings.finding.step_id or ""

    async def _replay(
        self, workflow: Workflow, case: Case | None = None, live: LiveTurns | None = None
    ) -> ReplayOutcome:
        home, case = self.recordings.home, case or self.bad
        return await replay(home, case, workflow, live=live, good_cases=self.good, recapture=True)

    def _doubt(self, after: ReplayOutcome) -> str | None:
        doubted = (name for name in (self._step_id, *self.step_ids) if name in after.doubts)
        return next((f'"{name}" {after.doubts[name]}.' for name in doubted), None)

    def _harm(self, after: ReplayOutcome, *, may_fail: bool = False) -> ProofStep | None:
        if doubt := self._doubt(after):
            return "unproved", doubt
        if after.state.error and not after.doubts and not may_fail:
            return "rejected", f"With the fix, it fails. {after.state.error.message}"
        if low := self.baseline.drops(self._own_scores(after)):
            return "rejected", " ".join(f'"{name}" scores {drop}.' for name, drop in low.items())
        return None

    def _judge_failure(self, after: ReplayOutcome) -> ProofStep | None:
        """None if the step no longer fails, and neither a gate nor an evaluation judges its work."""
        step_id, fixed = self._step_id, after.recaptured
        was, now = _endings(self.bad, [step_id]), _endings(fixed, [step_id])
        failed, failing = ([each for each in endings if each.code] for endings in (was, now))
        if harm := self._harm(after, may_fail=0 < len(failing) < len(failed)):
            return harm
        if failing:
            verdict: Verdict = "rejected" if len(failing) >= len(failed) else "unproved"
            return (
                verdict,
                f'With the fix, "{step_id}" still fails {len(failing)} of {len(now)} times. {failing[0].error}',
            )
        if not fixed or len(now) < len(was):
            return "unproved", f'With the fix, "{step_id}" runs {len(now)} times, where it ran {len(was)}.'
        # Only a gate or an evaluation that was there before, and that the change leaves alone, counts as proof.
        later = (fixed.recording.visits[name].step_id for name in self._newly_completed(fixed))
        for name in (step_id, *later):
            if gate_strength.judges_alike(self.recordings.workflow.steps.get(name), self.changed.steps.get(name)):
                whose = "its gate" if name == step_id else f'the gate of "{name}"'
                return "proved", f'"{step_id}" no longer fails, and its work passes {whose}.'
        if (passed := self._passed_evaluations(after)) and len(passed) == len(self._own_scores(after)):
            return "proved", f'"{step_id}" no longer fails, and the run passes "{passed[0]}".'
        return None

    async def _passes_when_empty(self, step_id: str) -> bool:
        if gate_strength.needs_content(self.recordings.workflow.steps.get(step_id)):
            return False
        emptied = gate_strength.with_empty_script(self.changed, step_id)
        result = self._judge_failure(await self._replay(emptied)) if emptied else None
        return result is not None and result[0] == "proved"

    def _own_scores(self, after: ReplayOutcome) -> dict[str, float]:
        return {name: fraction for name, fraction in scores_of(after).items() if name not in self.step_ids}

    def _passed_evaluations(self, after: ReplayOutcome) -> list[str]:
        def passing(name: str) -> float:
            usual = self.baseline.scores.get(name, 0)
            return usual - SCORE_DROP if usual > SCORE_DROP else PASSING_FRACTION

        return [name for name, fraction in self._own_scores(after).items() if fraction >= passing(name)]

    def _newly_completed(self, fixed: Case) -> list[str]:
        done = {name for name, visit in self.bad.recording.visits.items() if visit.ending.status == "completed"}
        visits = fixed.recording.visits.items()
        return [name for name, visit in visits if visit.ending.status == "completed" and name not in done]

    async def _hides_nothing(self, after: ReplayOutcome, fixed: Case, visits: list[str]) -> AsyncIterator[ProofStep]:
        for request, source in after.borrowed.items():
            yield "proved", f"The run never reached {request}, so that was answered as it was in {source}."
        async for step in self._signs_of_hiding(after, fixed, visits):
            self.may_hide_fault |= step[0] != "proved"
            yield step

    async def _signs_of_hiding(self, after: ReplayOutcome, fixed: Case, visits: list[str]) -> AsyncIterator[ProofStep]:
        """The checks against a fix that hides the fault: by a skipped write, an emptied result or an ignored value."""
        for step in self._skipped_writes(fixed, visits):
            yield step
        usual = await asyncio.to_thread(UsualProfiles.before, self.recordings.home.db, self.recordings.bad_run)
        own = [trace for name, trace in traces.of_case(fixed).items() if name in visits]
        profile = {measure: value for measure, value in profile_of(own).items() if measure.source != "response"}
        deviations = usual.deviations(profile)
        self._is_like_usual = not deviations and usual.knows_numbers_of(profile)
        if loss := next((each for each in deviations if each.is_loss), None):
            yield "unproved", f'The result is far below the usual: in "{loss.measure.step_id}", {loss}.'
        if self.changed.snapshot.code != self.recordings.workflow.snapshot.code:
            async for step in self._uses_suspects(None if after.went_live else fixed, visits):
                yield step

    def _skipped_writes(self, fixed: Case, visits: list[str]) -> Iterator[ProofStep]:
        verdict: Verdict = "rejected" if len(self.good) >= GOOD_RUNS else "unproved"
        usual: dict[str, set[str]] = {}
        for trace in (trace for case in self.good for trace in traces.of_case(case).values() if trace.completed):
            usual.setdefault(trace.step_id, _writes(trace)).intersection_update(_writes(trace))
        own = (trace for name, trace in traces.of_case(fixed).items() if name in visits)
        skipped = {(each.step_id, write) for each in own for write in usual.get(each.step_id, set()) - _writes(each)}
        for step_id, endpoint in sorted(skipped):
            yield verdict, f'"{step_id}" no longer sends {endpoint}, which it does in every good run.'
        alike = [
            set(case.recording.changes.tables) for case in self.good if case.recording.path == fixed.recording.path
        ]
        for table in sorted(set.intersection(*alike) - set(fixed.recording.changes.tables)) if alike else ():
            yield verdict, f"The run no longer writes to the table {table}, which every good run does."

    async def _uses_suspects(self, fixed: Case | None, visits: list[str]) -> AsyncIterator[ProofStep]:
        async def replayed(case: Case) -> Case | None:
            return (await self._replay(self.changed, case)).recaptured

        found = await asyncio.to_thread(suspects.find, self.bad, self.good, error_in(self.bad, self._step_id))
        found = [each for each in found if each.places or (each.is_certain and each.text)]
        if found and (fixed := fixed or await replayed(self.bad)):
            # An item that an earlier step now leaves out has no visit, so its absence is a result too.
            names = {*visits, *(name for name, visit in self.bad.recording.visits.items() if visit.ending.code)}
            for suspect in found:
                yield await SensitivityTest(self.bad, names, replayed).judge(suspect, fixed)
            self._uses_value = True
        elif new_ways_to_skip(self.recordings.workflow, self.changed):
            yield "unproved", "It adds a way to skip data or to swallow an error, and no replay shows what that drops."

    def _wrong_runs(self, gated: Collection[str]) -> list[str]:
        """The runs in the evidence, and any other recent one whose stored outputs fail the stricter gate."""
        wrong = [each.run_id for each in self.recordings.finding.current_evidence]
        for run in self.recordings.good_runs:
            view = traces.view_of(self.recordings.home.db, run)
            for step_id in view.state.last_done.keys() & gated if view else ():
                schema = self.changed.steps[step_id].validation_schema
                if view and schema and file_failures(view.folder_of(view.state.last_done[step_id]), schema):
                    wrong.append(run["id"])
        return sorted(set(wrong))


def scores_of(outcome: ReplayOutcome) -> dict[str, float]:
    """A replay's scores from 0 to 1. One that the recording cannot judge has none."""
    scored = outcome.state.scores.items() if not outcome.doubts else ()
    return {name: score.fraction for name, score in scored if score.status == "scored"}


def error_in(case: Case, step_id: str | None) -> str:
    """The last line of each error of this step in the case."""
    return "\n".join(ending.error or "" for ending in _endings(case, [step_id or ""]))


def _endings(case: Case | None, step_ids: Collection[str]) -> list[Ending]:
    return [visit.ending for visit in case.recording.visits.values() if visit.step_id in step_ids] if case else []


def _writes(trace: traces.StepTrace) -> set[str]:
    return {traces.endpoint_of(each) for each in trace.exchanges if each.is_write}


def _outputs_diff(before: Case, after: Case) -> str:
    def text(data: bytes) -> str:
        tree = json_tree(data)
        return data.decode(errors="replace") if tree is None else json.dumps(tree, indent=2, ensure_ascii=False)

    old, new = before.under("outputs"), after.under("outputs")
    changed = (name for name in old | new if old.get(name) != new.get(name) and b"\0" not in new.get(name, b""))
    return "".join(text_diff(name, text(old.get(name, b"")), text(new.get(name, b""))) for name in changed)
