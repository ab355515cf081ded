"""Asks a model for JSON of a given shape: by the provider's structured output if that can, or else in the prompt."""

import json
import re
from copy import deepcopy
from dataclasses import replace
from functools import cached_property

from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import InstructionPart
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition

from turnout.agents.model_errors import ModelError
from turnout.agents.prompts import schema_request
from turnout.agents.providers import uses_chat_completions
from turnout.workflow.json_schema import Schema, subschemas

# Providers either refuse these keywords or drop them, which would change what the model may write.
_NOT_NATIVE = {"allOf", "not", "if", "patternProperties", "propertyNames", "dependentSchemas", "dependencies"}
_NOT_NATIVE |= {"prefixItems", "contains", "unevaluatedProperties", "unevaluatedItems", "definitions"}
_ABOUT_THE_FORMAT = re.compile(r"schema|response_format|output_(config|format)|structured.output|grammar", re.I)
_TYPE_NAMES = {str: "string", int: "integer", bool: "boolean", type(None): "null"}


class StructuredOutput:
    """One step's `output_schema`, and how each model is asked for it. All the visits to the step share it."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._is_native: dict[str, bool] = {}
        self.size = len(json.dumps(schema))

    def requested(self, name: str, client: Model, parameters: ModelRequestParameters) -> ModelRequestParameters:
        """The request's parameters, with the schema added in the way that suits the model `name`."""
        if name not in self._is_native:
            self._is_native[name] = self._can_be_native(client, parameters)
        if not self._is_native[name]:
            return replace(parameters, instruction_parts=self._instructions)
        # Servers such as llama.cpp only constrain the tokens, so the model would never see what a field means.
        states_it = client.profile.get("native_output_requires_schema_in_instructions", False)
        if self._has_descriptions and uses_chat_completions(client) and not states_it:
            parameters = replace(parameters, instruction_parts=self._instructions)
        return self._as_native(parameters)

    def fall_back(self, name: str, parameters: ModelRequestParameters, error: ModelError) -> bool:
        """Use the prompt from now on if the provider refused the request for its schema. Returns whether it did."""
        if parameters.output_mode != "native" or not _ABOUT_THE_FORMAT.search(error.message):
            return False
        self._is_native[name] = False
        return True

    def _can_be_native(self, client: Model, parameters: ModelRequestParameters) -> bool:
        # A provider's own tools, such as web search, often cannot be combined with structured output.
        if parameters.native_tools or self._typed.get("type") != "object":
            return False
        if not all(_is_expressible(part) for _, part in subschemas(self._typed)):
            return False
        try:
            client.prepare_request(None, self._as_native(parameters))
        except (UserError, ValueError):
            return False
        return True

    def _as_native(self, parameters: ModelRequestParameters) -> ModelRequestParameters:
        definition = OutputObjectDefinition(self._typed, name="answer")
        return replace(parameters, output_mode="native", output_object=definition)

    @cached_property
    def _typed(self) -> Schema:
        """The schema with the types that it only implies, since providers want one for every value."""
        schema = deepcopy(self._schema)
        for _, part in subschemas(schema):
            if "type" not in part and (kind := _implied_type(part)):
                part["type"] = kind
        return schema

    @cached_property
    def _has_descriptions(self) -> bool:
        return any("description" in part for _, part in subschemas(self._schema))

    @cached_property
    def _instructions(self) -> list[InstructionPart]:
        return [InstructionPart(content=schema_request(self._schema))]


def _implied_type(schema: Schema) -> str | None:
    if "properties" in schema:
        return "object"
    kinds = {type(value) for value in ([schema["const"]] if "const" in schema else schema.get("enum", ()))}
    return _TYPE_NAMES.get(kinds.pop()) if len(kinds) == 1 else None


def _is_expressible(schema: Schema) -> bool:
    """Whether structured output would leave the model free to write the values that this part of a schema is for.

    It closes every object, so one that is meant to have keys of the model's choosing could only ever be empty.
    """
    kinds = schema.get("type", ())
    if _NOT_NATIVE & schema.keys() or not schema.keys() & {"type", "enum", "const", "anyOf", "oneOf", "$ref"}:
        return False
    if kinds and schema.keys() & {"anyOf", "oneOf"}:
        return False
    if "object" in kinds:
        fields = schema.get("properties", {})
        is_closed = not schema.get("additionalProperties") and fields.keys() >= set(schema.get("required", ()))
        return bool(fields) and is_closed and all(isinstance(field, dict) for field in fields.values())
    return "array" not in kinds or isinstance(schema.get("items"), dict)
