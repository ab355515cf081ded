"""A run's inbox. Only the owner may write the journal, so answers, cancels and wake-ups are posted here for it to read.

A run that has a message is never left `waiting`: posting queues it, and so does parking it with a message unread.
"""

import json
from functools import partial

from turnout.journal.events import Event, QuestionClosed, RunEnded, RunParked, VisitEnded
from turnout.journal.reader import decode, encode, load_state
from turnout.journal.state import RunState
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.tables.inbox import CANCEL, REQUESTS, RETRY, WAKE
from turnout.store.writer import Write


def post_answer(db: Database, run_id: str, answer: QuestionClosed) -> bool:
    """Close the question and post its answer, in the caller's transaction. False if it is no longer open."""
    if not tables.questions.close_if_open(db, answer.id):
        return False
    tables.inbox.insert(db, run_id, answer.id, encode(answer))
    queue_with_ancestors(db, run_id)
    return True


def post_cancel(db: Database, run_id: str, actor: str | None) -> None:
    """Ask a run's owner to cancel it. Of two requests, the first is the one that is recorded."""
    tables.inbox.insert(db, run_id, CANCEL, json.dumps({"actor": actor}))


def canceller_in(message: Row) -> str | None:
    actor: str | None = json.loads(message["body"]).get("actor")
    return actor


def post_wake(db: Database, run_id: str) -> None:
    """Ask a run to end its wait now."""
    tables.inbox.insert(db, run_id, WAKE)
    queue_with_ancestors(db, run_id)


def post_retry(db: Database, run_id: str, revision: str | None) -> None:
    """Ask a failed child to try again. `revision` is its parent's, or None if it is to keep its own definition."""
    tables.inbox.insert(db, run_id, RETRY, json.dumps({"revision": revision}))
    tables.runs.requeue_child(db, run_id)
    queue_with_ancestors(db, run_id)


def queue_with_ancestors(db: Database, run_id: str | None) -> None:
    """Queue a waiting run, and the parked runs above it, since only a parent starts its children."""
    while run_id:
        run_id = tables.runs.queue_if_waiting(db, run_id)


def writes_for(state: RunState, event: Event) -> list[Write]:
    """What becomes of the inbox when an event is stored."""
    run_id = state.run_id
    match event:
        case RunParked():
            return [partial(_queue_if_unread, run_id)]
        case RunEnded():
            return [lambda db: tables.inbox.clear(db, run_id)]
        case QuestionClosed() | VisitEnded() if state.questions:
            return [partial(_drop_answers, run_id, state.questions.keys() - state.open_questions.keys())]
    return []


def _queue_if_unread(run_id: str, db: Database) -> None:
    if tables.inbox.of_runs(db, [run_id]) or tables.runs.has_active_child(db, run_id):
        queue_with_ancestors(db, run_id)


def _drop_answers(run_id: str, closed: set[str], db: Database) -> None:
    for key in closed.intersection(message["key"] for message in tables.inbox.of_runs(db, [run_id])):
        tables.inbox.delete(db, run_id, key)


def answer_in(message: Row) -> QuestionClosed | None:
    if message["key"] in REQUESTS:
        return None
    answer = decode(message["run_id"], QuestionClosed.__name__, message["body"])
    assert isinstance(answer, QuestionClosed)
    return answer


def read_state(db: Database, run_id: str) -> RunState:
    """A run's state as it will be once its owner has read the answers in its inbox."""
    # The inbox is read first, so an answer that moves to the journal meanwhile is in at least one of the two.
    messages = tables.inbox.of_runs(db, [run_id])
    state = load_state(db, run_id)
    for answer in filter(None, map(answer_in, messages)):
        if answer.id in state.open_questions:
            state.apply(answer, state.updated_at)
    return state
