"""The executor for a `workflow` step: one child run of another workflow, with that one's data, settings and secrets."""

import asyncio
import posixpath
from typing import Any

from turnout.engine.context import StepContext
from turnout.engine.environment.inputs import Input, locate, resolve
from turnout.engine.executors.child_runs.inheritance import as_caller, lineage_fields
from turnout.engine.executors.child_runs.outcomes import failure_of, view_of
from turnout.engine.executors.child_runs.supervisor import run_children
from turnout.engine.run import INPUTS, run_folder
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, suggestion
from turnout.journal import children
from turnout.journal.events import RunCreated
from turnout.journal.lineage import called_id
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.writer import Write
from turnout.workflow.steps import WorkflowStep


async def run_workflow_call(ctx: StepContext[WorkflowStep]) -> None:
    async def start() -> tuple[int, Write]:
        return 1, await asyncio.to_thread(_queue, ctx)

    if await asyncio.to_thread(ctx.runtime.answers_call, ctx):
        return
    [row] = await run_children(ctx, start, 1)
    if row["status"] != "completed":
        raise failure_of([row], "The workflow that it called did not complete")
    await asyncio.to_thread(_collect, ctx, row)


def _queue(ctx: StepContext[WorkflowStep]) -> Write:
    assert ctx.runtime.children
    caller, files = ctx.run.state.created, _inputs(ctx)
    called, admitted = ctx.runtime.children.admit(ctx, files.keys())
    own: dict[str, Any] = {"position": 1, "item_key": called.id, "callers": [*caller.callers, as_caller(ctx)._asdict()]}
    created = RunCreated(**vars(admitted) | lineage_fields(ctx) | own)
    created.idempotency_key = caller.idempotency_key and ctx.idempotency_key
    run_id = called_id(ctx.run.id, ctx.visit.origin)
    for name, file in files.items():
        file.copy_to(run_folder(called.folder, run_id) / INPUTS, name)
    queue = children.creation([(run_id, created)])

    def write(db: Database) -> None:
        tables.revisions.pin(db, called.snapshot)
        queue(db)

    return write


def _inputs(ctx: StepContext[WorkflowStep]) -> dict[str, Input]:
    """The step's dependencies, each under the last part of its name."""
    found = ((name, resolve(ctx.run, name)) for name in ctx.step.context_dependencies)
    return {posixpath.basename(name): file for name, file in found if file}


def _collect(ctx: StepContext[WorkflowStep], row: Row) -> None:
    child = view_of(ctx, row)
    for name in ctx.step.outputs:
        file, original = resolve(child, name), locate(child, name)
        if not (file and original and original.path.is_relative_to(child.outputs)):
            remedy = suggestion(name, child.workflow.plan.writers)
            raise Failure(ErrorCode.MISSING_OUTPUT, f'The workflow that it called wrote no "{name}". {remedy}')
        file.copy_to(ctx.folder, name)
