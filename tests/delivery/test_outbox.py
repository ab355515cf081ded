import asyncio
import re
import subprocess
import sys
import time

import pytest

from support.plans import calling
from support.questions import add_user, approval, batch_of_questions
from support.server import Server
from support.site import BLOCK, eventually, release, script
from support.terminal import Terminal
from turnout.cli import attendance, session
from turnout.delivery import finalize_pending, outbox
from turnout.handlers import notifying
from turnout.store import tables
from turnout.store.servers import announced

PUBLIC = "https://turnout.example.com"
WAITING = 'flow is waiting at "ask"'


@pytest.fixture(autouse=True)
def public_url(monkeypatch):
    monkeypatch.setenv("TURNOUT_PUBLIC_URL", f"{PUBLIC}/")


@pytest.fixture
def later(home, monkeypatch):
    """Moves this process's clock on, and sends what is then due."""

    def move(minutes):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + minutes * 60)
        for row in tables.outbox.due(home.db, time.time()):
            asyncio.run(outbox.deliver(home, row))
        asyncio.run(finalize_pending(home))

    return move


def titles(hook, path="/"):
    return [post["title"] for post in hook.posts if post["path"] == path]


def test_a_question_reaches_the_workflow_and_those_who_may_answer_with_no_server(site, home, hook):
    other = approval(site, name="other")
    add_user(site, "ada", notify=f"{hook.url}/ada")
    add_user(site, "ben", notify=f"{hook.url}/ben")
    add_user(site, "viv", "viewer", notify=f"{hook.url}/viv")
    add_user(site, "out", "admin", notify=f"{hook.url}/out", workflows=[str(other)])
    flow = approval(site, {"urls": hook.url}, approvers=["ada"])
    question_id = site.json("run", flow, status=3)["questions"][0]["id"]

    messages = {post["path"]: post["message"] for post in hook.posts}
    assert (sorted(messages), len(hook.posts)) == (["/", "/ada"], 2)
    assert messages["/"].startswith(f"{PUBLIC}/questions/{question_id}\n")
    [token] = re.findall(rf"^{PUBLIC}/questions/{question_id}#link=(\S+)", messages["/ada"])
    assert all("Dear customer" in message for message in messages.values())
    assert token not in repr(site.api.call("list_notifications", workflow=flow))

    site.api.answer(question_id, "hold")
    assert (len(hook.posts), home.db.rows("SELECT * FROM outbox")) == (2, [])


def test_a_failure_and_what_was_handled_before_it_reach_operators_once(site, hook):
    add_user(site, "ada", notify=f"{hook.url}/ada")
    add_user(site, "oli", "operator", notify=f"{hook.url}/oli")
    add_user(site, "same", "admin", notify=f"{hook.url}/team")
    steps = [script("fetch", code="sys.exit('The API is down')", retry={"attempts": 3, "backoff_seconds": 0})]
    schedules = [{"id": "daily", "cron_expression": "0 9 * * *"}]
    flow = site.workflow(steps, manifest={"notifications": {"urls": f"{hook.url}/team"}, "schedules": schedules})
    run = site.api.run(flow)
    assert site.api.call("get_activity", workflow=flow).routes[0].update is None
    site.api.call("trigger_schedule", workflow=flow, id="daily")

    assert [titles(hook, f"/{name}") for name in ("team", "oli", "ada")] == [["flow failed"] * 2] * 2 + [[]]
    assert hook.posts[0]["message"].startswith(f"{PUBLIC}/runs/{run.run_id}\n")
    for post in hook.posts:
        assert re.search(r"fetch \(tried again\): .*The API is down.* \(2 times\)", post["message"])


def test_a_completed_run_a_wait_a_trial_and_a_replay_send_nothing(site, hook):
    manifest = {"notifications": {"urls": hook.url}}
    waits = [{"type": "wait", "id": "nap", "minutes": 600}]
    assert site.api.run(site.workflow([script("a")], "fine", manifest=manifest)).status == "completed"
    assert site.api.run(site.workflow(waits, "waits", manifest=manifest)).status == "waiting"
    flow = site.workflow([script("a", code="sys.exit('No')")], manifest=manifest)
    assert site.api.call("execute_step", workflow=flow, step_id="a").status == "failed"
    assert hook.posts == []

    site.api.call("record_case", workflow=flow, run_id=site.api.run(flow).run_id)
    site.cli("test", flow)
    assert titles(hook) == ["flow failed"]


def test_a_run_that_notifies_nobody_loads_no_delivery_code_and_leaves_no_row(site, home):
    code = "import sys; from turnout import Turnout; "
    code += "print(Turnout().run(sys.argv[1]).status, 'turnout.delivery' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, approval(site)], text=True) == "waiting False\n"
    assert home.db.rows("SELECT * FROM outbox") == home.db.rows("SELECT * FROM notifications") == []


def test_what_a_process_left_queued_is_sent_once_by_two_servers(site, home, hook):
    flow = approval(site, {"urls": hook.url}, manifest={"schedules": [{"id": "s", "cron_expression": "0 9 1 1 *"}]})
    home.db.tables()
    with announced(home, site.flows):  # as a server would that dies before it sends anything
        runs = [site.api.run(flow) for _ in range(6)]
    assert hook.posts == []

    servers = [Server(site), Server(site)]
    run_ids = [*(run.run_id for run in runs), servers[0].call("trigger_schedule", workflow="flow", id="s")["run_id"]]
    eventually(lambda: len(hook.posts) >= 7 and not tables.outbox.due(home.db, time.time()))
    eventually(lambda: site.api.call("get_finalization", run_id=run_ids[-1]).finalized)
    assert sorted(re.search(r"Run: (\S+)", post["message"])[1] for post in hook.posts) == sorted(run_ids)


def test_a_kill_while_sending_loses_nothing_even_with_no_server(site, hook):
    flow = approval(site, {"urls": f"{hook.url}?rto=60"})
    hook.gate.clear()
    process = site.start("run", flow)
    eventually(lambda: hook.posts)
    run_id = site.crash(process)
    hook.gate.set()

    site.api.run(flow)
    repeats = ["may be a repeat" in post["message"] for post in hook.posts if run_id in post["message"]]
    assert repeats == [False, True]


def test_an_open_question_outlasts_an_outage_and_an_answered_one_is_dropped(site, hook, later):
    flow = approval(site, {"urls": hook.url, "retries": 1, "retry_seconds": 0})
    hook.answer = lambda path: 503
    kept, answered = site.api.run(flow), site.api.run(flow)
    site.api.answer(answered.questions[0].id, "hold")
    later(2)
    assert len(hook.posts) == 5

    hook.posts.clear()
    hook.answer = lambda path: 200
    for minutes in (10, 100):
        later(minutes)
    assert [kept.run_id in post["message"] for post in hook.posts] == [True]


def test_reminders_come_three_times_at_most_and_stop_with_the_answer(site, hook, later):
    flow = approval(site, {"urls": hook.url}, remind_after_minutes=60)
    site.api.run(flow)
    later(59)
    assert titles(hook) == [WAITING]
    for _ in range(5):
        later(61)
    assert titles(hook) == [WAITING, *[f"Reminder: {WAITING}"] * 3]

    site.api.answer(site.api.run(flow).questions[0].id, "hold")
    later(61)
    assert len(hook.posts) == 5


@pytest.mark.parametrize(("keys", "status", "sent"), [("hold\n", 0, []), ("\x04", 3, [WAITING])])
def test_a_question_at_a_terminal_is_sent_only_if_it_is_left_unanswered(site, home, hook, keys, status, sent):
    terminal = Terminal(site, "run", approval(site, {"urls": hook.url}))
    terminal.expect("Which way?")
    [run] = site.api.runs().runs
    site.api.resume(run.run_id)  # which sends whatever may be sent
    assert hook.posts == []
    terminal.answer("Answer: ", keys + "\n" * (status == 0))
    terminal.finish(status)
    assert titles(hook) == sent


def test_a_failure_at_a_terminal_is_never_sent(site, hook, later):
    flow = site.workflow([script("a", code="sys.exit('No')")], manifest={"notifications": {"urls": hook.url}})
    Terminal(site, "run", flow).finish(1)
    later(10)
    assert hook.posts == []


def test_someone_who_leaves_the_prompt_standing_counts_as_away(site, home, hook, monkeypatch):
    monkeypatch.setattr(attendance, "AWAY_SECONDS", 0.2)
    listener = attendance.Attendance(home).listen
    session.call("run_full_workflow", {"workflow": approval(site, {"urls": hook.url})}, [listener])
    assert eventually(lambda: titles(hook)) == [WAITING]


def test_a_batchs_questions_share_a_message_with_a_personal_link_for_the_first(site, hook, later):
    add_user(site, "ada", notify=f"{hook.url}/ada")
    run = site.api.run(batch_of_questions(site, {"urls": hook.url}, list(range(40)), remind_after_minutes=60))
    assert titles(hook) == titles(hook, "/ada") == ['flow has 40 questions waiting at "ok"']
    [personal] = [post["message"] for post in hook.posts if post["path"] == "/ada"]
    assert personal.startswith(f"{PUBLIC}/inbox\n")
    assert re.findall(r"/questions/(\S+)#link=", personal) == [question.id for question in run.questions[:10]]

    for question in run.questions[:3]:
        site.api.answer(question.id, "yes")
    later(61)
    assert titles(hook)[1:] == ['Reminder: flow has 37 questions waiting at "ok"']


def test_questions_that_trickle_in_for_a_day_make_few_messages(site, home, hook, later):
    run = site.api.run(batch_of_questions(site, {"urls": hook.url}, list(range(5))))
    [row] = home.db.rows("SELECT kind, run_id, workflow_key, topic FROM outbox")
    home.db.execute("UPDATE runs SET status = 'running' WHERE id = ?", [run.run_id])
    for _ in range(48):
        tables.outbox.add(home.db, tables.outbox.OutboxKey(*row), time.time())
        later(30)
    assert 5 <= len(hook.posts) <= 10


def test_a_question_is_sent_while_its_run_still_works(site, hook, monkeypatch):
    monkeypatch.setattr(notifying, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(outbox, "FIRST_HOLD_SECONDS", 0)
    branches = {"asks": [{"type": "human_input", "id": "ok", "question": "Well?"}], "works": [script("a", code=BLOCK)]}
    both = {"type": "parallel", "id": "both", "branches": [{"id": k, "steps": v} for k, v in branches.items()]}
    flow = site.workflow([both], manifest={"notifications": {"urls": hook.url}})
    running = site.api.submit("run_full_workflow", workflow=flow)
    eventually(lambda: hook.posts)
    release(flow)
    assert (running.result().status, titles(hook)) == ("waiting", ['flow / asks is waiting at "ok"'])


def test_a_called_workflow_notifies_only_its_questions_where_it_or_else_its_caller_says(site, hook):
    approval(site, {"urls": f"{hook.url}/own"}, name="own")
    approval(site, name="quiet")
    site.workflow(
        [script("a", code="sys.exit('No')")], "broken", manifest={"notifications": {"urls": f"{hook.url}/own"}}
    )
    steps = [calling(name, f"../{name}") for name in ("own", "quiet", "broken")]
    run = site.api.run(site.workflow(steps, manifest={"notifications": {"urls": hook.url}}))
    for _ in range(2):
        site.api.answer(site.api.get_run(run.run_id).questions[0].id, "hold")
    assert titles(hook, "/own") == ['own is waiting at "ask"']
    assert titles(hook) == ['quiet is waiting at "ask"', "flow failed"]
    stored = site.api.call("list_notifications", workflow=site.flows / "flow").notifications
    assert [each.digest.title for each in stored] == ["flow failed"]  # A user confined to it may see no more.
