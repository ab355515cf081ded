"""The HTTP server that a replayed script talks to, over connections that engine/http/hooks/replay.py hands over."""

import asyncio
import gzip
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress

import h11

from turnout.engine.http.exchanges import Exchange, header
from turnout.engine.http.hooks.record import MAX_BODY
from turnout.engine.http.hooks.replay import ORIGIN_BYTES
from turnout.engine.http.wire import canonical_url, request_body

Responder = Callable[[Exchange], Exchange | None]
"""Gives the exchange that answers a request. With None, or one that has no status, the connection is closed."""

_FRAMING = {"connection", "keep-alive", "transfer-encoding", "content-length", "content-encoding"}


@asynccontextmanager
async def serving(respond: Responder) -> AsyncIterator[int]:
    """Serve until the block ends. It yields the descriptor that the script must inherit."""
    loop, (ours, theirs) = asyncio.get_running_loop(), socket.socketpair()
    tasks: set[asyncio.Task[None]] = set()

    def accept() -> None:
        origin, descriptors, _, _ = socket.recv_fds(ours, ORIGIN_BYTES, 1)
        for descriptor in descriptors:
            tasks.add(loop.create_task(_serve(descriptor, origin.decode(errors="replace").strip(), respond)))

    with ours, theirs:
        loop.add_reader(ours, accept)
        try:
            yield theirs.fileno()
        finally:
            loop.remove_reader(ours)
        # The script's processes have all ended, so each connection is at its end. A last request may still be unread.
        await asyncio.gather(*tasks)


async def _serve(descriptor: int, origin: str, respond: Responder) -> None:
    with suppress(OSError, h11.ProtocolError):
        reader, writer = await asyncio.open_unix_connection(sock=socket.socket(fileno=descriptor))
        with closing(writer):
            request = await _read_request(reader, writer, origin)
            if request and (answer := await asyncio.to_thread(respond, request)) and answer.status:
                writer.write(await asyncio.to_thread(_encoded, answer))
                await writer.drain()


async def _read_request(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, origin: str) -> Exchange | None:
    parser, request, body = h11.Connection(h11.SERVER), None, bytearray()
    while True:
        match parser.next_event():
            case h11.Request(method=method, target=target, headers=headers):
                url = canonical_url((origin if target.startswith(b"/") else "") + target.decode())
                pairs = [(name.decode(), value.decode("latin-1")) for name, value in headers]
                request = Exchange(method=method.decode(), url=url, request_headers=pairs)
                if parser.they_are_waiting_for_100_continue:
                    writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            case h11.Data(data=data):
                body += data if len(body) <= MAX_BODY else b""
            case h11.NEED_DATA:
                parser.receive_data(await reader.read(2**16))
            case _:
                break
    if request:
        request.request_body = request_body(request.request_headers, bytes(body))
    return request


def _encoded(answer: Exchange) -> bytes:
    """The response on the wire. One that the recording holds only in part breaks off at the same place."""
    body, length = answer.response_body, header(answer.response_headers, "content-length")
    headers = [(name, value) for name, value in answer.response_headers if name.lower() not in _FRAMING]
    if body and header(answer.response_headers, "content-encoding").lower() == "gzip":
        # urllib does not decompress, so a script that asked for gzip does that itself.
        body, length, headers = gzip.compress(body, 1), "", [*headers, ("Content-Encoding", "gzip")]
    if answer.complete and answer.method != "HEAD":
        headers.append(("Content-Length", str(len(body))))
    elif length.isdecimal() and int(length) > len(body):
        headers.append(("Content-Length", length))
    elif answer.method != "HEAD":
        headers.append(("Transfer-Encoding", "chunked"))
        body = b"%x\r\n%b\r\n" % (len(body), body) if body else b""
    lines = [f"HTTP/1.1 {answer.status} {answer.reason}", *(f"{name}: {value}" for name, value in headers)]
    return "\r\n".join([*lines, "Connection: close", "", ""]).encode("latin-1", "replace") + body
