"""Keeps the builder's requests small: its common tools are listed, and the rest are called through one more."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from turnout.agents.tools import Tool, ToolResult
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.journal.events import ToolCall

CALL_OPERATION = "call_operation"
COMMON = frozenset(
    {
        *("get_plan", "get_workflow", "read_guide", "describe_operation"),
        *("create_workflow", "apply_edits", "add_regular_step", "write_step_script"),
        *("run_full_workflow", "execute_step", "dry_run_step", "get_logs"),
        *("read_file", "list_files", "read_sample"),
    }
)

_SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": True}},
    "required": ["name"],
}


def shortlisted(tools: Sequence[Tool]) -> list[Tool]:
    """The same tools with only the common ones listed, and `call_operation` for models that call only listed tools."""
    from turnout.agents.conversation import arguments_of  # which loads the model stack, as a transcript need not

    by_name = {tool.name: tool for tool in tools}

    async def call(arguments: dict[str, Any]) -> str | ToolResult:
        name, inner = str(arguments.get("name")), arguments.get("arguments") or {}
        if name not in by_name:
            raise Refusal(ErrorCode.UNKNOWN_OPERATION, f'There is no operation "{name}". {suggestion(name, by_name)}')
        # Some models send a nested object as JSON text, and others put its keys beside the name.
        beside = {key: value for key, value in arguments.items() if key not in ("name", "arguments")}
        return await by_name[name].call(beside | arguments_of(ToolCall("", name, inner)))

    others = ", ".join(name for name in by_name if name not in COMMON)
    description = (
        f"Call any other operation. describe_operation gives its arguments; leave out workflow. They are: {others}."
    )
    listed = (replace(tool, listed=tool.name in COMMON) for tool in tools)
    return [*listed, Tool(CALL_OPERATION, description, _SCHEMA, call)]


def called_name(call: ToolCall) -> str:
    """The name to show a person for a call, which for `call_operation` is that of the operation."""
    if call.name == CALL_OPERATION:
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            return str((json.loads(call.arguments) if isinstance(call.arguments, str) else call.arguments)["name"])
    return call.name
