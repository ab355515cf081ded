"""`turnout mcp`: the operations as tools, on standard input and output."""

import asyncio
import json
import os
import signal
import time
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from pydantic_core import to_jsonable_python

from turnout import guides
from turnout.cluster import serving_runner
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, TurnoutError, suggestion
from turnout.operations.context import Context
from turnout.operations.principal import Principal
from turnout.operations.registry import Operation, all_operations
from turnout.operations.results import to_json
from turnout.operations.runs.running import get_run
from turnout.operations.tool_schemas import brief_schema, types_of
from turnout.reports.runs import Run
from turnout.runners.base import ServingRunner
from turnout.runners.inline import FOLLOW_SECONDS
from turnout.store.home import Home
from turnout.store.masking import Mask
from turnout.workflow.parsing import parse_json

_INSTRUCTIONS = """\
Turnout runs AI-agent workflows. These tools reach the workflows under {root}. Start with list_workflows, and \
name one by its id or its relative folder. Change a workflow with the tools and not by editing its files: each edit \
is checked, logged and can be reverted. Call check_workflow before running. A long run goes on in the background, so \
follow it with get_run. Before you build or change a workflow, call read_guide."""
_HUMAN_ONLY = (
    "Answering questions, even in advance, managing secrets and widening a step's access are left to your user, "
    "unless they start `turnout mcp` with --allow-decisions."
)
_GUIDE_URI = "turnout://guides/"


async def serve(home: Home, root: Path, *, max_runs: int, may_decide: bool, wait_seconds: float) -> None:
    """Serve MCP until the client disconnects. A tool call waits a limited time for the run that it starts."""
    runner = serving_runner(home, max_runs)
    server = _server(
        Context(home, Principal.admin("mcp") if may_decide else Principal.agent("mcp"), runner, root), wait_seconds
    )
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, lambda: asyncio.create_task(_exit_now(runner)))
    try:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    finally:
        await runner.drain(grace=0)


async def _exit_now(runner: ServingRunner) -> None:
    """Interrupt the runs and exit. A normal exit would wait forever for the thread that reads standard input."""
    await runner.drain(grace=0)
    os._exit(0)


def _server(ctx: Context, wait_seconds: float) -> Server[Any]:
    tools = {name: each for name, each in all_operations().items() if each.for_agents}
    offered = {name: each for name, each in tools.items() if ctx.principal.may(each.permission)}

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_tool(operation) for operation in offered.values()])

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        mask = Mask({})
        try:
            # A value may have become a secret since it was written to a log or the changelog.
            mask = await asyncio.to_thread(ctx.home.secrets.mask)
            if not (operation := tools.get(params.name)):
                raise Refusal(
                    ErrorCode.UNKNOWN_OPERATION, f'There is no tool "{params.name}". {suggestion(params.name, offered)}'
                )
            if operation.name not in offered:
                remedy = "Ask your user to do it, or to start `turnout mcp` with --allow-decisions."
                raise Refusal(ErrorCode.PERSONS_ACT, f"{operation.name} is reserved for people. {remedy}")
            result = await operation.call(ctx, _decode_json_arguments(operation, params.arguments or {}))
            result = result if operation.effect == "read" else await _wait_for_run(ctx, result, wait_seconds)
            text = to_json(mask(to_jsonable_python(result)))
        except TurnoutError as error:
            text = to_json({"error": {"code": error.code, "message": mask(error.message)}})
            return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=json.loads(text))

    instructions = [_INSTRUCTIONS.format(root=ctx.root)]
    if not ctx.principal.is_person:
        instructions.append(_HUMAN_ONLY)
    return Server(
        "turnout",
        version=version("turnout"),
        instructions=" ".join(instructions),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=_list_guides,
        on_read_resource=_read_guide,
    )


async def _wait_for_run(ctx: Context, result: object, wait_seconds: float) -> object:
    """Wait a while for a run to finish.

    This saves the agent from polling a short run, which a client that disconnects after one call would also interrupt.
    """
    deadline = time.monotonic() + wait_seconds
    while type(result) is Run and result.status in ("queued", "running") and time.monotonic() < deadline:
        await asyncio.sleep(FOLLOW_SECONDS)
        result = await asyncio.to_thread(get_run, ctx, result.run_id)
    return result


async def _list_guides(*_: object) -> types.ListResourcesResult:
    listed = [
        types.Resource(name=topic, uri=_GUIDE_URI + topic, mime_type="text/markdown") for topic in guides.topics()
    ]
    return types.ListResourcesResult(resources=listed)


async def _read_guide(_: object, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
    try:
        text = guides.text(params.uri.removeprefix(_GUIDE_URI))
    except Refusal as refusal:
        raise MCPError(types.INVALID_PARAMS, refusal.message) from None
    contents = types.TextResourceContents(uri=params.uri, text=text, mime_type="text/markdown")
    return types.ReadResourceResult(contents=[contents])


def _decode_json_arguments(operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
    """Some clients, such as the MCP Inspector, send an object or a list as JSON text."""
    decoded = dict(arguments)
    for name, schema in _tool(operation).input_schema["properties"].items():
        kinds, text = types_of(schema), arguments.get(name)
        if kinds and isinstance(text, str) and ("string" not in kinds or ("array" in kinds and text.startswith("["))):
            with suppress(Refusal):
                decoded[name] = parse_json(text.encode(), name)
    return decoded


@cache
def _tool(operation: Operation) -> types.Tool:
    return types.Tool(
        name=operation.name,
        description=operation.description,
        input_schema=brief_schema(operation),
        annotations=types.ToolAnnotations(
            read_only_hint=operation.effect == "read",
            destructive_hint=operation.destructive,
            open_world_hint=operation.effect in ("run", "decide"),
        ),
    )
