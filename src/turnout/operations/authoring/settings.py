"""Edits to the files beside the plan."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.operations.authoring.editing import edit
from turnout.operations.authoring.fields import KeysToRemove, Plain, changes_to
from turnout.workflow.config import StepConfig
from turnout.workflow.edits.documents import Object, assign, at, list_in, merge, objects
from turnout.workflow.edits.draft import Draft
from turnout.workflow.edits.steps import forget, step_of_type
from turnout.workflow.evaluation import EvaluationStep
from turnout.workflow.manifest import Manifest, unwrap_servers
from turnout.workflow.model import InnerPath
from turnout.workflow.snapshot import EVALUATION_PLAN, LEARNINGS, SOUL, STEP_CONFIG, VARIABLES, is_definition
from turnout.workflow.variables import Group, Variable


@edit
def update_workflow_config(
    draft: Draft,
    remove_keys: KeysToRemove = (),
    **changes: Annotated[Any, changes_to(Manifest, without=["schema_version", "schedules"], deep=True)],
) -> None:
    """Change workflow.json. Objects are merged key by key, a list is replaced whole, and null removes a key."""
    if at(changes, "capabilities", "mcp_servers"):
        for document in (draft.manifest, changes):
            if servers := at(document, "capabilities", "mcp_servers"):
                document["capabilities"]["mcp_servers"] = unwrap_servers(servers)
    merge(draft.manifest, dict.fromkeys(remove_keys) | changes)


@edit
def update_step_config(
    draft: Draft, step_id: str, remove_keys: KeysToRemove = (), **changes: Annotated[Any, changes_to(StepConfig)]
) -> None:
    """Change the settings of a step, sub-agent or evaluation step. A list is replaced whole, and null restores the
    default."""
    document, config = draft.document(STEP_CONFIG), draft.configs().get(step_id)
    if config is None:
        draft.step(step_id, evaluation=True)
        config = {}
    assign(config, dict.fromkeys(remove_keys) | changes)
    entry = next((each for each in objects(document.get("steps")) if each.get("id") == step_id), None)
    if entry:
        assign(entry, {"agent_configs": config or None})
        if entry.keys() == {"id"}:
            document["steps"].remove(entry)
    elif config:
        list_in(document, "steps").append({"id": step_id, "agent_configs": config})


@edit
def write_step_script(
    draft: Draft,
    step_id: str,
    code: Annotated[str | None, Field(description="The whole file. Null removes it.")],
    file: Annotated[InnerPath, Field(description="Other files are importable from main.py.")] = "main.py",
) -> None:
    """Write learnings/<step_id>/main.py for a regular or evaluation step. It runs in its output folder, with the
    paths of its dependencies as arguments. Python that does not parse is refused."""
    if "type" in draft.step(step_id, evaluation=True):
        step_of_type(draft, step_id, "regular")
    name = f"{LEARNINGS}/{step_id}/{file}"
    if not is_definition(name):
        raise Refusal(
            ErrorCode.INVALID_ARGUMENTS, f'"{file}" would be ignored: it is hidden, or a cache. Choose another name.'
        )
    if code and file.endswith(".py"):
        _verify_syntax(name, code)
    _write(draft, name, code)


def _verify_syntax(name: str, code: str) -> None:
    try:
        compile(code.encode(), name, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise Refusal(ErrorCode.INVALID_SCRIPT, f"{name}, line {error.lineno or 1}: {error.msg}. Correct it.") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise Refusal(ErrorCode.INVALID_SCRIPT, f"{name} cannot be compiled ({error}). Correct it.") from None


@edit
def write_soul(
    draft: Draft, text: Annotated[str | None, Field(description="The whole file. Null removes it.")]
) -> None:
    """Write soul/soul.md: the workflow's objective and constraints, which every agent and Pulse are given."""
    _write(draft, SOUL, text)


def _write(draft: Draft, name: str, text: str | None) -> None:
    """A file keeps its line endings."""
    if text and "\r\n" in (draft.text(name) or ""):
        text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    draft.write(name, text)


@edit
def update_variables(
    draft: Draft,
    variables: Plain[Sequence[Variable]] = (),
    groups: Plain[Sequence[Group]] = (),
    deleted_variables: Sequence[str] = (),
    deleted_groups: Sequence[str] = (),
) -> None:
    """Add or change variables and groups by name. What is not mentioned stays, and null clears a field or a group's
    value. Each enabled group gets its own run. Never put a secret in a variable."""
    document = draft.document(VARIABLES)
    _revise(document, "variables", "name", variables, deleted_variables)
    _revise(document, "groups", "name", groups, deleted_groups)


@edit
def update_evaluation_plan(
    draft: Draft, steps: Plain[Sequence[EvaluationStep]] = (), deleted_step_ids: Sequence[str] = ()
) -> None:
    """Add or change, by id, the steps that score a completed run. What is not mentioned stays, and null clears a
    field. Each reads TARGET_RUN_PATH and writes {score, max_score, reasoning} to context_output.json."""
    _revise(draft.document(EVALUATION_PLAN), "steps", "id", steps, deleted_step_ids)
    forget(draft, deleted_step_ids)


def _revise(document: Object, key: str, by: str, patches: Sequence[Any], deleted: Sequence[str]) -> None:
    known = {str(entry.get(by)): entry for entry in objects(document.get(key))}
    for name in deleted:
        if name not in known:
            raise Refusal(ErrorCode.INVALID_ARGUMENTS, f'"{key}" has no "{name}" to delete. {suggestion(name, known)}')
        document[key].remove(known.pop(name))
    for patch in patches:
        if (name := str(patch[by])) not in known:
            list_in(document, key).append(known.setdefault(name, {}))
        merge(known[name], patch)
