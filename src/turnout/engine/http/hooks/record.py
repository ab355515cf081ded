"""Hooks that copy a script's HTTP traffic to a log, above TLS and without changing it. See sitecustomize.py.

The client still makes its own connections, so certificates, proxies and streaming are as they would be. urllib,
urllib3, requests and botocore are built on http.client, and httpx on httpcore. ../wire.py reads the log.
"""

import io
import itertools
import os
import struct
import time
from contextlib import contextmanager, suppress
from functools import wraps

FRAME = struct.Struct("!IIcdI")
"""Process id, exchange number, kind, time, and the length of the bytes that follow."""
BEGIN, SENT, RECEIVED, END_OF_STREAM, ERROR, GAP = b"B", b"S", b"R", b"Z", b"E", b"G"

MAX_BODY = 8 * 2**20
MAX_TOTAL = 32 * 2**20
MAX_REQUESTS = 10_000
HEAD_ROOM = 4096
"""Past a limit, this much of each message is still logged, so that its status is known."""

CHANNEL = (-1, 0, 0)
"""The log's descriptor, device and inode. sitecustomize sets it."""

_numbers = itertools.count(1)


class ExchangeRecorder:
    """Logs one request and its response."""

    total = 0

    def __init__(self, method, url):
        self.number, self.sizes, self.stopped = next(_numbers), {SENT: 0, RECEIVED: 0}, set()
        self.log(BEGIN, f"{method} {url}")
        if self.number == MAX_REQUESTS + 1:
            self.log(GAP, f"the script made more than {MAX_REQUESTS} requests, and the later ones are not listed")

    def log(self, kind, data=b""):
        if self.number > MAX_REQUESTS + 1:
            return
        data = data.encode(errors="replace") if isinstance(data, str) else data
        descriptor, *identity = CHANNEL
        with suppress(OSError):  # A full disk must not fail the script.
            status = os.fstat(descriptor)
            # A script that closes every descriptor may since have opened a file of its own under this number.
            if [status.st_dev, status.st_ino] == identity:
                os.write(descriptor, FRAME.pack(os.getpid(), self.number, kind, time.time(), len(data)) + data)

    def copy(self, direction, data):
        if direction in self.stopped:
            return
        before, data = self.sizes[direction], memoryview(data)
        self.sizes[direction] = size = before + data.nbytes
        if size <= HEAD_ROOM or (size <= MAX_BODY and ExchangeRecorder.total + data.nbytes <= MAX_TOTAL):
            ExchangeRecorder.total += data.nbytes
            self.log(direction, bytes(data))
            return
        self.stopped.add(direction)
        self.log(direction, bytes(data[: max(HEAD_ROOM - before, 0)]))
        what = "it is larger than" if size > MAX_BODY else "the script's traffic passed"
        self.log(GAP, f"{what} {(MAX_BODY if size > MAX_BODY else MAX_TOTAL) >> 20} MB")

    def copy_head(self, direction, first_line, headers):
        lines = [first_line, *(name + b": " + value for name, value in headers)]
        self.copy(direction, b"\r\n".join(lines) + b"\r\n\r\n")

    def failed(self, error):
        self.log(ERROR, f"{type(error).__name__} {error}"[:1000])

    @contextmanager
    def watching(self):
        try:
            yield
        except Exception as error:
            self.failed(error)
            raise


def around(owner, name):
    """Replace a method with the decorated function, which is given the original first."""

    def replace(wrapper):
        # A version of the client that lacks the method is left alone. Its replay is then inconclusive.
        if original := getattr(owner, name, None):
            setattr(owner, name, wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs)))

    return replace


def unframed(headers):
    return [(name, value) for name, value in headers if name.lower() != b"transfer-encoding"]


class CopyingReader(io.RawIOBase):
    """The raw stream of a response, which logs what is read from it."""

    def __init__(self, raw, exchange):
        self._raw, self._exchange = raw, exchange

    def __getattr__(self, name):
        return getattr(self._raw, name)

    def readable(self):
        return True

    def fileno(self):
        return self._raw.fileno()

    def readinto(self, buffer):
        with self._exchange.watching():
            count = self._raw.readinto(buffer)
        if count:
            self._exchange.copy(RECEIVED, memoryview(buffer)[:count])
        elif count == 0:
            self._exchange.log(END_OF_STREAM)
        return count

    def close(self):
        self._raw.close()
        super().close()


def origin_of(connection):
    host, port = connection._tunnel_host or connection.host, connection._tunnel_port or connection.port
    host = f"[{host}]" if ":" in host and not host.startswith("[") else host
    return f"{'https' if connection.default_port == 443 else 'http'}://{host}:{port}"


def hook_connect(connection_class):
    if "connect" not in vars(connection_class):
        return

    @around(connection_class, "connect")
    def connect(original, self, *args, **kwargs):
        if "_turnout_connecting" in vars(self):
            return original(self, *args, **kwargs)
        # What is said to a proxy to open a tunnel is no part of the request.
        exchange, self._turnout_exchange, self._turnout_connecting = self._turnout_exchange, None, True
        try:
            return original(self, *args, **kwargs)
        except Exception as error:
            (exchange or ExchangeRecorder("CONNECT", origin_of(self))).failed(error)
            exchange = None
            raise
        finally:
            self._turnout_exchange = exchange
            del self._turnout_connecting


def hook_http_client(client):
    connection = client.HTTPConnection
    connection._turnout_exchange = None
    connection.__init_subclass__ = classmethod(lambda subclass, **_: hook_connect(subclass))
    for each in (connection, *connection.__subclasses__()):
        hook_connect(each)

    @around(connection, "putrequest")
    def putrequest(original, self, method, url, *args, **kwargs):
        original(self, method, url, *args, **kwargs)
        is_whole = url.startswith(("http://", "https://"))  # as it is when sent to a proxy
        self._turnout_exchange = ExchangeRecorder(method, url if is_whole else origin_of(self) + url)

    @around(connection, "send")
    def send(original, self, data):
        if (exchange := self._turnout_exchange) is None:
            return original(self, data)
        try:
            exchange.copy(SENT, data)
        except TypeError:
            exchange.log(GAP, "its body was sent straight from a file or an iterator")
        with exchange.watching():
            return original(self, data)

    @around(connection, "getresponse")
    def getresponse(original, self, *args, **kwargs):
        exchange, response_class, self._turnout_exchange = self._turnout_exchange, self.response_class, None
        if exchange is None:
            return original(self, *args, **kwargs)
        self.response_class = lambda *args, **kwargs: copying(response_class(*args, **kwargs), exchange)
        try:
            with exchange.watching():
                return original(self, *args, **kwargs)
        finally:
            self.response_class = response_class


def copying(response, exchange):
    if isinstance(response.fp, io.BufferedReader):
        response.fp = io.BufferedReader(CopyingReader(response.fp.detach(), exchange))
    else:
        exchange.log(GAP, "its client reads the connection in a way that cannot be recorded")
    return response


class CopyingStream:
    """An httpcore body, synchronous or not. A response's pieces are logged as chunks, so that its end shows."""

    def __init__(self, stream, exchange, direction):
        self._stream, self._exchange, self._direction = stream, exchange, direction

    def __getattr__(self, name):
        return getattr(self._stream, name)

    def __iter__(self):
        with self._exchange.watching():
            for piece in self._stream:
                yield self._copied(piece)
        self._ended()

    async def __aiter__(self):
        with self._exchange.watching():
            async for piece in self._stream:
                yield self._copied(piece)
        self._ended()

    def _copied(self, piece):
        if piece and self._direction not in self._exchange.stopped:
            chunk = piece if self._direction == SENT else b"%x\r\n%b\r\n" % (len(piece), piece)
            self._exchange.copy(self._direction, chunk)
        return piece

    def _ended(self):
        if self._direction == RECEIVED:
            self._exchange.copy(RECEIVED, b"0\r\n\r\n")


def hook_httpcore(httpcore):
    def begin(request):
        exchange = ExchangeRecorder(request.method.decode(), bytes(request.url).decode(errors="replace"))
        exchange.copy_head(SENT, request.method, unframed(request.headers))
        request.stream = CopyingStream(request.stream, exchange, SENT)
        return exchange

    def answered(exchange, response):
        status = b"HTTP/1.1 %d %b" % (response.status, response.extensions.get("reason_phrase", b""))
        exchange.copy_head(RECEIVED, status, [*unframed(response.headers), (b"Transfer-Encoding", b"chunked")])
        response.stream = CopyingStream(response.stream, exchange, RECEIVED)
        return response

    @around(httpcore.ConnectionPool, "handle_request")
    def handle_request(original, self, request):
        with (exchange := begin(request)).watching():
            return answered(exchange, original(self, request))

    @around(httpcore.AsyncConnectionPool, "handle_async_request")
    async def handle_async_request(original, self, request):
        with (exchange := begin(request)).watching():
            return answered(exchange, await original(self, request))


def hook_aiohttp(aiohttp):
    protocol_class = aiohttp.client_proto.ResponseHandler

    @around(aiohttp.BaseConnector, "connect")
    async def connect(original, self, request, *args, **kwargs):
        url = request.url.with_fragment(None)
        with (exchange := ExchangeRecorder(request.method, str(url))).watching():
            connection = await original(self, request, *args, **kwargs)
        headers = [(name.encode(), value.encode(errors="replace")) for name, value in request.headers.items()]
        exchange.copy_head(SENT, request.method.encode(), unframed(headers))
        connection.protocol._turnout_exchange = exchange
        return connection

    def write(original, self, chunk=b"", **kwargs):
        if chunk and (exchange := getattr(self.protocol, "_turnout_exchange", None)):
            exchange.copy(SENT, chunk)
        return original(self, chunk, **kwargs)

    for name in ("write", "write_eof"):
        around(aiohttp.http_writer.StreamWriter, name)(write)

    @around(protocol_class, "data_received")
    def data_received(original, self, data):
        if data and (exchange := getattr(self, "_turnout_exchange", None)):
            exchange.copy(RECEIVED, data)
        return original(self, data)

    @around(protocol_class, "eof_received")
    def eof_received(original, self):
        if exchange := getattr(self, "_turnout_exchange", None):
            exchange.log(END_OF_STREAM)
        return original(self)


HOOKS = {
    "http.client": hook_http_client,
    "httpcore": hook_httpcore,
    "httpcore2": hook_httpcore,
    "aiohttp": hook_aiohttp,
}
