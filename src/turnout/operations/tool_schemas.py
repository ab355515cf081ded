"""Argument schemas that are short enough to send with every request to a model.

They say less than the full ones and never forbid more. A call is still checked against the operation's own model.
"""

import json
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, TypeAdapter

from turnout.operations.context import Context
from turnout.operations.registry import Operation, find, operation
from turnout.workflow.json_schema import Schema

MAX_NESTED = 520
"""Characters. A larger object is left for describe_operation to spell out."""

_KEPT = ("type", "enum", "const", "required", "description", "format", "default")
_SAID_ONCE = ("workflow", "reason", "expected_revision", "dry_run", "remove_keys")
"""These come with dozens of tools, and the guide explains them."""


@dataclass
class Description:
    description: str
    arguments: Schema
    result: Schema | None


@operation("read")
def describe_operation(
    ctx: Context, name: str, *, compact: Annotated[bool, Field(description="Leave out the result's schema.")] = False
) -> Description:
    """The full JSON Schemas of an operation's arguments and result, with every nested object and limit."""
    found = find(name)
    result = None if compact else TypeAdapter(found.result).json_schema(mode="serialization")
    return Description(found.description, found.arguments.model_json_schema(), result)


def brief_schema(described: Operation) -> Schema:
    """An operation's argument schema, cut down to what a model needs to call it."""
    full = described.arguments.model_json_schema()
    brief = _brief(full, full.get("$defs", {}), ())
    for name in brief["properties"].keys() & _SAID_ONCE:
        brief["properties"][name].pop("description", None)
    return brief | {"additionalProperties": False}


def _brief(schema: Schema, named: Schema, within: tuple[str, ...]) -> Schema:
    brief = {key: schema[key] for key in _KEPT if schema.get(key) not in (None, [], {}, "")}
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return _nested(name, named, within) | brief
    if options := schema.get("anyOf") or schema.get("oneOf"):
        # Where null is also the default, leaving the argument out says the same.
        options = [each for each in options if each != {"type": "null"} or schema.get("default", ...) is not None]
        return _either([_brief(each, named, within) for each in options]) | brief
    if "properties" in schema:
        brief["properties"] = {key: _brief(each, named, within) for key, each in schema["properties"].items()}
    elif brief.get("type") == "object":
        values = schema.get("additionalProperties")
        brief["additionalProperties"] = _brief(values, named, within) if isinstance(values, dict) else True
    if "items" in schema:
        brief["items"] = _brief(schema["items"], named, within)
    return brief


def _nested(name: str, named: Schema, within: tuple[str, ...]) -> Schema:
    if name not in within:
        brief = _brief(named[name], named, (*within, name))
        if "properties" not in brief or (len(json.dumps(brief)) <= MAX_NESTED and not _has_gap(brief)):
            return brief
    return _gap()


def _gap() -> Schema:
    return {"type": "object", "additionalProperties": True, "description": "See describe_operation."}


def _has_gap(schema: Schema) -> bool:
    return _gap()["description"] in json.dumps(schema)


def _either(options: list[Schema]) -> Schema:
    """Alternatives of different types become one schema with a list of types."""
    options = [each for index, each in enumerate(options) if each not in options[:index]]
    if _gap() in options:
        options = [_gap(), *(each for each in options if each.get("type") != "object")]
    if len(options) == 1:
        return options[0]
    kinds = [kind for each in options for kind in types_of(each)]
    if len(set(kinds)) < len(kinds) or any("type" not in each or each.keys() & {"enum", "const"} for each in options):
        return {"anyOf": options}
    return {key: value for each in options for key, value in each.items()} | {"type": kinds}


def types_of(schema: Schema) -> list[str]:
    kind = schema.get("type", [])
    return (
        [kind] if isinstance(kind, str) else [*kind, *(k for each in schema.get("anyOf", ()) for k in types_of(each))]
    )
