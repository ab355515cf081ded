"""Fits the questions in an operation's result to the user who asked for it.

Many results carry questions, and a run's include those of the workflows that it calls. The registry passes every
result through here, so no operation can forget to.
"""

from dataclasses import is_dataclass

from turnout.journal.answerers import Answerers
from turnout.operations.principal import Principal
from turnout.reports.runs import Question


def fit_questions(principal: Principal, result: object) -> None:
    """Remove the questions of workflows that the user cannot see, and mark those that they may answer."""
    if isinstance(result, Question):
        result.may_answer = principal.may_answer(Answerers(result.workflow_key, result.least_role, result.approvers))
    elif isinstance(result, list):
        if any(_is_hidden(principal, item) for item in result):
            result[:] = [item for item in result if not _is_hidden(principal, item)]
        for item in result:
            fit_questions(principal, item)
    elif is_dataclass(result):
        for value in getattr(result, "__dict__", {}).values():
            fit_questions(principal, value)


def _is_hidden(principal: Principal, item: object) -> bool:
    return isinstance(item, Question) and not principal.sees(item.workflow_key)
