"""Finding, reading and starting workflows."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from pydantic import Field, TypeAdapter
from pydantic_core import to_jsonable_python

from turnout import templates
from turnout.errors import Refusal, quoted
from turnout.operations.authoring.editing import Edited, Reason, edited, with_approval
from turnout.operations.context import Context, WorkflowName
from turnout.operations.idempotency import IdempotencyKey, KeyedRequest
from turnout.operations.registry import operation
from turnout.store.discovery import discover
from turnout.store.locks import exclusive
from turnout.store.workflows import folders, register
from turnout.workflow.definition import load
from turnout.workflow.edits.changelog import ChangelogEntry, change_ids, read_entry, reverted_changes
from turnout.workflow.edits.draft import Draft
from turnout.workflow.edits.saving import creation
from turnout.workflow.parsing import text_of
from turnout.workflow.snapshot import EMPTY_PLAN, EVALUATION_PLAN, PLAN, SOUL, STEP_CONFIG, VARIABLES, Snapshot


@dataclass
class PlanFile:
    """The contents of planning/plan.json, with secrets masked."""

    plan: dict[str, Any]
    revision: str


@operation("read")
def get_plan(ctx: Context, workflow: WorkflowName) -> PlanFile:
    """planning/plan.json as it is written, and the revision to give an edit as expected_revision."""
    draft = _draft(ctx, workflow)
    return PlanFile(ctx.home.secrets.mask()(draft.plan), draft.base.revision)


@dataclass
class WorkflowFiles:
    """The files that define a workflow, other than its plan."""

    folder: str
    revision: str
    config: dict[str, Any]
    step_config: dict[str, Any]
    variables: dict[str, Any]
    evaluation_plan: dict[str, Any]
    soul: str
    scripts: dict[str, list[str]]
    """The names of each step's code files."""
    code: dict[str, str]
    """The text of those of the step that was asked for."""


@operation("read")
def get_workflow(ctx: Context, workflow: WorkflowName, step_id: str | None = None) -> WorkflowFiles:
    """Everything beside the plan that defines a workflow: config (with schedules), step settings, variables,
    evaluation plan, soul and the names of scripts. With step_id, that step's code too."""
    draft, mask = _draft(ctx, workflow), ctx.home.secrets.mask()
    snapshot = draft.base
    if step_id and step_id not in snapshot.code:
        draft.step(step_id, evaluation=True)
    return WorkflowFiles(
        folder=str(draft.folder),
        revision=snapshot.revision,
        config=mask(draft.manifest),
        step_config=mask(draft.document(STEP_CONFIG)),
        variables=mask(draft.document(VARIABLES)),
        evaluation_plan=mask(draft.document(EVALUATION_PLAN)),
        soul=mask(text_of(snapshot.files.get(SOUL, b""), "backslashreplace")),
        scripts={owner: sorted(files) for owner, files in sorted(snapshot.code.items())},
        code={
            name: mask(text_of(data, "backslashreplace")) for name, data in snapshot.code.get(step_id or "", {}).items()
        },
    )


def _draft(ctx: Context, workflow: WorkflowName) -> Draft:
    folder = ctx.folder(workflow)
    return Draft(folder, Snapshot.read(folder))


@dataclass
class Changelog:
    """A page of a workflow's changelog."""

    entries: list[ChangelogEntry]
    earlier: int
    """How many entries come before these."""
    reverted_by: dict[str, str]
    """From the id of each change that has been reverted to the id of the change that reverted it."""
    unreadable: dict[str, str]
    """From the id of each damaged entry among these to what is wrong with it."""


@operation("read")
def get_changelog(
    ctx: Context,
    workflow: WorkflowName,
    limit: Annotated[int, Field(ge=1, le=1000)] = 100,
    before_change_id: str | None = None,
) -> Changelog:
    """The latest changes, oldest first, each with its actor, reason and diff. Hand edits are not in it."""
    folder = ctx.folder(workflow)
    all_ids = change_ids(folder)
    ids = [each for each in all_ids if not before_change_id or each < before_change_id]
    earlier = len(ids[:-limit])
    changelog = Changelog([], earlier, reverted_changes(folder, all_ids[earlier:]), {})
    for change_id in ids[earlier:]:
        try:
            changelog.entries.append(read_entry(folder, change_id))
        except Refusal as refusal:
            changelog.unreadable[change_id] = refusal.message
    return changelog


@dataclass
class Listed:
    """One workflow in a list of workflows."""

    id: str
    folder: str
    label: str | None = None
    error: dict[str, str] | None = None
    """The code and message of what stops it from loading."""


@dataclass
class Workflows:
    """The workflows that the caller can reach."""

    workflows: list[Listed]


@operation("read")
def list_workflows(ctx: Context) -> Workflows:
    """The workflows that can be reached from here. One that does not load is listed with its error."""
    seen = [folder for folder in folders(ctx.home.db) if (folder / PLAN).is_file()]
    found = filter(ctx.reaches, {*seen, *(discover(ctx.root) if ctx.root else ())})
    return Workflows([_listed(ctx, folder) for folder in sorted(found)])


def _listed(ctx: Context, folder: Path) -> Listed:
    try:
        workflow = load(folder)
    except Refusal as refusal:
        return Listed(folder.name, str(folder), error={"code": refusal.code, "message": refusal.message})
    register(ctx.home.db, workflow)
    return Listed(workflow.id, str(folder), workflow.manifest.label)


@dataclass
class Created(Edited):
    """The result of creating a workflow."""

    folder: str


@operation("edit")
def create_workflow(
    ctx: Context,
    workflow: Annotated[str | Path, Field(description="The folder to create.")],
    reason: Reason,
    template: Annotated[str | None, Field(description=f"One of {quoted(templates.names())}.")] = None,
    idempotency_key: IdempotencyKey = None,
) -> Created:
    """Start a workflow with an empty plan, or from a template. No existing file is overwritten."""
    folder = ctx.new_folder(workflow)
    if not (request := KeyedRequest.of(idempotency_key, "create_workflow", folder, template)):
        return _create(ctx, folder, reason, template)
    with exclusive(Path(ctx.home.lock_path("create-workflow"))):
        if earlier := request.earlier_result(ctx.home.db):
            return TypeAdapter(Created).validate_python(earlier)
        created = _create(ctx, folder, reason, template)
        request.save_result(ctx.home.db, to_jsonable_python(created))
        return created


def _create(ctx: Context, folder: Path, reason: str, template: str | None) -> Created:
    change = creation(folder, _template_files(template) if template else {PLAN: EMPTY_PLAN})
    entry = with_approval(ctx, lambda author, approved: author.write(change, reason, approved))
    return Created(**vars(edited(ctx, change, entry)), folder=str(folder))


def _template_files(name: str) -> dict[str, bytes]:
    with TemporaryDirectory() as scratch:
        templates.copy(name, root := Path(scratch))
        return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}
