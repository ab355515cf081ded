"""Variants of a workflow, which a comparison runs side by side. They exist only in memory."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.workflow.config import StepConfig
from turnout.workflow.definition import Workflow, parse
from turnout.workflow.model_settings import DESCRIPTION, ModelSettings
from turnout.workflow.parsing import parse_definition
from turnout.workflow.snapshot import EVALUATION_PLAN, LEARNINGS, MANIFEST, STEP_CONFIG, Snapshot

CURRENT = "current"


class Variant(BaseModel, extra="forbid"):
    """One way to run a workflow. Whatever it leaves out stays as it is."""

    name: str | None = Field(None, min_length=1, max_length=200, description="What to call it in the results.")
    model: str | None = Field(None, min_length=1, description="provider:model, or a fallback list with commas.")
    settings: ModelSettings = Field({}, description=f"Added to those agents' model_settings: {DESCRIPTION}")
    steps: list[str] = Field([], description="Give the model and the settings only to these steps.")
    ref: str | None = Field(None, min_length=1, description="Take the plan and its scripts from this git ref.")
    folder: str | None = Field(None, min_length=1, description="Take them from another workflow's folder.")

    @property
    def label(self) -> str:
        settings = (
            f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in self.settings.items()
        )
        return self.name or " ".join(filter(None, [self.folder, self.ref, self.model, *settings])) or CURRENT


def agents_of(workflow: Workflow) -> list[str]:
    """The steps that call a model, evaluation steps included. A coding agent chooses its own."""
    steps = workflow.steps.values()
    return [step.id for step in steps if workflow.is_agent(step) and not workflow.config(step.id).coding_agent]


def with_evaluation_of(source: Workflow, current: Workflow) -> Workflow:
    """`source` in the place of `current`, whose evaluation steps it takes, so that all variants are judged alike."""
    theirs, ours = ({step.id for step in each.evaluation.steps} for each in (source, current))

    def is_evaluation(name: str, step_ids: set[str]) -> bool:
        return name == EVALUATION_PLAN or name.startswith(tuple(f"{LEARNINGS}/{each}/" for each in step_ids))

    files = {name: data for name, data in source.snapshot.files.items() if not is_evaluation(name, theirs | ours)}
    files |= {name: data for name, data in current.snapshot.files.items() if is_evaluation(name, ours)}
    configs = {key: each for key, each in source.config_by_id.items() if key not in theirs | ours}
    configs |= {key: each for key, each in current.config_by_id.items() if key in ours}
    return _with_configs(current, files, configs)


def with_models(workflow: Workflow, variant: Variant, judges: Mapping[str, list[str]]) -> Workflow:
    """The workflow with the variant's model and settings. `judges` has the models that evaluation steps keep."""
    agents = [step_id for step_id in agents_of(workflow) if step_id not in judges]
    for step_id in (step_id for step_id in variant.steps if step_id not in agents):
        problem = f'No agent step "{step_id}" of the plan calls a model.'
        raise Refusal(ErrorCode.UNKNOWN_STEP, f"{problem} {suggestion(step_id, agents)}")
    if (variant.model or variant.settings) and not agents:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, "No step of the plan calls a model. Compare a git ref or a folder.")
    changes: dict[str, dict[str, Any]] = {step_id: {"execution_llm": models} for step_id, models in judges.items()}
    for step_id in variant.steps or agents:
        changes[step_id] = {"model_settings": workflow.config(step_id).model_settings | variant.settings}
        if variant.model:
            changes[step_id]["execution_llm"] = [name.strip() for name in variant.model.split(",")]
    changed = {step_id: workflow.config(step_id).model_copy(update=each) for step_id, each in changes.items()}
    return _with_configs(workflow, workflow.snapshot.files, workflow.config_by_id | changed)


def with_comparison_budget(workflow: Workflow, usd: float) -> Workflow:
    """The workflow with another `budget.comparison_usd`."""
    files = workflow.snapshot.files
    manifest = parse_definition(files.get(MANIFEST, b"{}"), MANIFEST)
    manifest["budget"] = (manifest.get("budget") or {}) | {"comparison_usd": usd}
    return parse(workflow.folder, Snapshot.of({**files, MANIFEST: json.dumps(manifest).encode()}))


def _with_configs(workflow: Workflow, files: Mapping[str, bytes], configs: Mapping[str, StepConfig]) -> Workflow:
    entries = [
        {"id": step_id, "agent_configs": config.model_dump(mode="json", exclude_defaults=True)}
        for step_id, config in configs.items()
    ]
    return parse(workflow.folder, Snapshot.of({**files, STEP_CONFIG: json.dumps({"steps": entries}).encode()}))
