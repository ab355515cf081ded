"""Who may answer a question. Every way of answering, and of choosing whom to notify, uses this one rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from turnout.errors import quoted
from turnout.journal.events import RunKind
from turnout.journal.kinds import TRAITS
from turnout.journal.state import RunState
from turnout.store.users import Role, User, describe_roles

_LEAST_ROLES: dict[str, Role] = {"step": "approver", "cut-off": "operator"}
"""By a question's key. Any other question is one of Turnout's own that needs an admin, such as a budget raise."""


@dataclass(frozen=True)
class Answerers:
    """The users who may answer one question."""

    workflow_key: str
    least_role: Role = "approver"
    names: Sequence[str] | None = None
    """The step's `approvers`. An admin need not be among them."""

    @classmethod
    def of(cls, workflow_key: str, kind: RunKind, question_key: str, approvers: Sequence[str] | None) -> Self:
        least_role = _LEAST_ROLES.get(question_key, "admin") if TRAITS[kind].executes_plan else "admin"
        return cls(workflow_key, least_role, approvers)

    @classmethod
    def of_question(cls, state: RunState, question_id: str) -> Self:
        """`state` is that of the run which asked, so a called workflow's question belongs to that workflow."""
        asked = state.questions[question_id].asked
        return cls.of(state.created.workflow_key, state.created.kind, asked.key, asked.approvers)

    def include(self, user: User) -> bool:
        """Whether this user may answer."""
        is_named = not self.names or user.name in self.names or user.role == "admin"
        return is_named and user.has_role(self.least_role) and user.sees(self.workflow_key)

    def __str__(self) -> str:
        return f"{quoted(self.names)} or an admin" if self.names else describe_roles(self.least_role)
