"""Questions for a person. An open question is only a record, so waiting holds no process."""

import os
import time
from collections import Counter
from collections.abc import Mapping, Sequence

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import QuestionAsked, QuestionClosed
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal
from turnout.workflow.variables import MAX_VALUE_BYTES, fits_environment

MAX_ANSWER = 100_000


class Waiting(Exception):
    """Unwinds a run that cannot go on until a question is answered."""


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
    """The outcome of the visit's question `key`, once it has one. Until then, this asks it once and raises Waiting."""
    known = visit.questions.get(key)
    if known is None:
        asked = QuestionAsked(
            visit=visit.number,
            id=f"q-{os.urandom(6).hex()}",
            key=key,
            question=question,
            options=list(options),
            accepts=accepts or (spellings(options) if options else None),
            context=dict(context or {}),
            deadline=time.time() + timeout_minutes * 60 if timeout_minutes else None,
        )
        journal.record(asked)
        raise Waiting
    if known.closed is None and is_overdue(known.asked, time.time()):
        journal.record(QuestionClosed(visit=visit.number, id=known.asked.id))
    if known.closed is None:
        raise Waiting
    return known.closed


def is_overdue(asked: QuestionAsked, now: float) -> bool:
    return asked.deadline is not None and now >= asked.deadline


def spellings(values: Sequence[str], *aliases: Sequence[str | None]) -> dict[str, str]:
    """How each value may be typed: as itself, then as its entry in each list of aliases, then as its position.

    An alias that two values share means neither.
    """
    positions = [[f"{word}{number}" for number, _ in enumerate(values, 1)] for word in ("", "option", "option ")]
    accepts: dict[str, str] = {}
    for names in (values, *aliases, *positions):
        keys = [_plain(name or "") for name in names]
        counts = Counter(keys)
        for key, value in zip(keys, values, strict=True):
            if key and counts[key] == 1:
                accepts.setdefault(key, value)
    return accepts


def interpret(answer: str, accepts: Mapping[str, str] | None, options: Sequence[str], step_id: str) -> str:
    """What a person's answer means, or a refusal."""
    if not answer.strip() or not fits_environment(answer):  # it may become a variable
        raise Refusal(
            ErrorCode.INVALID_ANSWER, f'Step "{step_id}" needs an answer of up to {MAX_VALUE_BYTES // 1000} KB of text.'
        )
    if accepts is None:
        return answer.strip()
    if (meaning := accepts.get(_plain(answer))) is None:
        listed = ", ".join(f"{number} ({option})" for number, option in enumerate(options, 1))
        raise Refusal(
            ErrorCode.INVALID_ANSWER, f'"{answer[:80]}" is no option of step "{step_id}". Answer one of: {listed}.'
        )
    return meaning


def _plain(text: str) -> str:
    return text.strip().casefold()
