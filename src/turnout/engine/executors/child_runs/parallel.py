"""The executor for a `parallel` step: one child run for each branch."""

import asyncio

from turnout.engine.context import StepContext
from turnout.engine.environment.approved_files import approvals_for_parent, overlay_approved_outputs, questions_folder
from turnout.engine.environment.inputs import output_folder
from turnout.engine.executors.child_runs.inheritance import inner_child, inner_child_id
from turnout.engine.executors.child_runs.outcomes import failure_of, link_tree, view_of
from turnout.engine.executors.child_runs.supervisor import run_children
from turnout.journal import children
from turnout.journal.children import NewChild
from turnout.journal.events import FileRewritten, FilesApproved
from turnout.store.database import Row
from turnout.store.writer import Write
from turnout.workflow.steps import ParallelStep


async def run_parallel(ctx: StepContext[ParallelStep]) -> None:
    branches = ctx.step.branches

    async def start() -> tuple[int, Write]:
        return len(branches), await asyncio.to_thread(_queue, ctx)

    rows = await run_children(ctx, start, len(branches))
    if unfinished := [row for row in rows if row["status"] != "completed"]:
        raise failure_of(unfinished, f"{len(unfinished)} of {len(rows)} branches did not complete")
    for row in rows:
        for event in await asyncio.to_thread(_collect, ctx, row):
            ctx.journal.record(event)


def _queue(ctx: StepContext[ParallelStep]) -> Write:
    new: list[NewChild] = []
    for position, (branch, scope) in enumerate(zip(ctx.step.branches, ctx.step.scopes, strict=True), 1):
        child = inner_child(ctx, scope)
        child.position, child.item_key = position, branch.id
        child.idempotency_key = child.idempotency_key and f"{ctx.idempotency_key}-{position}"
        new.append((inner_child_id(ctx, position), child))
    return children.creation(new)


def _collect(ctx: StepContext[ParallelStep], row: Row) -> list[FilesApproved | FileRewritten]:
    """Each step of a branch gets a folder within this step's, where later steps and forks find its outputs.

    Returns the events by which what a person approved in the branch also holds for the steps after it.
    """
    child = view_of(ctx, row)
    for step_id in child.workflow.plan.by_id:
        if (folder := output_folder(child, step_id)) and folder.is_dir():
            link_tree(folder, ctx.folder / step_id)
    overlay_approved_outputs(child, ctx.folder)
    for copies in questions_folder(child.folder).glob("*"):
        link_tree(copies, questions_folder(ctx.run.folder) / copies.name)
    return approvals_for_parent(child, ctx.visit.number)
