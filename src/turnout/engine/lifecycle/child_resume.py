"""Resuming one child run by itself, such as a failed item of a batch that has otherwise ended."""

from pathlib import Path

from turnout.engine.lifecycle.control import topmost
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal import children, inbox
from turnout.journal.reader import run_row
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.workflow.definition import load


def resume_child(home: Home, child: Row, *, original: bool, now: bool) -> Row:
    """Queue the child, and return the row of the run that has to go on for it to. This blocks."""
    db, top = home.db, topmost(home.db, child)
    snapshot = None if original or child["status"] != "failed" else load(Path(child["folder"])).snapshot
    with db.transaction(child["workflow_key"]):
        if (status := run_row(db, child["id"])["status"]) in ("completed", "cancelled"):
            raise Refusal(ErrorCode.RUN_FINISHED, f"Run {child['id']} is {status}.")
        if status == "failed":
            if snapshot:
                tables.revisions.pin(db, snapshot)
            if not children.retry(db, child, snapshot.revision if snapshot else None):
                message = f'Another run has taken or finished "{child["item_key"]}" since, so it is not tried again.'
                raise Refusal(ErrorCode.KEY_TAKEN, message)
        elif now:
            inbox.post_wake(db, child["id"])
    return top
