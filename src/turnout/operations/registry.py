"""The registry. Each operation is one typed function, and every front end is generated from it."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from pkgutil import walk_packages
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import BaseModel

import turnout.operations
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.operations.context import Context
from turnout.operations.principal import Permission, Principal
from turnout.signatures import arguments_model
from turnout.workflow.parsing import validate

F = TypeVar("F", bound=Callable[..., Any])

Effect = Literal["read", "edit", "run", "decide"]
"""It changes nothing; changes a workflow's files; starts or stops work; or is an act that is a person's alone."""

_USUAL_PERMISSIONS: dict[Effect, Permission] = {
    "read": Permission.READ,
    "edit": Permission.EDIT,
    "run": Permission.EDIT,
    "decide": Permission.ADMINISTER,
}
"""Whatever changes something is closed to operators and approvers, unless it names a lesser permission."""

_registered: dict[str, "Operation"] = {}


@dataclass(frozen=True)
class Operation:
    """One thing that Turnout can be asked to do."""

    function: Callable[..., Any]
    effect: Effect
    permission: Permission
    destructive: bool
    for_agents: bool
    """False if it is of use only to a person, so that it is never a tool."""
    open_to_operators: Callable[[Context, dict[str, Any]], bool] | None = None
    """Whether an operator may make a call with these unvalidated arguments, although they lack `permission`."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def arguments(self) -> type[BaseModel]:
        return arguments_model(self.function)

    @property
    def result(self) -> Any:
        return get_type_hints(self.function)["return"]

    def checked(self, arguments: object) -> dict[str, Any]:
        return checked(self.function, arguments)

    async def call(self, ctx: Context, arguments: object) -> Any:
        """Check the caller's permission and the arguments, and call the operation.

        A plain function runs in a thread, so that a slow report never holds up the runs on this loop.
        """
        if not inspect.iscoroutinefunction(self.function):
            return await asyncio.to_thread(self.call_blocking, ctx, arguments)
        self.authorize(ctx.principal)
        result = await self.function(ctx, **self.checked(arguments))
        return _fitted(ctx.principal, result)

    def call_blocking(self, ctx: Context, arguments: object) -> Any:
        """Call an operation that is a plain function, in this thread."""
        if not self._is_operators_call(ctx, arguments):
            self.authorize(ctx.principal)
        return _fitted(ctx.principal, self.function(ctx, **self.checked(arguments)))

    def _is_operators_call(self, ctx: Context, arguments: object) -> bool:
        principal, is_open = ctx.principal, self.open_to_operators
        if not is_open or principal.may(self.permission) or not principal.may(Permission.OPERATE):
            return False
        return isinstance(arguments, dict) and is_open(ctx, arguments)

    def authorize(self, principal: Principal) -> None:
        """Refuse a caller who lacks the operation's permission, and an agent whose call would be a person's act."""
        if principal.may(self.permission) and (principal.is_person or self.effect != "decide"):
            return
        if not principal.is_person:
            raise Refusal(ErrorCode.PERSONS_ACT, f"{self.name} is reserved for people. Ask your user to do it.")
        raise Refusal(ErrorCode.FORBIDDEN, f"Only {self.permission.holders} may call {self.name}. Ask one to do it.")


def _fitted(principal: Principal, result: object) -> object:
    if principal.user:
        from turnout.operations.visibility import fit_questions  # which imports the reports, and is seldom needed

        fit_questions(principal, result)
    return result


def checked(function: Callable[..., Any], arguments: object) -> dict[str, Any]:
    """The arguments that were given, validated. Those that were left out stay out."""
    model = arguments_model(function)
    known = model.model_fields
    for name in (name for name in arguments if name not in known) if isinstance(arguments, Mapping) else ():
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, f'{function.__name__} takes no "{name}". {suggestion(name, known)}')
    valid = validate(model, arguments, function.__name__, ErrorCode.INVALID_ARGUMENTS)
    return {name: getattr(valid, name) for name in known if name in valid.model_fields_set}


def operation(
    effect: Effect, permission: Permission | None = None, *, destructive: bool = False, for_agents: bool = True
) -> Callable[[F], F]:
    """Register a function as an operation. Its first parameter is the `Context`, and the rest are its arguments."""
    needed = permission or _USUAL_PERMISSIONS[effect]

    def register(function: F) -> F:
        _registered[function.__name__] = Operation(function, effect, needed, destructive, for_agents)
        return function

    return register


def open_to_operators(condition: Callable[[Context, dict[str, Any]], bool]) -> Callable[[F], F]:
    """Let operators make some calls of a registered operation that is a plain function."""

    def register(function: F) -> F:
        _registered[function.__name__] = replace(_registered[function.__name__], open_to_operators=condition)
        return function

    return register


def all_operations() -> dict[str, Operation]:
    """Every operation by name. The first call imports all of their modules."""
    for module in walk_packages(turnout.operations.__path__, "turnout.operations."):
        import_module(module.name)
    return dict(sorted(_registered.items()))


def find(name: str) -> Operation:
    """The operation with this name, or a refusal."""
    if found := _registered.get(name) or all_operations().get(name):
        return found
    raise Refusal(ErrorCode.UNKNOWN_OPERATION, f'There is no operation "{name}". {suggestion(name, all_operations())}')
