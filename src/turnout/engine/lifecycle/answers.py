"""Answering a question. It takes no lock, so it works whether the run is waiting or busy with something else."""

import time
from collections.abc import Callable

from turnout.engine.lifecycle.launch import refuse_secret
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal import inbox
from turnout.journal.events import QuestionClosed
from turnout.journal.questions import MAX_ANSWER, interpret, is_overdue
from turnout.journal.state import QuestionState, RunState
from turnout.store import tables
from turnout.store.home import Home


def run_of_question(home: Home, question_id: str) -> str:
    if run_id := tables.questions.run_id_of(home.db, question_id):
        return run_id
    raise Refusal(ErrorCode.NO_QUESTION, f'There is no question "{question_id}". List them with: turnout questions')


def post(
    home: Home,
    run_id: str,
    question_id: str,
    value: str,
    note: str | None,
    actor: str,
    verify: Callable[[RunState], None],
) -> None:
    """Check an answer and store it in the run's inbox. Of two at once, the first wins and the other is told whose.

    `verify` is given the run's state with the answer applied, and can still refuse it.
    """
    if note and len(note) > MAX_ANSWER:
        raise Refusal(ErrorCode.INVALID_ANSWER, f"A note can have up to {MAX_ANSWER} characters.")
    state = inbox.read_state(home.db, run_id)
    question = _open_question(state, question_id)
    meaning = interpret(value, question.asked.accepts, question.asked.options, question.step_id)
    if question.asked.accepts is None:
        refuse_secret(home, question.step_id, meaning)
    note = home.secrets.mask()(note)
    answer = QuestionClosed(visit=question.asked.visit, id=question_id, answer=meaning, note=note, actor=actor)
    state.apply(answer, time.time())
    verify(state)
    with home.db.transaction(state.created.workflow_key):
        posted = inbox.post_answer(home.db, run_id, answer)
    if not posted:
        raise _closed(inbox.read_state(home.db, run_id), question_id)


def verify_taken(state: RunState, question_id: str) -> None:
    """Refuse after all if the question's time ran out, or its run ended, before the owner read the answer."""
    if not (closed := state.questions[question_id].closed) or closed.answer is None:
        raise _closed(state, question_id)


def _open_question(state: RunState, question_id: str) -> QuestionState:
    question = state.questions[question_id]
    if question_id not in state.open_questions or is_overdue(question.asked, time.time()):
        raise _closed(state, question_id)
    return question


def _closed(state: RunState, question_id: str) -> Refusal:
    """Why a question takes no answer."""
    question = state.questions[question_id]
    if question.closed and question.closed.answer is not None:
        by = f" by {question.closed.actor}" if question.closed.actor else ""
        message = f'Question {question_id} was answered "{question.closed.answer}"{by}.'
        return Refusal(ErrorCode.ALREADY_ANSWERED, message)
    if question.closed or is_overdue(question.asked, time.time()):
        go_on = "" if question.closed else f" Carry the run on with: turnout resume {state.run_id}"
        return Refusal(ErrorCode.QUESTION_CLOSED, f"The time to answer {question_id} has run out.{go_on}")
    return Refusal(ErrorCode.QUESTION_CLOSED, f"Question {question_id} was withdrawn; its run is {state.status}.")
