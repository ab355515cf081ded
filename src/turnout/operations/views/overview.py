"""Operations that summarize workflows, for a person who supervises them."""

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
from turnout.operations.views.route_reports import current_activity
from turnout.reports.outline import Outline, outline
from turnout.reports.overview import Alert, WorkflowSummary, summarize_workflow
from turnout.store import tables


@dataclass
class Overview:
    """Every workflow that the caller can reach."""

    workflows: list[WorkflowSummary]
    """Those that need a person come first."""
    templates: list[str]
    """The templates that create_workflow accepts."""


@operation("read")
def get_overview(ctx: Context) -> Overview:
    """Every workflow with its problems, the latest run and Pulse status of each route, its next run and its spend."""
    listed = list_workflows(ctx).workflows
    ids = Counter(each.id for each in listed)
    asking = {row["workflow"] for row in tables.questions.open_counts(ctx.home.db)}
    folders = {each.folder for each in listed}

    def is_found_by_id(each: Listed) -> bool:
        """Whether the id is unique. Names are tried as folders first, so it must not be another workflow's folder."""
        return ids[each.id] == 1 and os.path.realpath(Path(ctx.root or "", each.id)) not in folders - {each.folder}

    summaries = [_summary(ctx, each.folder, each.id, unique=is_found_by_id(each)) for each in listed]
    summaries.sort(key=lambda each: (not (each.troubles or each.workflow in asking), each.label.casefold()))
    return Overview(summaries, list(templates.names()))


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


def _summary(ctx: Context, folder: str, id: str, *, unique: bool) -> WorkflowSummary:
    try:
        key, workflow = ctx.workflow_key(folder), ctx.workflow(folder)
        activity = current_activity(ctx.home, key, workflow)
        return summarize_workflow(ctx.home, key, workflow, id if unique else folder, activity)
    except Refusal as refusal:
        return WorkflowSummary(folder, id, [Alert("broken", refusal.message)])
