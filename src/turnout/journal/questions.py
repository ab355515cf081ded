"""Questions for a person. An open question is only a stored record, so no process waits for its answer."""

import os
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import QuestionAsked, QuestionClosed
from turnout.journal.state import QuestionState, RunState, VisitState
from turnout.journal.writer import Journal
from turnout.workflow.variables import MAX_VALUE_BYTES, fits_environment

T = TypeVar("T")

MAX_ANSWER = 100_000


class Waiting(Exception):
    """Unwinds a run that cannot go on until a question is answered, or until `wakes_at`."""

    def __init__(self, wakes_at: float | None = None) -> None:
        self.wakes_at = wakes_at


def ask(
    journal: Journal,
    visit: VisitState,
    key: str,
    question: str,
    *,
    options: Sequence[str] = (),
    accepts: dict[str, str] | None = None,
    context: Mapping[str, str] | None = None,
    timeout_minutes: float | None = None,
) -> QuestionClosed:
    """Return the answer to the visit's question `key`. If there is none yet, ask it once and raise Waiting."""
    if key not in visit.questions:
        asked = QuestionAsked(
            visit=visit.number,
            id=new_question_id(),
            key=key,
            question=question,
            options=list(options),
            accepts=accepts or (spellings(options) if options else None),
            context=dict(context or {}),
            deadline=time.time() + timeout_minutes * 60 if timeout_minutes else None,
        )
        journal.record(asked)
        raise Waiting
    return answer_to(journal, visit.questions[key])


def new_question_id() -> str:
    return f"q-{os.urandom(6).hex()}"


def answer_to(journal: Journal, question: QuestionState) -> QuestionClosed:
    """Return the answer to a question that has been asked, or raise Waiting. An overdue question is closed."""
    if question.closed is None and is_overdue(question.asked, time.time()):
        journal.record(QuestionClosed(visit=question.asked.visit, id=question.asked.id))
    if question.closed is None:
        raise Waiting
    return question.closed


async def until_unanswered(state: RunState, work: Callable[[], Awaitable[T]]) -> T:
    """Do `work`, and again whenever it stops to wait although a question has been answered since it began."""
    while True:
        answers = state.answers
        try:
            return await work()
        except Waiting:
            if state.answers == answers:
                raise


def is_overdue(asked: QuestionAsked, now: float) -> bool:
    return asked.deadline is not None and now >= asked.deadline


def spellings(values: Sequence[str], *aliases: Sequence[str | None]) -> dict[str, str]:
    """Map each accepted way of typing an answer to its value.

    A value can be typed as itself, as its entry in a list of aliases, or as its position, in that order of priority. An
    alias that two values share is not accepted.
    """
    positions = [[f"{word}{number}" for number, _ in enumerate(values, 1)] for word in ("", "option", "option ")]
    accepts: dict[str, str] = {}
    for names in (values, *aliases, *positions):
        keys = [_normalize(name or "") for name in names]
        counts = Counter(keys)
        for key, value in zip(keys, values, strict=True):
            if key and counts[key] == 1:
                accepts.setdefault(key, value)
    return accepts


def interpret(answer: str, accepts: Mapping[str, str] | None, options: Sequence[str], step_id: str) -> str:
    """Return the value that a typed answer stands for, or refuse it."""
    if not answer.strip() or not fits_environment(answer):  # it may become a variable
        raise Refusal(
            ErrorCode.INVALID_ANSWER, f'Step "{step_id}" needs an answer of up to {MAX_VALUE_BYTES // 1000} KB of text.'
        )
    if accepts is None:
        return answer.strip()
    if (meaning := accepts.get(_normalize(answer))) is None:
        listed = ", ".join(f"{number} ({option})" for number, option in enumerate(options, 1))
        raise Refusal(
            ErrorCode.INVALID_ANSWER, f'"{answer[:80]}" is not an option of step "{step_id}". Answer one of: {listed}.'
        )
    return meaning


def _normalize(text: str) -> str:
    return text.strip().casefold()
