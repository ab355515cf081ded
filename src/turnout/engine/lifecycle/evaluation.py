"""Scoring a run whose plan has completed. No evaluator can fail the run."""

import asyncio

from pydantic import BaseModel, Field

from turnout.engine.context import Runtime
from turnout.engine.executors.visits import perform
from turnout.engine.gates.checking import read_json
from turnout.engine.lifecycle.launch import routes_taken
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal.events import Scored
from turnout.journal.state import VisitState
from turnout.workflow.evaluation import SCORE_FILE
from turnout.workflow.parsing import validate


class ScoreFile(BaseModel, strict=True, allow_inf_nan=False):
    """What an evaluation step writes."""

    score: float = Field(ge=0)
    max_score: float = Field(gt=0)
    reasoning: str | None = None


async def evaluate(run: OwnedRun, runtime: Runtime) -> None:
    """Run each evaluation step that applies and has no score yet, and record its score."""
    state = run.state
    taken = routes_taken(state.visits)
    for evaluator in run.workflow.evaluation.steps:
        if evaluator.id in state.scores:
            continue
        if not evaluator.applies_to(taken):
            run.journal.record(Scored(step_id=evaluator.id, status="skipped"))
            continue
        visit = state.folder_holders.get(evaluator.id) or run.begin(run.workflow.steps[evaluator.id], "evaluation")
        if visit.status == "running":
            visit = await perform(run, runtime, visit)
        run.journal.record(await asyncio.to_thread(_outcome, run, visit))


def _outcome(run: OwnedRun, visit: VisitState) -> Scored:
    try:
        if visit.status != "completed":
            raise Failure(ErrorCode.NOT_SCORED, visit.error.message if visit.error else f"The step was {visit.status}.")
        written = validate(ScoreFile, read_json(run.folder_of(visit), SCORE_FILE), SCORE_FILE)
        if written.score > written.max_score:
            raise Failure(ErrorCode.NOT_SCORED, f"{SCORE_FILE}: the score {written.score:g} is above max_score.")
    except (Failure, Refusal, OSError) as error:
        return Scored(step_id=visit.step_id, status="failed", reasoning=str(error))
    return Scored(step_id=visit.step_id, status="scored", **written.model_dump())
