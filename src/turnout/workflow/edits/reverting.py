"""Undoing a changelog entry."""

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.workflow.definition import FILE_MODELS
from turnout.workflow.edits.changelog import read_entry
from turnout.workflow.edits.differences import undo
from turnout.workflow.edits.draft import Draft
from turnout.workflow.snapshot import is_definition


def revert(draft: Draft, change_id: str) -> None:
    """Undo a changelog entry in the draft, keeping later edits. Refuse if one of them conflicts with it."""
    entry = read_entry(draft.folder, change_id)
    if not entry.revertible:
        message = f"Change {change_id} created the workflow or removed a secret's value. Make a new edit instead."
        raise Refusal(ErrorCode.NOT_REVERTIBLE, message)
    draft.reverts = change_id
    for difference in entry.diff:
        name = difference.file
        if name in FILE_MODELS and difference.path:
            undo(draft.document(name), difference)
        elif name in FILE_MODELS or not is_definition(name) or not isinstance(difference.before, str | None):
            raise Refusal(
                ErrorCode.NOT_REVERTIBLE, f"The entry of change {change_id} is damaged. Make a new edit instead."
            )
        elif draft.text(name) == difference.after:
            draft.write(name, difference.before)
        else:
            raise difference.conflict()
