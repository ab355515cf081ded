"""Operations that record runs as cases, and replay them on the plan as it is now.

They import `turnout.replay` late, since it loads every executor and most commands need none of them.
"""

# ruff: noqa: PT028 (these are operations, whose names only look like those of tests)

import asyncio
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import RunRevised
from turnout.journal.reader import entries
from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.reports.cases import CaseResult, CaseStatus
from turnout.store.discovery import discover
from turnout.workflow.steps import Switch

REVISED = (
    "This run failed and was resumed after an edit, so its first steps ran on an earlier version of the workflow. "
    "Delete this case, run the workflow again, and record that run."
)

Live = Annotated[bool, Field(description="Make real, billed model calls for agents whose prompt or model changed.")]
Update = Annotated[bool, Field(description="Like live, and save a new recording of each such case that passes.")]


@dataclass(frozen=True)
class RecordedCase:
    """A case that has been saved, and how the workflow that it was recorded from does on it."""

    name: str
    folder: str
    volatile: list[str]
    """What was found to differ by itself, and is not compared."""
    status: CaseStatus
    reasons: list[str]


@dataclass(frozen=True)
class UncoveredRoute:
    """A route that no case takes."""

    step_id: str
    route_id: str


@dataclass(frozen=True)
class CaseResults:
    """The outcome of replaying all of a workflow's cases."""

    cases: list[CaseResult]
    uncovered_routes: list[UncoveredRoute]


@dataclass(frozen=True)
class TestedWorkflow(CaseResults):
    """The outcome for one workflow of a folder."""

    workflow: str
    """Its path in that folder."""
    error: str | None = None
    """Why it or one of its cases does not load."""


@dataclass(frozen=True)
class TestedFolder:
    workflows: list[TestedWorkflow]


@operation("edit")
async def record_case(
    ctx: Context,
    workflow: WorkflowName,
    run_id: str,
    name: Annotated[str | None, Field(description="The case's folder in tests/; by default the run's id.")] = None,
) -> RecordedCase:
    """Save a completed or failed run, with secrets taken out, as a case that test_workflow replays."""
    from turnout.replay import calibrate, capture, save_case

    folder = Path((await asyncio.to_thread(ctx.run_of, workflow, run_id))["folder"])
    case, outcome = await calibrate(ctx.home, run_id, await asyncio.to_thread(capture, ctx.home, run_id))
    saved = await asyncio.to_thread(save_case, folder, replace(case, name=name or run_id))
    is_revised = outcome.status != "passed" and await asyncio.to_thread(_was_revised, ctx, run_id)
    reasons = outcome.reasons + [REVISED] * is_revised
    return RecordedCase(saved.name, str(saved), case.recording.volatile.listed(), outcome.status, reasons)


def _was_revised(ctx: Context, run_id: str) -> bool:
    return any(isinstance(entry.event, RunRevised) for entry in entries(ctx.home.db, run_id))


@operation("run")
async def test_workflow(
    ctx: Context, workflow: WorkflowName, *, live: Live = False, update: Update = False
) -> CaseResults:
    """Replay the recorded cases on the current plan, with no effects, and list uncovered routes."""
    from turnout.replay import saved_cases
    from turnout.replay.suite import run_live, run_offline

    loaded = await asyncio.to_thread(ctx.workflow, workflow)
    cases = await asyncio.to_thread(saved_cases, loaded.folder)
    if cases and (live or update):
        results = await run_live(ctx.home, loaded, cases, update=update)
    else:
        results = await run_offline(ctx.home, loaded, cases)
    covered = {route for case in cases for route in case.routes}
    switches = (step for step in loaded.plan.steps if isinstance(step, Switch))
    routes = [(step.id, route.route_id) for step in switches for route in step.routes]
    return CaseResults(results, [UncoveredRoute(*route) for route in routes if route not in covered])


@operation("run", for_agents=False)
async def test_folder(ctx: Context, folder: str, *, live: Live = False, update: Update = False) -> TestedFolder:
    """Do test_workflow for every workflow under a folder. One that does not load is reported, and stops no other."""
    root = ctx.within_root(Path(os.path.realpath(os.path.join(ctx.root or "", folder))))
    if not (found := await asyncio.to_thread(discover, root)):
        raise Refusal(ErrorCode.NO_WORKFLOW, f"There is no workflow in {root}. Create one with: turnout new NAME")
    tested = []
    for path in found:
        name = str(path.relative_to(root))
        try:
            results = await test_workflow(ctx, path, live=live, update=update)
            tested.append(TestedWorkflow(results.cases, results.uncovered_routes, name))
        except Refusal as refusal:
            tested.append(TestedWorkflow([], [], name, refusal.message))
    return TestedFolder(tested)
