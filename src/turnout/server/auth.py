"""Authentication and origin checks. Every request passes them before it is routed or its body is read."""

import hmac
import re
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.server.file_links import LINK_PREFIX, FileLinks
from turnout.server.responses import error_reply

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
SESSION_KEY_HEADER = "Turnout-Session-Key"

_DEFAULT_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Access:
    """The server's token and host names, and the checks that a request must pass."""

    token: str
    hosts: Collection[str] = ()
    """Further names that the server goes by, as `name` or `name:port`, such as a reverse proxy's."""

    @property
    def cookie(self) -> str:
        """The session cookie. It is derived from the token, so it survives restarts and ends when the token changes."""
        return self._derive("cookie")

    @property
    def cookie_name(self) -> str:
        """A name that depends on the token, because a browser shares its cookies between all ports of a host."""
        return f"turnout-{self._derive('name')[:8]}"

    @property
    def session_key(self) -> str:
        """What a browser must send with the cookie.

        Any program on another port of this host is sent the cookie when the user browses to it. The console keeps
        this key in localStorage, which is separate for each port.
        """
        return self._derive("session key")

    @property
    def file_links(self) -> FileLinks:
        return FileLinks(bytes.fromhex(self._derive("file links")))

    def verify(self, request: Request) -> None:
        """Refuse a request from a foreign host or origin, or one for the API that is not authenticated."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        # A page on another site can point its own name at 127.0.0.1, but cannot change the Host that is sent.
        if host not in self.hosts and re.sub(r":\d+$", "", host) not in (*LOOPBACK, *self.hosts):
            raise Refusal(ErrorCode.BAD_HOST, f'This server does not go by "{host}". Behind a proxy, use --allow-host.')
        if request.scope["path"].startswith(LINK_PREFIX):
            return  # Sandboxed pages ask for these from the origin "null", and the route checks the ticket.
        if origin is not None and origin.lower().partition("://")[2] not in (host, *self.hosts):
            raise Refusal(ErrorCode.BAD_ORIGIN, f'Pages from "{origin}" cannot call this server.')
        if request.scope["path"].startswith("/api/"):
            self.authenticate(request)

    def authenticate(self, request: Request) -> None:
        """Refuse a request that has neither the bearer token nor, from the server's own pages, a session."""
        token = bearer_token(request)
        if token is not None and _equals_secret(token, self.token):
            return
        if token is not None or not self._has_session(request):
            message = 'Send "Authorization: Bearer TOKEN", or open the link that `turnout serve` printed.'
            raise Refusal(ErrorCode.UNAUTHORIZED, message)
        # Other ports of this host are the same site, so their pages' requests carry the cookie too.
        foreign = request.headers.get("sec-fetch-site") in ("same-site", "cross-site")
        if foreign or (request.method not in ("GET", "HEAD") and "origin" not in request.headers):
            raise Refusal(
                ErrorCode.BAD_ORIGIN, "The cookie is good only on this server's own pages. Send the token instead."
            )

    def _has_session(self, request: Request) -> bool:
        """The key can also be in the query, because a browser's EventSource cannot send a header."""
        key = request.headers.get(SESSION_KEY_HEADER) or quote(request.query_params.get("session_key", ""))
        cookie = request.cookies.get(self.cookie_name, "")
        return _equals_secret(cookie, self.cookie) and _equals_secret(key, self.session_key)

    def _derive(self, purpose: str) -> str:
        return hmac.new(self.token.encode(), purpose.encode(), "sha256").hexdigest()


@dataclass(frozen=True)
class Guard:
    """ASGI middleware that verifies every request and adds security headers to every response."""

    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _DEFAULT_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            self.access.verify(Request(scope))
        except Refusal as refusal:
            await error_reply(refusal)(scope, receive, send_with_headers)
        else:
            await self.app(scope, receive, send_with_headers)


def bearer_token(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _equals_secret(header: str, secret: str) -> bool:
    return hmac.compare_digest(header.encode("latin-1"), secret.encode())
