"""Parsing the log that hooks/record.py writes. A script can write anything to it, so nothing in it is trusted."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPResponse, IncompleteRead, parse_headers
from socket import socket
from types import SimpleNamespace
from typing import IO, cast

import urllib3

from turnout.engine.http.exchanges import Exchange, Headers, header
from turnout.engine.http.hooks import record

MAX_LOG = 4 * record.MAX_TOTAL
"""Each process that a script forks counts its own total, so the reader needs a limit too."""

_ORIGIN = re.compile(r"(\w+)://(?:[^/?#]*@)?([^/?#]*)([^#]*)")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_INTERIM = re.compile(rb"(?:HTTP/\S+ 10[023]\b.*?\r\n\r\n)*", re.DOTALL)
_CHUNKED_HEAD = b"HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n"


class Unrecordable(Exception):
    """A message cannot be recorded. The text says why."""


@dataclass
class _Frames:
    started_at: float
    ended_at: float = 0
    by_kind: defaultdict[bytes, list[bytes]] = field(default_factory=lambda: defaultdict(list))

    def text(self, kind: bytes) -> str:
        return b"".join(self.by_kind[kind][:1]).decode(errors="replace")


def read_log(log: IO[bytes]) -> Iterator[Exchange]:
    """The exchanges in the order in which they began, with their credentials still in them."""
    room = record.MAX_TOTAL + record.MAX_REQUESTS * record.HEAD_ROOM
    for number, frames in enumerate(_grouped(log), 1):
        method, _, url = frames.text(record.BEGIN).partition(" ")
        exchange = Exchange(method=method, url=canonical_url(url), number=number, started_at=frames.started_at)
        exchange.seconds, exchange.gap = round(frames.ended_at - frames.started_at, 6), frames.text(record.GAP) or None
        if error := frames.text(record.ERROR):
            exchange.error_type, _, exchange.error = error.partition(" ")
        try:
            _parse_request(exchange, b"".join(frames.by_kind[record.SENT]))
            _parse_response(exchange, b"".join(frames.by_kind[record.RECEIVED]), record.END_OF_STREAM in frames.by_kind)
            if (size := len(exchange.request_body) + len(exchange.response_body)) > room:
                raise Unrecordable(f"the script's traffic passed {record.MAX_TOTAL >> 20} MB")
            room -= 0 if exchange.gap else size
        except Unrecordable as gap:
            exchange.gap = exchange.gap or str(gap)
        if exchange.gap:
            exchange.request_body = exchange.response_body = b""
        yield exchange


def canonical_url(url: str) -> str:
    """One spelling for every client: no user name, default port or fragment, and always a path."""
    if not (match := _ORIGIN.match(url)):
        return url
    scheme, host, rest = match[1].lower(), match[2].lower(), match[3]
    return f"{scheme}://{host.removesuffix(_DEFAULT_PORTS.get(scheme, ''))}{rest if rest[:1] == '/' else '/' + rest}"


def request_body(headers: Headers, sent: bytes) -> bytes:
    """A request's body as it is recorded. aiohttp is seen before it compresses, so that header may not be true yet."""
    with suppress(Unrecordable):
        return _decompressed(headers, sent)
    return sent


def _grouped(log: IO[bytes]) -> Iterator[_Frames]:
    exchanges: dict[tuple[int, int], _Frames] = {}
    while len(head := log.read(record.FRAME.size)) == record.FRAME.size:
        process, number, kind, at, length = record.FRAME.unpack(head)
        if log.tell() + length > MAX_LOG or not 0 < at < 1e10:
            return  # What is missing cannot be told, so no part is kept, and a replay is inconclusive.
        data = log.read(length)
        if kind == record.BEGIN and len(exchanges) <= record.MAX_REQUESTS:
            exchanges[process, number] = _Frames(at)
        if frames := exchanges.get((process, number)):
            frames.by_kind[kind].append(data)
            frames.ended_at = frames.ended_at if kind == record.END_OF_STREAM else at
    yield from exchanges.values()


def _parse_request(exchange: Exchange, sent: bytes) -> None:
    stream = io.BytesIO(sent.partition(b"\r\n")[2])
    try:
        headers = exchange.request_headers = list(parse_headers(stream).items())
    except HTTPException as error:
        raise Unrecordable(f"its request cannot be parsed ({type(error).__name__})") from None
    body = stream.read()
    if header(headers, "transfer-encoding").lower() == "chunked":
        body, _ = _body_of(_response(_CHUNKED_HEAD + body, "GET"))
    exchange.request_body = request_body(headers, body)


def _parse_response(exchange: Exchange, received: bytes, closed_by_server: bool) -> None:
    if not received:
        return
    response = _response(_INTERIM.sub(b"", received, count=1), exchange.method)
    exchange.status, exchange.reason = response.status, response.reason
    exchange.response_headers = response.getheaders()
    if response.status == 101:
        raise Unrecordable("it was upgraded to another protocol, such as WebSocket")
    has_own_end = response.chunked or response.length is not None
    body, whole = _body_of(response)
    exchange.complete = whole and (has_own_end or closed_by_server)
    exchange.response_body = _decompressed(exchange.response_headers, body)


def _response(data: bytes, method: str) -> HTTPResponse:
    response = HTTPResponse(cast(socket, SimpleNamespace(makefile=lambda _: io.BytesIO(data))), method=method)
    try:
        response.begin()
    except HTTPException as error:
        raise Unrecordable(f"its response cannot be parsed ({type(error).__name__})") from None
    return response


def _body_of(response: HTTPResponse) -> tuple[bytes, bool]:
    """As much of the body as there is, and whether that is all of it."""
    pieces = []
    try:
        while piece := response.read1(record.MAX_BODY):
            pieces.append(piece)
    except (IncompleteRead, HTTPException):
        return b"".join(pieces), False
    return b"".join(pieces), not response.length


def _decompressed(headers: Headers, body: bytes) -> bytes:
    """Credentials cannot be found in a compressed body, so one that cannot be decompressed is not kept."""
    encoding = header(headers, "content-encoding").lower()
    if not body or encoding in ("", "identity"):
        return body
    if encoding not in urllib3.HTTPResponse.CONTENT_DECODERS:
        raise Unrecordable(f'its body has the encoding "{encoding[:40]}"')
    try:
        reader = urllib3.HTTPResponse(io.BytesIO(body), {"content-encoding": encoding}, preload_content=False)
        plain = reader.read(record.MAX_BODY + 1, decode_content=True)
    except urllib3.exceptions.HTTPError:
        raise Unrecordable("its body cannot be decompressed") from None
    if len(plain) > record.MAX_BODY:
        raise Unrecordable(f"it is larger than {record.MAX_BODY >> 20} MB")
    return plain
