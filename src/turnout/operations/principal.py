"""Who is calling an operation, and what they are permitted to do."""

from dataclasses import dataclass, replace
from enum import StrEnum

from turnout.journal.answerers import Answerers
from turnout.store.users import Role, User, describe_roles


class Permission(StrEnum):
    """Each operation needs one of these."""

    READ = "read"
    ANSWER = "answer"
    """Answer questions."""
    OPERATE = "operate"
    """Start, cancel, resume and fork runs, pause and fire schedules, and dismiss failures."""
    EDIT = "edit"
    """Change and test workflows."""
    ADMINISTER = "administer"
    """Manage a workflow's webhooks, and decide on Pulse's fixes."""
    MANAGE_HOME = "manage-home"
    """Manage what all workflows share: users, secrets and backups. No user who is confined to workflows has it."""

    @property
    def holders(self) -> str:
        """Who has this permission, for a message."""
        if self is Permission.MANAGE_HOME:
            return "an admin of all workflows"
        return describe_roles(_LEAST_ROLES[self])


_LEAST_ROLES: dict[Permission, Role] = {
    Permission.READ: "viewer",
    Permission.ANSWER: "approver",
    Permission.OPERATE: "operator",
    Permission.EDIT: "admin",
    Permission.ADMINISTER: "admin",
    Permission.MANAGE_HOME: "admin",
}


@dataclass(frozen=True)
class Principal:
    """The caller of an operation: a user, the owner of the home, or an agent."""

    name: str
    """It is recorded with each run, edit and answer."""
    permissions: frozenset[Permission]
    is_person: bool
    """False for an agent, whose edits cannot change locked code, or widen access without a person's approval."""
    user: User | None = None
    """The account, if the caller has one. An agent has that of the user whom it works for."""

    @classmethod
    def of(cls, user: User) -> "Principal":
        """A user, with the permissions of their role."""
        permissions = {permission for permission, least in _LEAST_ROLES.items() if user.has_role(least)}
        if user.is_confined:
            permissions.discard(Permission.MANAGE_HOME)
        return cls(user.name, frozenset(permissions), is_person=True, user=user)

    @classmethod
    def admin(cls, name: str) -> "Principal":
        """A person who may do everything."""
        return cls(name, frozenset(Permission), is_person=True)

    @classmethod
    def agent(cls, name: str, *, may_operate: bool = True) -> "Principal":
        """A model, which may build and perhaps run workflows, but makes no decision that is a person's."""
        operate = {Permission.OPERATE} if may_operate else set()
        return cls(name, frozenset({Permission.READ, Permission.EDIT, *operate}), is_person=False)

    def working_for(self, user: User) -> "Principal":
        """This principal, held to what a user may do and see."""
        permissions = self.permissions & Principal.of(user).permissions
        return replace(self, name=f"{self.name} for {user.name}", permissions=permissions, user=user)

    def may(self, permission: Permission) -> bool:
        return permission in self.permissions

    @property
    def is_confined(self) -> bool:
        return self.user is not None and self.user.is_confined

    def sees(self, workflow_key: str | None) -> bool:
        return self.user is None or self.user.sees(workflow_key)

    def may_answer(self, answerers: Answerers) -> bool:
        return self.may(Permission.ANSWER) and (self.user is None or answerers.include(self.user))
