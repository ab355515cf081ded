"""Plain JSON values, which may be of any shape: a workflow that does not load can still be edited."""

from collections.abc import Iterator, Mapping
from typing import Any

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal

Object = dict[str, Any]

_IDENTITIES = ("id", "route_id", "name")


def same(one: Any, other: Any) -> bool:
    """Equal as JSON, where true is not 1."""
    return bool(one == other) and repr(one) == repr(other)


def identity(entry: Any) -> str | None:
    """The id or name by which a list entry is recognised across edits, if it has one."""
    names = (entry.get(key) for key in _IDENTITIES) if isinstance(entry, dict) else ()
    return next((name for name in names if isinstance(name, str)), None)


def members(value: Any) -> Object | None:
    """An object's values by key, or a list's entries by their ids. None if the value has no named parts."""
    if isinstance(value, dict):
        return value
    if not isinstance(value, list):
        return None
    named = {name: entry for entry in value if (name := identity(entry)) is not None}
    return named if len(named) == len(value) else None


def at(value: Any, *keys: str) -> Any:
    """The value under these nested keys, or None if there is none."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Any) -> list[Object]:
    """The objects in a list. Anything that is not a list has none."""
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def listed(value: Any) -> list[Any]:
    """A value as a list, for fields that take either one value or several."""
    return value if isinstance(value, list) else [value] if value else []


def list_in(owner: Object, key: str) -> list[Any]:
    """The list under this key, to be changed in place. It is added if it is absent."""
    if not owner.get(key):
        owner[key] = []
    if not isinstance(entries := owner[key], list):
        raise Refusal(
            ErrorCode.INVALID_FILE, f'"{key}" is not a list. Correct that by hand; `turnout check` names the place.'
        )
    return entries


def assign(target: Object, changes: Mapping[str, Any]) -> None:
    """Set each key in its place, or at the end. None removes it."""
    for key, value in changes.items():
        if value is None:
            target.pop(key, None)
        else:
            target[key] = value


def merge(target: Object, patch: Mapping[str, Any]) -> None:
    """Like `assign`, but into nested objects too, as JSON Merge Patch (RFC 7396) does."""
    for key, value in patch.items():
        if isinstance(value, dict):
            if not isinstance(target.get(key), dict):
                target[key] = {}
            merge(target[key], value)
        else:
            assign(target, {key: value})


def with_inner_steps(step: Object, step_id: Any) -> Iterator[tuple[str, Object]]:
    """A step and those defined inside it, each with its id, which a sub-agent may leave to its route."""
    yield str(step_id), step
    for route in objects(step.get("predefined_routes")):
        if isinstance(child := route.get("sub_agent_step"), dict):
            yield from with_inner_steps(child, child.get("id") or route.get("route_id"))
    for owner in inner_flows(step).values():
        for inner in objects(owner.get("steps")):
            yield from with_inner_steps(inner, inner.get("id"))


def inner_flows(step: Object) -> dict[str, Object]:
    """The objects in a step that have "steps": a batch, by its id, or each branch, as "<step id>/<branch id>"."""
    own = {str(step.get("id")): step} if step.get("type") == "for_each" else {}
    return own | {f"{step.get('id')}/{branch.get('id')}": branch for branch in objects(step.get("branches"))}
