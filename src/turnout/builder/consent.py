"""Asks the user before the builder makes a sensitive call. The model can neither skip the question nor word it."""

import json
from collections.abc import Mapping
from hashlib import sha256

from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.questions import ask, spellings
from turnout.journal.state import VisitState

ALLOW, DENY = "allow", "deny"
ALLOW_RUNS = "allow-runs"
"""Allows this run, and those that the builder starts until the user's next message."""


def require_consent(run: OwnedRun, question: str, shown: Mapping[str, object], *, starts_run: bool = False) -> None:
    """Returns once the person has allowed the call in progress. Until they answer, the chat waits.

    An answer holds for one call, and for what was shown: if that has changed meanwhile, they are asked again.
    """
    visit = run.state.visits[-1]
    context = {name: _text(value) for name, value in shown.items()}
    digest = sha256(json.dumps([question, context]).encode()).hexdigest()
    options = [ALLOW, DENY, ALLOW_RUNS] if starts_run else [ALLOW, DENY]
    if starts_run:
        question += " If you allow runs, it may also start others until your next message."
    aliases = (names[: len(options)] for names in (["yes", "no", "always"], ["y", "n", "a"]))
    closed = ask(
        run.journal,
        visit,
        _call_key(visit) + digest,
        question,
        options=options,
        accepts=spellings(options, *aliases),
        context=context,
    )
    if closed.answer not in (ALLOW, ALLOW_RUNS):
        raise Refusal(ErrorCode.DENIED, f"Your user did not allow this call, so it was not made.{remarks(run)}")


def allows_runs(run: OwnedRun) -> bool:
    """Whether the user has allowed further runs since their latest message."""
    return any(each.closed and each.closed.answer == ALLOW_RUNS for each in run.state.visits[-1].questions.values())


def was_allowed(run: OwnedRun, question: str) -> bool:
    """Whether the user has allowed exactly this since their latest message."""
    asked = (each for each in run.state.visits[-1].questions.values() if each.asked.question == question)
    return any(each.closed and each.closed.answer == ALLOW for each in asked)


def remarks(run: OwnedRun) -> str:
    """The notes that the user added to their answers about the current call, to append to its result."""
    visit = run.state.visits[-1]
    answers = (question.closed for key, question in visit.questions.items() if key.startswith(_call_key(visit)))
    return "".join(f"\nYour user adds: {answer.note}" for answer in answers if answer and answer.note)


def _call_key(visit: VisitState) -> str:
    """Identify the current call by its position, because some providers give every call the same id."""
    return f"{len(visit.conversation.messages)}/"


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
