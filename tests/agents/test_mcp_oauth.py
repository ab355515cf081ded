"""Signing in to a remote MCP server, and runs that use and refresh the sign-in."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import pytest
from mcp.shared.auth import OAuthClientInformationFull

from support.model import call
from support.oauth_server import protected_server
from support.servers import declaring
from support.services import free_port
from support.site import agent, eventually, save
from turnout.errors import Refusal


@pytest.fixture(autouse=True)
def no_browser(monkeypatch):
    monkeypatch.setenv("BROWSER", "true")


def workflow_for(site, provider):
    manifest = declaring(notes={"url": provider.url})
    return site.workflow([agent("ask")], configs={"ask": {"selected_servers": ["notes"]}}, manifest=manifest)


def log_in(site, flow, *options):
    """Run the command, and follow the address that it prints as a browser would."""
    process = site.start("mcp-login", flow, "notes", *options)
    address = eventually(
        lambda: re.search(r"(http://127\S+/authorize\S+)\n", process.log.read_text()) or process.poll()
    )
    if process.poll() is None:
        urlopen(address[1]).close()
    return process.wait(), process.log.read_text()


def test_one_sign_in_serves_later_runs_until_it_is_revoked(site, model):
    model.says(call("whoami"))
    with protected_server() as provider:
        flow = workflow_for(site, provider)
        assert "turnout mcp-login" in site.api.run(flow).error.message

        status, said = log_in(site, flow)
        assert status == 0, said
        manifest = json.loads((flow / "workflow.json").read_text())
        name = manifest["capabilities"]["mcp_servers"]["notes"]["oauth_secret"]

        provider.access.clear()
        with ThreadPoolExecutor() as pool:
            runs = list(pool.map(site.api.run, [flow] * 3))
        assert [run.error for run in runs] == [None] * 3
        assert len(provider.issued) == 2, "three runs share one refresh"
        provider.access.clear()
        assert [process.wait() for process in [site.start("run", flow) for _ in range(3)]] == [0] * 3
        assert len(provider.issued) == 3, "and so do three processes"
        assert f"You are [secret:{name}]" in model.requests[-1].last
        kept = b"".join(path.read_bytes() for path in site.root.rglob("*") if path.is_file())
        assert not [token for pair in provider.issued for token in pair if token.encode() in kept]

        provider.declines = True
        assert log_in(site, flow)[0] == 2
        assert site.api.run(flow).status == "completed", "a failed sign-in leaves the old one"

        provider.revoke_all()
        assert f"turnout mcp-login {flow} notes" in site.api.run(flow).error.message

    manifest["capabilities"]["mcp_servers"]["notes"]["url"] += "/other"
    save(flow / "workflow.json", manifest)
    assert "holds no sign-in to" in site.api.run(flow).error.message
    site.api.call("delete_secret", name=name)
    with pytest.raises(Refusal, match="turnout mcp-login"):
        site.api.run(flow)


def test_an_app_that_was_registered_by_hand_signs_in_and_refreshes(site, model):
    model.says(call("whoami"))
    port = free_port()
    with protected_server(registers_clients=False) as provider:
        flow = workflow_for(site, provider)
        status, said = log_in(site, flow, "--port", port)
        assert (status, f"--issuer {provider.issuer}" in said) == (2, True), said

        provider.clients["ours"] = OAuthClientInformationFull(
            client_id="ours",
            client_secret="made-up-app-key",
            token_endpoint_auth_method="client_secret_basic",
            redirect_uris=[re.search(r"redirect URI (\S+),", said)[1]],
            scope="notes",
        )
        site.api.call("set_secret", name="APP", value="made-up-app-key")
        options = "--port", port, "--issuer", provider.issuer, "--client-id", "ours", "--client-secret", "APP"
        status, said = log_in(site, flow, *options)
        assert status == 0, said
        provider.access.clear()
        assert (site.api.run(flow).error, len(provider.issued)) == (None, 2)
