"""Authentication and origin checks. Every request passes them before it is routed or its body is read."""

import asyncio
import hmac
import re
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, TurnoutError
from turnout.operations.principal import Principal
from turnout.server.file_links import LINK_PREFIX, FileLinks
from turnout.server.responses import error_reply
from turnout.store import sessions, users
from turnout.store.home import Home

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
SESSION_KEY_HEADER = "Turnout-Session-Key"
OWNER = Principal.admin("http")
"""Whoever holds the server's own token."""

_DEFAULT_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Credential:
    """What a request was authenticated by. It is looked up anew at each use, so revoking it takes effect at once."""

    token_digest: str
    session_digest: str | None = None


@dataclass(frozen=True)
class Access:
    """The server's token and host names, and the checks that a request must pass."""

    home: Home
    token: str
    hosts: Collection[str] = ()
    """Further names that the server goes by, as `name` or `name:port`, such as a reverse proxy's."""

    @property
    def cookie_name(self) -> str:
        """A name that depends on the token, because a browser shares its cookies between all ports of a host."""
        return f"turnout-{self._derive('name')[:8]}"

    def session_key(self, cookie: str) -> str:
        """What a browser must send with its cookie.

        Any program on another port of this host is sent the cookie when the user browses to it. The console keeps
        this key in localStorage, which is separate for each port.
        """
        return self._derive(f"session key {cookie}")

    @property
    def file_links(self) -> FileLinks:
        return FileLinks(bytes.fromhex(self._derive("file links")))

    async def verify(self, request: Request) -> None:
        """Refuse a request from a foreign host or origin, or one for the API that is not authenticated.

        A request for the API gets its `credential` and `principal` in `request.state`.
        """
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        # A page on another site can point its own name at 127.0.0.1, but cannot change the Host that is sent.
        if host not in self.hosts and re.sub(r":\d+$", "", host) not in (*LOOPBACK, *self.hosts):
            raise Refusal(
                ErrorCode.BAD_HOST,
                f'This server does not accept the host name "{host}". Behind a proxy, start it with --allow-host.',
            )
        if request.scope["path"].startswith(LINK_PREFIX):
            return  # Sandboxed pages ask for these from the origin "null", and the route checks the ticket.
        if origin is not None and origin.lower().partition("://")[2] not in (host, *self.hosts):
            raise Refusal(ErrorCode.BAD_ORIGIN, f'Pages from "{origin}" cannot call this server.')
        if request.scope["path"].startswith("/api/"):
            request.state.credential, request.state.principal = await asyncio.to_thread(self.authenticate, request)

    def authenticate(self, request: Request) -> tuple[Credential, Principal]:
        """Refuse a request that has neither a bearer token nor, from the server's own pages, a session. This blocks."""
        token = bearer_token(request)
        credential = self._session(request) if token is None else Credential(users.digest_of(token))
        return credential, self.principal_of(credential)

    def principal_of(self, credential: Credential) -> Principal:
        """Who holds a credential now, or a refusal if it is no longer valid. This blocks."""
        if credential.session_digest and not sessions.token_digest_of(self.home.db, credential.session_digest):
            raise _unauthorized()
        if hmac.compare_digest(credential.token_digest, users.digest_of(self.token)):
            return OWNER
        if user := users.by_token_digest(self.home.db, credential.token_digest):
            return Principal.of(user)
        raise _unauthorized()

    def _session(self, request: Request) -> Credential:
        # The key can also be in the query, because a browser's EventSource cannot send a header.
        key = request.headers.get(SESSION_KEY_HEADER) or quote(request.query_params.get("session_key", ""))
        cookie = request.cookies.get(self.cookie_name, "")
        digest, has_key = users.digest_of(cookie), _equals_secret(key, self.session_key(cookie))
        if not (token_digest := has_key and sessions.token_digest_of(self.home.db, digest)):
            raise _unauthorized()
        # Other ports of this host are the same site, so their pages' requests carry the cookie too.
        foreign = request.headers.get("sec-fetch-site") in ("same-site", "cross-site")
        if foreign or (request.method not in ("GET", "HEAD") and "origin" not in request.headers):
            raise Refusal(
                ErrorCode.BAD_ORIGIN, "The cookie works only on this server's own pages. Send the token instead."
            )
        return Credential(token_digest, digest)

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
            await self.access.verify(Request(scope))
        except TurnoutError as error:
            await error_reply(error)(scope, receive, send_with_headers)
        else:
            await self.app(scope, receive, send_with_headers)


def bearer_token(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _unauthorized() -> Refusal:
    message = (
        'Send "Authorization: Bearer TOKEN", or open your sign-in link. `turnout serve` prints one when it starts.'
    )
    return Refusal(ErrorCode.UNAUTHORIZED, message)


def _equals_secret(header: str, secret: str) -> bool:
    return hmac.compare_digest(header.encode("latin-1"), secret.encode())
