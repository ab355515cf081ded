"""Adopting a copy of a workflow, or a folder whose move Turnout could not follow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.store import identity


@dataclass
class Adopted:
    """A workflow whose schedules and webhooks may run."""

    folder: str
    history_from: str | None
    """The former folder of the workflow whose history and webhooks it has taken over, if any."""


@operation("decide", for_agents=False)
def adopt_workflow(
    ctx: Context,
    workflow: WorkflowName,
    *,
    former_folder: Annotated[
        str | None, Field(description="The workflow's former folder, if a move lost its history.")
    ] = None,
) -> Adopted:
    """Let a copied workflow's schedules and webhooks run. If its original is gone, it takes over that history."""
    loaded = ctx.workflow(workflow)
    former = Path(ctx.root or "", Path(former_folder).expanduser()).resolve() if former_folder else None
    history_from = identity.adopt(ctx.home.db, loaded, former and ctx.within_root(former))
    return Adopted(str(loaded.folder), history_from)
