import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.manual import follow, section
from support.model import call
from support.plans import ask
from support.questions import HOSTILE, add_user, answer_of, approval, batch_of_questions
from support.server import Server
from support.site import eventually, output, script
from support.slack import APP_TOKEN, BOT_TOKEN, CHANNEL_NAME, buttons, inputs, pieces, serving_slack, text_of
from turnout.delivery import finalize_pending

TO_SLACK = {"slack_channel": CHANNEL_NAME}
ADA, BEN, STRANGER = "U0ADA0000", "U0BEN0000", "U0STRANGER"


@pytest.fixture
def slack(site, monkeypatch):
    with serving_slack() as server:
        monkeypatch.setenv("TURNOUT_SLACK_API_URL", f"{server.url}/api/")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):  # Socket Mode ignores NO_PROXY
            monkeypatch.delenv(name, raising=False)
        site.api.call("set_secret", name="TURNOUT_SLACK_BOT_TOKEN", value=BOT_TOKEN)
        site.api.call("set_secret", name="TURNOUT_SLACK_APP_TOKEN", value=APP_TOKEN)
        add_user(site, "ada", slack_id=ADA)
        yield server
        assert server.faults == []


def posted(slack, count):
    eventually(lambda: len(slack.messages) >= count or slack.faults)
    return slack.messages[count - 1]


def closed(message):
    eventually(lambda: not buttons(message))
    return text_of(message)


def test_a_button_answers_under_the_users_name_and_only_for_an_approver(site, slack, monkeypatch):
    monkeypatch.setenv("TURNOUT_PUBLIC_URL", "https://turnout.example.com")
    add_user(site, "ben", slack_id=BEN)
    approval(site, TO_SLACK, draft=HOSTILE, branch_question=f"Send? {HOSTILE}", approvers=["ada"])
    server = Server(site)
    run_id, message = server.run(), posted(slack, 1)
    question_id = server.until(run_id, "waiting")["questions"][0]["id"]

    assert {"type": "text", "text": HOSTILE} in pieces(message)
    assert [each["url"] for each in pieces(message) if "url" in each] == [
        f"https://turnout.example.com/questions/{question_id}"
    ]
    assert list(buttons(message)) == ["send", "hold", "Answer with a note…"]
    for member in (STRANGER, BEN):
        slack.press(member, message, "send")
        assert "You may not answer" in slack.told(member)
    assert f"--slack {STRANGER}" in slack.told(STRANGER)
    assert answer_of(site, question_id) is None

    as_posted = dict(message)
    slack.press(ADA, message, "send")
    server.until(run_id, "completed")
    assert answer_of(site, question_id) == ("send", "ada")
    assert 'Answered "send" by ada.' in closed(message)
    slack.press(ADA, as_posted, "hold")
    assert 'Answered "send" by ada' in slack.told(ADA)


def test_a_form_takes_edits_and_fields_and_stays_open_while_they_are_wrong(site, slack):
    fields = [
        {"name": "amount", "type": "number", "default": "1.250"},
        {"name": "due", "type": "date", "default": "2030-01-31"},
        {"name": "urgent", "type": "boolean", "default": "no"},
        {"name": "team", "type": "choice", "choices": ["red", "<!here>"]},
        {"name": "ref", "label": "Reference", "required": False},
    ]
    gate = {"files": [{"file_name": "response.json", "json_checks": [{"path": "$.fields.amount", "max_value": 500}]}]}
    approval(site, TO_SLACK, editable=["post.md"], fields=fields, validation_schema=gate)
    server = Server(site)
    run_id, message = server.run(), posted(slack, 1)

    form = slack.open_form(ADA, message, "send…")
    assert inputs(form)["post.md"]["element"]["initial_value"] == "Dear customer\n"
    assert form["submit"]["text"] == "send"
    assert list(slack.submit(ADA, {"team": "red", "amount": "1" * 20})) == ["amount"]
    slack.submit(ADA, {"team": "red", "amount": "900"})
    eventually(lambda: "does not pass the checks" in text_of(slack.views[ADA]))

    assert slack.submit(ADA, {"team": "red", "post.md": "Dear Ms <b>Li</b>", "Note": "Warmer"}) == {}
    server.until(run_id, "completed")
    run = site.api.get_run(run_id)
    response = json.loads(output(run, "ask/response.json"))
    assert output(run, "send/sent.txt") == "Dear Ms <b>Li</b>\n"
    assert response["fields"] == {"amount": 1.25, "due": "2030-01-31", "urgent": False, "team": "red", "ref": None}
    assert (response["note"], response["answered_by"]) == ("Warmer", "ada")
    assert "Dear Ms <b>Li</b>" in closed(message)
    assert "by ada, with changes to post.md" in text_of(message)


def test_a_draft_too_long_for_a_form_is_approved_whole_and_a_text_answer_is_typed(site, slack):
    draft = "😀 long " * 2000
    approval(site, TO_SLACK, draft=draft, editable=["post.md"])
    site.workflow([ask("name")], "other", manifest={"notifications": TO_SLACK})
    server = Server(site)
    run_id = server.run()
    form = slack.open_form(ADA, posted(slack, 1), "send…")
    assert "post.md" not in inputs(form)
    assert "The rest does not fit" in text_of(form)
    assert "Slack cannot edit post.md" in text_of(form)
    slack.submit(ADA)
    server.until(run_id, "completed")
    assert output(site.api.get_run(run_id), "send/sent.txt") == draft

    run_id = server.run("other")
    slack.open_form(ADA, posted(slack, 2), "Answer…")
    slack.submit(ADA, {"Answer": "Li"})
    server.until(run_id, "completed")
    assert json.loads(output(site.api.get_run(run_id), "name/response.json"))["response"] == "Li"


def test_a_slow_answer_is_acknowledged_first_and_the_server_still_stops_cleanly(site, home, slack):
    run, server = site.api.run(approval(site, TO_SLACK)), Server(site)
    slack.open_form(ADA, slack.messages[0], "Answer with a note…")
    with home.db.transaction():  # which keeps the answer from being stored
        slack.submit(ADA, {"Answer": "hold"})
        assert "being checked" in text_of(slack.views[ADA])
    eventually(lambda: 'Answered "hold" by ada' in text_of(slack.views[ADA]))
    server.until(run.run_id, "completed")
    server.process.terminate()
    assert (server.process.wait(), "Traceback" in server.log) == (0, False)


def test_a_message_says_how_its_question_closed_by_any_other_way(site, slack, monkeypatch):
    flow = approval(site, TO_SLACK)
    late = approval(site, TO_SLACK, name="late", timeout_minutes=30, timeout_route_id="hold")
    answered, cancelled = site.api.run(flow), site.api.run(flow)
    site.api.answer(answered.questions[0].id, "hold", note="Not today")
    assert 'Note: Not today\nAnswered "hold" by python.' in closed(slack.messages[0])

    site.api.cancel(cancelled.run_id)
    overdue = site.api.run(late)
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    site.api.resume(overdue.run_id)
    assert "withdrawn. Its run was cancelled by python" in closed(slack.messages[1])
    assert "Nobody answered in time" in closed(slack.messages[2])


def test_two_servers_post_each_message_once_and_of_two_answers_one_wins(site, slack):
    token = add_user(site, "ben")
    approval(site, TO_SLACK)
    servers = [Server(site), Server(site)]
    eventually(lambda: len(slack.sockets) == 2)
    slack.rate_limits = 1
    run_ids = [server.run() for server in [*servers, servers[0]]]
    posted(slack, 3)

    for message in map(dict, slack.messages):
        question_id = buttons(message)["send"]["value"]
        request = {
            "json": {"question_id": question_id, "value": "hold"},
            "headers": {"Authorization": f"Bearer {token}"},
        }
        slack.ephemerals.clear()
        with ThreadPoolExecutor() as pool:
            pressing = pool.submit(slack.press, ADA, message, "send")
            reply = servers[1].stranger.post("/api/ops/answer_question", **request)
        pressing.result()
        if reply.status_code == 200:
            assert (answer_of(site, question_id), "by ben" in slack.told(ADA)) == (("hold", "ben"), True)
        else:
            assert (answer_of(site, question_id), "by ada" in reply.text) == (("send", "ada"), True)
    for run_id in run_ids:
        servers[0].until(run_id, "completed")
    assert len([closed(message) for message in slack.messages]) == 3


def test_buttons_work_after_a_reconnection_and_for_a_confirmed_address_of_the_workspace(site, slack):
    add_user(site, "ben", email="Ben@example.com")
    profile = {"profile": {"email": "ben@example.com"}, "is_email_confirmed": True}
    slack.members = {
        BEN: profile,
        STRANGER: profile | {"team_id": "T0OTHER"},
        "U0NEW": profile | {"is_email_confirmed": False},
    }
    run = site.api.run(approval(site, TO_SLACK))
    Server(site)
    for number, interrupt in enumerate([slack.ask_to_reconnect, slack.drop_connection], 1):
        eventually(lambda number=number: slack.connections >= number and len(slack.sockets) == 1)
        interrupt()
    eventually(lambda: slack.connections >= 3 and len(slack.sockets) == 1)

    for member in (STRANGER, "U0NEW"):
        slack.press(member, slack.messages[0], "send")
        assert "You may not answer" in slack.told(member)
    slack.press(BEN, slack.messages[0], "hold")
    assert eventually(lambda: answer_of(site, run.questions[0].id)) == ("hold", "ben")


def test_a_batch_is_one_message_from_which_each_item_is_reviewed(site, slack):
    run = site.api.run(batch_of_questions(site, TO_SLACK, list("abcde")))
    server, [message] = Server(site), slack.messages
    assert "5 questions" in message["text"]
    surface = message
    for key in "abcde":
        assert buttons(message)
        assert f"Pay {key}?" in text_of(slack.open_form(ADA, surface, "Review the next"))
        slack.submit(ADA, {"Answer": "yes"})
        surface = eventually(lambda: not inputs(slack.views[ADA]) and slack.views[ADA])
        assert f'flow / {key}: Answered "yes" by ada.' in text_of(surface)
    server.until(run.run_id, "completed")
    assert "No question is waiting" in closed(message)
    assert len(slack.messages) == 1


def test_a_failure_is_posted_once_the_app_has_been_invited(site, home, slack):
    slack.is_invited = False
    flow = site.workflow([script("a", code=f"sys.exit({HOSTILE!r})")], manifest={"notifications": TO_SLACK})
    site.api.run(flow)
    assert "/invite @Turnout" in site.cli("notifications", flow, "--full").stdout

    slack.is_invited = True
    home.db.execute("UPDATE notifications SET retry_at = 1")
    asyncio.run(finalize_pending(home))
    [message] = slack.messages
    assert message["text"] == "flow failed"
    assert HOSTILE in text_of(message)


def test_check_names_the_missing_tokens_and_the_manifest_is_printed(site):
    findings = site.api.check(approval(site, TO_SLACK)).findings
    assert [finding.code for finding in findings] == ["missing-secret"] * 2
    assert json.loads(site.cli("slack-manifest").stdout)["settings"]["socket_mode_enabled"] is True


def test_the_manuals_example_sends_the_reply_as_it_was_edited(site, slack, model):
    model.says(call("write_file", path="reply.md", content="Sorry."))
    slack.members["U0ANN0000"] = {"is_email_confirmed": True, "profile": {"email": "ann@example.com"}}
    server = Server(site)
    follow(site, section("slack.md", "Example"))

    slack.open_form("U0ANN0000", posted(slack, 1), "send…")
    assert slack.submit("U0ANN0000", {"reply.md": "We are sorry."}) == {}
    [run] = site.api.runs().runs
    server.until(run.run_id, "completed")
    assert "Sending: We are sorry." in site.cli("logs", run.run_id).stdout
