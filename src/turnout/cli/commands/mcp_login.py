"""`turnout mcp-login`."""

from typing import Annotated

import typer

from turnout.cli.options import Json, WorkflowArg
from turnout.cli.terminal import print_json, say

commands = typer.Typer()


@commands.command("mcp-login")
def mcp_login(
    workflow: WorkflowArg,
    server: Annotated[str, typer.Argument(metavar="SERVER", help="Its name in capabilities.mcp_servers.")],
    *,
    scope: Annotated[
        list[str] | None, typer.Option(help="Request this OAuth scope. By default the server chooses.")
    ] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The local port for the OAuth redirect.")] = None,
    issuer: Annotated[str | None, typer.Option(help="The URL of the provider at which you registered an app.")] = None,
    client_id: Annotated[str | None, typer.Option(help="That app's client id.")] = None,
    client_secret: Annotated[
        str | None, typer.Option(metavar="NAME", help="The name of the secret that holds that app's client secret.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Sign in to a remote MCP server with OAuth. It opens your browser, and runs then refresh the tokens."""
    import asyncio

    from turnout.agents.mcp.oauth import Login, OAuthClient, sign_in
    from turnout.cli.session import call_sync, context
    from turnout.operations.admin.mcp_logins import oauth_url, set_mcp_login

    if (issuer or client_id or client_secret) and not (issuer and client_id):
        raise typer.BadParameter("An app that you registered needs both --issuer and --client-id.")
    ctx, client = context(), None
    url = oauth_url(ctx.workflow(workflow), server)
    if issuer and client_id:
        client = OAuthClient(issuer, client_id, ctx.home.secrets.get(client_secret) if client_secret else None)
    login = asyncio.run(sign_in(Login(url, client=client, scopes=scope or None), port))
    result = call_sync(set_mcp_login, workflow=workflow, server=server, login=login.encoded())
    print_json(result) if as_json else say(f"Signed in to {server}. The tokens are in the secret {result.secret}.")
