"""What a parent takes from its children once they have ended: their failures and their files."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from turnout.engine.context import StepContext
from turnout.engine.run import RunView
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, FailureDetails, error_summary
from turnout.journal.reader import load_state, workflow_of
from turnout.sandbox.files import remove_tree
from turnout.store.database import Row
from turnout.workflow.steps import Step

SHOWN_FAILURES = 5


def failure_of(failed: Sequence[Row], lead: str) -> Failure:
    """The step's failure, with the reasons of its first few children."""
    reasons = [f"- {row['item_key']}: {_reason(row)} (run {row['id']})" for row in failed[:SHOWN_FAILURES]]
    more = [f"- and {len(failed) - SHOWN_FAILURES} more"] if len(failed) > SHOWN_FAILURES else []
    # A spent budget stays that, so that no `retry` on the way up tries it again.
    codes = {row["error_code"] for row in failed}
    code = ErrorCode.BUDGET_EXCEEDED if ErrorCode.BUDGET_EXCEEDED in codes else ErrorCode.CHILD_FAILED
    details = FailureDetails(stopped_by_person=any(map(_was_stopped_by_person, failed)))
    return Failure(code, "\n".join([f"{lead}:", *reasons, *more]), details)


def _was_stopped_by_person(child: Row) -> bool:
    details = FailureDetails.from_stored(json.loads(child["error_details"] or "null"))
    return child["status"] == "cancelled" or details.stopped_by_person


def view_of(ctx: StepContext[Step], child: Row) -> RunView:
    """A child that has ended, for finding its outputs. This blocks."""
    db = ctx.run.home.db
    return RunView(workflow_of(db, child), load_state(db, child["id"]))


def link_tree(source: Path, target: Path) -> None:
    """Give the files of `source` a second name, in place of whatever an earlier try left at `target`."""
    remove_tree(target)
    shutil.copytree(source, target, symlinks=True, copy_function=os.link)


def _reason(row: Row) -> str:
    return error_summary(row["error_message"]) if row["error_message"] else f"It was {row['status']}."
