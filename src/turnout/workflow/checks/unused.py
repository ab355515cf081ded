"""Findings about what is written in the files and has no effect."""

from collections.abc import Iterator
from difflib import get_close_matches

from turnout.workflow.checks.finding import Finding, warning
from turnout.workflow.config import ConfiguredStep
from turnout.workflow.definition import Workflow
from turnout.workflow.evaluation import EvaluationStep
from turnout.workflow.model import FileModel
from turnout.workflow.snapshot import EVALUATION_PLAN, MANIFEST, PLAN, STEP_CONFIG, VARIABLES
from turnout.workflow.steps import BaseStep, Switch

_CONTAINERS = (FileModel, list, dict)
SHARED_LETTERS = 4


def unused_settings(workflow: Workflow) -> Iterator[Finding]:
    """Warn about unknown keys, settings for a step that does not exist, and a choice that no switch reads."""
    yield from _unknown_fields(workflow.manifest, MANIFEST)
    yield from _unknown_fields(workflow.plan, PLAN)
    yield from _unknown_fields(workflow.configs, STEP_CONFIG)
    yield from _unknown_fields(workflow.variables, VARIABLES)
    yield from _unknown_fields(workflow.evaluation, EVALUATION_PLAN)
    for entry in workflow.configs.steps:
        if entry.id not in workflow.steps:
            problem = "is not in the plan, so its settings do nothing. Correct the id, or remove the entry."
            yield warning("unused-config", entry.id, problem, STEP_CONFIG)
    yield from _unread_choices(workflow)


def _unread_choices(workflow: Workflow) -> Iterator[Finding]:
    """A switch reads a dependency only if it is called route_selection.json, whatever is in the file."""
    plan = workflow.plan
    for step in plan.walk():
        if not isinstance(step, Switch) or step.asks_person or step.selection_files:
            continue
        for name in step.context_dependencies:
            schemas = (plan.by_id[writer].output_format or {} for writer in plan.writers.get(name, ()))
            if any("select_route" in schema.get("properties", ()) for schema in schemas):
                problem = (
                    f'depends on "{name}", but does not read its "select_route". Add "route_source_file": "{name}".'
                )
                yield warning("unread-choice", step.id, problem)


def _unknown_fields(value: object, file: str, place: str = "", step_id: str | None = None) -> Iterator[Finding]:
    """This recurses only as deep as a file nests, which reading has limited."""
    parts: list[tuple[str, object]] = []
    if isinstance(value, FileModel):
        step_id = value.id if isinstance(value, BaseStep | ConfiguredStep | EvaluationStep) else step_id
        for key in (key for key in value.model_extra or () if key != "$schema"):
            where = (place.lstrip(".") or "the top level") + (f' (in "{step_id}")' if step_id else "")
            message = f'{file}: {where} has the key "{key}", which Turnout keeps but ignores. {_remedy(value, key)}'
            yield Finding("unknown-field", "warning", step_id, message)
        parts = [(f".{key}", part) for key, part in vars(value).items() if key in value.model_fields_set]
    elif isinstance(value, list):
        parts = [(f"[{index}]", part) for index, part in enumerate(value)]
    elif isinstance(value, dict):
        parts = [(f".{key}", part) for key, part in value.items()]
    for suffix, part in parts:
        if not isinstance(part, str) and isinstance(part, _CONTAINERS):
            yield from _unknown_fields(part, file, place + suffix, step_id)


def _remedy(model: FileModel, key: str) -> str:
    """Suggest an unset field that starts like the key, such as "on_failure_step_id" for "on_failure"."""
    fields = type(model).model_fields
    unset = [field.alias or name for name, field in fields.items() if name not in model.model_fields_set]
    alike = [name for name in unset if name[:SHARED_LETTERS] == key[:SHARED_LETTERS]]
    meant = get_close_matches(key[:80], alike, n=1, cutoff=0)
    return f'Did you mean "{meant[0]}"?' if meant else "Correct or remove it."
