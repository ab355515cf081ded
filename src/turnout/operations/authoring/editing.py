"""`@edit`, which makes an operation of a function that changes a draft, and the edits that are made of others."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.operations.authoring.checking import findings_of
from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import all_operations, checked, find, operation
from turnout.scheduling import cursors
from turnout.signatures import fields
from turnout.store.workflows import key_of
from turnout.workflow.checks import Finding
from turnout.workflow.definition import Workflow
from turnout.workflow.edits.changelog import ChangelogEntry
from turnout.workflow.edits.draft import Change, Draft
from turnout.workflow.edits.reverting import revert
from turnout.workflow.edits.saving import Author, NeedsPerson, editing
from turnout.workflow.edits.widening import Widening

E = TypeVar("E", bound=Callable[..., None])
R = TypeVar("R")

MAX_EDITS = 1000

Reason = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000), Field(description="Why, for the log.")
]
Revision = Annotated[str | None, Field(description="Refuse the edit unless the workflow is still at this revision.")]

_edits: dict[str, Callable[..., None]] = {}


@dataclass
class Edited:
    change_id: str | None
    """Null if the workflow already was as asked."""
    revision: str
    findings: list[Finding]
    notes: list[str]
    """Consequences that were not asked for in so many words."""


def edit(function: E) -> E:
    """Offer `function(draft, **arguments)` as an operation, and inside `apply_edits`."""

    def run(
        ctx: Context,
        workflow: WorkflowName,
        reason: Reason,
        expected_revision: Revision = None,
        **arguments: Annotated[Any, lambda: fields(function)],
    ) -> Edited:
        folder = ctx.folder(workflow)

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
    """A person is asked between attempts, so no lock waits on them, and an approval covers only what they saw."""
    author = Author(ctx.actor, ctx.home.secrets.mask(), person=ctx.person, may_run=ctx.may_run)
    approved: list[Widening] = []
    while True:
        try:
            return attempt(author, approved)
        except NeedsPerson as refusal:
            if not (ctx.approve and ctx.approve(refusal.widenings)):
                raise
            approved += refusal.widenings


def edited(ctx: Context, change: Change, entry: ChangelogEntry | None) -> Edited:
    if isinstance(change.outcome, Workflow) and (key := key_of(ctx.home.db, change.folder)):
        cursors.follow(ctx.home.db, key, change.outcome.manifest)
    return Edited(
        entry.change_id if entry else None, change.after.revision, findings_of(ctx, change.outcome), change.notes
    )


class Edit(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    operation: str = Field(description="Any edit of an existing workflow but apply_edits.")
    arguments: dict[str, Any] = Field({}, description="Its own, without workflow, reason and expected_revision.")


@edit
def apply_edits(draft: Draft, edits: Annotated[list[Edit], Field(min_length=1, max_length=MAX_EDITS)]) -> None:
    """Make several edits, in order, as one change: all or nothing. Only the result must load, so steps may name
    others that a later edit adds."""
    known = [name for name in all_operations() if name in _edits and name != "apply_edits"]
    for index, each in enumerate(edits):
        try:
            if each.operation not in known:
                problem = f'"{each.operation}" is no edit that can be used here. {suggestion(each.operation, known)}'
                raise Refusal(ErrorCode.UNKNOWN_OPERATION, problem)
            function = _edits[each.operation]
            function(draft, **checked(function, each.arguments))
        except Refusal as refusal:
            raise Refusal(refusal.code, f"edits[{index}]: {refusal.message}") from None


@edit
def revert_change(draft: Draft, change_id: str) -> None:
    """Undo one changelog entry, as a new change. Later edits stay; it is refused if they changed the same values."""
    revert(draft, change_id)
