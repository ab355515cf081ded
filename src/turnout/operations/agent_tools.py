"""Operations as the tools of Turnout's own agents."""

import asyncio
import json
from dataclasses import fields, is_dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from turnout.agents.tools import Tool
from turnout.operations.context import Context
from turnout.operations.registry import Operation
from turnout.operations.tool_schemas import brief_schema
from turnout.reports.run_results import run_result
from turnout.reports.runs import Run


def as_tool(ctx: Context, operation: Operation, **fixed: object) -> Tool:
    """An operation as an agent's tool. The agent can neither see nor change the `fixed` arguments."""
    fixed = {"compact": True} | fixed
    fixed = {name: value for name, value in fixed.items() if name in operation.arguments.model_fields}

    async def call(arguments: dict[str, Any]) -> str:
        result = await operation.call(ctx, arguments | fixed)
        if isinstance(result, Run):
            result = await asyncio.to_thread(run_result, ctx.home, result)
        return json.dumps(to_jsonable_python(_without_nulls(result), exclude_none=True), ensure_ascii=False)

    schema = brief_schema(operation)
    hidden = {*fixed, "idempotency_key"}  # A model would invent a key such as "1", and use it again.
    schema["properties"] = {name: value for name, value in schema["properties"].items() if name not in hidden}
    schema["required"] = [name for name in schema.get("required", []) if name not in fixed]
    return Tool(operation.name, operation.description, schema, call, repeatable=operation.effect == "read")


def _without_nulls(value: object) -> object:
    """Drop the unset fields of dataclasses, which `exclude_none` leaves. A null in a user's own JSON stays."""
    if is_dataclass(value):
        pairs = ((field.name, getattr(value, field.name)) for field in fields(value))
        return {name: _without_nulls(inner) for name, inner in pairs if inner is not None}
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items()}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
