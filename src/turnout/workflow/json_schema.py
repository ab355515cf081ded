"""JSON Schemas in a workflow's files: refusing a bad one, and checking a value against a good one."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, TypeGuard

from pydantic import AfterValidator

from turnout.errors import closest, suggestion

if TYPE_CHECKING:
    from jsonschema_rs import Validator

Schema = dict[str, Any]

TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
"""The JSON Schema type of each class of parsed value, apart from null."""
EXAMPLE = '{"type": "object", "properties": {"kind": {"enum": ["bug", "billing"]}}, "required": ["kind"]}'

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_NAMED_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_INNER_SCHEMAS = {"items", "prefixItems", "additionalItems", "contains", "unevaluatedItems", "additionalProperties"}
_INNER_SCHEMAS |= {"unevaluatedProperties", "propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
_RULES = {"type", "enum", "const", "$ref", "required", "dependentRequired", "minProperties", "maxProperties"}
_RULES |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"}
_RULES |= {"pattern", "format", "minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "dependencies"}
_RULES |= _NAMED_SCHEMAS | _INNER_SCHEMAS
ANNOTATIONS = {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment"}
ANNOTATIONS |= {"$schema", "$id", "example"}


def validator_for(schema: Schema) -> "Validator":
    """The compiled schema. It checks formats such as "date", and never fetches a `$ref`."""
    return _compiled(json.dumps(schema))


@lru_cache(maxsize=256)
def _compiled(text: str) -> "Validator":
    import jsonschema_rs

    # The mask takes the place of the value in a message, since the value may be of any size.
    return jsonschema_rs.validator_for(text, validate_formats=True, offline=True, mask="it")


def subschemas(schema: object, place: str = "$") -> Iterator[tuple[str, Schema]]:
    """The schema and every schema inside it, each with its place."""
    if isinstance(schema, list):
        for index, each in enumerate(schema):
            yield from subschemas(each, f"{place}[{index}]")
    elif isinstance(schema, dict):
        yield place, schema
        for keyword, value in list(schema.items()):
            if keyword in _INNER_SCHEMAS:
                yield from subschemas(value, f"{place}.{keyword}")
            elif keyword in _NAMED_SCHEMAS and isinstance(value, dict):
                for name, each in value.items():
                    yield from subschemas(each, f"{place}.{keyword}.{name}")


def is_number(value: object) -> TypeGuard[float]:
    """Whether JSON would call the value a number, which to Python `True` also is."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def json_path(parts: Sequence[str | int]) -> str:
    """A place in a JSON value, such as `$.lines[0].total`."""
    return "$" + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)


def _usable(schema: Schema) -> Schema:
    import jsonschema_rs

    for place, part in subschemas(schema):
        for mistake in _mistakes(part):
            raise ValueError(f"has, at {place}, {mistake}")
    if _RULES.isdisjoint(schema):
        raise ValueError(f"has no rule of JSON Schema, so any value would pass. Write it like {EXAMPLE}.")
    try:
        validator_for(schema)
    except jsonschema_rs.ValidationError as error:
        place, reason = json_path(error.instance_path), error.message[:300].rstrip(".")
        remedy = 'Define it under "$defs".' if error.kind.name == "$ref" else f"A whole schema looks like {EXAMPLE}."
        raise ValueError(f"is not a valid JSON Schema at {place}: {reason}. {remedy}") from None
    return schema


def _mistakes(schema: Schema) -> Iterator[str]:
    """The common slips. JSON Schema ignores a keyword that it does not know, so some would silently drop a rule."""
    for keyword in (key for key in schema if key not in _RULES and key not in ANNOTATIONS):
        if keyword == "nullable":
            yield '"nullable", which is not JSON Schema. Add "null" to the type, as in {"type": ["string", "null"]}.'
        elif meant := closest(keyword, _RULES | ANNOTATIONS):
            yield f'the unknown keyword "{keyword}". Did you mean "{meant}"?'
        elif isinstance(inner := schema[keyword], dict) and ("type" in inner or "enum" in inner):
            yield f'the unknown keyword "{keyword}". If it is a field, move it into "properties".'
    kinds = schema.get("type", [])
    for kind in kinds if isinstance(kinds, list) else [kinds]:
        if kind not in _TYPES:
            yield f"the type {json.dumps(kind)[:80]}, which does not exist. {suggestion(str(kind), _TYPES)}"
    if schema.get("enum") == []:
        yield 'an empty "enum", which no value can match. List the values.'
    if isinstance(required := schema.get("required"), bool):
        yield f'"required": {json.dumps(required)}. List the names in the object instead, as in "required": ["kind"].'
    elif isinstance(required, list) and isinstance(properties := schema.get("properties"), dict):
        closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
        for name in (name for name in required if closed and isinstance(name, str) and name not in properties):
            yield f'"{name}" in "required" but not in "properties". {suggestion(name, properties)}'


JsonSchema = Annotated[Schema, AfterValidator(_usable)]
