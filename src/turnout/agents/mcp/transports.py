"""The HTTP and stdio transports to an MCP server.

The SDK's own stdio transport would start the program outside the sandbox.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter
from pydantic import ValidationError

from turnout.agents.mcp.surrogates import WellFormedStream, replace_lone_surrogates
from turnout.sandbox.process import MAX_PIECE, MAX_STREAM_LINE, Process

GRACE_SECONDS = 2

Log = Callable[[bytes], None]
"""Takes whatever a server says outside the protocol."""
Streams = tuple[object, object]


@asynccontextmanager
async def over_http(url: str, headers: Mapping[str, str], auth: httpx2.Auth | None, log: Log) -> AsyncIterator[Streams]:
    """The message streams of a streamable HTTP server."""

    async def on_response(response: httpx2.Response) -> None:
        if response.is_error:
            log(f"HTTP {response.status_code} {response.reason_phrase}\n".encode())
        is_anonymous = auth is None and "Authorization" not in response.request.headers
        if is_anonymous and response.status_code == httpx2.codes.UNAUTHORIZED:
            log(b"[If this server uses OAuth, sign in with: turnout mcp-login WORKFLOW SERVER]\n")
        if isinstance(response.stream, httpx2.AsyncByteStream) and "Content-Encoding" not in response.headers:
            response.stream = WellFormedStream(response.stream)

    # The client needs no time-out, because Connection sets a deadline for each request.
    client = httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity", **headers},
        auth=auth,
        timeout=None,
        event_hooks={"response": [on_response]},
    )
    async with (
        client,
        streamable_http_client(
            url, http_client=client, max_sse_event_size=MAX_STREAM_LINE, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


@asynccontextmanager
async def over_stdio(starting: AbstractAsyncContextManager[Process], log: Log) -> AsyncIterator[Streams]:
    """The message streams of a server that runs as a process."""
    deliver, received = anyio.create_memory_object_stream[SessionMessage | Exception]()
    send, outgoing = anyio.create_memory_object_stream[SessionMessage]()
    async with deliver, received, send, outgoing, starting as process, anyio.create_task_group() as pumps:
        pumps.start_soon(_read_output, process, deliver, log)
        pumps.start_soon(_write_messages, process.stdin, outgoing)
        yield received, send
        # The end of its input is the protocol's request to stop. Leaving the block kills whatever has not.
        process.stdin.close()
        with anyio.move_on_after(GRACE_SECONDS):
            await process.wait()
        pumps.cancel_scope.cancel()


@asynccontextmanager
async def over_socket(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> AsyncIterator[tuple[Any, Any]]:
    """The message streams of a connection that carries what stdio would."""
    deliver, received = anyio.create_memory_object_stream[SessionMessage | Exception]()
    send, outgoing = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        async with deliver:
            with suppress(ConnectionError):
                await _read_messages(reader, deliver, lambda _: None)

    async with received, send, outgoing, anyio.create_task_group() as pumps:
        pumps.start_soon(read)
        pumps.start_soon(_write_messages, writer, outgoing)
        yield received, send
        pumps.cancel_scope.cancel()


async def _read_output(process: Process, deliver: ObjectSendStream[SessionMessage | Exception], log: Log) -> None:
    async def read_errors() -> None:
        while data := await process.stderr.read(MAX_PIECE):
            log(data)

    # Closing `deliver` tells the client that the server has gone, so its last error output is read before that.
    async with deliver, anyio.create_task_group() as readers:
        readers.start_soon(read_errors)
        await _read_messages(process.stdout, deliver, log)
        readers.cancel_scope.deadline = anyio.current_time() + GRACE_SECONDS


async def _read_messages(
    stdout: asyncio.StreamReader, deliver: ObjectSendStream[SessionMessage | Exception], log: Log
) -> None:
    try:
        async for line in stdout:
            try:
                json_text = replace_lone_surrogates(line).decode(errors="replace")
                await deliver.send(SessionMessage(jsonrpc_message_adapter.validate_json(json_text, by_name=False)))
            except (ValidationError, anyio.BrokenResourceError):  # a banner, or the client has stopped listening
                log(line)
    except ValueError:
        log(f"[It sent a message of more than {MAX_STREAM_LINE >> 20} MB.]\n".encode())


async def _write_messages(writer: asyncio.StreamWriter, outgoing: ObjectReceiveStream[SessionMessage]) -> None:
    async for each in outgoing:
        with suppress(ConnectionError):  # the reader reports a server that has gone
            writer.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            await writer.drain()
