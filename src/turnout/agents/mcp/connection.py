"""One server, shared by every step of a run that uses it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any

from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from turnout.agents.mcp.results import as_result
from turnout.agents.mcp.transports import GRACE_SECONDS, Log
from turnout.agents.tools import ToolResult
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.store.masking import Mask

MAX_TOOLS = 1000
KEPT_LOG = 256 * 1024
SHOWN_LOG = 1500

# With no handler, Python would print the SDK's warnings, which quote servers and are not masked.
logging.getLogger("mcp").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Server:
    name: str
    timeout: float
    connect: Callable[[Log], AbstractAsyncContextManager[Any]]
    hint: Callable[[str], str] = lambda complaint: ""
    """The setting that might cure a complaint."""


@dataclass
class _Session:
    client: Client
    tools: dict[str, types.Tool]
    over: asyncio.Event = field(default_factory=asyncio.Event)


class Connection:
    """Starts its server on first use, and again if it has gone.

    The SDK's client must be entered and left by one task, and cancels that task when its transport breaks. So it lives
    in a task of its own, and no step's failure or cancellation reaches the others that share it.
    """

    def __init__(self, server: Server, mask: Mask) -> None:
        self._server = server
        self._mask = mask
        self._log = b""
        self._holders: set[asyncio.Task[None]] = set()
        self._current: asyncio.Future[_Session | Failure] | None = None

    async def tools(self) -> dict[str, types.Tool]:
        return (await self._session()).tools

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        session = await self._session()
        try:
            async with asyncio.timeout(self._server.timeout):
                answer = await session.client.call_tool(name, arguments)
            result = as_result(answer)
        except TimeoutError:
            raise self._failure(f"did not answer {name} {self._in_time}. The call's outcome is unknown") from None
        except (ConnectionClosedError, SessionNotFoundError) as error:
            session.over.set()
            problem = f"went away during {name} ({_cause(error)}), so its outcome is unknown. The next call reconnects"
            raise self._failure(problem) from None
        except Exception as error:  # the SDK has no one class for what a server can get wrong
            raise self._failure(f"failed on {name}: {_cause(error)}") from None
        if answer.is_error:
            complaint = result.text or f"{name} failed and gave no reason."
            raise Failure(ErrorCode.TOOL_FAILED, complaint + self._server.hint(complaint))
        return result

    async def close(self) -> None:
        try:
            if session := self._live():
                session.over.set()
                await asyncio.wait(self._holders, timeout=2 * GRACE_SECONDS)
        finally:
            for holder in self._holders:
                holder.cancel()
            await asyncio.gather(*self._holders, return_exceptions=True)

    def _live(self) -> _Session | None:
        outcome = self._current.result() if self._current and self._current.done() else None
        return outcome if isinstance(outcome, _Session) and not outcome.over.is_set() else None

    async def _session(self) -> _Session:
        if self._current is None or (self._current.done() and not self._live()):
            self._log, self._current = b"", asyncio.get_running_loop().create_future()
            self._holders.add(holder := asyncio.create_task(self._hold(self._current)))
            holder.add_done_callback(self._holders.discard)
        if isinstance(outcome := await asyncio.shield(self._current), Failure):
            raise outcome
        return outcome

    async def _hold(self, started: asyncio.Future[_Session | Failure]) -> None:
        deadline, session = asyncio.timeout(self._server.timeout), None
        try:
            async with deadline, Client(self._server.connect(self._note)) as client:
                session = _Session(client, await _list_tools(client))
                deadline.reschedule(None)
                started.set_result(session)
                await session.over.wait()
        except Exception as error:
            if not session:
                late = f"did not answer {self._in_time}"
                started.set_result(self._failure(late if deadline.expired() else f"did not start: {_cause(error)}"))
        finally:
            if session:
                session.over.set()

    def _note(self, data: bytes) -> None:
        self._log = (self._log + data)[-KEPT_LOG:]

    @property
    def _in_time(self) -> str:
        return f"within {self._server.timeout:g} seconds (its timeout_seconds)"

    def _failure(self, problem: str) -> Failure:
        # Masked before it is cut, since half of a secret would not be recognised.
        words = self._mask(self._log.decode(errors="replace")).strip()[-SHOWN_LOG:]
        message = f'The MCP server "{self._server.name}" {problem.rstrip(".")}.'
        message += f" It last said:\n{words}" if words else ""
        return Failure(ErrorCode.MCP_ERROR, self._mask(message + self._server.hint(message)))


async def _list_tools(client: Client) -> dict[str, types.Tool]:
    """By name, in an order that does not depend on the server's, so that providers can cache the list."""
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
