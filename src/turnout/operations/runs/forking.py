"""Running part of a plan on an earlier run's results."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from turnout.engine.lifecycle import control, forks, launch
from turnout.engine.lifecycle.launch import RunRequest
from turnout.engine.run import OwnedRun, run_folder
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.kinds import TRAITS
from turnout.journal.reader import first_event, load_state
from turnout.journal.state import RunState
from turnout.operations.context import Context, WorkflowName
from turnout.operations.idempotency import IdempotencyKey, KeyedRequest
from turnout.operations.principal import Permission
from turnout.operations.registry import operation
from turnout.operations.runs.approval_guards import from_caller, refuse_answers, refuse_skipping
from turnout.operations.runs.running import HumanInputs, RouteSelections, Unattended, Variables, submit, submit_once
from turnout.reports.dry_runs import DryRun
from turnout.reports.runs import Run, recent
from turnout.store import tables
from turnout.workflow.definition import Workflow, load


@operation("run", Permission.OPERATE)
async def fork_run(
    ctx: Context,
    run_id: str,
    from_step_id: str,
    *,
    route_selections: RouteSelections = None,
    human_inputs: HumanInputs = None,
    variables: Variables = None,
    unattended: Unattended = False,
    idempotency_key: IdempotencyKey = None,
) -> Run:
    """Start a new run of the current plan at a step, keeping the results that an earlier run had before it."""
    request = RunRequest(route_selections or {}, human_inputs or {}, variables or {}, attended=not unattended)

    def create() -> OwnedRun:
        if (row := ctx.run(run_id))["parent_run_id"]:
            remedy = f"Resume it, or fork its parent: turnout fork {row['root_run_id']}"
            raise Refusal(ErrorCode.INVALID_ARGUMENTS, f"{run_id} is a child run, which cannot be forked. {remedy}")
        folder = Path(row["folder"])
        loaded, (source, outputs) = load(folder), _source(ctx, run_id, folder)
        refuse_answers(ctx, loaded, request)
        refuse_skipping(ctx, loaded, from_step_id, source)
        return forks.fork(ctx.home, loaded, from_step_id, from_caller(ctx, request), source, outputs)

    keyed = KeyedRequest.of(idempotency_key, "fork_run", run_id, from_step_id, vars(request))
    return await submit_once(ctx, keyed, partial(control.own, create))


@operation("run")
async def execute_step(
    ctx: Context,
    workflow: WorkflowName,
    step_id: str,
    *,
    run_id: Annotated[str | None, Field(description="The run whose inputs to use; by default the latest.")] = None,
    human_input: Annotated[str | None, Field(description="A test answer, if the step asks a person.")] = None,
    variables: Variables = None,
) -> Run:
    """Try one step against an earlier run's inputs. Its effects are real. It is not listed, scored or notified."""

    def create() -> OwnedRun:
        loaded = ctx.workflow(workflow)
        source, outputs = _trial_source(ctx, loaded, step_id, run_id)
        refuse_skipping(ctx, loaded, step_id, source)
        request = RunRequest(
            human_inputs={} if human_input is None else {step_id: human_input},
            variables=variables or {},
            group_name=None if source else launch.group_names(loaded)[0],
            attended=False,
            kind="trial",
        )
        return forks.fork(ctx.home, loaded, step_id, from_caller(ctx, request), source, outputs)

    return await submit(ctx, await control.own(create))


@operation("run")
async def dry_run_step(
    ctx: Context,
    workflow: WorkflowName,
    step_id: str,
    *,
    run_id: Annotated[str | None, Field(description="The run whose inputs to use; by default the latest.")] = None,
    samples: Annotated[dict[str, str] | None, Field(description="Text for its dependencies, by name.")] = None,
    response: Annotated[str, Field(description="The answer to each of its requests and tool calls.")] = "{}",
) -> DryRun:
    """Try a script or agent step with no effects, even behind an approval. It runs in a copy, with stand-in secrets
    and no network, and the result lists what it would have sent and changed."""
    from turnout.replay.dry_run import dry_run

    loaded = await asyncio.to_thread(ctx.workflow, workflow)
    source, _ = await asyncio.to_thread(_trial_source, ctx, loaded, step_id, run_id)
    return await dry_run(ctx.home, loaded, step_id, source, samples or {}, response)


def _trial_source(
    ctx: Context, workflow: Workflow, step_id: str, run_id: str | None
) -> tuple[RunState, Path] | tuple[None, None]:
    """The state and the outputs of the run whose inputs a step is tried on, if there is one."""
    run_id = run_id or next((run.run_id for run in recent(ctx.home, ctx.workflow_keys(workflow.folder), 1)), None)
    return _source(ctx, _run_that_has(ctx, workflow, step_id, run_id), workflow.folder) if run_id else (None, None)


def _run_that_has(ctx: Context, workflow: Workflow, step_id: str, run_id: str) -> str:
    """For a step inside a batch or a branch, the run's child that executed it. A failed one is preferred."""
    scope = next((name for name, plan in reversed(workflow.plan.scopes.items()) if plan.in_flow(step_id)), None)
    if scope and not ctx.run(run_id)["parent_run_id"]:
        for child in sorted(tables.runs.below(ctx.home.db, run_id), key=lambda row: row["status"] != "failed"):
            if first_event(ctx.home.db, child["id"]).scope == scope:
                return str(child["id"])
    return run_id


def _source(ctx: Context, run_id: str, workflow_folder: Path) -> tuple[RunState, Path]:
    if not TRAITS[ctx.run_of(workflow_folder, run_id)["kind"]].executes_plan:
        raise Refusal(
            ErrorCode.NO_RUN,
            f"{run_id} is a builder chat or a Pulse pass, which runs no steps. Choose a run from: turnout runs",
        )
    state, folder = load_state(ctx.home.db, run_id), run_folder(workflow_folder, run_id)
    if not folder.is_dir():
        raise Refusal(
            ErrorCode.RUN_FOLDER_MISSING, f"{folder} is gone, so its results cannot be reused. Choose another run."
        )
    return state, folder / "execution"
