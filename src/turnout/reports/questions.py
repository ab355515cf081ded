"""One question in full, open or closed."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from posixpath import normpath
from typing import Literal

from turnout.engine.executors.question_files import shown_text
from turnout.engine.run import run_folder
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.questions import is_overdue
from turnout.journal.state import QuestionState, RunState
from turnout.reports.runs import Question, describe_question, utc_datetime
from turnout.store.database import Row
from turnout.workflow.form import FieldValue

QuestionStatus = Literal["open", "answered", "timed_out", "withdrawn"]


@dataclass
class GivenAnswer:
    """Who answered a question, and how."""

    value: str
    """A route's id, an option, or the text that was typed."""
    label: str
    """The option as it was shown, or the text that was typed."""
    note: str | None
    fields: dict[str, FieldValue | None]
    files: dict[str, str]
    """The new text of each file that was edited."""
    answered_by: str | None
    answered_at: datetime


@dataclass
class QuestionDetail(Question):
    """A question with all that is needed to answer it, or with its answer."""

    status: QuestionStatus
    """A question is withdrawn when its run or its step ends without the answer."""
    editable: dict[str, str]
    """The whole text of each file that may be edited, as it was shown."""
    answer: GivenAnswer | None


def question_detail(run: Row, state: RunState, question_id: str) -> QuestionDetail:
    question, editable = state.questions[question_id], {}
    for file in (file for file in question.asked.files or () if file["editable"]):
        with suppress(Refusal):  # the run's folder is gone, which answering reports
            editable[file["name"]] = shown_text(run_folder(run["folder"], run["id"]), file)
    return QuestionDetail(
        **vars(describe_question(question, state, run["workflow"])),
        status=_status(question, state),
        editable=editable,
        answer=_answer(question),
    )


def shown_file(state: RunState, question_id: str, name: str) -> str:
    """Where in the run's folder a question has its copy of a dependency, or of a file in one that is a folder."""
    for file in state.questions[question_id].asked.files or ():
        own = normpath(file["name"])
        if file["path"] and (name == own or name.startswith(f"{own}/")):
            return file["path"] + name.removeprefix(own)
    raise Refusal(ErrorCode.NOT_FOUND, f'Question {question_id} shows no file "{name}".')


def _status(question: QuestionState, state: RunState) -> QuestionStatus:
    if question.closed:
        return "timed_out" if question.closed.answer is None else "answered"
    if question.asked.id not in state.open_questions:
        return "withdrawn"
    return "timed_out" if is_overdue(question.asked, time.time()) else "open"


def _answer(question: QuestionState) -> GivenAnswer | None:
    closed, asked = question.closed, question.asked
    if not closed or closed.answer is None:
        return None
    labels = {(asked.accepts or {}).get(f"option {number}"): text for number, text in enumerate(asked.options, 1)}
    return GivenAnswer(
        value=closed.answer,
        label=labels.get(closed.answer, closed.answer),
        note=closed.note,
        fields=closed.fields or {},
        files=closed.files or {},
        answered_by=closed.actor,
        answered_at=utc_datetime(question.closed_at),
    )
