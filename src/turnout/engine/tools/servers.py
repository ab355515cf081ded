"""The MCP tools that a step has selected."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from mcp import types

from turnout.agents.mcp.connection import Connection
from turnout.agents.mcp.names import tool_names
from turnout.agents.tools import Tool, ToolResult
from turnout.engine.context import StepContext
from turnout.engine.run import OwnedRun
from turnout.engine.tools.server_setup import server_for
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, quoted, suggestion
from turnout.workflow.snapshot import STEP_CONFIG
from turnout.workflow.steps import Step


@dataclass(frozen=True)
class ServerTool:
    """One tool of an MCP server, and the connection through which it is called."""

    connection: Connection
    definition: types.Tool

    async def call(self, arguments: dict[str, Any]) -> ToolResult:
        return await self.connection.call(self.definition.name, arguments)


async def server_tools(ctx: StepContext[Step], reserved: Collection[str]) -> tuple[list[Tool], dict[str, str]]:
    """The selected tools as an agent gets them, and its name for each "server:tool"."""
    selected = await _selected_tools(ctx, ctx.config.servers)
    names = tool_names(list(selected), reserved)
    tools = [
        Tool(
            name=names[address],
            description=ctx.journal.mask(each.definition.description or ""),
            schema=ctx.journal.mask({"type": "object", "properties": {}} | each.definition.input_schema),
            call=each.call,
            repeatable=bool(each.definition.annotations and each.definition.annotations.read_only_hint),
            server_instructions=ctx.journal.mask(await each.connection.instructions()),
        )
        for address, each in selected.items()
    ]
    return tools, names


async def find_tool(ctx: StepContext[Step], name: str) -> tuple[str, ServerTool]:
    """The tool that a script means, and its "server:tool". Naming the server saves starting the others."""
    server, servers = name.partition(":")[0], ctx.config.servers
    selected = await _selected_tools(ctx, [server] if ":" in name and server in servers else servers)
    matches = [address for address, each in selected.items() if name in (address, each.definition.name)]
    if len(matches) > 1:
        raise Failure(ErrorCode.UNKNOWN_TOOL, f'Several servers have a tool "{name}". Use one of {quoted(matches)}.')
    if not matches:
        remedy = f"{suggestion(name, selected)} selected_servers and selected_tools in {STEP_CONFIG} add tools."
        raise Failure(ErrorCode.UNKNOWN_TOOL, f'This step has no tool "{name}". {remedy}')
    return matches[0], selected[matches[0]]


async def _selected_tools(ctx: StepContext[Step], servers: Sequence[str]) -> dict[str, ServerTool]:
    """The step's tools from these servers, by "server:tool". The servers start concurrently."""
    connections = {server: await _connection(ctx.run, server) for server in servers}
    listings = await asyncio.gather(*(connection.tools() for connection in connections.values()))
    offered = {
        f"{server}:{name}": ServerTool(connections[server], definition)
        for server, listing in zip(servers, listings, strict=True)
        for name, definition in listing.items()
    }
    whole, single = ctx.config.selected_servers, ctx.config.selected_tools
    for address in single:
        if address.partition(":")[0] in servers and address not in offered:
            problem = f'selected_tools in {STEP_CONFIG} has "{address}", which its server does not offer.'
            raise Failure(ErrorCode.UNKNOWN_TOOL, f"{problem} {suggestion(address, offered)}")
    return {key: each for key, each in offered.items() if key in single or key.partition(":")[0] in whole}


async def _connection(run: OwnedRun, name: str) -> Connection:
    if name not in run.servers:
        server = await server_for(run, name)  # which adds its secrets to the mask
        connection = Connection(server, run.journal.mask)
        # Another sub-agent may have got here meanwhile. A connection starts nothing until it is used.
        if run.servers.setdefault(name, connection) is connection:
            run.resources.push_async_callback(connection.close)
    return run.servers[name]
