"""Users and their roles, and the SQL of the `users` table. Only a digest of each token is stored."""

import json
import secrets
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal, get_args

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.store.database import Database, Row
from turnout.store.tables.sql import insert_into

Role = Literal["viewer", "approver", "operator", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each role may do all that those before it may."""


@dataclass(frozen=True)
class User:
    """A person with an account."""

    name: str
    role: Role
    workflow_keys: frozenset[str] | None = None
    """The workflows that the user is confined to. None stands for all of them."""
    notify: str | None = None
    """An Apprise URL, or secret:NAME, that reaches this user alone."""
    slack_id: str | None = None
    email: str | None = None
    """In lower case."""
    token_digest: str = ""
    """It changes when the token is reset. Bind a link or a session to it, and that ends with the token."""

    @property
    def is_confined(self) -> bool:
        """Whether the user sees only some workflows."""
        return self.workflow_keys is not None

    def has_role(self, least: Role) -> bool:
        """Whether the user's role is this one or a higher one."""
        return ROLES.index(self.role) >= ROLES.index(least)

    def sees(self, workflow_key: str | None) -> bool:
        return self.workflow_keys is None or workflow_key in self.workflow_keys


def describe_roles(least: Role) -> str:
    """A role and those above it, for a message: "an operator or an admin"."""
    *others, last = (f"{'a' if role == 'viewer' else 'an'} {role}" for role in ROLES[ROLES.index(least) :])
    return f"{', '.join(others)} or {last}" if others else last


def digest_of(token: str) -> str:
    """Tokens are long and random, so a fast hash with no salt is enough."""
    return sha256(token.encode(errors="replace")).hexdigest()


def add(db: Database, user: User) -> str:
    """Store a new user, and return their token."""
    token = _new_token()
    values = {"name": user.name, **_settings(user), "token_digest": digest_of(token)}
    with db.transaction():
        if taken := db.row("SELECT name FROM users WHERE lower(name) = ?", [user.name.lower()]):
            remedy = f"For a new token, use: turnout users reset {taken['name']}"
            raise Refusal(ErrorCode.DUPLICATE_ID, f'There is already a user "{taken["name"]}". {remedy}')
        _refuse_shared_identity(db, user)
        db.execute(insert_into("users", values), list(values.values()))
    return token


def update(db: Database, user: User) -> None:
    """Save everything about a user but their token."""
    settings = _settings(user)
    with db.transaction():
        _refuse_shared_identity(db, user)
        assignments = ", ".join(f"{column} = ?" for column in settings)
        db.execute(f"UPDATE users SET {assignments} WHERE name = ?", [*settings.values(), user.name])


def reset_token(db: Database, user: User) -> str:
    """Give a user a new token, which ends the old one and its sessions."""
    token = _new_token()
    db.execute("UPDATE users SET token_digest = ? WHERE name = ?", [digest_of(token), user.name])
    return token


def remove(db: Database, user: User) -> None:
    db.execute("DELETE FROM users WHERE name = ?", [user.name])


def list_all(db: Database) -> list[User]:
    return [_user(row) for row in db.rows("SELECT * FROM users ORDER BY name")]


def names(db: Database) -> list[str]:
    return [user.name for user in list_all(db)]


def any_notified(db: Database) -> bool:
    """Whether any user has a notification URL."""
    return db.row("SELECT 1 FROM users WHERE notify IS NOT NULL LIMIT 1") is not None


def require(db: Database, name: str) -> User:
    """The user of this name, or a refusal that suggests the closest."""
    if user := by_name(db, name):
        return user
    raise Refusal(ErrorCode.UNKNOWN_USER, f'There is no user "{name}". {suggestion(name, names(db))}')


def by_name(db: Database, name: str) -> User | None:
    return _find(db, "name", name)


def by_token_digest(db: Database, token_digest: str) -> User | None:
    return _find(db, "token_digest", token_digest)


def by_slack_id(db: Database, slack_id: str) -> User | None:
    return _find(db, "slack_id", slack_id)


def _find(db: Database, column: str, value: str) -> User | None:
    row = db.row(f"SELECT * FROM users WHERE {column} = ?", [value]) if value.isprintable() else None
    return _user(row) if row else None


def _refuse_shared_identity(db: Database, user: User) -> None:
    """A Slack member must map to exactly one user."""
    for column, value in (("slack_id", user.slack_id), ("email", user.email)):
        if value and (other := _find(db, column, value)) and other.name != user.name:
            raise Refusal(ErrorCode.DUPLICATE_ID, f'The user "{other.name}" already has "{value}". Give another.')


def _new_token() -> str:
    return f"user_{secrets.token_urlsafe(32)}"


def _settings(user: User) -> dict[str, str | None]:
    return {
        "role": user.role,
        "workflow_keys": None if user.workflow_keys is None else json.dumps(sorted(user.workflow_keys)),
        "notify": user.notify,
        "slack_id": user.slack_id,
        "email": user.email,
    }


def _user(row: Row) -> User:
    keys = None if row["workflow_keys"] is None else frozenset(json.loads(row["workflow_keys"]))
    return User(row["name"], row["role"], keys, row["notify"], row["slack_id"], row["email"], row["token_digest"])
