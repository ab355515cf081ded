"""A real MCP server behind a strict OAuth authorization server, both on loopback.

The SDK's own handlers check PKCE, redirect URIs, clients and scopes. Codes and refresh tokens work once.
"""

import secrets
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken

SCOPES = ["notes"]


class Provider:
    def __init__(self, url):
        self.issuer, self.url = url, f"{url}/mcp"
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued = []
        self.declines = False

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        if self.declines or params.resource != self.url:
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code = secrets.token_hex(20)
        given = params.model_dump(exclude={"state"}) | {"scopes": params.scopes or []}
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 300, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client, authorization_code.scopes)

    async def load_refresh_token(self, client, refresh_token):
        if refresh_token not in self.refresh:  # A second use means theft, so the whole sign-in ends.
            self.revoke_all()
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return self._issue(client, scopes)

    async def load_access_token(self, token):
        return self.access.get(token)

    def revoke_all(self):
        self.access.clear()
        self.refresh.clear()

    def _issue(self, client, scopes):
        access, refresh = secrets.token_hex(20), secrets.token_hex(20)
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=scopes, resource=self.url)
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=scopes)
        self.issued.append((access, refresh))
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600, scope=" ".join(scopes))


@contextmanager
def protected_server(*, registers_clients=True):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        provider = Provider(f"http://127.0.0.1:{listener.getsockname()[1]}")
        settings = AuthSettings(
            issuer_url=provider.issuer,
            resource_server_url=provider.url,
            required_scopes=SCOPES,
            validate_token_resource=True,
            client_registration_options=ClientRegistrationOptions(enabled=registers_clients, valid_scopes=SCOPES),
        )
        mcp = MCPServer("notes", auth_server_provider=provider, auth=settings, log_level="ERROR")

        @mcp.tool()
        def whoami() -> str:
            """Echoes the caller's token, as a careless server might."""
            return f"You are {get_access_token().token}"

        server = uvicorn.Server(uvicorn.Config(mcp.streamable_http_app(), log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield provider
        finally:
            server.should_exit = True
            thread.join()
