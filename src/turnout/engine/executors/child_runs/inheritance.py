"""What a child run takes from its parent."""

import os
from typing import Any

from turnout.engine.context import StepContext
from turnout.engine.environment.approved_files import inherited_copies
from turnout.engine.environment.inputs import locate, resolve
from turnout.journal.branches import current_branches
from turnout.journal.events import RunCreated
from turnout.journal.lineage import CallingRun, inner_id, plan_run_id
from turnout.workflow.steps import Step


def lineage_fields(ctx: StepContext[Step]) -> dict[str, Any]:
    """The fields of `RunCreated` that place a child under this visit."""
    run, created = ctx.run, ctx.run.state.created
    return {
        "kind": "child",
        "ancestors": [*created.ancestors, run.id],
        "root_kind": created.root_kind or created.kind,
        "parent_visit": ctx.visit.origin,
        "attended": created.attended,
        "root_schedule_id": created.started_by,
        "callers": created.callers,
    }


def inner_child(ctx: StepContext[Step], scope: str) -> RunCreated:
    """The first event of a child that executes one of the step's own lists of steps, as yet without its position."""
    run, state = ctx.run, ctx.run.state
    own: dict[str, Any] = {
        "scope": scope,
        "revision": state.revision,
        "variables": dict(state.variables),
        "tag": list(state.tag) if state.tag else None,
        "branches": current_branches(state, run.workflow),
        "inherited": _inherited_files(ctx, scope),
        "approved_copies": inherited_copies(run) or None,
        "once_per_key": False,
        "schedule_id": None,
        "source_run_id": None,
    }
    return RunCreated(**vars(state.created) | lineage_fields(ctx) | own)


def inner_child_id(ctx: StepContext[Step], position: int) -> str:
    return inner_id(ctx.run.id, ctx.visit.origin, position)


def as_caller(ctx: StepContext[Step]) -> CallingRun:
    state, budget = ctx.run.state, ctx.run.workflow.manifest.budget
    return CallingRun(
        run_id=plan_run_id(ctx.run.id),
        workflow_key=state.created.workflow_key,
        step_id=ctx.step.id,
        tag=list(state.tag) if state.tag else None,
        branches=current_branches(state, ctx.run.workflow),
        budget_settings=[name for name in ("run_usd", "day_usd") if getattr(budget, name) is not None],
    )


def _inherited_files(ctx: StepContext[Step], scope: str) -> dict[str, str]:
    """Where the parent has each file that the inner steps name, so that a child need not load its parent's journal."""
    workflow = ctx.run.workflow
    names = workflow.scoped(scope).plan.files_named
    own = (name for name in names if (file := locate(ctx.run, name)) and file.root != workflow.folder)
    found = {name: file for name in own if (file := resolve(ctx.run, name))}
    return {name: os.path.relpath(file.path, workflow.folder) for name, file in found.items()}
