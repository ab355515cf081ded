"""An MCP server made with the SDK, over standard input and output or, given a listening socket's number, over HTTP."""

import asyncio
import os
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("kit")
meeting = asyncio.Barrier(2)


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def header(name: str, ctx: Context) -> str:
    return ctx.request_context.request.headers.get(name, "unset")


@server.tool()
def read_file(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError as error:
        raise ToolError(str(error)) from None


@server.tool()
async def meet() -> str:
    await meeting.wait()
    return "met"


@server.tool()
async def hang() -> str:
    print("stuck on a lock", file=sys.stderr, flush=True)
    await asyncio.Event().wait()


@server.tool()
def die() -> str:
    print("out of memory", file=sys.stderr, flush=True)
    os._exit(1)


async def wait_for(path: str) -> str:
    while not Path(path).exists():  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    return "it is there"


server.add_tool(wait_for, name="look", annotations=ToolAnnotations(read_only_hint=True))
server.add_tool(wait_for, name="act")


@server.tool()
async def unlock(attempt: int, ctx: Context) -> str:
    server.add_tool(lambda: "open", name="unlocked")
    await ctx.notify_tools_changed()
    return f"attempt {attempt}"


@server.tool()
def picture(path: str) -> Image:
    return Image(path)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        import socket

        import uvicorn

        config = uvicorn.Config(server.streamable_http_app(), log_level="error")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        print("A banner, which is not JSON.", flush=True)
        server.run()
