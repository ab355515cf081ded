"""The messages that get a stopped run going again: an early end to its wait, a retry, and news of its budget."""

import json
from functools import partial

from turnout.engine.lifecycle.revision import child_on_current_definition
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal import inbox
from turnout.journal.events import RunQueued, WaitEnded
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.tables.inbox import CHECK_BUDGET, RETRY, WAKE


def receive_on_claim(run: OwnedRun, message: Row) -> OwnedRun:
    """Act on a message that was in the inbox when the run was claimed. The run may come back on another definition."""
    if message["key"] not in (WAKE, RETRY, CHECK_BUDGET):
        run.receive(message)
        return run
    keep_definition = None
    if message["key"] == WAKE:
        _end_own_wait(run)
    elif message["key"] == RETRY:
        revision = json.loads(message["body"])["revision"]
        if not (keep_definition := revision is None):
            run = child_on_current_definition(run, revision)
    read = partial(tables.inbox.delete, run_id=run.id, key=message["key"])
    run.journal.record(RunQueued(keep_definition=keep_definition), read)
    return run


def end_waits(run: OwnedRun) -> None:
    """Cut short the run's wait, or those of the children that it is waiting for."""
    sleeping = [row["id"] for row in tables.runs.unfinished_descendants(run.home.db, run.id) if row["wakes_at"]]
    if not _end_own_wait(run) and not sleeping:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, f"Run {run.id} is not waiting for a time. Resume it without --now.")
    with run.home.db.transaction(run.state.created.workflow_key):
        for run_id in sleeping:
            inbox.post_wake(run.home.db, run_id)


def _end_own_wait(run: OwnedRun) -> bool:
    if (visit := run.state.current) is None or visit.wakes_at is None:
        return False
    run.journal.record(WaitEnded(visit=visit.number))
    return True
