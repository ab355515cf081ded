"""A site on loopback with a sign-in, for a real browser."""

import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

from support.model import JsonHandler

TOKEN = "session-0123456789abcdef0123"
LOGIN = """<form method="post" action="/login"><input name="password" value="open-sesame"></form>
<script>document.forms[0].submit()</script>"""
ACCOUNT = '<h1>Orders of Ada</h1><a id="invoice" href="/invoice.csv">Invoice</a><script>fetch("/seen")</script>'


class Shop(JsonHandler):
    """The sign-in page submits its own form, as the person at the window would."""

    def do_POST(self):  # noqa: N802
        assert self.rfile.read(int(self.headers["Content-Length"])) == b"password=open-sesame"
        self.respond(303, "", {"Location": "/account", "Set-Cookie": f"session={TOKEN}; Path=/"})

    def do_GET(self):  # noqa: N802
        if self.path == "/login":
            return self.respond(200, LOGIN, content_type="text/html")
        if self.headers["Cookie"] != f"session={TOKEN}":
            return self.respond(200, "<h1>Please sign in</h1>", content_type="text/html")
        if self.path == "/invoice.csv":
            return self.respond(200, "total,42\n", {"Content-Disposition": "attachment"}, "text/csv")
        if self.path == "/seen":
            self.server.signed_in.set()
        return self.respond(200, ACCOUNT, content_type="text/html")


@contextmanager
def shop():
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as server:
        server.url, server.signed_in = f"http://127.0.0.1:{server.server_port}", threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
