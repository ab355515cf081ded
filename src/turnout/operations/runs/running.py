"""Starting, answering, resuming and cancelling runs."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from pydantic import Field

from turnout.engine.lifecycle import answers, control, launch
from turnout.engine.lifecycle.answers import Submission
from turnout.engine.lifecycle.child_resume import resume_child
from turnout.engine.lifecycle.given_files import GivenFiles
from turnout.engine.lifecycle.launch import RunRequest
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, quoted
from turnout.journal.answerers import Answerers
from turnout.journal.events import RunCreated
from turnout.journal.inbox import read_state
from turnout.journal.kinds import TRAITS
from turnout.journal.reader import workflow_of
from turnout.journal.state import RunState
from turnout.operations.context import Context, WorkflowName
from turnout.operations.idempotency import IdempotencyKey, KeyedRequest
from turnout.operations.principal import Permission
from turnout.operations.registry import operation
from turnout.operations.runs.approval_guards import from_caller, refuse_answers
from turnout.operations.runs.input_files import InputFiles
from turnout.reports.runs import Run, describe, describe_stored
from turnout.runners.inline import InlineRunner
from turnout.store.database import Row
from turnout.workflow.definition import Workflow
from turnout.workflow.form import GivenValue

RouteSelections = Annotated[dict[str, str] | None, Field(description="From a switch's id to one of its route ids.")]
HumanInputs = Annotated[dict[str, str] | None, Field(description="From a step's id to the answer for its first visit.")]
Variables = Annotated[dict[str, str] | None, Field(description="Values that override the workflow's own.")]
DefaultModel = Annotated[str | None, Field(description="provider:model, for the steps that name none.")]
Unattended = Annotated[bool, Field(description="Never wait for a person: take defaults, or fail.")]


@dataclass
class Runs:
    runs: list[Run]


@operation("run", Permission.OPERATE)
async def run_full_workflow(
    ctx: Context,
    workflow: WorkflowName,
    *,
    route_selections: RouteSelections = None,
    human_inputs: HumanInputs = None,
    variables: Variables = None,
    files: InputFiles = None,
    group_name: str | None = None,
    model: DefaultModel = None,
    unattended: Unattended = False,
    idempotency_key: IdempotencyKey = None,
) -> Run:
    """Run a workflow until it ends or waits for a person. A server returns at once; follow the run with get_run."""
    request = _request(route_selections, human_inputs, variables, files, model, unattended=unattended)

    def create() -> OwnedRun:
        loaded = ctx.workflow(workflow)
        refuse_answers(ctx, loaded, request)
        created = launch.admit(
            ctx.home, loaded, from_caller(ctx, replace(request, group_name=_only_group(loaded, group_name)))
        )
        return launch.create(ctx.home, loaded, created, files=files)

    keyed = KeyedRequest.of(idempotency_key, "run_full_workflow", str(workflow), vars(request), group_name, files)
    return await submit_once(ctx, keyed, partial(control.own, create))


def _request(
    route_selections: RouteSelections,
    human_inputs: HumanInputs,
    variables: Variables,
    files: InputFiles,
    model: DefaultModel,
    *,
    unattended: bool,
) -> RunRequest:
    return RunRequest(
        route_selections or {},
        human_inputs or {},
        variables or {},
        attended=not unattended,
        model=model,
        file_names=list(files or ()),
    )


def _only_group(workflow: Workflow, named: str | None) -> str | None:
    group, *others = launch.group_names(workflow, [named] if named else [])
    if others:
        names = quoted(filter(None, [group, *others]))
        message = f"Each group gets its own run. Set group_name to one of {names}, or use run_groups."
        raise Refusal(ErrorCode.UNKNOWN_GROUP, message)
    return group


@operation("run", Permission.OPERATE)
async def run_groups(
    ctx: Context,
    workflow: WorkflowName,
    *,
    route_selections: RouteSelections = None,
    human_inputs: HumanInputs = None,
    variables: Variables = None,
    files: InputFiles = None,
    group_names: list[str] | None = None,
    model: DefaultModel = None,
    unattended: Unattended = False,
    idempotency_key: IdempotencyKey = None,
) -> Runs:
    """Run a workflow once for each named group, or for each enabled one. Cancelling one run stops those after it."""
    request = _request(route_selections, human_inputs, variables, files, model, unattended=unattended)

    def admit() -> tuple[Workflow, list[RunCreated]]:
        loaded = ctx.workflow(workflow)
        refuse_answers(ctx, loaded, request)
        groups, own = launch.group_names(loaded, group_names or []), from_caller(ctx, request)
        return loaded, [launch.admit(ctx.home, loaded, replace(own, group_name=group)) for group in groups]

    keyed = KeyedRequest.of(idempotency_key, "run_groups", str(workflow), vars(request), group_names, files)
    return Runs(await submit_each(ctx, keyed, *await asyncio.to_thread(admit), files))


@operation("read")
def get_run(
    ctx: Context,
    run_id: str,
    *,
    child_questions: Annotated[
        int | None, Field(ge=0, le=100_000, description="List at most this many of its child runs' questions.")
    ] = None,
) -> Run:
    """A run's status, visits, open questions and scores."""
    row = ctx.run(run_id)
    return describe_stored(ctx.home, row, read_state(ctx.home.db, run_id), child_questions)


@operation("decide", Permission.ANSWER)
async def answer_question(
    ctx: Context,
    question_id: str,
    value: str,
    *,
    note: str | None = None,
    files: Annotated[dict[str, str] | None, Field(description="The new text of editable files, by name.")] = None,
    fields: Annotated[dict[str, GivenValue | None] | None, Field(description="The fields' values, by name.")] = None,
) -> Run:
    """Answer a question with an option's name or number, or with text, and continue its run. For an item of a batch,
    the run that is returned is the batch's."""

    def find() -> tuple[Row, Row]:
        row = ctx.run_of_question(question_id)
        _require_answerer(ctx, row, question_id)
        return row, control.topmost(ctx.home.db, row)

    def outcome() -> Run:
        answers.verify_taken(read_state(ctx.home.db, row["id"]), question_id)
        return get_run(ctx, (top if top["workflow_key"] == row["workflow_key"] else row)["id"])

    row, top = await asyncio.to_thread(find)
    given = Submission(value, note, files or {}, fields or {})
    await answers.post(ctx.home, row, question_id, given, ctx.actor, partial(_verify_can_go_on, ctx, row, top))
    # Deciding on a fix only writes it, and even a server's caller has to learn whether that worked.
    runner = InlineRunner(ctx.home, ctx.runner.execute) if TRAITS[row["kind"]].decides_fix else ctx.runner
    await runner.continue_run(top)
    return await asyncio.to_thread(outcome)


def _require_answerer(ctx: Context, row: Row, question_id: str) -> None:
    if ctx.principal.may(Permission.ADMINISTER):
        return
    answerers = Answerers.of_question(read_state(ctx.home.db, row["id"]), question_id)
    if not ctx.principal.may_answer(answerers):
        raise Refusal(ErrorCode.FORBIDDEN, f"Only {answerers} may answer question {question_id}. Ask one of them.")


def _verify_can_go_on(ctx: Context, row: Row, top: Row, answered: RunState) -> None:
    workflow = workflow_of(ctx.home.db, row)
    control.require_folder(answered, workflow)
    if ctx.runner.executes_here(top) and not ctx.home.owners.is_owned(top["id"]):
        control.check_remaining_prerequisites(workflow.scoped(answered.created.scope), answered)


@operation("run", Permission.OPERATE)
async def resume_run(
    ctx: Context,
    run_id: str,
    *,
    original: Annotated[bool, Field(description="Resume a failed run on the version that it started with.")] = False,
    now: Annotated[bool, Field(description="End the run's wait early.")] = False,
    idempotency_key: IdempotencyKey = None,
) -> Run:
    """Continue a run after a crash or a failure, repeating nothing that finished. A failed run moves to the workflow's
    current definition; a waiting or interrupted one keeps its own."""
    row = await asyncio.to_thread(ctx.run, run_id)
    _refuse_others_work(ctx, row)
    if row["awaited"] or (row["parent_run_id"] and row["status"] == "failed"):
        await ctx.runner.continue_run(await asyncio.to_thread(resume_child, ctx.home, row, original=original, now=now))
        return await asyncio.to_thread(get_run, ctx, run_id)
    keyed = KeyedRequest.of(idempotency_key, "resume_run", run_id, original, now)
    return await submit_once(ctx, keyed, partial(control.resume, ctx.home, run_id, original=original, now=now))


@operation("run", Permission.OPERATE, destructive=True)
async def cancel_run(ctx: Context, run_id: str) -> Run:
    """Stop a run and every process that it started. It cannot be resumed."""
    row = await asyncio.to_thread(ctx.run, run_id)
    if TRAITS[row["kind"]].decides_fix and not ctx.principal.may(Permission.ADMINISTER):
        code = ErrorCode.FORBIDDEN if ctx.principal.is_person else ErrorCode.NEEDS_PERSON
        raise Refusal(code, f"Cancelling {run_id} would turn down one of Pulse's fixes. Ask a person who is an admin.")
    _refuse_others_work(ctx, row)
    top = await asyncio.to_thread(control.topmost, ctx.home.db, row)
    await control.cancel(ctx.home, run_id, ctx.actor)
    if row["awaited"]:
        await ctx.runner.continue_run(top)
    return await asyncio.to_thread(get_run, ctx, run_id)


def _refuse_others_work(ctx: Context, row: Row) -> None:
    """The builder and Pulse edit the workflow, so their runs are not an operator's to steer."""
    if not TRAITS[row["kind"]].executes_plan and not ctx.principal.may(Permission.EDIT):
        raise Refusal(
            ErrorCode.FORBIDDEN, f"Run {row['id']} belongs to the builder or to Pulse. Ask an admin to do this."
        )


async def submit(ctx: Context, run: OwnedRun) -> Run:
    """Hand a run to the caller's runner, and describe it as it is when that returns."""
    await ctx.runner.submit(run)
    if run.state.status == "waiting":  # Its children's questions are not in its own state, and it may have gone on.
        return await asyncio.to_thread(get_run, ctx, run.id)
    return await asyncio.to_thread(describe, run.state, run.workflow.id, run.workflow.folder)


async def submit_once(
    ctx: Context, keyed: KeyedRequest | None, prepare: Callable[[], Awaitable[OwnedRun]], group_name: str = ""
) -> Run:
    """Prepare a run and submit it. If the request's key has already done so, only describe that run."""
    if keyed is None:
        return await submit(ctx, await prepare())
    run_id = await keyed.start_once(ctx.home, prepare, ctx.runner.submit, group_name)
    return await asyncio.to_thread(get_run, ctx, run_id)


async def submit_each(
    ctx: Context,
    keyed: KeyedRequest | None,
    workflow: Workflow,
    admitted: list[RunCreated],
    files: GivenFiles | None = None,
) -> list[Run]:
    """Submit the runs one after another, and stop if one is cancelled."""
    runs = []
    for created in admitted:
        prepare = partial(control.own, partial(launch.create, ctx.home, workflow, created, files=files))
        runs.append(await submit_once(ctx, keyed, prepare, created.group_name or ""))
        if runs[-1].status == "cancelled":
            break
    return runs
