"""What each provider's documentation rules out in a schema for structured output. A failed assertion is a refusal."""

import re

_CLAUDE_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"}
_CLAUDE_KEYWORDS = {"type", "enum", "const", "anyOf", "allOf", "$ref", "$defs", "definitions", "default", "required"}
_CLAUDE_KEYWORDS |= {"properties", "additionalProperties", "items", "format", "pattern", "minItems"}
_CLAUDE_KEYWORDS |= {"title", "description"}
_NOT_IN_OPENAI_STRICT = {"allOf", "oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas"}


def _parts(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    for each in [*inner, schema.get("items")]:
        if isinstance(each, dict):
            yield from _parts(each)


def verify_for_openai(declared):
    """`declared` has the name, the schema and strict."""
    assert re.fullmatch(r"[\w-]{1,64}", declared["name"])
    assert declared["schema"].get("type") == "object"
    for part in _parts(declared["schema"]) if declared.get("strict") else ():
        assert not _NOT_IN_OPENAI_STRICT & part.keys(), part
        assert part.keys() & {"type", "anyOf", "$ref"}, part
        if "object" in part.get("type", ()):
            assert part.get("additionalProperties") is False, part
            assert set(part.get("required", ())) == set(part["properties"]), part


def verify_for_claude(schema):
    for part in _parts(schema):
        assert part.keys() <= _CLAUDE_KEYWORDS, part
        assert part.get("minItems", 0) in (0, 1), part
        assert part.get("format", "date") in _CLAUDE_FORMATS, part
        assert not ("anyOf" in part and part.keys() & {"type", "properties"}), part
        if "object" in part.get("type", ()):
            assert part.get("additionalProperties") is False, part
