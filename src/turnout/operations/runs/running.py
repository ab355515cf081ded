"""Starting, answering, resuming and cancelling runs."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from turnout.engine.lifecycle import control, launch
from turnout.engine.lifecycle.launch import RunRequest
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, quoted
from turnout.journal.events import RunCreated
from turnout.journal.reader import entries, fold
from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.operations.runners.local import InlineRunner
from turnout.operations.runs.approval_guards import refuse_answers
from turnout.reports.runs import Run, describe, describe_stored
from turnout.store.servers import is_served
from turnout.workflow.definition import Workflow

RouteSelections = Annotated[dict[str, str] | None, Field(description="From a switch's id to one of its route ids.")]
HumanInputs = Annotated[dict[str, str] | None, Field(description="From a step's id to the answer for its first visit.")]
Variables = Annotated[dict[str, str] | None, Field(description="Values that override the workflow's own.")]
Unattended = Annotated[bool, Field(description="Never wait for a person: take defaults, or fail.")]


@dataclass
class Runs:
    runs: list[Run]


@operation("run")
async def run_full_workflow(
    ctx: Context,
    workflow: WorkflowName,
    *,
    route_selections: RouteSelections = None,
    human_inputs: HumanInputs = None,
    variables: Variables = None,
    group_name: str | None = None,
    unattended: Unattended = False,
) -> Run:
    """Run a workflow until it ends or waits for a person. A server returns at once; follow the run with get_run."""
    loaded = ctx.workflow(workflow)
    group, *others = launch.group_names(loaded, [group_name] if group_name else [])
    if others:
        names = quoted(filter(None, [group, *others]))
        raise Refusal(
            ErrorCode.UNKNOWN_GROUP,
            f"Each group gets its own run. Set group_name to one of {names}, or use run_groups.",
        )
    request = RunRequest(route_selections or {}, human_inputs or {}, variables or {}, group, attended=not unattended)
    refuse_answers(ctx, loaded, request)
    return await submit(ctx, launch.create(ctx.home, loaded, launch.admit(ctx.home, loaded, request)))


@operation("run")
async def run_groups(
    ctx: Context,
    workflow: WorkflowName,
    *,
    route_selections: RouteSelections = None,
    human_inputs: HumanInputs = None,
    variables: Variables = None,
    group_names: list[str] | None = None,
    unattended: Unattended = False,
) -> Runs:
    """Run a workflow once for each named group, or for each enabled one. Cancelling one run stops those after it."""
    loaded = ctx.workflow(workflow)
    request = RunRequest(route_selections or {}, human_inputs or {}, variables or {}, attended=not unattended)
    refuse_answers(ctx, loaded, request)
    groups = launch.group_names(loaded, group_names or [])
    admitted = [launch.admit(ctx.home, loaded, replace(request, group_name=group)) for group in groups]
    return Runs(await submit_each(ctx, loaded, admitted))


@operation("read")
def get_run(ctx: Context, run_id: str) -> Run:
    """A run's status, visits, open questions and scores."""
    row = ctx.run(run_id)
    return describe_stored(ctx.home, row, fold(run_id, entries(ctx.home.db, run_id)))


@operation("decide")
async def answer_question(ctx: Context, question_id: str, value: str, *, note: str | None = None) -> Run:
    """Answer a question with an option's name or number, or with text, and carry its run on."""
    row = ctx.run(control.run_of_question(ctx.home, question_id))
    answer = partial(control.answer, ctx.home, row["id"], question_id, value, note, ctx.actor)
    if isinstance(ctx.runner, InlineRunner) and row["kind"] == "run" and is_served(ctx.home, Path(row["folder"])):
        await ctx.runner.leave_to_server(await answer(goes_on_here=False))
        return get_run(ctx, row["id"])
    if row["kind"] == "approval":  # It only writes a fix, and even a server's caller has to learn whether that worked.
        ctx = replace(ctx, runner=InlineRunner())
    return await submit(ctx, await answer())


@operation("run")
async def resume_run(ctx: Context, run_id: str) -> Run:
    """Carry on after a crash or a failure, on the plan that the run started with. Nothing finished is repeated."""
    return await submit(ctx, await control.resume(ctx.home, ctx.run(run_id)["id"]))


@operation("run", destructive=True)
async def cancel_run(ctx: Context, run_id: str) -> Run:
    """Stop a run and every process that it started. It cannot be resumed."""
    if ctx.run(run_id)["kind"] == "approval" and not ctx.person:
        raise Refusal(
            ErrorCode.NEEDS_PERSON, f"Cancelling {run_id} would turn down one of Pulse's fixes. Ask a person."
        )
    await control.cancel(ctx.home, run_id)
    return get_run(ctx, run_id)


async def submit(ctx: Context, run: OwnedRun) -> Run:
    await ctx.runner.submit(run)
    return describe(run.state, run.workflow.id, run.workflow.folder)


async def submit_each(ctx: Context, workflow: Workflow, admitted: list[RunCreated]) -> list[Run]:
    """In turn, until one is cancelled."""
    runs = []
    for created in admitted:
        runs.append(await submit(ctx, launch.create(ctx.home, workflow, created)))
        if runs[-1].status == "cancelled":
            break
    return runs
