"""Hooks that connect a replayed script's HTTP clients to Turnout instead of the network. See sitecustomize.py.

Each connection is one end of a socket pair. The other end goes to turnout.replay.http_server, which speaks plain HTTP
on it. A client that is not hooked meets the sandbox, which has no network.
"""

import socket

CHANNEL = (-1, 0, 0)
"""The descriptor on which connections are handed over, and its device and inode. sitecustomize sets it."""

ORIGIN_BYTES = 512
"""Every message has this length, so that those of several threads stay apart."""


def connect_to(origin):
    ours, theirs = socket.socketpair()
    with theirs, socket.fromfd(CHANNEL[0], socket.AF_UNIX, socket.SOCK_STREAM) as channel:
        socket.send_fds(channel, [origin.encode()[:ORIGIN_BYTES].ljust(ORIGIN_BYTES)], [theirs.fileno()])
    return ours


def hook_http_client(client):
    def connect(self):
        host, port = self._tunnel_host or self.host, self._tunnel_port or self.port
        host = f"[{host}]" if ":" in host and not host.startswith("[") else host
        self.sock = connect_to(f"{'https' if self.default_port == 443 else 'http'}://{host}:{port}")
        self.is_verified = self.proxy_is_verified = True  # or urllib3 warns of an unverified connection

    def hook(connection_class, **_):
        connection_class.connect = connect

    client.HTTPConnection.__init_subclass__ = classmethod(hook)
    for each in (client.HTTPConnection, *client.HTTPConnection.__subclasses__()):
        hook(each)


def hook_httpcore(httpcore):
    import http.client

    class Body:
        """A response's body for either kind of pool. One that was cut off in the recording fails at that point."""

        def __init__(self, response):
            try:
                self._data, self._error = response.read(), None
            except http.client.IncompleteRead as error:
                self._data, self._error = error.partial, error

        def __iter__(self):
            yield self._data
            if self._error:
                raise httpcore.RemoteProtocolError(self._error)

        async def __aiter__(self):
            for piece in self:
                yield piece

    def ask(request, body):
        connection = http.client.HTTPConnection("recording")
        headers = {name.decode(): value for name, value in request.headers if name.lower() != b"transfer-encoding"}
        try:
            connection.request(request.method.decode(), bytes(request.url).decode(), body or None, headers)
            response = connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            raise httpcore.ConnectError(error) from None
        with response:
            pairs = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in response.getheaders()]
            extensions = {"reason_phrase": response.reason.encode("latin-1"), "http_version": b"HTTP/1.1"}
            return httpcore.Response(response.status, headers=pairs, content=Body(response), extensions=extensions)

    def handle_request(self, request):
        return ask(request, b"".join(request.stream))

    async def handle_async_request(self, request):
        return ask(request, b"".join([piece async for piece in request.stream]))

    httpcore.ConnectionPool.handle_request = handle_request
    httpcore.AsyncConnectionPool.handle_async_request = handle_async_request


def hook_aiohttp(aiohttp):
    import asyncio

    async def create_connection(self, request, *_, **__):
        sock = connect_to(str(request.url.origin()))
        _, protocol = await asyncio.get_running_loop().create_unix_connection(self._factory, sock=sock)
        return protocol

    aiohttp.TCPConnector._create_connection = create_connection


HOOKS = {
    "http.client": hook_http_client,
    "httpcore": hook_httpcore,
    "httpcore2": hook_httpcore,
    "aiohttp": hook_aiohttp,
}
