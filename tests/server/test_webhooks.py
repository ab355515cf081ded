from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from hashlib import sha256

import pytest

from support.plans import branch, routing
from support.server import Server
from support.site import BLOCK, eventually, script, trail
from turnout.errors import Refusal
from turnout.scheduling.webhooks import MAX_ACTIVE_RUNS
from turnout.store.home import Home

STEPS = [
    routing("mode", ["hold", "echo"], default_route_id="hold"),
    script("hold", "end", BLOCK),
    script("echo", code='(DB / "ticket").write_text(os.environ.get("VAR_TICKET", ""))'),
    branch("approve", {"yes": "end", "no": "end"}, route_source="human", default_route_id="no"),
]


def token_for(site, flow, id="tickets", mode="echo"):
    return site.api.call("create_webhook", workflow=flow, id=id, route_selections={"mode": mode}).token


def post(server, token, key=None, path="/webhook", **body):
    headers = {"Authorization": f"Bearer {token}"} | ({"Idempotency-Key": key} if key else {})
    return server.stranger.post(path, headers=headers, json=body)


def test_concurrent_repeats_start_one_unattended_run_with_the_variables(site):
    flow = site.workflow(STEPS)
    token = site.cli("webhooks", "create", flow, "tickets", "--route", "mode=echo").stdout.strip()
    server = Server(site)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: post(server, token, "t-1", variables={"TICKET": 42}), range(8)))
    assert sorted(reply.status_code for reply in replies) == [200] * 7 + [202]
    [run_id] = {reply.json()["run_id"] for reply in replies}
    run = server.until(run_id, "completed")
    assert (run["schedule_id"], run["steps"][-1]["selection_source"]) == ("webhook:tickets", "default")
    assert (trail(flow), (flow / "db/ticket").read_text()) == (["echo"], "42")
    assert eventually(lambda: server.call("get_activity", workflow="flow")["routes"][1]["update"])["run_id"] == run_id
    assert post(server, token, "t-1").json() == {"run_id": run_id, "status": "completed"}
    assert len({run_id, *(post(server, token, key).json()["run_id"] for key in ("t-2", None, None))}) == 4


def test_the_token_does_nothing_else_and_ends_when_it_is_deleted(site):
    flow = site.workflow(STEPS)
    outside = site.workflow(STEPS, "../outside")
    token, server = token_for(site, flow), Server(site)
    assert post(server, token, path="/api/ops/list_runs").status_code == 401
    assert post(server, token, variables={"ticket": "1"}).status_code == 400
    assert post(server, token, variables={"RUN_DATE": "1999-01-01"}).status_code == 400
    assert post(server, token_for(site, outside)).status_code == 403
    assert [post(server, wrong).status_code for wrong in ("hook_guess", server.token)] == [401, 401]
    server.stranger.get("/webhook", headers={"Authorization": f"Bearer {token}"})
    assert token not in site.cli("webhooks", "list", flow, "--json").stdout
    site.cli("webhooks", "delete", flow, "tickets")
    assert post(server, token).status_code == 401
    assert site.api.runs().runs == []


def test_an_edit_keeps_the_path_the_token_and_the_other_fields(site):
    flow = site.workflow(STEPS)
    token, server = token_for(site, flow, mode="hold"), Server(site)
    update = partial(site.api.call, "update_webhook", workflow=flow, id="tickets")
    [before] = site.api.call("list_webhooks", workflow=flow).webhooks
    update(route_selections={"mode": "echo"})
    update(wait_for_human=True)
    server.until(post(server, token, path=before.path).json()["run_id"], "waiting")
    assert trail(flow) == ["echo"]
    assert update(signature="github", secret="HOOK", route_selections=None).webhook.path == before.path
    assert post(server, token).status_code != 202
    for wrong in {"id": "other"}, {"route_selections": {"mode": "none"}}, {"signature": None, "secret": None}:
        with pytest.raises(Refusal):
            update(**wrong)
    [after] = site.api.call("list_webhooks", workflow=flow).webhooks
    assert after == replace(before, route_selections={}, wait_for_human=True, signature="github", secret="HOOK")


def test_a_webhook_that_the_first_release_stored_still_starts_runs(site):
    flow = site.workflow(STEPS)
    token_for(site, flow)
    stored = '{"id": "tickets", "route_selections": {"mode": "echo"}, "human_inputs": {}, "group_name": null}'
    home = Home(site.home)
    home.db.execute("UPDATE webhooks SET request = ?, token_digest = ?", [stored, sha256(b"hook_old").hexdigest()])
    home.close()
    [listed], server = site.api.call("list_webhooks", workflow=flow).webhooks, Server(site)
    for path in ("/webhook", listed.path):
        server.until(post(server, "hook_old", path=path, variables={"TICKET": path}).json()["run_id"], "completed")
        assert (flow / "db/ticket").read_text() == path


def test_a_full_queue_turns_new_calls_away_and_still_answers_repeats(site):
    token, server = token_for(site, site.workflow(STEPS), mode="hold"), Server(site, "--max-runs", 1)
    assert {post(server, token, f"k{number}").status_code for number in range(MAX_ACTIVE_RUNS)} == {202}
    assert [post(server, token, key).status_code for key in ("one-more", "k0")] == [429, 200]


def test_a_slip_or_a_taken_id_is_refused_when_the_webhook_is_made(site):
    flow = site.workflow(STEPS)
    with pytest.raises(Refusal, match='Did you mean "echo"'):
        token_for(site, flow, mode="echoo")
    token_for(site, flow)
    with pytest.raises(Refusal, match="already a webhook"):
        token_for(site, flow)


def test_numbers_keep_their_digits_and_the_key_of_a_pruned_run_starts_nothing(site):
    flow = site.workflow(STEPS, manifest={"run_retention_count": 1})
    token, server = token_for(site, flow), Server(site)
    for number in ("4.20", "1234567890.123456789", "1e3"):
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": number}
        reply = server.stranger.post("/webhook", headers=headers, content=f'{{"variables": {{"TICKET": {number}}}}}')
        server.until(reply.json()["run_id"], "completed")
        assert (flow / "db/ticket").read_text() == number
    eventually(lambda: site.api.runs().runs[-1].pruned)
    repeat = post(server, token, "4.20")
    assert (repeat.status_code, "ended as completed" in repeat.text, len(site.api.runs().runs)) == (410, True, 3)
    body = '{"workflow": "flow", "route_selections": {"mode": "echo"}, "variables": {"TICKET": 4.20}}'
    server.until(server.http.post("/api/ops/run_full_workflow", content=body).json()["run_id"], "waiting")
    assert (flow / "db/ticket").read_text() == "4.20"
