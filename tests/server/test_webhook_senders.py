"""Webhooks that GitHub, Stripe, Slack and others call directly, and their payloads."""

import base64
import hmac
import json
import time
from pathlib import Path
from urllib.parse import urlencode

import pytest

from support.plans import ask
from support.server import Server
from support.site import agent, script
from turnout.errors import Refusal
from turnout.scheduling.webhook_payloads import read_payload, variables_in
from turnout.scheduling.webhook_senders import Handshake, read_signed

KEY = b"made-up-signing-key-0123"
SECRET = "whsec_" + base64.b64encode(KEY).decode()
FORM = "application/x-www-form-urlencoded"
BODY = b'{ "id": "evt_1",\r\n"event_id": "Ev1", "total": 4.20, "variables": {"MODE": "x"}}'
TAKE = "Path('seen').write_bytes(os.environ.get('VAR_GITHUB_EVENT', '').encode() + Path(sys.argv[1]).read_bytes())"


def digest(message):
    return hmac.new(SECRET.encode(), message, "sha256").hexdigest()


def signed(kind, body=BODY, age=0):
    now = str(int(time.time()) - age)
    standard = base64.b64encode(hmac.digest(KEY, f"msg_1.{now}.".encode() + body, "sha256")).decode()
    return {
        "github": {"x-hub-signature-256": f"sha256={digest(body)}", "x-github-delivery": "1", "x-github-event": "push"},
        "stripe": {"stripe-signature": f"t={now},v1={'0' * 64},v1={digest(f'{now}.'.encode() + body)},v0=0"},
        "slack": {"x-slack-request-timestamp": now, "x-slack-signature": f"v0={digest(f'v0:{now}:'.encode() + body)}"},
        "standard": {"webhook-id": "msg_1", "webhook-timestamp": now, "webhook-signature": f"v1,AAAA v1,{standard}"},
    }[kind]


def hook(site, flow, id, **options):
    return site.api.call("create_webhook", workflow=flow, id=id, **options)


def test_each_senders_signature_starts_one_run_with_the_payload(site):
    flow = site.workflow([script("take", code=TAKE, context_dependencies="payload.json"), ask("check")])
    site.cli("secrets", "set", "HOOK", stdin=SECRET)
    server = Server(site)
    for number, kind in enumerate(["github", "stripe", "slack", "standard"], 1):
        made = hook(site, flow, kind, signature=kind, secret="HOOK", wait_for_human=True)
        calls = [(BODY, {}), (BODY + b" ", signed(kind)), (BODY, signed(kind)), (BODY, signed(kind, age=60))]
        statuses = [server.stranger.post(made.path, content=body, headers=each).status_code for body, each in calls]
        assert statuses == [401, 401, 200 if kind == "slack" else 202, 200]
        runs = site.api.runs().runs
        assert (made.token, made.findings, len(runs)) == (None, [], number)
        folder = Path(server.until(runs[0].run_id, "waiting")["folder"])
        assert (folder / "execution/take/seen").read_bytes() == b"push" * (kind == "github") + BODY
    assert len(list(flow.glob("runs/*"))) == 4

    slack = next(each for each in site.api.call("list_webhooks", workflow=flow).webhooks if each.id == "slack")
    body = b'{"type": "url_verification", "challenge": "3eZbrw"}'
    reply = server.stranger.post(slack.path, content=body, headers=signed("slack", body))
    assert (reply.status_code, reply.text, len(site.api.runs().runs)) == (200, "3eZbrw", 4)


def test_a_signed_call_is_kept_although_its_run_has_no_model(site, monkeypatch):
    monkeypatch.delenv("TURNOUT_MODEL", raising=False)
    flow = site.workflow([agent("answer")])
    site.cli("secrets", "set", "HOOK", stdin=SECRET)
    path = site.cli("webhooks", "create", flow, "gh", "--signature", "github", "--secret", "HOOK").stdout.strip()
    server = Server(site)
    run_id = server.stranger.post(path, content=BODY, headers=signed("github")).json()["run_id"]
    assert server.until(run_id, "failed")["error"]["code"] == "no-model"


def test_a_path_without_a_signature_needs_its_own_token_and_a_payload_chooses_nothing(site):
    flow = site.workflow([script("take", code=TAKE, context_dependencies="payload.json"), ask("check")])
    mine, other, server = hook(site, flow, "mine"), hook(site, flow, "other"), Server(site)

    def post(token):
        body = {"human_inputs": {"check": "yes"}}
        return server.stranger.post(mine.path, json=body, headers={"Authorization": f"Bearer {token}"} if token else {})

    assert [post(token).status_code for token in (None, other.token)] == [401, 401]
    assert server.until(post(mine.token).json()["run_id"], "failed")["steps"][-1]["step_id"] == "check"


@pytest.mark.parametrize("kind", ["stripe", "slack", "standard"])
@pytest.mark.parametrize("age", [400, -400])
def test_a_call_from_another_time_is_refused(kind, age):
    with pytest.raises(Refusal, match="clock"):
        read_signed(kind, SECRET, signed(kind, age=age), BODY)


def test_githubs_documented_signature_verifies_and_a_ping_starts_nothing():
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    headers = {"x-hub-signature-256": signature, "x-github-event": "ping"}
    assert read_signed("github", "It's a Secret to Everybody", headers, b"Hello, World!") == Handshake()


def test_slacks_commands_certificate_checks_and_svix_headers_are_understood():
    body = b"command=%2Fship&text=ssl_check%3D1"
    command = read_signed("slack", SECRET, signed("slack", body) | {"content-type": FORM}, body)
    assert command.payload.value == {"command": "/ship", "text": "ssl_check=1"}
    assert read_signed("slack", SECRET, {}, b"token=x&ssl_check=1") == Handshake()
    svix = {name.replace("webhook", "svix"): value for name, value in signed("standard").items()}
    assert read_signed("standard", SECRET, svix, BODY).id == "msg_1"


def test_any_json_or_form_becomes_the_payload():
    for body in (b"[1, 2]", b'{"a": 1, "a": "\\ud83d"}', BODY):
        assert read_payload(body, FORM).data == read_payload(body, "application/json").data == body
    assert read_payload(urlencode({"payload": BODY}).encode(), FORM).data == BODY
    assert json.loads(read_payload(b"to=a&to=b&note=&name=Zo%C3%AB+K", FORM).data) == {
        "to": ["a", "b"],
        "note": "",
        "name": "Zoë K",
    }
    parts = ['name="subject"\r\n\r\nZoë', 'name="scan"; filename="a.pdf"\r\nContent-Type: application/pdf\r\n\r\n\r\n%']
    multipart = "".join(f"--b\r\nContent-Disposition: form-data; {part}\r\n" for part in parts) + "--b--\r\n"
    assert read_payload(multipart.encode(), "multipart/form-data; boundary=b").value == {
        "subject": "Zoë",
        "scan": {"filename": "a.pdf", "content_type": "application/pdf", "base64": base64.b64encode(b"\r\n%").decode()},
    }
    bad = [(b"<xml/>", "text/xml"), (b'{"a": NaN}', FORM), (b"a=%E9", FORM), (b"[" * 10**5, "")]
    for body, kind in [*bad, (multipart.encode()[:-9], "multipart/form-data; boundary=b")]:
        with pytest.raises(Refusal):
            read_payload(body, kind)


def test_only_upper_case_names_in_a_larger_payload_are_variables():
    assert variables_in(read_payload(BODY, "")) == {"MODE": "x"}
    assert variables_in(read_payload(b'{"object_kind": "pipeline", "variables": [{"key": "A"}]}', "")) == {}


def test_check_reports_a_question_that_a_webhook_cannot_ask_and_a_secret_that_is_not_set(site):
    flow = site.workflow([ask("check")])
    hook(site, flow, "asks", wait_for_human=True)
    hook(site, flow, "answers", human_inputs={"check": "yes"})
    assert site.api.check(flow).findings == []
    made = hook(site, flow, "stuck", signature="stripe", secret="LATER")
    assert site.api.check(flow).findings == made.findings
    assert [(each.code, each.step_id) for each in made.findings] == [
        ("missing-secret", None),
        ("unattended-question", "check"),
    ]
    with pytest.raises(Refusal, match="Give both"):
        hook(site, flow, "half", signature="github")
