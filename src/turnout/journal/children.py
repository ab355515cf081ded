"""Storing, retrying and ending child runs. A child has a journal of its own, and each of these is one `Write`."""

import time
from collections.abc import Sequence

from turnout.error_codes import ErrorCode
from turnout.journal import budget_questions, inbox
from turnout.journal.events import Event, RunCreated, RunEnded
from turnout.journal.reader import JournalEntry, event_row, first_event
from turnout.journal.state import Error, RunState
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.tables.item_keys import ItemKey
from turnout.store.writer import Write

NewChild = tuple[str, RunCreated]
"""A child's run id and first event."""


def creation(children: Sequence[NewChild]) -> Write:
    """The write that queues these children, apart from those whose `once_per_key` key is taken."""
    now = time.time()
    prepared = [
        (_claim_of(created), _row(run_id, created, now), event_row(run_id, JournalEntry(0, now, created)))
        for run_id, created in children
    ]

    def write(db: Database) -> None:
        granted = [(row, event) for key, row, event in prepared if not key or tables.item_keys.claim(db, key, row.id)]
        tables.runs.insert_children(db, (row for row, _ in granted))
        tables.events.append(db, (event for _, event in granted))

    return write


def retry(db: Database, child: Row, revision: str | None) -> bool:
    """Queue a failed child again, on `revision` if that is given. Returns False if another run has taken its key."""
    key = _claim_of(first_event(db, child["id"]))
    if key and not tables.item_keys.claim(db, key, child["id"]):
        return False
    tables.budget_questions.forget_stops(db, child["root_run_id"])  # so that it asks again
    inbox.post_retry(db, child["id"], revision)
    return True


def retry_failed(parent_run_id: str, visit: int, revision: str | None, db: Database) -> None:
    """Wait for a visit's children again, and give each one that failed another try."""
    for child in tables.runs.children(db, parent_run_id, visit, status="failed"):
        if not retry(db, child, revision):
            tables.runs.detach_child(db, child["id"])
    tables.runs.await_children(db, parent_run_id, visit)


def end_by_force(run_id: str, ending: RunEnded, db: Database) -> None:
    """End a child and its descendants without owning them, which for thousands of waiting items would take long."""
    end_descendants(run_id, ending, db)
    _end(db, run_id, ending)


def end_descendants(run_id: str, ending: RunEnded, db: Database) -> None:
    """End all that a run is still waiting for."""
    descendants = tables.runs.unfinished_descendants(db, run_id)
    for child in descendants:
        _end(db, child["id"], ending)
    for child in descendants:
        budget_questions.withdraw(child["root_run_id"], child["id"], db)
    for parent_run_id in {run_id, *(child["parent_run_id"] for child in descendants)}:
        tables.runs.stop_awaiting_children(db, parent_run_id)


def writes_for(state: RunState, event: Event) -> list[Write]:
    """What an event means for the run's parent, its children and its key."""
    run_id, at, key = state.run_id, state.updated_at, _claim_of(state.created)
    if not isinstance(event, RunEnded):
        return []
    writes: list[Write] = []
    if state.batches:
        ending = ending_of_children(event)
        writes.append(lambda db: end_descendants(run_id, ending, db))
    if key and event.status == "completed":
        writes.append(lambda db: tables.item_keys.mark_done(db, key, at))
    if state.created.parent_run_id and event.status == "cancelled":  # which can happen while the parent is parked
        writes.append(lambda db: inbox.queue_with_ancestors(db, run_id))
    return writes


def handled_failure(state: RunState) -> tuple[str, Error] | None:
    """The first step that a completed child went on without, and its error. The child's row keeps them for its parent.

    A step that succeeded on a later visit does not count.
    """
    if state.status != "completed" or not state.created.ancestors:
        return None
    for visit in state.flow:
        done = state.last_done.get(visit.step_id)
        if visit.error and visit.handled_by == "failure-path" and not (done and done.number > visit.number):
            message = f'Step "{visit.step_id}" failed. {visit.error.message}'
            return visit.step_id, Error(visit.error.code, message, visit.error.details)
        if visit.status == "completed" and visit.batch and visit.batch.failures:
            first = visit.batch.failures[0]
            return visit.step_id, Error(first.code, f"{first.key}: {first.message}")
    return None


def ending_of_children(parent: RunEnded) -> RunEnded:
    """Children of a failed parent fail too, so that resuming it tries them again."""
    if parent.status == "cancelled":
        return RunEnded(status="cancelled", actor=parent.actor)
    return RunEnded(status="failed", code=ErrorCode.PARENT_ENDED, message="Its parent run ended first.")


def _end(db: Database, run_id: str, ending: RunEnded) -> None:
    now = time.time()
    if tables.runs.end_by_force(db, run_id, now, ending.status, (ending.code, ending.message)):
        tables.events.append(db, [event_row(run_id, JournalEntry(tables.events.count(db, run_id), now, ending))])
        tables.questions.close(db, tables.questions.open_ids(db, run_id))
        tables.inbox.clear(db, run_id)


def _claim_of(created: RunCreated) -> ItemKey | None:
    if not (created.once_per_key and created.scope):
        return None
    return ItemKey(created.workflow_key, created.scope, created.item_key or "")


def _row(run_id: str, created: RunCreated, now: float) -> tables.runs.ChildRow:
    route_step_id, route_id = created.tag or (None, None)
    return tables.runs.ChildRow(
        id=run_id,
        workflow_key=created.workflow_key,
        revision=created.revision,
        group_name=created.group_name,
        created_at=now,
        updated_at=now,
        route_step_id=route_step_id,
        route_id=route_id,
        parent_run_id=created.ancestors[-1],
        root_run_id=created.ancestors[0],
        parent_visit=created.parent_visit or 0,
        position=created.position or 0,
        item_key=created.item_key or "",
    )
