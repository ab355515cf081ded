"""Who is calling an operation, and what they are permitted to do."""

from dataclasses import dataclass
from enum import StrEnum


class Permission(StrEnum):
    """Each operation needs one of these."""

    READ = "read"
    ANSWER = "answer"
    """Answer questions."""
    OPERATE = "operate"
    """Start, cancel, resume and fork runs."""
    EDIT = "edit"
    """Change and test workflows."""
    ADMINISTER = "administer"
    """Manage secrets, webhooks and backups, and decide on Pulse's fixes."""


@dataclass(frozen=True)
class Principal:
    name: str
    """It is recorded with each edit and answer."""
    permissions: frozenset[Permission]
    is_person: bool
    """False for an agent, whose edits cannot change locked code, or widen access without a person's approval."""

    @classmethod
    def admin(cls, name: str) -> "Principal":
        """A person who may do everything."""
        return cls(name, frozenset(Permission), is_person=True)

    @classmethod
    def agent(cls, name: str, *, may_operate: bool = True) -> "Principal":
        """A model, which may build and perhaps run workflows, but makes no decision that is a person's."""
        operate = {Permission.OPERATE} if may_operate else set()
        return cls(name, frozenset({Permission.READ, Permission.EDIT, *operate}), is_person=False)

    def may(self, permission: Permission) -> bool:
        return permission in self.permissions
