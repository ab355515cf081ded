"""A connection to one coding agent's process, and the session in it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self, TypeVar

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel, ValidationError

from turnout.agents.acp.usage import TurnResult
from turnout.agents.unicode import well_formed
from turnout.sandbox.process import MAX_PIECE, Process

M = TypeVar("M", bound=BaseModel)

KEPT_LOG = 64 * 1024
EXIT_SECONDS = 2

# With no handler, Python would print the SDK's warnings, which quote the agent and are not masked.
logging.getLogger("acp").addHandler(logging.NullHandler())


class AgentError(Exception):
    """The agent refused a request or broke the protocol. The text continues a sentence that begins with the agent."""


class AgentExited(AgentError):
    """The agent's process has gone."""


@dataclass(frozen=True)
class PermissionRequest:
    """The agent is waiting to be allowed a tool call. Setting `granted` lets it go on."""

    call: schema.ToolCallUpdate
    granted: asyncio.Event


class AgentClient:
    """Sends an agent requests, and queues whatever it sends, so that one task handles all of it in order.

    It offers the agent no files and no terminal. So all that the agent does happens in its own, sandboxed, processes.
    """

    def __init__(self, process: Process) -> None:
        self._process = process
        self._connection = Connection(self._receive, process.stdin, process.stdout)
        self._inbox: asyncio.Queue[object] = asyncio.Queue()
        self._prompt: asyncio.Task[TurnResult] | None = None
        self._log = b""
        self._log_reader = asyncio.create_task(self._read_log())
        self.session_id = ""
        self.can_load = False

    @classmethod
    @asynccontextmanager
    async def connect(cls, process: Process) -> AsyncIterator[Self]:
        client = cls(process)
        try:
            yield client
        finally:
            tasks = [task for task in (client._log_reader, client._prompt) if task]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, client._connection.close(), return_exceptions=True)

    @property
    def log(self) -> str:
        """The end of the agent's error output."""
        return self._log.decode(errors="replace")

    async def initialize(self) -> None:
        client = {"name": "turnout", "version": version("turnout")}
        request = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": client}
        answer = await self._request("initialize", request, schema.InitializeResponse)
        if answer.protocol_version != PROTOCOL_VERSION:
            raise AgentError(f"speaks version {answer.protocol_version} of the protocol, not {PROTOCOL_VERSION}")
        self.can_load = bool(answer.agent_capabilities and answer.agent_capabilities.load_session)

    async def new_session(self, folder: Path, servers: list[dict[str, Any]]) -> None:
        request = {"cwd": str(folder), "mcpServers": servers}
        self.session_id = (await self._request("session/new", request, schema.NewSessionResponse)).session_id

    async def load_session(self, session_id: str, folder: Path, servers: list[dict[str, Any]]) -> None:
        request = {"sessionId": session_id, "cwd": str(folder), "mcpServers": servers}
        await self._request("session/load", request, schema.LoadSessionResponse)
        self.session_id, self._inbox = session_id, asyncio.Queue()  # It has repeated the history, which is not news.

    def send_prompt(self, text: str) -> None:
        """Start a turn, whose events `next_event` then gives."""
        request = {"sessionId": self.session_id, "prompt": [{"type": "text", "text": text}]}
        self._prompt = asyncio.create_task(self._request("session/prompt", request, TurnResult))
        self._prompt.add_done_callback(self._inbox.put_nowait)

    async def next_event(self) -> object:
        """A session update or a `PermissionRequest`. A turn's last event is its `TurnResult`, or an AgentError."""
        event = await self._inbox.get()
        return event.result() if isinstance(event, asyncio.Task) else event

    async def cancel(self) -> None:
        await self._connection.send_notification("session/cancel", {"sessionId": self.session_id})

    async def _request(self, method: str, params: dict[str, Any], result: type[M]) -> M:
        try:
            return result.model_validate(await self._connection.send_request(method, params) or {})
        except RequestError as error:
            details = f" ({error.data})" if error.data else ""
            raise AgentError(f"answered {method} with an error: {error}{details}") from None
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise AgentError(f"gave an invalid answer to {method} ({place}: {first['msg']})") from None
        except ConnectionError:
            await asyncio.wait([self._log_reader], timeout=EXIT_SECONDS)
            raise AgentExited(f"exited during {method}") from None

    async def _receive(self, method: str, params: Any, is_notification: bool) -> dict[str, Any] | None:
        if method == "session/request_permission":
            return {"outcome": await self._allow(schema.RequestPermissionRequest.model_validate(well_formed(params)))}
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update":
            with suppress(ValidationError):  # a kind of update that is newer than the SDK
                self._inbox.put_nowait(schema.SessionNotification.model_validate(well_formed(params)).update)
        return None

    async def _allow(self, request: schema.RequestPermissionRequest) -> dict[str, str]:
        """Allowing once is preferred, so that the next call is asked for, and logged, too."""
        offered = {option.kind: option.option_id for option in reversed(request.options)}
        if not (choice := offered.get("allow_once") or offered.get("allow_always")):
            return {"outcome": "cancelled"}
        self._inbox.put_nowait(pending := PermissionRequest(request.tool_call, asyncio.Event()))
        await pending.granted.wait()
        return {"outcome": "selected", "optionId": choice}

    async def _read_log(self) -> None:
        while data := await self._process.stderr.read(MAX_PIECE):
            self._log = (self._log + data)[-KEPT_LOG:]
