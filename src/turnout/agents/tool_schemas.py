"""Tool definitions in a form that every provider accepts."""

import json
import re
from copy import deepcopy
from typing import Any

from pydantic_ai.tools import ToolDefinition

from turnout.agents.tools import Tool
from turnout.workflow.json_schema import Schema, subschemas

MAX_DEPTH = 8
_COMBINATORS = ("allOf", "anyOf", "oneOf")
MAX_GRAMMAR_REPEATS = 500
_GRAMMAR_PATTERN = re.compile(r"\^(?:[^\\(]|\((?!\?)|\\\.)*\$")
"""A pattern that is anchored, and has no lookaround and no escape such as \\w."""


def tool_definition(tool: Tool) -> ToolDefinition:
    """Strict mode is off, because it closes every object, so that a free-form argument could only be {}."""
    schema, description = _fit_for_grammars(tool.schema), tool.description
    # Anthropic and OpenAI refuse the whole request if one tool has a combinator at the top of its schema.
    if combined := {key: schema[key] for key in (*_COMBINATORS, "$ref") if key in schema}:
        schema = _flatten(schema, schema, MAX_DEPTH)
        description = f"{description}\nThe arguments must also match this schema: {json.dumps(combined)}".strip()
    return ToolDefinition(name=tool.name, description=description, parameters_json_schema=schema, strict=False)


def _fit_for_grammars(schema: Schema) -> Schema:
    """Move into descriptions the rules that llama.cpp cannot turn into a grammar, since it would refuse the request."""
    fitted = deepcopy(schema)
    for _, part in subschemas(fitted):
        if unfit := [keyword for keyword, value in part.items() if _is_unfit(keyword, value)]:
            rules = ", ".join(f"{keyword}: {part.pop(keyword)}" for keyword in unfit)
            part["description"] = f"{part.get('description', '')} ({rules})".strip()
    return fitted


def _is_unfit(keyword: str, value: object) -> bool:
    if keyword in ("maxLength", "maxItems"):
        return isinstance(value, int) and value > MAX_GRAMMAR_REPEATS
    return keyword == "pattern" and not _GRAMMAR_PATTERN.fullmatch(str(value))


def _flatten(schema: object, root: Schema, depth: int) -> Schema:
    """A plain object schema that allows all that `schema` does. The tool itself still checks its arguments."""
    if not isinstance(schema, dict) or not depth:
        return {"properties": {}, "required": []}
    groups = {key: [_flatten(part, root, depth - 1) for part in schema.get(key, ())] for key in _COMBINATORS}
    if "$ref" in schema:
        groups["allOf"].append(_flatten(_referenced(schema["$ref"], root), root, depth - 1))
    required = [*schema.get("required", ()), *(name for part in groups["allOf"] for name in part["required"])]
    for choices in filter(None, (groups["anyOf"], groups["oneOf"])):
        required += (name for name in choices[0]["required"] if all(name in part["required"] for part in choices))
    variants: dict[str, list[Any]] = {}
    for name, variant in (pair for parts in groups.values() for part in parts for pair in part["properties"].items()):
        if variant not in variants.setdefault(name, []):
            variants[name].append(variant)
    properties = {name: forms[0] if len(forms) == 1 else {"anyOf": forms} for name, forms in variants.items()}
    rest = {key: value for key, value in schema.items() if key not in (*_COMBINATORS, "$ref")}
    properties |= schema.get("properties", {})
    return rest | {"type": "object", "properties": properties, "required": list(dict.fromkeys(required))}


def _referenced(reference: str, root: Schema) -> object:
    target: Any = root
    for key in reference.split("/")[1:]:
        target = target.get(key) if isinstance(target, dict) else None
    return None if target is root else target
