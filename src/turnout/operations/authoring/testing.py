"""Recording runs as cases, and replaying them on the plan as it is now."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.workflow.steps import Switch


@dataclass(frozen=True)
class RecordedCase:
    """A run that has been saved as a test case."""

    name: str
    folder: str


@dataclass(frozen=True)
class CaseResult:
    """The outcome of replaying one case."""

    name: str
    status: Literal["passed", "failed", "inconclusive"]
    reasons: list[str]


@dataclass(frozen=True)
class UncoveredRoute:
    """A route that no recorded case takes."""

    step_id: str
    route_id: str


@dataclass(frozen=True)
class CaseResults:
    """The outcome of replaying all of a workflow's cases."""

    cases: list[CaseResult]
    uncovered_routes: list[UncoveredRoute]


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
    case, _ = await calibrate(ctx.home, run_id, await asyncio.to_thread(capture, ctx.home, run_id))
    case = replace(case, name=name or run_id)
    return RecordedCase(case.name, str(await asyncio.to_thread(save_case, folder, case)))


@operation("run")
async def test_workflow(ctx: Context, workflow: WorkflowName) -> CaseResults:
    """Replay the recorded cases on the current plan, offline and with no effects, and list uncovered routes."""
    from turnout.replay import replay, saved_cases

    loaded = ctx.workflow(workflow)
    results, covered = [], set()
    for case in await asyncio.to_thread(saved_cases, loaded.folder):
        outcome = await replay(ctx.home, case, loaded)
        results.append(CaseResult(case.name, outcome.status, outcome.reasons))
        covered |= case.routes
    routes = [
        (step.id, route.route_id) for step in loaded.plan.steps if isinstance(step, Switch) for route in step.routes
    ]
    return CaseResults(results, [UncoveredRoute(*route) for route in routes if route not in covered])
