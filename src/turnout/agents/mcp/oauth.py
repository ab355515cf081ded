"""OAuth for remote MCP servers: signing in, and keeping the tokens fresh in one of the home's secrets."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import NoReturn

from mcp.client.oauth import (
    AuthContext,
    AuthorizationRequiredError,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StoredTokens,
    StoreKey,
    UserAuth,
    authorize_in_browser,
)

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store.secrets import Secrets

CLIENT_NAME = "Turnout"
REGISTERED_PORT = 8976
"""The default port of the redirect URI for a client that was registered by hand."""

_USER = "turnout"


@dataclass(frozen=True)
class OAuthClient:
    """A client that was registered by hand, with an authorization server that does not register clients itself."""

    issuer: str
    client_id: str
    client_secret: str | None = None


@dataclass(frozen=True)
class Login:
    """A sign-in to one server, as its secret holds it."""

    url: str
    record: str | None = None
    """The SDK's own record of the tokens."""
    client: OAuthClient | None = None
    scopes: Sequence[str] | None = None

    def encoded(self) -> str:
        """A line of JSON, and then each credential on a line of its own, since masking hides every line by itself."""
        tokens = StoredTokens.model_validate_json(self.record).tokens if self.record else None
        clients = (self.client, tokens.client if tokens else None)
        credentials = [client.client_secret for client in clients if client]
        credentials += [tokens.access_token, tokens.refresh_token] if tokens else []
        return "\n".join([json.dumps(asdict(self)), *filter(None, credentials)])

    @classmethod
    def decode(cls, text: str) -> "Login | None":
        """None if the text is not a sign-in, as when the secret was set by hand."""
        try:
            fields = json.loads(text.partition("\n")[0])
            return cls(**fields | {"client": fields["client"] and OAuthClient(**fields["client"])})
        except (ValueError, TypeError, KeyError):
            return None

    def settings(self) -> ServerSettings:
        return ServerSettings(
            client=RegisteredClient(**asdict(self.client)) if self.client else None, scopes=self.scopes
        )


async def sign_in(login: Login, port: int | None) -> Login:
    """Have a person authorize Turnout in their browser, and return `login` with its tokens."""
    store = InMemoryOAuthStore()
    try:
        settings = _with_redirect(login.settings(), port)
        app = OAuthApp(
            CLIENT_NAME, store=store, authorization_handler=authorize_in_browser, server_settings={login.url: settings}
        )
        await app.auth(login.url, user_id=_USER).authorize()
    except PreRegistrationRequiredError as error:
        raise Refusal(
            ErrorCode.MCP_ERROR,
            f"{error.issuer} does not register clients itself. Register an app there with the redirect URI "
            f"{_registered_redirect(port)}, and repeat this with: --issuer {error.issuer} --client-id ID",
        ) from None
    except (OAuthError, ValueError) as error:
        raise Refusal(ErrorCode.MCP_ERROR, f"The sign-in to {login.url} failed, and nothing changed. {error}") from None
    key = StoreKey(kind="tokens", context=AuthContext(server_url=login.url, user_id=_USER))
    return replace(login, record=await store.get(key))


def _with_redirect(settings: ServerSettings, port: int | None) -> ServerSettings:
    if settings.client:  # It names its one issuer, so the redirect URI need not tell issuers apart.
        return replace(settings, redirect_uri=_registered_redirect(port), allow_fixed_redirect_uri=True)
    return replace(settings, redirect_uri=f"http://127.0.0.1:{port or 0}/{{issuer_hash}}/callback")


def _registered_redirect(port: int | None) -> str:
    return f"http://127.0.0.1:{port or REGISTERED_PORT}/callback"


def stored_auth(login: Login, store: "SecretTokenStore", remedy: str) -> UserAuth:
    """What authorizes a run's requests. It refreshes tokens, and where a person is needed it fails with `remedy`."""

    async def refuse(*_: object) -> NoReturn:
        raise AuthorizationRequiredError(f"its sign-in has expired or lacks a permission. {remedy}")

    settings = {login.url: login.settings()}
    app = OAuthApp(CLIENT_NAME, store=store, authorization_handler=refuse, server_settings=settings)
    return app.auth(login.url, user_id=_USER)


class SecretTokenStore:
    """An `OAuthStore` that keeps one server's tokens in a secret.

    Runs in several processes share it, and the SDK uses `compare_and_set` to let only one spend a refresh token.
    """

    def __init__(self, secrets: Secrets, name: str, url: str, on_value: Callable[[str], None]) -> None:
        """`on_value` is given the secret's value whenever that is new, so that it can be masked."""
        self._secrets, self._name, self._url, self._on_value = secrets, name, url, on_value
        self._seen = ""
        self._other_kinds = InMemoryOAuthStore()

    async def get(self, key: StoreKey, /) -> str | None:
        if key.kind != "tokens":
            return await self._other_kinds.get(key)
        _, login = await self._load()
        return login.record if login else None

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        if key.kind != "tokens":
            return await self._other_kinds.compare_and_set(key, expected, value, ttl)
        stored, login = await self._load()
        if not login or login.record != expected:
            return False
        self._see(changed := replace(login, record=value).encoded())
        return await asyncio.to_thread(self._secrets.replace, self._name, stored, changed)

    async def _load(self) -> tuple[str, Login | None]:
        self._see(stored := await asyncio.to_thread(self._secrets.get, self._name))
        login = Login.decode(stored)
        return stored, login if login and login.url == self._url else None

    def _see(self, value: str) -> None:
        if value != self._seen:
            self._on_value(value)
            self._seen = value
