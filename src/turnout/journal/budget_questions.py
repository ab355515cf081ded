"""Passes the answer to a budget question on to the child runs that are waiting for it.

Of all the runs that reach one cap, the first asks. The others wait with no question of their own.
"""

from functools import partial

from turnout.journal import inbox
from turnout.journal.events import Event, QuestionClosed, RunEnded, VisitEnded
from turnout.journal.state import RunState
from turnout.store import tables
from turnout.store.database import Database
from turnout.store.tables.inbox import CHECK_BUDGET
from turnout.store.writer import Write

KEY_PREFIX = "budget/"
STOP = "stop"


def root_id(state: RunState) -> str:
    """The id of the top-level run, which may be this one."""
    return next(iter(state.created.ancestors), state.run_id)


def writes_for(state: RunState, event: Event) -> list[Write]:
    """Store an answer, or hand the question on if it was withdrawn."""
    match event:
        case QuestionClosed(answer=str(answer)) if (key := state.questions[event.id].asked.key).startswith(KEY_PREFIX):
            return [partial(_decide, root_id(state), state.run_id, key, answer)]
        case VisitEnded() | RunEnded():
            asked = [each.asked.id for each in state.questions.values() if each.asked.key.startswith(KEY_PREFIX)]
            if asked and state.open_questions.keys().isdisjoint(asked):
                return [partial(withdraw, root_id(state), state.run_id)]
    return []


def withdraw(root_run_id: str, run_id: str, db: Database) -> None:
    """If this run was asking about a cap, let one of those that wait for the answer ask instead."""
    if tables.budget_questions.release(db, root_run_id, run_id):
        _wake_children(db, root_run_id, run_id)


def _decide(root_run_id: str, run_id: str, key: str, answer: str, db: Database) -> None:
    tables.budget_questions.decide(db, root_run_id, run_id, key, None if answer == STOP else float(answer))
    _wake_children(db, root_run_id, run_id)


def _wake_children(db: Database, root_run_id: str, asker_id: str) -> None:
    """A running child gets the message too, since it may be just about to wait."""
    for run_id in tables.runs.begun_children_without_question(db, root_run_id):
        if run_id != asker_id:
            tables.inbox.insert(db, run_id, CHECK_BUDGET)
            inbox.queue_with_ancestors(db, run_id)
