"""Operations that compare variants of a workflow on the same inputs, and read the results."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from turnout.agents.model_selection import models_for_step
from turnout.engine.lifecycle import control, launch
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.journal.events import RunCreated
from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.reports.comparisons import (
    Comparison,
    ComparisonRequest,
    ComparisonSummary,
    InputSource,
    comparison_of,
    summary_of,
)
from turnout.store import tables
from turnout.workflow.definition import Workflow, parse
from turnout.workflow.edits.draft import Change
from turnout.workflow.edits.widening import widenings
from turnout.workflow.git_refs import snapshot_at
from turnout.workflow.variants import Variant, agents_of, with_comparison_budget, with_evaluation_of, with_models

MAX_VARIANTS = 10
MAX_INPUTS = 1000
DEFAULT_RUNS = 10
ROW_NAME_LENGTH = 40

CaseNames = Annotated[list[str] | None, Field(max_length=MAX_INPUTS, description="Only these saved cases.")]
RunCount = Annotated[int | None, Field(ge=1, le=MAX_INPUTS, description="Use this many of the latest runs.")]
Rows = Annotated[
    list[dict[str, Any]] | None, Field(max_length=MAX_INPUTS, description="New inputs: the variables of each run.")
]
ForRows = Annotated[dict[str, str] | None, Field(description="By step id, for every row of variables.")]


@dataclass(frozen=True)
class ComparisonList:
    comparisons: list[ComparisonSummary]
    """Newest first."""


@operation("run")
async def compare_workflow(
    ctx: Context,
    workflow: WorkflowName,
    variants: Annotated[list[Variant], Field(min_length=1, max_length=MAX_VARIANTS)],
    *,
    include_current: Annotated[bool, Field(description="The workflow as it is now is the baseline.")] = True,
    cases: CaseNames = None,
    runs: RunCount = None,
    variables: Rows = None,
    route_selections: ForRows = None,
    human_inputs: ForRows = None,
    group_name: Annotated[str | None, Field(description="The group, for every row of variables.")] = None,
    budget_usd: Annotated[float | None, Field(gt=0, le=1e6, description="In place of budget.comparison_usd.")] = None,
    concurrency: Annotated[int, Field(ge=1, le=64, description="How many inputs run at a time.")] = 4,
) -> Comparison:
    """Replay variants of the workflow side by side, with billed model calls and no other effect.

    By default the inputs are the saved cases or, if there are none, the latest runs. A server returns at once; see
    get_comparison.
    """
    if sum(each is not None for each in (cases, runs, variables)) > 1:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, "Give only one kind of input: cases, runs or variables.")
    if variables is None and (route_selections or human_inputs or group_name):
        problem = "Routes, answers and a group apply only to rows of variables, since a recording has its own."
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, f"{problem} Leave them out.")
    asked = launch.RunRequest(route_selections or {}, human_inputs or {}, group_name=group_name, attended=False)

    def create() -> OwnedRun:
        from turnout.replay.comparison.creation import create_run  # which loads every executor

        current, chosen = ctx.workflow(workflow), [Variant()] * include_current + variants
        payer = current if budget_usd is None else with_comparison_budget(current, budget_usd)
        _refuse_widening(ctx, current, payer)
        built = [_build(ctx, current, payer, variant) for variant in chosen]
        source, names = _row_names(variables) if variables is not None else _recordings(ctx, current, cases, runs)
        request = ComparisonRequest(_labels(chosen), source, names, concurrency)
        return create_run(ctx.home, payer, request, built, _admit_rows(ctx, current, asked, variables or []), ctx.actor)

    await ctx.runner.submit(run := await control.own(create))
    return await asyncio.to_thread(get_comparison, ctx, run.id)


@operation("read")
def get_comparison(ctx: Context, run_id: str) -> Comparison:
    """A comparison's figures for each variant, and its results and changes for each input."""
    return comparison_of(ctx.home, ctx.run(run_id))


@operation("read")
def list_comparisons(
    ctx: Context, workflow: WorkflowName, *, limit: Annotated[int, Field(ge=1, le=100)] = 20
) -> ComparisonList:
    """A workflow's latest comparisons, with each variant's figures."""
    runs = tables.runs.newest(ctx.home.db, ctx.workflow_key(workflow), "comparison", limit, unpruned=True)
    return ComparisonList(list(map(partial(summary_of, ctx.home), runs)))


def _build(ctx: Context, current: Workflow, payer: Workflow, variant: Variant) -> Workflow:
    """The workflow that a variant stands for. Its evaluation steps and their models are the current ones."""
    from turnout.replay.comparison.creation import check_models

    launch.refuse_secret(ctx.home, "variants", variant.model_dump_json())
    evaluators = {step.id for step in current.evaluation.steps}.intersection(agents_of(current))
    judges = {step_id: models_for_step(current, step_id) for step_id in sorted(evaluators)}
    with _about(f'Variant "{variant.label}"'):
        source = ctx.workflow(variant.folder) if variant.folder else current
        if variant.ref:
            source = parse(source.folder, snapshot_at(source.folder, variant.ref))
        built = with_models(with_evaluation_of(source, current), variant, judges)
        _refuse_widening(ctx, current, built)
        check_models(built, payer.manifest.budget)
    return built


def _refuse_widening(ctx: Context, current: Workflow, other: Workflow) -> None:
    """An agent may try out only what it could also make of the workflow with no approval."""
    if not ctx.principal.is_person and widenings(Change(current.folder, current.snapshot, other.snapshot, [], [], {})):
        problem = "That has more access or a larger budget than the workflow has now."
        raise Refusal(ErrorCode.PERSONS_ACT, f"{problem} Ask your user to start this comparison.")


def _labels(variants: Sequence[Variant]) -> list[str]:
    labels = [variant.label for variant in variants]
    for label in (label for label in labels if labels.count(label) > 1):
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, f'Two variants are called "{label}". Give one of them a name.')
    return labels


def _recordings(
    ctx: Context, workflow: Workflow, cases: list[str] | None, runs: int | None
) -> tuple[InputSource, list[str]]:
    """The names of the saved cases to use, or else the ids of the runs."""
    from turnout.replay.case import case_names

    saved = case_names(workflow.folder)
    for name in (name for name in cases or () if name not in saved):
        raise Refusal(ErrorCode.NOT_FOUND, f'There is no saved case "{name}". {suggestion(name, saved)}')
    if saved and not runs:
        return "cases", list(dict.fromkeys(cases or saved))
    db, key, ended = ctx.home.db, ctx.workflow_key(workflow.folder), ("completed", "failed")
    latest = tables.runs.newest(db, key, "run", MAX_INPUTS, statuses=ended, unpruned=True)
    if whole := [row["id"] for row in latest if not tables.forks.source_of(db, row["id"])][: runs or DEFAULT_RUNS]:
        return "runs", whole
    remedy = "Run it first, or give a JSON Lines file with --variables."
    raise Refusal(ErrorCode.NO_RUN, f"{workflow.id} has no finished run to compare on. {remedy}")


def _row_names(rows: Sequence[dict[str, Any]]) -> tuple[InputSource, list[str]]:
    """A row is named by its number and the start of its first value."""
    if not rows:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, 'There are no rows of variables. Write one as {"NAME": "value"}.')
    firsts = (" ".join(_as_text(next(iter(row.values()), "")).split())[:ROW_NAME_LENGTH] for row in rows)
    return "variables", [f"{number}: {first}".rstrip(": ") for number, first in enumerate(firsts, 1)]


def _admit_rows(
    ctx: Context, workflow: Workflow, request: launch.RunRequest, rows: Sequence[dict[str, Any]]
) -> list[RunCreated]:
    admitted = []
    for number, row in enumerate(rows, 1):
        given = {name: _as_text(value) for name, value in row.items() if value is not None}
        own = replace(request, variables=given, group_name=request.group_name or launch.group_names(workflow)[0])
        with _about(f"Row {number}"):
            admitted.append(launch.admit(ctx.home, workflow, own, with_prerequisites=False))
    return admitted


def _as_text(value: object) -> str:
    """A number keeps its spelling, so the version 3.10 does not become 3.1."""
    return str(value) if isinstance(value, str | float) else json.dumps(value, ensure_ascii=False)


@contextmanager
def _about(subject: str) -> Iterator[None]:
    """Name the subject in a refusal from the block."""
    try:
        yield
    except Refusal as refusal:
        raise Refusal(refusal.code, f"{subject}: {refusal.message}") from None
