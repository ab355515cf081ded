"""A question as messages show it, and who may answer it."""

from dataclasses import dataclass
from typing import Self

from turnout.journal.answerers import Answerers
from turnout.journal.inbox import read_state
from turnout.journal.reader import run_row
from turnout.journal.state import RunState
from turnout.reports.questions import QuestionDetail, question_detail
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.store.tables.questions import BatchStep


@dataclass(frozen=True)
class LoadedQuestion:
    """A question with the run that asked it."""

    run: Row
    state: RunState
    detail: QuestionDetail

    @classmethod
    def load(cls, home: Home, question_id: str) -> Self | None:
        """Returns None if there is no such question, or its run has been pruned. Call it from a thread."""
        run_id = tables.questions.run_id_of(home.db, question_id)
        if not run_id or (run := run_row(home.db, run_id))["pruned"]:
            return None
        state = read_state(home.db, run["id"])
        return cls(run, state, question_detail(run, state, question_id))

    @property
    def answerers(self) -> Answerers:
        return Answerers.of_question(self.state, self.detail.id)

    @property
    def batch(self) -> BatchStep:
        """The step whose questions are grouped with this one, if a child run asked it."""
        return BatchStep(self.run["root_run_id"], self.run["workflow_key"], self.detail.step_id)

    @property
    def is_open(self) -> bool:
        return self.detail.status == "open"

    @property
    def is_plain_choice(self) -> bool:
        """Whether picking an option is all that there is to answering it."""
        return bool(self.detail.options) and not self.detail.fields and not self.detail.editable

    @property
    def place(self) -> str:
        """Which workflow, group, route and item it is about."""
        detail = self.detail
        return " / ".join(filter(None, [detail.workflow, detail.group_name, detail.route_id, detail.item_key]))

    @property
    def outcome(self) -> str:
        """How a question that is no longer open was closed, and by whom."""
        if answer := self.detail.answer:
            by = f" by {answer.answered_by}" if answer.answered_by else ""
            edits = f", with changes to {', '.join(answer.files)}" if answer.files else ""
            return f'Answered "{answer.label[:200]}"{by}{edits}.'
        if self.detail.status == "timed_out":
            return "Nobody answered in time."
        if self.state.cancelled_by:
            return f"The question was withdrawn. Its run was cancelled by {self.state.cancelled_by}."
        return f"The question was withdrawn. Its run is {self.state.status}."


def option_value(number: int) -> str:
    """What to give `answer_question` for the option at this position, even if the options are themselves numbers."""
    return f"option {number}"
