"""A plan and its steps as the console shows them: as they are now, or as a run has them."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.journal.reader import workflow_of
from turnout.operations.authoring.checking import findings_of
from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.workflow.canvas import Diagram, StepCard, card, diagram
from turnout.workflow.checks import Finding
from turnout.workflow.config import StepConfig
from turnout.workflow.definition import Workflow
from turnout.workflow.parsing import text_of
from turnout.workflow.snapshot import script_path

MAX_DRAWN_STEPS = 2000

PinnedBy = Annotated[str | None, Field(description="In place of workflow: the revision that this run is pinned to.")]


@dataclass
class Canvas:
    """One revision of a plan, laid out for the console to draw."""

    revision: str
    steps: list[StepCard]
    """Those of the flow, sub-agents and orphans."""
    diagram: Diagram
    findings: list[Finding]
    """Empty for a run."""


@dataclass
class StepDetails:
    """A step's fields, settings and script."""

    revision: str
    definition: dict[str, Any]
    config: dict[str, Any]
    script: str | None
    defaults: dict[str, Any]
    """The value of each field and setting that has a simple one while it is unset."""


@operation("read", for_agents=False)
def get_canvas(ctx: Context, workflow: WorkflowName | None = None, *, run_id: PinnedBy = None) -> Canvas:
    """A plan laid out for drawing: positions, lines, lanes, findings and each route's path."""
    loaded, mask = _revision(ctx, workflow, run_id), ctx.home.secrets.mask()
    if (count := len(loaded.plan.by_id)) > MAX_DRAWN_STEPS:
        problem = f"This plan has {count:,} steps, and the canvas draws up to {MAX_DRAWN_STEPS:,}."
        raise Refusal(ErrorCode.TOO_LARGE, f"{problem} See it with: turnout graph")
    cards = [card(loaded, step, mask) for step in loaded.plan.walk()]
    return Canvas(loaded.snapshot.revision, cards, diagram(loaded), [] if run_id else findings_of(ctx, loaded))


@operation("read")
def get_step(
    ctx: Context, workflow: WorkflowName | None = None, *, step_id: str, run_id: PinnedBy = None
) -> StepDetails:
    """One step's fields, settings and main.py. What the files leave unset is left out."""
    loaded, mask = _revision(ctx, workflow, run_id), ctx.home.secrets.mask()
    if step_id not in loaded.plan.by_id:
        raise Refusal(
            ErrorCode.UNKNOWN_STEP, f'The plan has no step "{step_id}". {suggestion(step_id, loaded.plan.by_id)}'
        )
    script = loaded.snapshot.files.get(script_path(step_id))
    return StepDetails(
        revision=loaded.snapshot.revision,
        definition=mask(loaded.plan.by_id[step_id].model_dump(mode="json", exclude_unset=True)),
        config=mask(loaded.config(step_id).model_dump(mode="json", exclude_unset=True)),
        script=None if script is None else mask(text_of(script, "replace")),
        defaults=_defaults(type(loaded.plan.by_id[step_id])) | _defaults(StepConfig),
    )


def _defaults(model: type[BaseModel]) -> dict[str, Any]:
    defaults = {name: field.default for name, field in model.model_fields.items()}
    return {name: value for name, value in defaults.items() if isinstance(value, str | int | float)}


def _revision(ctx: Context, workflow: WorkflowName | None, run_id: str | None) -> Workflow:
    if workflow is not None and run_id is None:
        return ctx.workflow(workflow)
    if run_id is None or workflow is not None:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, "Give either workflow or run_id.")
    return workflow_of(ctx.home.db, ctx.run(run_id))
