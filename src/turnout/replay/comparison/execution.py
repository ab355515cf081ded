"""The work of a comparison's run: every variant on every input, with one stored result for each input."""

import asyncio
from collections.abc import Coroutine, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal, error_summary
from turnout.journal.events import VisitEnded, VisitStarted
from turnout.journal.state import VisitState
from turnout.replay.calibration import learn_volatile
from turnout.replay.case import Case, Volatile
from turnout.replay.comparison.changes import MAX_CHANGES, changes_in_result, changes_in_work
from turnout.replay.comparison.creation import stored_variants
from turnout.replay.comparison.inputs import ComparisonInputs
from turnout.replay.execution import ReplayOutcome, replay
from turnout.replay.live import LiveTurns
from turnout.reports.comparisons import RESULT, InputResult, VariantResult, request_of
from turnout.store.tables import comparisons
from turnout.workflow.definition import Workflow

T = TypeVar("T")

LIVE_TURNS = 2000
"""For one variant on one input. It bounds a model that has no price, which no budget can."""

_NOT_THE_VARIANTS_FAULT = (ErrorCode.NOT_REPLAYABLE, ErrorCode.NO_ANSWER, ErrorCode.NO_SANDBOX)


async def compare_variants(run: OwnedRun) -> None:
    """Inputs that have a stored result are skipped, so an interrupted comparison goes on where it was."""
    await (await asyncio.to_thread(_Execution, run)).execute()


class _Execution:
    """One owner's work on a comparison. Making this object blocks."""

    def __init__(self, run: OwnedRun) -> None:
        self._run, self._request = run, request_of(run.home.db, run.id)
        self._variants = stored_variants(run, self._request)
        self._inputs = ComparisonInputs(run, self._request, self._variants)
        self._finished = set(comparisons.results_of(run.home.db, run.id))
        self._out_of_budget = False

    async def execute(self) -> None:
        count = len(self._request.inputs)
        remaining = iter([position for position in range(count) if position not in self._finished])
        await _together(self._work_through(remaining) for _ in range(self._request.concurrency))
        if self._out_of_budget:
            raise Failure(
                ErrorCode.BUDGET_EXCEEDED,
                f"The budget ran out after {len(self._finished)} of {count} inputs. Compare fewer, or raise it: "
                "--budget, or budget.comparison_usd and budget.day_usd in workflow.json.",
            )

    async def _work_through(self, positions: Iterator[int]) -> None:
        journal = self._run.journal
        while not self._out_of_budget and (position := next(positions, None)) is not None:
            name = self._request.inputs[position]
            started = VisitStarted(visit=journal.next_visit, step_id=name, type="comparison", phase="comparison")
            if results := await self._results(position, visit := journal.start_visit(started)):
                stored = RESULT.dump_json(InputResult(name, results)).decode()
                write = partial(comparisons.add_result, run_id=self._run.id, position=position, result=stored)
                journal.record(VisitEnded(visit=visit.number, status="completed"), write)
                self._finished.add(position)
                await journal.commit()

    async def _results(self, position: int, visit: VisitState) -> list[VariantResult] | None:
        """Each variant's result on one input, or None if the budget cut one of them short."""
        try:
            case = await self._inputs.case(position)
        except Refusal as refusal:
            return [VariantResult("inconclusive", refusal.message)] * len(self._variants)
        turns = [LiveTurns(self._run, visit, LIVE_TURNS, every_agent=True) for _ in self._variants]
        outcomes = await _together(
            replay(self._run.home, case, variant, live=live, good_cases=self._inputs.good_cases, recapture=True)
            for variant, live in zip(self._variants, turns, strict=True)
        )
        if any(live.out_of_budget for live in turns):
            self._out_of_budget = True
            return None
        results, volatile = list(map(partial(_result, case), self._variants, outcomes, turns)), case.recording.volatile
        compared = await asyncio.to_thread(self._with_changes, results, outcomes, volatile)
        if not case.recording.visits and any(each.changes for each in compared):
            volatile = await self._volatile_of(outcomes[0], volatile)
            return await asyncio.to_thread(self._with_changes, results, outcomes, volatile)
        return compared

    async def _volatile_of(self, baseline: ReplayOutcome, known: Volatile) -> Volatile:
        """A row of variables was never calibrated, so a timestamp in its outputs would count as a change."""
        assert baseline.recaptured
        recording = baseline.recaptured.recording.model_copy(update={"volatile": known})
        case = Case(baseline.recaptured.name, recording, baseline.recaptured.files)
        return (await learn_volatile(self._run.home, case, self._variants[0]))[0].recording.volatile

    def _with_changes(
        self, results: list[VariantResult], outcomes: list[ReplayOutcome], volatile: Volatile
    ) -> list[VariantResult]:
        evaluators, compared = {step.id for step in self._run.workflow.evaluation.steps}, results[:1]
        for result, outcome in zip(results[1:], outcomes[1:], strict=True):
            old, new, changes = outcomes[0].recaptured, outcome.recaptured, []
            if old and new and "inconclusive" not in (results[0].status, result.status):
                found = chain(changes_in_result(results[0], result), changes_in_work(old, new, volatile, evaluators))
                changes = list(islice(found, MAX_CHANGES))
            compared.append(replace(result, changes=changes))
        return compared


def _result(case: Case, variant: Workflow, outcome: ReplayOutcome, live: LiveTurns) -> VariantResult:
    state = outcome.state
    if reason := _why_inconclusive(case, variant, outcome):
        return VariantResult("inconclusive", reason)
    gated = [visit for visit in outcome.visits if visit.gates and visit.started.phase != "evaluation"]
    costs = [reply.usd for phase, reply in live.replies if phase != "evaluation"]
    failed = (each for each in state.scores.values() if each.status == "failed")
    unscored = (f'"{each.step_id}" gave no score: {error_summary(each.reasoning or "")}' for each in failed)
    ended = max((visit.ended_at or 0 for visit in state.flow), default=0)
    return VariantResult(
        status="failed" if state.error else "completed",
        reason=state.error.summary if state.error else next(unscored, None),
        scores={name: each.fraction for name, each in state.scores.items() if each.max_score},
        gates=len(gated),
        gates_passed=sum(not any(visit.gates.values()) for visit in gated),
        usd=None if None in costs else round(sum(filter(None, costs)), 9),
        seconds=round(ended - state.flow[0].started_at, 3) if state.flow else 0,
    )


def _why_inconclusive(case: Case, variant: Workflow, outcome: ReplayOutcome) -> str | None:
    for step_id, doubt in outcome.doubts.items():
        return f'Step "{step_id}" {doubt}.'
    if (error := outcome.state.error) and error.code in _NOT_THE_VARIANTS_FAULT:
        return error.message
    # With a recording, the replay itself tells whether a stand-in for a secret may be why a script failed.
    for visit in () if case.recording.visits else outcome.visits:
        if visit.error and visit.script_started and (secrets := variant.config(visit.step_id).secrets):
            return f'Step "{visit.step_id}" failed with a stand-in for the secret {secrets[0]}: {visit.error.summary}'
    return None if outcome.recaptured else "Its outputs cannot be recorded, so they cannot be compared."


async def _together(coroutines: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `asyncio.gather`, but the first error ends the others before it is raised."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in coroutines]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]
