"""Signing out, a reset, a removal and a change of role take effect at once."""

import httpx2

from support.plans import ask
from support.server import Server
from support.site import save
from support.users import client_for

KEY = "Turnout-Session-Key"
RUNS = "/api/ops/list_runs"


def signed_in(server, client):
    """A client that keeps sending a new session's cookie, whatever the server says."""
    reply = client.post("/api/sign-in")
    headers = {"Cookie": reply.headers["set-cookie"].partition(";")[0], KEY: reply.headers[KEY], "Origin": server.url}
    return httpx2.Client(base_url=server.url, trust_env=False, timeout=60, headers=headers)


def test_a_session_ends_with_its_streams_and_file_links(site):
    save((flow := site.workflow([ask("q")])) / "db/reports/page.html", "<p>Sales</p>")
    site.workflow([], "other")
    run_id, server = site.api.run(flow).run_id, Server(site)
    endings = {
        "out": (lambda browser: browser.post("/api/sign-out"), 401),
        "reset": (lambda _: server.call("reset_user", name="reset"), 401),
        "removed": (lambda _: server.call("remove_user", name="removed"), 401),
        "moved": (lambda _: server.call("update_user", name="moved", workflows=["other"]), 404),
    }
    for name, (end, status) in endings.items():
        browser = signed_in(server, client_for(server, name, "viewer"))
        page = browser.post("/api/file-link", params={"workflow": "flow"}).json()["url"] + "page.html"
        assert server.stranger.get(page).status_code == 200
        with browser.stream("GET", f"/api/runs/{run_id}/events") as stream:
            assert stream.status_code == 200
            end(browser)
            stream.read()  # The run is still waiting, so only the end of the session ends this.
        assert server.stranger.get(page).status_code == status
        assert browser.post("/api/ops/get_run", json={"run_id": run_id}).status_code == status


def test_sessions_are_separate_and_follow_their_users_role(site):
    server = Server(site)
    ann = client_for(server, "ann", "admin")
    phone, laptop, owner = signed_in(server, ann), signed_in(server, ann), signed_in(server, server.http)
    assert phone.post(RUNS, headers={KEY: laptop.headers[KEY]}).status_code == 401
    assert phone.post("/api/sign-in").status_code == 401
    for browser in (phone, owner):
        browser.post("/api/sign-out")
    assert [each.post(RUNS).status_code for each in (phone, owner, laptop, ann)] == [401, 401, 200, 200]
    assert laptop.post("/api/ops/list_users").status_code == 200
    server.call("update_user", name="ann", role="viewer")
    assert laptop.post("/api/ops/list_users").status_code == 403
    server.call("remove_user", name="ann")
    client_for(server, "ann", "admin")
    assert laptop.post(RUNS).status_code == ann.post(RUNS).status_code == 401
    token, cookie = ann.headers["Authorization"].split()[1], laptop.headers["Cookie"].partition("=")[2]
    stored = b"".join(path.read_bytes() for path in site.home.rglob("*") if path.is_file())
    assert token.encode() not in stored
    assert cookie.encode() not in stored
