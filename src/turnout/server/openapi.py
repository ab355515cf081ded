"""The OpenAPI document. `python -m turnout.server.openapi` prints it."""

import json
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from turnout.operations.registry import Operation, all_operations
from turnout.reports.logs import LogEntry
from turnout.server.file_links import FileLink
from turnout.server.responses import ErrorReply
from turnout.server.routes import api

Json = dict[str, Any]


@cache
def document() -> Json:
    """The OpenAPI document for every operation and route."""
    operations = all_operations()
    types: list[tuple[str, JsonSchemaMode, Any]] = [
        *((name, "validation", operation.arguments) for name, operation in operations.items()),
        *((name, "serialization", operation.result) for name, operation in operations.items()),
        *((each.__name__, "serialization", each) for each in (ErrorReply, FileLink, LogEntry)),
    ]
    # Made together, so that two classes of one name are told apart.
    schemas, shared = TypeAdapter.json_schemas(
        [(name, mode, TypeAdapter(each)) for name, mode, each in types], ref_template="#/components/schemas/{model}"
    )
    described = get_openapi(title="Turnout", version=version("turnout"), routes=api.routes)
    for name, operation in operations.items():
        post = _describe(operation, schemas[name, "validation"], schemas[name, "serialization"])
        described["paths"][f"/api/ops/{name}"] = {"post": post}
    error = _content(schemas["ErrorReply", "serialization"])
    for responses in (method["responses"] for path in described["paths"].values() for method in path.values()):
        responses.pop("422", None)  # FastAPI's own error body is never sent
        responses["4XX"] = {"description": "Refused. Nothing has happened.", **error}
        responses["503"] = {"description": "Turnout's records cannot be read or written.", **error}
    schemes = {"token": {"type": "http", "scheme": "bearer"}}
    return described | {
        "components": {"schemas": shared["$defs"], "securitySchemes": schemes},
        "security": [{"token": []}],
    }


def _describe(operation: Operation, arguments: Json, result: Json) -> Json:
    required = any(field.is_required() for field in operation.arguments.model_fields.values())
    return {
        "operationId": operation.name,
        "description": operation.description,
        "tags": [operation.effect],
        "requestBody": {"required": required, **_content(arguments)},
        "responses": {"200": {"description": "Done.", **_content(result)}},
    }


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


if __name__ == "__main__":
    print(json.dumps(document(), indent=2))
