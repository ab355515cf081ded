"""Answering a question. It takes no lock, so it works whether the run is waiting or busy with something else."""

import asyncio
import time
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from turnout.agents.tools.database import WorkflowDatabase
from turnout.engine.executors.human_input import STEP_QUESTION
from turnout.engine.gates.checking import MAX_FAILURES, as_list, database_failures
from turnout.engine.lifecycle.answer_form import GivenFields, read_edits, read_fields, verify_gate, verify_typed_edits
from turnout.engine.lifecycle.launch import refuse_secret
from turnout.engine.run import run_folder
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal import inbox
from turnout.journal.events import QuestionAsked, QuestionClosed
from turnout.journal.questions import MAX_ANSWER, interpret, is_overdue
from turnout.journal.reader import workflow_of
from turnout.journal.state import QuestionState, RunState
from turnout.sandbox.files import real_path
from turnout.sandbox.policy import Policy
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.workflow.snapshot import DATABASE
from turnout.workflow.steps import Asker


@dataclass(frozen=True)
class Submission:
    """An answer as the person gave it, before it is checked."""

    value: str
    note: str | None
    files: Mapping[str, str]
    fields: GivenFields


async def post(
    home: Home, run: Row, question_id: str, given: Submission, actor: str, verify: Callable[[RunState], None]
) -> None:
    """Check an answer and store it in the run's inbox. Of two at once, the first wins and the other is told whose.

    `verify` is called in a thread with the run's state with the answer applied, and can still refuse it.
    """

    def check() -> tuple[QuestionClosed, Asker | None]:
        state, folder = inbox.read_state(home.db, run["id"]), run_folder(run["folder"], run["id"])
        question, step = _open_question(state, question_id), None
        answer = _checked(home, question, given, folder)
        answer.actor, answer.answered_at = actor, (now := time.time())
        state.apply(answer, now)
        verify(state)
        if question.asked.key == STEP_QUESTION:
            workflow = workflow_of(home.db, run)
            step = cast(Asker, workflow.scoped(state.created.scope).steps[question.step_id])
            verify_gate(step, question, folder)
            verify_typed_edits(workflow.plan, answer.files or {})
        return answer, step

    answer, step = await asyncio.to_thread(check)
    if step:
        await _verify_database(home, Path(run["folder"]), step)
    if not await home.writer.write(run["workflow_key"], lambda db: inbox.post_answer(db, run["id"], answer)):
        raise _closed(await asyncio.to_thread(inbox.read_state, home.db, run["id"]), question_id)


async def _verify_database(home: Home, workflow_folder: Path, step: Asker) -> None:
    """Refuse an answer while the step's database checks fail, since the run would then fail and the answer be lost."""
    if not (step.validation_schema and step.validation_schema.db):
        return
    path = workflow_folder / DATABASE
    policy = Policy(write=(Path(real_path(path.parent)),), hidden=(home.path,), network=False)
    database, failures = WorkflowDatabase(path, policy), []
    for check in step.validation_schema.db:
        failures += await database_failures(database, check)
    if failures:
        message = f'The workflow\'s data does not pass the checks of step "{step.id}". Answer again once it does.'
        listed = await asyncio.to_thread(lambda: home.secrets.mask()(as_list(failures[:MAX_FAILURES])))
        raise Refusal(ErrorCode.INVALID_ANSWER, f"{message}\n{listed}")


def _checked(home: Home, question: QuestionState, given: Submission, folder: Path) -> QuestionClosed:
    asked = question.asked
    if given.note and len(given.note) > MAX_ANSWER:
        raise Refusal(ErrorCode.INVALID_ANSWER, f"A note can have up to {MAX_ANSWER} characters.")
    meaning = interpret(given.value, asked.accepts, asked.options, question.step_id)
    fields, edits = read_fields(_for_answer(asked, meaning), given.fields), read_edits(asked, folder, given.files)
    typed = [*([(question.step_id, meaning)] if asked.accepts is None else []), *fields.items(), *edits.items()]
    for name, text in typed:
        if isinstance(text, str):
            refuse_secret(home, name, text)
    note = home.secrets.mask()(given.note)
    return QuestionClosed(
        visit=asked.visit, id=asked.id, answer=meaning, note=note, fields=fields or None, files=edits or None
    )


def _for_answer(asked: QuestionAsked, meaning: str) -> QuestionAsked:
    """The question with only those fields required that this answer needs."""
    accepts, narrowed = asked.accepts or {}, copy(asked)
    option = next((each for n, each in enumerate(asked.options, 1) if accepts.get(f"option {n}") == meaning), None)
    narrowed.fields = [
        each | {"required": False} if option in each.get("optional_for", ()) else each for each in asked.fields or ()
    ]
    return narrowed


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
    fate = f"was cancelled by {state.cancelled_by}" if state.cancelled_by else f"is {state.status}"
    return Refusal(ErrorCode.QUESTION_CLOSED, f"Question {question_id} was withdrawn; its run {fate}.")
