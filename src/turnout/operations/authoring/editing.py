"""The `@edit` decorator, which turns a function that changes a draft into an operation; `apply_edits` and undo."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.operations.authoring.checking import check_with_calls, findings_of
from turnout.operations.context import Context, WorkflowName
from turnout.operations.principal import Permission
from turnout.operations.registry import all_operations, checked, find, operation
from turnout.scheduling import cursors
from turnout.signatures import fields
from turnout.store.workflows import key_of
from turnout.workflow.checks import Finding
from turnout.workflow.definition import Workflow
from turnout.workflow.edits.changelog import ChangelogEntry
from turnout.workflow.edits.differences import Difference
from turnout.workflow.edits.draft import Change, Draft
from turnout.workflow.edits.preview import FlowChange, flow_change
from turnout.workflow.edits.reverting import revert
from turnout.workflow.edits.saving import Author, NeedsPerson, editing
from turnout.workflow.edits.widening import Widening
from turnout.workflow.graph import graph_of

E = TypeVar("E", bound=Callable[..., None])
R = TypeVar("R")

MAX_EDITS = 1000

Reason = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000), Field(description="Why, for the log.")
]
Revision = Annotated[str | None, Field(description="Refuse the edit unless the workflow is still at this revision.")]
DryRunFlag = Annotated[bool, Field(description="Write nothing, and return a preview of what the edit would do.")]

_edits: dict[str, Callable[..., None]] = {}


@dataclass
class EditPreview:
    """What a dry run found that the edit would do."""

    base_revision: str
    """Give this as expected_revision to make exactly the edit that was previewed."""
    diff: list[Difference]
    flow: FlowChange | None
    """Null if the workflow does not load, before the edit or after it."""
    needs_approval: list[str]
    """What a person would have to approve. Empty when a person makes the edit."""


@dataclass
class Edited:
    """The result of an edit. After a dry run it describes the workflow as it would be."""

    change_id: str | None
    """Null after a dry run, and if the workflow already was as asked."""
    revision: str
    findings: list[Finding]
    notes: list[str]
    """Consequences that the caller did not spell out, such as a step that now leads elsewhere."""
    preview: EditPreview | None = field(default=None, kw_only=True)
    """Set only by a dry run."""


def edit(function: E) -> E:
    """Offer `function(draft, **arguments)` as an operation, and inside `apply_edits`."""

    def run(
        ctx: Context,
        workflow: WorkflowName,
        reason: Reason,
        expected_revision: Revision = None,
        dry_run: DryRunFlag = False,
        **arguments: Annotated[Any, lambda: fields(function)],
    ) -> Edited:
        folder = ctx.folder(workflow)
        if dry_run:
            with editing(folder, expected_revision) as draft:
                function(draft, **arguments)
            return _previewed(ctx, draft.change(), reason)

        def attempt(author: Author, approved: list[Widening]) -> tuple[Change, ChangelogEntry | None]:
            with editing(folder, expected_revision) as draft:
                function(draft, **deepcopy(arguments))
                change = draft.change()
                return change, author.write(change, reason, approved)

        return edited(ctx, *with_approval(ctx, attempt))

    run.__name__, run.__doc__ = function.__name__, function.__doc__
    _edits[function.__name__] = function
    operation("edit", destructive=not function.__name__.startswith(("add_", "create_")))(run)
    return function


def edit_function(name: str) -> Callable[..., None]:
    """The function behind an edit operation, for changing a draft that is not to be written."""
    return _edits[find(name).name]


def with_approval(ctx: Context, attempt: Callable[[Author, list[Widening]], R]) -> R:
    """Try a write, asking a person about its widenings and trying again until it succeeds or they refuse.

    They are asked between attempts, so no lock is held meanwhile, and an approval covers only what they saw.
    """
    author = _author(ctx)
    approved: list[Widening] = []
    while True:
        try:
            return attempt(author, approved)
        except NeedsPerson as refusal:
            if not (ctx.approve and ctx.approve(refusal.widenings)):
                raise
            approved += refusal.widenings


def _author(ctx: Context) -> Author:
    return Author(
        ctx.actor,
        ctx.home.secrets.mask(),
        person=ctx.principal.is_person,
        may_run=ctx.principal.may(Permission.OPERATE),
        confined=ctx.principal.is_confined,
    )


def _previewed(ctx: Context, change: Change, reason: str) -> Edited:
    author = _author(ctx)
    author.verify(change, reason)
    before, after = change.original, change.outcome
    flow = None
    if isinstance(before, Workflow) and isinstance(after, Workflow):
        flow = flow_change(graph_of(before), graph_of(after))
    preview = EditPreview(
        base_revision=change.before.revision,
        diff=[replace(each, before=author.mask(each.before)) for each in change.diff],
        flow=flow,
        needs_approval=[author.mask(str(each)) for each in author.approvals_needed(change)],
    )
    # `findings_of` would register the workflow under an id that it may never get.
    findings = check_with_calls(ctx, after) if isinstance(after, Workflow) else findings_of(ctx, after)
    return Edited(None, change.after.revision, findings, change.notes, preview=preview)


def edited(ctx: Context, change: Change, entry: ChangelogEntry | None) -> Edited:
    """Bring the schedules into line with a change that has been written, and describe it."""
    if isinstance(change.outcome, Workflow) and (key := key_of(ctx.home.db, change.folder)):
        cursors.sync(ctx.home.db, key, change.outcome.manifest)
    return Edited(
        entry.change_id if entry else None, change.after.revision, findings_of(ctx, change.outcome), change.notes
    )


class Edit(BaseModel):
    """One edit operation with its arguments."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    operation: str = Field(description="Any edit of an existing workflow but apply_edits.")
    arguments: dict[str, Any] = Field(
        {}, description="Its own, without workflow, reason, expected_revision and dry_run."
    )


@edit
def apply_edits(draft: Draft, edits: Annotated[list[Edit], Field(min_length=1, max_length=MAX_EDITS)]) -> None:
    """Make several edits, in order, as one change: all or nothing. Only the result must load, so steps may name
    others that a later edit adds."""
    known = [name for name in all_operations() if name in _edits and name != "apply_edits"]
    for index, each in enumerate(edits):
        try:
            if each.operation not in known:
                problem = (
                    f'"{each.operation}" is not an edit that apply_edits can make. {suggestion(each.operation, known)}'
                )
                raise Refusal(ErrorCode.UNKNOWN_OPERATION, problem)
            function = _edits[each.operation]
            function(draft, **checked(function, each.arguments))
        except Refusal as refusal:
            raise refusal.prefixed(f"edits[{index}]:") from None


@edit
def revert_change(draft: Draft, change_id: str) -> None:
    """Undo one changelog entry, as a new change. Later edits stay; it is refused if they changed the same values."""
    revert(draft, change_id)
