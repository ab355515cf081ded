"""Resuming child runs without their parent, such as the failed items of a batch that has otherwise ended."""

from pathlib import Path

from turnout.engine.lifecycle.control import topmost
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal import children, inbox
from turnout.journal.reader import first_event, run_row
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.workflow.definition import load
from turnout.workflow.steps import ForEachStep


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


def retry_children(home: Home, child: Row) -> tuple[list[Row], int]:
    """Queue this child and its siblings again, as far as they have failed, on the current definition. This blocks.

    Returns those that were queued, and how many may run at once. One whose key another run has taken stays failed.
    """
    db, visit = home.db, (child["parent_run_id"], child["parent_visit"])
    workflow = load(Path(child["folder"]))
    step = workflow.plan.by_id.get(first_event(db, child["id"]).scope or "")
    with db.transaction(child["workflow_key"]):
        failed = tables.runs.children(db, *visit, status="failed")
        limit = step.max_concurrent if isinstance(step, ForEachStep) else len(failed)
        tables.revisions.pin(db, workflow.snapshot)
        tables.runs.limit_retries(db, *visit, limit)
        return [each for each in failed if children.retry(db, each, workflow.snapshot.revision)], limit
