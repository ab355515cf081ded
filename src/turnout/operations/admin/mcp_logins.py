"""Storing a sign-in to a remote MCP server."""

import re
from dataclasses import dataclass
from hashlib import sha256

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.operations.authoring.editing import with_approval
from turnout.operations.context import Context, WorkflowName
from turnout.operations.principal import Permission
from turnout.operations.registry import operation
from turnout.workflow.definition import Workflow
from turnout.workflow.edits.saving import Author, editing
from turnout.workflow.edits.widening import Widening
from turnout.workflow.manifest import unwrap_servers
from turnout.workflow.snapshot import MANIFEST


@dataclass
class McpLogin:
    """Where a sign-in is kept."""

    server: str
    secret: str


def oauth_url(workflow: Workflow, server: str) -> str:
    """The URL of a server that can be signed in to, or a refusal that says why it cannot."""
    servers = workflow.manifest.capabilities.mcp_servers
    if server not in servers:
        remedy = suggestion(server, servers) if servers else "Add it there with its url."
        raise Refusal(ErrorCode.UNKNOWN_SERVER, f'{MANIFEST} has no "{server}" in capabilities.mcp_servers. {remedy}')
    if not (url := servers[server].url):
        raise Refusal(
            ErrorCode.INVALID_ARGUMENTS, f'"{server}" is a command. Give it its key in "env", as secret:NAME.'
        )
    if servers[server].has_authorization_header:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, f'"{server}" has an Authorization header. Remove it to use OAuth.')
    return url


@operation("decide", Permission.MANAGE_HOME, destructive=True, for_agents=False)
def set_mcp_login(ctx: Context, workflow: WorkflowName, server: str, login: str) -> McpLogin:
    """Store the sign-in that `turnout mcp-login` obtained as a secret, and name that in the server's oauth_secret."""
    from turnout.agents.mcp.oauth import Login

    loaded = ctx.workflow(workflow)
    url, decoded = oauth_url(loaded, server), Login.decode(login)
    if not decoded or decoded.url != url:
        raise Refusal(ErrorCode.INVALID_SECRET, f"That is not a sign-in to {url}. Get one with: turnout mcp-login")
    name = loaded.manifest.capabilities.mcp_servers[server].oauth_secret or _secret_name(loaded, server)
    ctx.home.secrets.set(name, login)

    def name_it(author: Author, approved: list[Widening]) -> None:
        with editing(loaded.folder, loaded.snapshot.revision) as draft:
            unwrap_servers(draft.manifest["capabilities"]["mcp_servers"])[server]["oauth_secret"] = name
            author.write(draft.change(), f"Sign in to {server}", approved)

    with_approval(ctx, name_it)
    return McpLogin(server, name)


def _secret_name(workflow: Workflow, server: str) -> str:
    """Each workflow gets its own, since two may sign in to one server as different people."""
    digest = sha256(f"{workflow.folder}\0{server}".encode(errors="replace")).hexdigest()[:8]
    return re.sub("[^A-Z0-9]+", "_", f"MCP_{server}_{digest}".upper())
