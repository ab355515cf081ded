"""The operations that manage users, and the one that says who is calling."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.operations.authoring.workflows import list_workflows
from turnout.operations.context import Context, WorkflowName
from turnout.operations.principal import Permission
from turnout.operations.registry import all_operations, operation
from turnout.store import tables, users, workflows
from turnout.store.users import Role, User
from turnout.workflow.definition import Workflow
from turnout.workflow.delivery import NotifyUrl, secret_name

RESERVED_NAMES = ("builder", "cli", "http", "mcp", "pulse", "python", "repair", "turnout")
"""Turnout records its own work under these, and that of callers who have no account."""


def _matching(pattern: str, remedy: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(remedy)
        return value

    return AfterValidator(check)


UserName = Annotated[
    str,
    _matching(
        r"\w[\w.@+-]{0,63}", 'is not a valid user name. Use up to 64 letters, digits and ".@+-_", with no space.'
    ),
]
SlackId = Annotated[
    str,
    _matching(
        r"[UW][A-Z0-9]{2,30}", 'is not a Slack member id, such as U024BE7LH. Use "Copy member ID" in their profile.'
    ),
]
Email = Annotated[
    str,
    _matching(r"[^@\s\0]{1,64}@[^@\s\0]{1,255}", "is not an e-mail address, such as ann@example.com."),
    AfterValidator(str.lower),
]
Confinement = Annotated[
    Annotated[list[WorkflowName], Field(min_length=1, max_length=1000)] | None,
    Field(description="The only workflows that the user can see. Null stands for all."),
]


@dataclass
class Account:
    """A user, without their token."""

    name: str
    role: Role
    workflows: list[str] | None
    """The ids of the workflows that the user is confined to. Null stands for all."""
    notify: str | None
    """Only the URL's scheme, because the rest may hold a password; or secret:NAME."""
    slack_id: str | None
    email: str | None


@dataclass
class NewToken(Account):
    """A user with their new token, which is shown only this once."""

    token: str


@dataclass
class AccountList:
    users: list[Account]


@dataclass
class Identity:
    """Who is calling, and what they may call."""

    name: str
    role: Role | None
    """Null for a caller with no account, such as the holder of the server's own token."""
    workflows: list[str] | None
    """The ids of the workflows that the caller is confined to. Null stands for all."""
    permissions: list[Permission]
    operations: list[str]


@operation("read", for_agents=False)
def who_am_i(ctx: Context) -> Identity:
    """The caller's name, role and permissions, and the operations that they may call."""
    principal, user = ctx.principal, ctx.principal.user
    return Identity(
        name=principal.name,
        role=user.role if user else None,
        workflows=_workflow_ids(ctx, user) if user else None,
        permissions=sorted(principal.permissions),
        operations=[name for name, each in all_operations().items() if principal.may(each.permission)],
    )


@operation("read", Permission.MANAGE_HOME, for_agents=False)
def list_users(ctx: Context) -> AccountList:
    """Every user, without their tokens."""
    return AccountList([_account(ctx, user) for user in users.list_all(ctx.home.db)])


@operation("decide", Permission.MANAGE_HOME, for_agents=False)
def add_user(
    ctx: Context,
    name: UserName,
    role: Role,
    *,
    workflows: Confinement = None,
    notify: NotifyUrl | None = None,
    slack_id: SlackId | None = None,
    email: Email | None = None,
) -> NewToken:
    """Add a user, and return the token with which they sign in."""
    if name.lower() in RESERVED_NAMES:
        raise Refusal(
            ErrorCode.INVALID_ARGUMENTS, f'The name "{name}" is reserved for Turnout itself. Choose another name.'
        )
    user = User(name, role, _keys_of(ctx, workflows), notify, slack_id, email)
    return NewToken(**vars(_account(ctx, user)), token=users.add(ctx.home.db, user))


def _settings() -> dict[str, Any]:
    """The arguments of `add_user` that can be changed later, each of them optional."""
    optional = {"role": Role, "workflows": Confinement, "notify": NotifyUrl | None}
    optional |= {"slack_id": SlackId | None, "email": Email | None}
    return {name: (kind, None) for name, kind in optional.items()}


@operation("decide", Permission.MANAGE_HOME, destructive=True, for_agents=False)
def update_user(ctx: Context, name: str, **changes: Annotated[Any, _settings]) -> Account:
    """Change a user. Each setting given is replaced whole, and null clears it. It holds from their next request on."""
    if "workflows" in changes:
        changes["workflow_keys"] = _keys_of(ctx, changes.pop("workflows"))
    users.update(ctx.home.db, user := replace(users.require(ctx.home.db, name), **changes))
    return _account(ctx, user)


@operation("decide", Permission.MANAGE_HOME, destructive=True, for_agents=False)
def reset_user(ctx: Context, name: str) -> NewToken:
    """Give a user a new token. Their old token, sessions and links stop working at once."""
    user = users.require(ctx.home.db, name)
    return NewToken(**vars(_account(ctx, user)), token=users.reset_token(ctx.home.db, user))


@operation("decide", Permission.MANAGE_HOME, destructive=True, for_agents=False)
def remove_user(ctx: Context, name: str) -> AccountList:
    """Remove a user, and list those who are left. What they did stays on record under their name."""
    users.remove(ctx.home.db, users.require(ctx.home.db, name))
    return list_users(ctx)


def _keys_of(ctx: Context, names: list[WorkflowName] | None) -> frozenset[str] | None:
    """Users are confined by key, so a workflow that later takes the same id or folder does not become theirs."""
    if names is None:
        return None
    return frozenset(workflows.register(ctx.home.db, _find_workflow(ctx, name)) for name in names)


def _find_workflow(ctx: Context, name: WorkflowName) -> Workflow:
    try:
        return ctx.workflow(name)
    except Refusal as refusal:
        if refusal.code != ErrorCode.NO_WORKFLOW:
            raise Refusal(refusal.code, f'Nobody can be confined to "{name}" yet. {refusal.message}') from None
    list_workflows(replace(ctx, root=ctx.root or Path.cwd()))  # which makes the ids of new workflows known
    return ctx.workflow(name)


def _workflow_ids(ctx: Context, user: User) -> list[str] | None:
    if user.workflow_keys is None:
        return None
    return sorted(row["id"] for row in tables.workflows.list_all(ctx.home.db) if user.sees(row["key"]))


def _account(ctx: Context, user: User) -> Account:
    notify = user.notify
    if notify and secret_name(notify) is None:
        notify = f"{notify.partition('://')[0]}://..."
    return Account(user.name, user.role, _workflow_ids(ctx, user), notify, user.slack_id, user.email)
