import socket

import psutil
import pytest

from support.plans import ask
from support.server import Server
from support.site import script

RUNS = "/api/ops/list_runs"


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def test_everything_under_api_needs_the_token_and_the_first_page_does_not(site):
    server = Server(site)
    for path in server.http.get("/api/openapi.json").json()["paths"]:
        assert refusal(server.stranger.post(path)) == refusal(server.stranger.get(path)) == (401, "unauthorized")
    for wrong in (b"Bearer", b"Bearer \xff", f"Bearer {server.token}x", f"Basic {server.token}"):
        assert server.stranger.post(RUNS, headers={"Authorization": wrong}).status_code == 401
    for path in ("/", "/runs/some-run"):
        page = server.stranger.get(path)
        assert (page.status_code, page.headers["content-type"]) == (200, "text/html; charset=utf-8")
        assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert {each.laddr.ip for each in psutil.Process(server.process.pid).net_connections()} == {"127.0.0.1"}


def test_the_generated_token_is_private_lasts_and_is_masked(site, monkeypatch):
    token = Server(site).token
    assert (site.home / "token").stat().st_mode & 0o777 == 0o600
    assert Server(site).token == token
    run = site.api.run(site.workflow([script("a", code=f"print({token!r})")]))
    logs = str(site.api.logs(run.run_id))
    assert token not in logs
    assert "[secret:SERVER_TOKEN]" in logs
    monkeypatch.setenv("TURNOUT_TOKEN", "a-token-of-my-own")
    given = Server(site)
    assert given.token == "a-token-of-my-own"
    given.call("list_runs")
    assert given.http.post(RUNS, headers={"Authorization": f"Bearer {token}"}).status_code == 401


def test_only_the_servers_own_names_are_taken_as_host_and_origin(site):
    server = Server(site, "--allow-host", "Flows.example")

    def post(**headers):
        return server.http.post(RUNS, headers=headers)

    for host in ("rebound.example", "localhost.rebound.example", "flows.example.org:80"):
        assert refusal(post(Host=host)) == refusal(server.stranger.get("/", headers={"Host": host}))
        assert refusal(post(Host=host)) == (403, "bad-host")
    for origin in ("https://other.example", "http://127.0.0.1:1", "null", "https://flows.example:8443"):
        assert refusal(post(Origin=origin)) == (403, "bad-origin")
    assert post(Origin=server.url).status_code == post(Host="localhost:9000").status_code == 200
    assert post(Host="flows.example", Origin="https://flows.example").status_code == 200
    assert (
        "Secure" in server.http.post("/api/sign-in", headers={"Origin": "https://flows.example"}).headers["set-cookie"]
    )


def test_the_cookie_is_good_only_from_the_servers_own_pages(site):
    server = Server(site)
    browser, own = server.stranger, {"Origin": server.url}
    signed_in = browser.post("/api/sign-in", headers={"Authorization": f"Bearer {server.token}"}).headers
    cookie, key = signed_in["set-cookie"], signed_in["turnout-session-key"]
    assert {"HttpOnly", "SameSite=strict"} <= set(cookie.split("; "))
    assert server.token not in cookie + key
    # A program on another port is sent the cookie, but never the key.
    assert browser.post(RUNS, headers=own).status_code == browser.post("/api/sign-in", headers=own).status_code == 401
    browser.headers["Turnout-Session-Key"] = key
    assert browser.post(RUNS, headers=own).status_code == browser.get("/api/openapi.json").status_code == 200
    assert refusal(browser.post(RUNS)) == (403, "bad-origin")
    assert refusal(browser.post(RUNS, headers={"Origin": "http://127.0.0.1:1"})) == (403, "bad-origin")
    assert refusal(browser.get("/api/openapi.json", headers={"Sec-Fetch-Site": "same-site"})) == (403, "bad-origin")
    assert browser.post("/api/sign-out", headers=own).status_code == 204
    assert browser.post(RUNS, headers=own).status_code == 401


def test_fetching_a_link_decides_nothing(site):
    [question] = site.api.run(site.workflow([ask("q")])).questions
    server, answer = Server(site), {"question_id": question.id, "value": "yes"}
    for method in ("GET", "HEAD", "OPTIONS"):
        assert server.http.request(method, "/api/ops/answer_question", params=answer, json=answer).status_code == 405
    assert server.stranger.post("/api/ops/answer_question", json=answer).status_code == 401
    assert site.api.questions().questions == [question]
    server.call("answer_question", **answer)
    assert server.call("answer_question", 409, **answer)["error"]["code"] == "already-answered"


def test_only_workflows_under_the_folder_can_be_reached(site):
    other = site.workflow([ask("q")], "other")
    run = site.api.run(other)
    site.workflow([ask("q")], "served/team/flow", manifest={"id": "mine"})
    (site.flows / "served/link").symlink_to(other)
    server = Server(site, folder=site.flows / "served")
    for name in ("mine", "team/flow"):
        server.call("check_workflow", workflow=name)
    for name in (str(other), "../other", "link"):
        assert server.call("check_workflow", 403, workflow=name)["error"]["code"] == "outside-root"
    server.call("check_workflow", 404, workflow="other")
    server.call("answer_question", 403, question_id=run.questions[0].id, value="yes")
    assert server.http.get(f"/api/runs/{run.run_id}/events").status_code == 403
    assert (server.call("list_runs"), server.call("list_questions")) == (
        {"runs": []},
        {"questions": [], "total": 0, "answerable": 0},
    )


def test_bad_requests_get_one_plain_error(site):
    server, huge = Server(site), b" " * (8 * 2**20 + 1)
    for body in (b"{", b"[]", b"\xff", b'{"limit": NaN}', b'{"workflow": "\\ud800"}', b"[" * 100_000, b'{"x": 1}'):
        assert refusal(server.http.post(RUNS, content=body)) == (400, "invalid-arguments")
    for name in ("\0", "~\0", "x" * 10_000):
        assert server.http.post(RUNS, json={"workflow": name}).is_client_error
    assert refusal(server.http.post(RUNS, content=huge)) == (413, "too-large")
    assert refusal(server.http.post(RUNS, content=iter([huge[:-1], b" "]))) == (413, "too-large")
    assert refusal(server.http.post("/api/ops/list_run")) == (404, "unknown-operation")
    assert refusal(server.http.get("/api/nothing")) == (404, "not-found")
    assert refusal(server.http.get("/api/runs/r/events?after=x")) == (400, "invalid-arguments")


@pytest.mark.parametrize("folder", ["flows", "missing"])
def test_a_port_in_use_or_a_missing_folder_is_refused(site, folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = site.cli("serve", folder, "--port", taken.getsockname()[1], status=2)
    assert ("--port" if folder == "flows" else "does not exist") in done.stderr
