"""A small JSON API and a forward proxy on loopback, for scripts to call."""

import gzip
import json
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import ThreadingHTTPServer
from urllib.parse import urlsplit

from support.model import JsonHandler


class Api(JsonHandler):
    """`server.routes` maps a path to a JSON value, or to a function that takes the handler and responds."""

    def do_GET(self):  # noqa: N802 (http.server's name)
        self.body = self._read_body()
        self.server.seen.append((self.command, self.path, self.body))
        route = self.server.routes.get(urlsplit(self.path).path, {"ok": True})
        route(self) if callable(route) else self.respond(200, route)

    do_POST = do_PUT = do_GET  # noqa: N815

    def do_CONNECT(self):  # noqa: N802
        self.server.seen.append((self.command, self.path, b""))
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as upstream:
            self.send_response(200)
            self.end_headers()
            threading.Thread(target=_pump, args=[upstream, self.connection], daemon=True).start()
            _pump(self.connection, upstream)
        self.close_connection = True

    def _read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def stream(self, pieces, **headers):
        self.send_response(200)
        for name, value in {"Transfer-Encoding": "chunked", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        with suppress(ConnectionError):
            for piece in pieces:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
            self.wfile.write(b"0\r\n\r\n")


def compressed(value):
    return lambda handler: handler.stream([gzip.compress(json.dumps(value).encode())], Content_Encoding="gzip")


def _pump(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)


@contextmanager
def serving_api(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.routes, server.seen, server.handle_error = {}, [], lambda *_: None
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
