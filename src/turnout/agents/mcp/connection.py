"""The connection to one MCP server, which every step of a run shares."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from turnout.agents.mcp.results import as_result
from turnout.agents.mcp.transports import GRACE_SECONDS, Log
from turnout.agents.tools import ToolResult
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.store.masking import Mask

MAX_TOOLS = 1000
MAX_INSTRUCTIONS = 8000
KEPT_LOG = 256 * 1024
SHOWN_LOG = 1500

# With no handler, Python would print the SDK's warnings, which quote servers and are not masked.
logging.getLogger("mcp").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Server:
    """How to reach an MCP server."""

    name: str
    timeout: float
    connect: Callable[[Log], AbstractAsyncContextManager[Any]]
    hint: Callable[[str], str] = lambda error: ""
    """Given an error's text, names the setting that might fix it."""


@dataclass
class _Session:
    client: Client
    tools: dict[str, types.Tool]
    listed_at: int
    """The connection's `tool_changes` when `tools` was fetched."""
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Connection:
    """A client that starts its server on first use, and again if the server has gone.

    The SDK's client must be entered and left by one task, and cancels that task when its transport breaks. So it lives
    in a task of its own, and no step's failure or cancellation reaches the others that share it.
    """

    def __init__(self, server: Server, mask: Mask) -> None:
        self._server = server
        self._mask = mask
        self._log = b""
        self._tasks: set[asyncio.Task[None]] = set()
        self._current: asyncio.Future[_Session | Failure] | None = None
        self.tool_changes = 0
        """How often the server has said that its list of tools changed."""

    async def tools(self) -> dict[str, types.Tool]:
        """The server's tools, by name."""
        session = await self._session()
        if session.listed_at != (changes := self.tool_changes):
            try:
                async with asyncio.timeout(self._server.timeout):
                    session.tools, session.listed_at = await _list_tools(session.client), changes
            except Exception as error:
                raise self._failure(f"did not list its changed tools: {_cause(error)}") from None
        return session.tools

    async def instructions(self) -> str:
        """What the server tells a model about using its tools."""
        return ((await self._session()).client.instructions or "")[:MAX_INSTRUCTIONS]

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        """Call a tool. Raises Failure if the server fails, or marks the result as an error."""
        try:
            return await self._call(name, arguments)
        except SessionNotFoundError:
            pass  # The session had expired, so the server never ran the call. It is safe to make it in a new one.
        try:
            return await self._call(name, arguments)
        except SessionNotFoundError:
            raise self._failure(
                f"did not run {name}, because it does not know the session that it just began"
            ) from None

    async def _call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        session = await self._session()
        try:
            async with asyncio.timeout(self._server.timeout):
                answer = await session.client.call_tool(name, arguments)
            result = as_result(answer)
        except SessionNotFoundError:
            session.ended.set()
            raise
        except TimeoutError:
            raise self._failure(f"did not answer {name} {self._in_time}. The call's outcome is unknown") from None
        except ConnectionClosedError as error:
            session.ended.set()
            problem = (
                f"disconnected during {name} ({_cause(error)}), so its outcome is unknown. The next call reconnects"
            )
            raise self._failure(problem) from None
        except Exception as error:  # the SDK has no one class for what a server can get wrong
            raise self._failure(f"failed on {name}: {_cause(error)}") from None
        if answer.is_error:
            message = result.text_for_agent or f"{name} failed and gave no reason."
            raise Failure(ErrorCode.TOOL_FAILED, message + self._server.hint(message))
        return result

    async def close(self) -> None:
        """Ask the server to stop, and end it if it does not."""
        try:
            if session := self._open_session():
                session.ended.set()
                await asyncio.wait(self._tasks, timeout=2 * GRACE_SECONDS)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _open_session(self) -> _Session | None:
        outcome = self._current.result() if self._current and self._current.done() else None
        return outcome if isinstance(outcome, _Session) and not outcome.ended.is_set() else None

    async def _session(self) -> _Session:
        if self._current is None or (self._current.done() and not self._open_session()):
            self._log, self._current = b"", asyncio.get_running_loop().create_future()
            self._tasks.add(task := asyncio.create_task(self._run_session(self._current)))
            task.add_done_callback(self._tasks.discard)
        if isinstance(outcome := await asyncio.shield(self._current), Failure):
            raise outcome
        return outcome

    async def _run_session(self, started: asyncio.Future[_Session | Failure]) -> None:
        deadline, session = asyncio.timeout(self._server.timeout), None
        try:
            client = Client(self._server.connect(self._append_log), message_handler=self._on_message)
            async with deadline, client, anyio.create_task_group() as background:
                background.start_soon(self._listen_for_changes, client)
                changes = self.tool_changes
                session = _Session(client, await _list_tools(client), changes)
                deadline.reschedule(None)
                started.set_result(session)
                await session.ended.wait()
                background.cancel_scope.cancel()
        except Exception as error:
            if not session:
                late = f"did not answer {self._in_time}"
                started.set_result(self._failure(late if deadline.expired() else f"did not start: {_cause(error)}"))
        finally:
            if session:
                session.ended.set()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.tool_changes += 1

    async def _listen_for_changes(self, client: Client) -> None:
        """Since protocol version 2026-07-28, a server reports changes only to a client that subscribes to them."""
        if (tools := client.server_capabilities.tools) and tools.list_changed:
            with suppress(Exception):  # an older server has no subscriptions, and any can end one
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self.tool_changes += 1

    def _append_log(self, data: bytes) -> None:
        self._log = (self._log + data)[-KEPT_LOG:]

    @property
    def _in_time(self) -> str:
        return f"within {self._server.timeout:g} seconds (its timeout_seconds)"

    def _failure(self, problem: str) -> Failure:
        # The log is masked before it is cut, since half of a secret would not be recognised.
        last_output = self._mask(self._log.decode(errors="replace")).strip()[-SHOWN_LOG:]
        message = f'The MCP server "{self._server.name}" {problem.rstrip(".")}.'
        message += f" It last said:\n{last_output}" if last_output else ""
        return Failure(ErrorCode.MCP_ERROR, self._mask(message + self._server.hint(message)))


async def _list_tools(client: Client) -> dict[str, types.Tool]:
    """The tools by name, in an order that does not depend on the server's, so that providers can cache the list."""
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor and len(tools) <= MAX_TOOLS:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    if len(tools) > MAX_TOOLS:
        raise ValueError(f"it lists more than {MAX_TOOLS} tools")
    return {tool.name: tool for tool in sorted(tools, key=lambda tool: tool.name)}


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
