"""Serves a step's tools to its coding agent, as one MCP server.

The agent never starts the workflow's servers itself. So each keeps its own sandbox and its own secrets, and
`selected_tools` still limits what can be called. The transport is stdio, which is the one that every agent must
support, through a relay to a loopback port that takes a token.
"""

import asyncio
import hmac
import secrets
import sys
from base64 import b64encode
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from mcp import types
from mcp.server import Server

from turnout.agents.attachments import may_hold_secret
from turnout.agents.mcp import gateway_relay
from turnout.agents.mcp.transports import over_socket
from turnout.agents.tool_schemas import tool_definition
from turnout.agents.tools import Tool, ToolResult
from turnout.errors import Failure, Refusal, suggestion
from turnout.journal.writer import Journal
from turnout.sandbox.process import MAX_STREAM_LINE

NAME = "turnout"


@asynccontextmanager
async def serving_tools(tools: Sequence[Tool], journal: Journal) -> AsyncIterator[dict[str, Any]]:
    """Serve the tools while the block lasts. Yields the server's entry for the agent's session."""
    server, token = _server(tools, journal), secrets.token_hex(24)
    connections: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := asyncio.create_task(_serve(server, token, reader, writer)))
        task.add_done_callback(connections.discard)

    listener = await asyncio.start_server(accept, "127.0.0.1", limit=MAX_STREAM_LINE)
    env = {"GATEWAY_PORT": str(listener.sockets[0].getsockname()[1]), "GATEWAY_TOKEN": token}
    try:
        yield {
            "name": NAME,
            "command": sys.executable,
            "args": ["-I", "-S", str(Path(gateway_relay.__file__).resolve())],
            "env": [{"name": name, "value": value} for name, value in env.items()],
        }
    finally:
        listener.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


async def _serve(server: Server[Any], token: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            if hmac.compare_digest(await reader.readexactly(len(token) + 1), f"{token}\n".encode()):
                async with over_socket(reader, writer) as (incoming, outgoing):
                    await server.run(incoming, outgoing, server.create_initialization_options())
    finally:
        writer.close()


def _server(tools: Sequence[Tool], journal: Journal) -> Server[Any]:
    by_name = {tool.name: tool for tool in tools}
    listed = [
        types.Tool(name=each.name, description=each.description, input_schema=each.parameters_json_schema)
        for each in map(tool_definition, tools)
    ]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if not (tool := by_name.get(params.name)):
            return _error(f'There is no tool "{params.name}". {suggestion(params.name, by_name)}')
        try:
            result = await tool.call(params.arguments or {})
        except (Failure, Refusal, OSError) as error:
            return _error(journal.mask(str(error)))
        whole = result if isinstance(result, ToolResult) else ToolResult(result)
        return await asyncio.to_thread(_content, whole, journal)

    instructions = "\n\n".join(dict.fromkeys(tool.server_instructions for tool in tools if tool.server_instructions))
    return Server(NAME, instructions=instructions or None, on_list_tools=list_tools, on_call_tool=call_tool)


def _content(result: ToolResult, journal: Journal) -> types.CallToolResult:
    """The result goes on to a model, so it is masked as it would be for Turnout's own agent."""
    images = [
        types.ImageContent(data=b64encode(each.data).decode(), mime_type=each.media_type)
        for each in result.attachments
        if each.media_type.startswith("image/") and not may_hold_secret(each, journal.mask)
    ]
    return types.CallToolResult(content=[types.TextContent(text=journal.mask(result.text_for_agent)), *images])


def _error(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)
