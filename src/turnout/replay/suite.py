"""Testing a workflow with its saved cases, offline or with real model turns for the agents that have changed."""

import asyncio
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import ValidationError

from turnout.engine.lifecycle.evaluation import ScoreFile
from turnout.engine.run import OwnedRun
from turnout.journal.events import Replied, VisitEnded
from turnout.journal.state import VisitState
from turnout.replay.calibration import learn_volatile
from turnout.replay.case import Case, save_case
from turnout.replay.execution import ReplayOutcome, replay
from turnout.replay.live import LiveTurns
from turnout.replay.paying import allowance, paid_for
from turnout.replay.recorded_model import RECORDED_MODEL
from turnout.reports.cases import CaseResult, CaseStatus
from turnout.store.home import Home
from turnout.workflow.definition import Workflow
from turnout.workflow.evaluation import SCORE_FILE

LIVE_TURNS_PER_CASE = 200
ALLOWED_DROP = 0.2
"""A live case fails if an evaluation loses this fraction of its full score."""


async def run_offline(home: Home, workflow: Workflow, cases: Sequence[Case]) -> list[CaseResult]:
    slots = asyncio.Semaphore(os.cpu_count() or 1)

    async def run_case(case: Case) -> CaseResult:
        async with slots:
            began = time.monotonic()
            outcome = await replay(home, case, workflow)
            return CaseResult(case.name, outcome.status, outcome.reasons, round(time.monotonic() - began, 3))

    return await asyncio.gather(*map(run_case, cases))


async def run_live(home: Home, workflow: Workflow, cases: Sequence[Case], *, update: bool) -> list[CaseResult]:
    """The model calls belong to a run of their own, so they are in the ledger and within the workflow's budget."""

    async def work(run: OwnedRun) -> list[CaseResult]:
        results = []
        for case in cases:
            live = allowance(run, case.name, LIVE_TURNS_PER_CASE)
            results.append(await _run_live_case(case, live, update))
            run.journal.record(VisitEnded(visit=live.visit.number, status="completed"))
        return results

    return await paid_for(home, workflow, "live test", work)


async def _run_live_case(case: Case, live: LiveTurns, update: bool) -> CaseResult:
    home, workflow, began = live.run.home, live.run.workflow, time.monotonic()
    outcome = await replay(home, case, workflow, live=live, recapture=update)
    status, reasons, updated = outcome.status, outcome.reasons, False
    if outcome.went_live and status == "passed":
        status, reasons = _judge_live(case, workflow, outcome)
        if update and status == "passed":
            reasons = await _update(home, workflow, case, outcome)
            status, updated = "inconclusive" if reasons else status, not reasons
    return CaseResult(case.name, status, reasons, round(time.monotonic() - began, 3), outcome.went_live, updated)


def _judge_live(case: Case, workflow: Workflow, outcome: ReplayOutcome) -> tuple[CaseStatus, list[str]]:
    """A live agent's outputs are not compared, so something else has to show that they are still good."""
    scores = {name: each.fraction for name, each in outcome.state.scores.items()}
    recorded = {name: score for name, score in _recorded_scores(case, workflow) if name in scores}
    drops = [
        f'"{name}" scores {scores[name]:.0%}, where the recording has {score:.0%}.'
        for name, score in recorded.items()
        if round(score - scores[name], 6) >= ALLOWED_DROP
    ]
    if drops:
        return "failed", drops
    visits = outcome.visits
    live_steps = [visit.step_id for visit in visits if _was_live(visit)]
    has_gate = any(
        step.validation_schema or step.output_format for name in live_steps if (step := workflow.steps.get(name))
    )
    chose_route = any(visit.selected and visit.selected.source == "file" for visit in visits)
    if recorded or has_gate or chose_route:
        return "passed", []
    remedy = "Give it a validation_schema, or add an evaluation."
    return "inconclusive", [f'Step "{live_steps[0]}" ran live, but nothing judges its work. {remedy}']


def _was_live(visit: VisitState) -> bool:
    return any(isinstance(each, Replied) and each.model != RECORDED_MODEL for each in visit.conversation.messages)


def _recorded_scores(case: Case, workflow: Workflow) -> Iterator[tuple[str, float]]:
    for evaluator in workflow.evaluation.steps:
        with suppress(KeyError, ValidationError):
            written = ScoreFile.model_validate_json(case.files[f"outputs/{evaluator.id}/{SCORE_FILE}"])
            yield evaluator.id, written.score / written.max_score


async def _update(home: Home, workflow: Workflow, case: Case, outcome: ReplayOutcome) -> list[str]:
    """Save the live replay in the case's place. Returns the reasons why it was not, if any."""
    if (fresh := outcome.recaptured) is None:
        return ["The case was not updated, because its live run cannot be recorded."]
    recording = fresh.recording.model_copy(update={"volatile": case.recording.volatile})
    fresh, check = await learn_volatile(home, replace(fresh, name=case.name, recording=recording), workflow)
    if check.status != "passed":
        return ["The case was not updated, because its new recording does not replay.", *check.reasons]
    await asyncio.to_thread(save_case, workflow.folder, fresh, overwrite=True)
    return []
