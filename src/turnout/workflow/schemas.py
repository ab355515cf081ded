"""JSON Schemas of a workflow's files, for editors. `python -m turnout.workflow.schemas DIR` writes them."""

import json
import sys
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.workflow.definition import FILE_MODELS

MODELS = {PurePosixPath(file).stem: model for file, model in FILE_MODELS.items()}
BLANK = {"enum": [None, ""]}


class _LoaderSchemaGenerator(GenerateJsonSchema):
    def model_field_schema(self, schema: core_schema.ModelField) -> JsonSchemaValue:
        """null and "" mean absent, which only an optional field may be."""
        field = super().model_field_schema(schema)
        if schema["schema"]["type"] != "default":
            return field | ({"minLength": 1} if field.get("type") == "string" else {})
        notes = {key: field.pop(key) for key in ("description", "default") if key in field}
        options = field.pop("anyOf") if field.keys() == {"anyOf"} else [field]
        return notes | {"anyOf": [*(option for option in options if option != {"type": "null"}), BLANK]}

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        # "discriminator" is OpenAPI's word; strict validators refuse it.
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema(name: str) -> dict[str, Any]:
    """The schema of a file, named by its stem ("plan") or by its path in the folder."""
    model = FILE_MODELS.get(name) or MODELS.get(name)
    if model is None:
        raise Refusal(ErrorCode.UNKNOWN_SCHEMA, f'There is no schema "{name}". {suggestion(name, MODELS)}')
    schema: dict[str, Any] = {"$schema": GenerateJsonSchema.schema_dialect} | model.model_json_schema(
        schema_generator=_LoaderSchemaGenerator
    )
    if "PredefinedRoute" in schema.get("$defs", {}):
        _let_sub_agents_omit_their_id(schema["$defs"])
    return schema


def _let_sub_agents_omit_their_id(definitions: dict[str, Any]) -> None:
    for option in definitions["PredefinedRoute"]["properties"]["sub_agent_step"]["anyOf"][:-1]:
        name = option["$ref"].rpartition("/")[2]
        step = definitions[name]
        definitions[f"Inline{name}"] = step | {
            "properties": step["properties"] | {"id": {"type": ["string", "null"], "description": "The route's id."}},
            "required": [key for key in step["required"] if key != "id"],
        }
        option["$ref"] = f"#/$defs/Inline{name}"


def write_schemas(folder: Path) -> None:
    """Write the JSON Schema of each workflow file into a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in MODELS:
        (folder / f"{name}.schema.json").write_text(json.dumps(json_schema(name), indent=2) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python -m turnout.workflow.schemas DIR")
    write_schemas(Path(sys.argv[1]))
