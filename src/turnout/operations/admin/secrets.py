"""The operations that store and remove secrets. None of them returns a secret's value."""

from dataclasses import dataclass

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.operations.context import Context
from turnout.operations.principal import Permission
from turnout.operations.registry import operation
from turnout.workflow.model import UpperName


@dataclass
class SecretNames:
    secrets: list[str]


@operation("read")
def list_secrets(ctx: Context) -> SecretNames:
    """The names of the stored secrets."""
    if ctx.principal.is_confined:
        message = "Secrets are shared by all workflows, and your account is confined to some. Ask an admin who is not."
        raise Refusal(ErrorCode.FORBIDDEN, message)
    return SecretNames(ctx.home.secrets.names())


@operation("decide", Permission.MANAGE_HOME, destructive=True)
def set_secret(ctx: Context, name: UpperName, value: str) -> SecretNames:
    """Store or replace a secret. A step gets it only if its config names it."""
    ctx.home.secrets.set(name, value)
    return list_secrets(ctx)


@operation("decide", Permission.MANAGE_HOME, destructive=True)
def delete_secret(ctx: Context, name: str) -> SecretNames:
    """Remove a secret."""
    ctx.home.secrets.delete(name)
    return list_secrets(ctx)
