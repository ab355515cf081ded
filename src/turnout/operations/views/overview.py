"""Workflows in brief, for a person who supervises them."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from turnout import templates
from turnout.errors import Refusal
from turnout.journal.reader import workflow_of
from turnout.operations.authoring.workflows import Listed, list_workflows
from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.operations.views.history import list_questions
from turnout.reports.outline import Outline, outline
from turnout.reports.overview import Glance, Trouble, glance


@dataclass
class Overview:
    workflows: list[Glance]
    """Those that need a person come first."""
    templates: list[str]
    """What create_workflow can start another from."""


@operation("read")
def get_overview(ctx: Context) -> Overview:
    """Every workflow with its troubles, the latest run and Pulse status of each route, its next run and its spend."""
    listed = list_workflows(ctx).workflows
    ids, asking = Counter(each.id for each in listed), {each.workflow for each in list_questions(ctx).questions}
    folders = {each.folder for each in listed}

    def is_found_by_id(each: Listed) -> bool:
        """A name is taken for a folder first, and that may be another workflow's."""
        return ids[each.id] == 1 and os.path.realpath(Path(ctx.root or "", each.id)) not in folders - {each.folder}

    glances = [_glance(ctx, each.folder, each.id, unique=is_found_by_id(each)) for each in listed]
    glances.sort(key=lambda each: (not (each.troubles or each.workflow in asking), each.label.casefold()))
    return Overview(glances, list(templates.names()))


@operation("read")
def get_outline(
    ctx: Context,
    workflow: WorkflowName,
    *,
    run_id: Annotated[str | None, Field(description="As it was when this run was created.")] = None,
) -> Outline:
    """A workflow's step titles, questions, routes, variables and groups: what can be chosen when starting a run."""
    loaded = ctx.workflow(workflow) if run_id is None else workflow_of(ctx.home.db, ctx.run_of(workflow, run_id))
    return outline(loaded, ctx.home.secrets.mask())


def _glance(ctx: Context, folder: str, id: str, *, unique: bool) -> Glance:
    try:
        return glance(ctx.home, ctx.workflow_key(folder), ctx.workflow(folder), id if unique else folder)
    except Refusal as refusal:
        return Glance(folder, id, [Trouble("broken", refusal.message)])
