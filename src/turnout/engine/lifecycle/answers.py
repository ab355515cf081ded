"""Answering a question. It takes no lock, so it works whether the run is waiting or busy with something else."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from turnout.engine.executors.human_input import STEP_QUESTION
from turnout.engine.lifecycle.answer_form import GivenFields, read_edits, read_fields, verify_gate, verify_typed_edits
from turnout.engine.lifecycle.launch import refuse_secret
from turnout.engine.run import run_folder
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal import inbox
from turnout.journal.events import QuestionClosed
from turnout.journal.questions import MAX_ANSWER, interpret, is_overdue
from turnout.journal.reader import workflow_of
from turnout.journal.state import QuestionState, RunState
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.workflow.steps import Asker


@dataclass(frozen=True)
class Submission:
    """An answer as the person gave it, before it is checked."""

    value: str
    note: str | None
    files: Mapping[str, str]
    fields: GivenFields


def post(
    home: Home, run: Row, question_id: str, given: Submission, actor: str, verify: Callable[[RunState], None]
) -> None:
    """Check an answer and store it in the run's inbox. Of two at once, the first wins and the other is told whose.

    `verify` is given the run's state with the answer applied, and can still refuse it.
    """
    state, folder = inbox.read_state(home.db, run["id"]), run_folder(run["folder"], run["id"])
    question = _open_question(state, question_id)
    answer = _checked(home, question, given, folder)
    answer.actor, answer.answered_at = actor, (now := time.time())
    state.apply(answer, now)
    verify(state)
    if question.asked.key == STEP_QUESTION:
        workflow = workflow_of(home.db, run)
        verify_gate(cast(Asker, workflow.scoped(state.created.scope).steps[question.step_id]), question, folder)
        verify_typed_edits(workflow.plan, answer.files or {})
    with home.db.transaction(state.created.workflow_key):
        posted = inbox.post_answer(home.db, run["id"], answer)
    if not posted:
        raise _closed(inbox.read_state(home.db, run["id"]), question_id)


def _checked(home: Home, question: QuestionState, given: Submission, folder: Path) -> QuestionClosed:
    asked = question.asked
    if given.note and len(given.note) > MAX_ANSWER:
        raise Refusal(ErrorCode.INVALID_ANSWER, f"A note can have up to {MAX_ANSWER} characters.")
    meaning = interpret(given.value, asked.accepts, asked.options, question.step_id)
    fields, edits = read_fields(asked, given.fields), read_edits(asked, folder, given.files)
    typed = [*([(question.step_id, meaning)] if asked.accepts is None else []), *fields.items(), *edits.items()]
    for name, text in typed:
        if isinstance(text, str):
            refuse_secret(home, name, text)
    note = home.secrets.mask()(given.note)
    return QuestionClosed(
        visit=asked.visit, id=asked.id, answer=meaning, note=note, fields=fields or None, files=edits or None
    )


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
        go_on = "" if question.closed else f" Continue the run with: turnout resume {state.run_id}"
        return Refusal(ErrorCode.QUESTION_CLOSED, f"The time to answer {question_id} has run out.{go_on}")
    return Refusal(ErrorCode.QUESTION_CLOSED, f"Question {question_id} was withdrawn; its run is {state.status}.")
