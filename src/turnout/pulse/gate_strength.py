"""How much a step's gate says about its work, and variants of a workflow that put a gate to the test."""

from collections.abc import Collection

from turnout.workflow.definition import Workflow
from turnout.workflow.edits.draft import Draft
from turnout.workflow.snapshot import script_path
from turnout.workflow.steps import Step
from turnout.workflow.validation import ValidationSchema

_EMPTY_SCRIPT = """\
from pathlib import Path
for path in map(Path, {names!r}):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
"""


def needs_content(step: Step | None) -> bool:
    """Whether the gate asks for something in a file. A script that swallows its error passes one that does not."""
    files = [file for file in _gate(step).files if file.must_exist]
    checked = any(file.json_schema or any(check.must_exist for check in file.json_checks) for file in files)
    return checked or bool(step and step.output_format)


def judges_alike(before: Step | None, after: Step | None) -> bool:
    """Whether the step had a gate on its files' content or its database, and still has all of that gate."""
    if not (before and after) or before.output_format != after.output_format:
        return False
    return _checks(before) <= _checks(after) and (needs_content(before) or bool(_gate(before).db))


def tightened(before: Workflow, after: Workflow) -> list[str]:
    """The steps whose gate has every check that it had, and more."""
    steps = after.plan.by_id
    return [name for name, step in before.plan.by_id.items() if name in steps and _checks(step) < _checks(steps[name])]


def with_gates_of(workflow: Workflow, other: Workflow, step_ids: Collection[str]) -> Workflow:
    """The workflow with nothing changed but these steps' gates."""
    draft, source = Draft(workflow.folder, workflow.snapshot), Draft(other.folder, other.snapshot)
    for step_id in step_ids:
        draft.step(step_id)["validation_schema"] = source.step(step_id)["validation_schema"]
    return draft.change().workflow


def with_empty_script(workflow: Workflow, step_id: str) -> Workflow | None:
    """The workflow with a script that only makes empty files. A check that this passes proves nothing."""
    step = workflow.steps.get(step_id)
    if not (step and workflow.is_scripted(step)):
        return None
    names = [*step.outputs, *(file.file_name for file in _gate(step).files)]
    draft = Draft(workflow.folder, workflow.snapshot)
    draft.write(script_path(step_id), _EMPTY_SCRIPT.format(names=names))
    return draft.change().workflow


def _gate(step: Step | None) -> ValidationSchema:
    return (step and step.validation_schema) or ValidationSchema()


def _checks(step: Step) -> set[str]:
    """Each thing that the gate asks, in a form that can be compared."""
    gate = _gate(step)
    checks = {each.model_dump_json() for each in (*gate.db, *gate.tool_calls)}
    for file in gate.files:
        rules = ["exists"] * file.must_exist + [each.model_dump_json() for each in file.json_checks]
        checks |= {f"{file.file_name}: {rule}" for rule in (*rules, *filter(None, [file.json_schema]))}
    return checks
