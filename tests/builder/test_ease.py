"""What keeps a chat short: small requests, samples, dry runs, results that show output, and few questions."""

import json
import sqlite3
from contextlib import closing

import pytest

from support.editing import batch
from support.model import call
from support.plans import branch
from support.servers import declaring, kit
from support.site import agent, save, script, trail, writes
from turnout.errors import Refusal

RUN = call("run_full_workflow")
SEND = """\
import sqlite3, urllib.request
text = Path(sys.argv[1]).read_text() + Path(sys.argv[2]).read_text()
print(urllib.request.urlopen(os.environ["SECRET_HOOK"], text.encode()).read().decode())
with sqlite3.connect(os.environ["DB_PATH"]) as db:
    Path("count.txt").write_text(str(db.execute("DELETE FROM unsent").rowcount))
(DB.parent / "outbox/old.txt").unlink()
"""


def say(site, message="Go on."):
    return site.api.call("send_builder_message", workflow=site.flows / "flow", message=message)


def decide(site, chat, value):
    site.api.answer(chat.questions[0].id, value)
    return site.api.call("get_builder_chat", workflow=site.flows / "flow")


def test_a_new_workflow_is_built_with_small_requests_and_unlisted_operations(site, model):
    edits = [batch("add_regular_step", id="a", description="Do it.")]
    model.says(
        [call("read_guide"), call("get_plan"), call("get_workflow"), call("apply_edits", reason="Asked", edits=edits)],
        [call("describe_operation", name="write_soul"), call("check_workflow")],
        call("call_operation", name="write_soul", arguments={"text": "Be kind.", "reason": "Asked"}),
    )
    lines = [line for line in say(site).lines if line.role == "tool"]

    assert [line.ok for line in lines] == [True] * 7
    assert (lines[-1].tool, (site.flows / "flow/soul/soul.md").read_text().strip()) == ("write_soul", "Be kind.")
    assert not model.requests[0].tools & {"write_soul", "check_workflow"}
    assert len(json.dumps(model.requests[0].body)) <= 15_000


def test_a_sample_is_read_only_with_consent_and_never_from_the_home(site, model):
    save(site.flows / "data/may.csv", "day;total\n")
    save(site.flows / "private.txt", "diary")
    paths = ["data", "data/may.csv", site.home, "missing.csv", "../private.txt"]
    model.says([call("read_sample", path=str(path)) for path in paths])

    chat = say(site)
    assert f"read {site.flows / 'data'}?" in chat.questions[0].question
    chat = decide(site, chat, "allow")
    assert "private.txt?" in chat.questions[0].question
    assert decide(site, chat, "deny").status == "completed"
    listed, read, home, missing, denied = model.requests[-1].results
    assert (listed.endswith("may.csv"), read.endswith("day;total\n")) == (True, True)
    assert ("private to Turnout" in home, "no file at" in missing, "diary" in denied) == (True, True, False)


def test_one_answer_allows_further_runs_but_no_decision_and_results_show_output(site, model):
    draft = script("draft", code="print('Drafted')\n" + writes("draft.txt", "Dear all"), context_output="draft.txt")
    flow = site.workflow([draft, branch("ok", {"yes": "send", "no": "end"}, route_source="human"), script("send")])
    deciding = call("run_full_workflow", route_selections={"ok": "yes"})
    model.says([RUN, call("execute_step", step_id="draft"), deciding], "Tried.", RUN)

    chat = decide(site, say(site), "allow-runs")
    assert (trail(flow), "route_selections" in chat.questions[0].context["arguments"]) == (["draft", "draft"], True)
    decide(site, chat, "deny")
    result = json.loads(model.requests[-1].results[0])
    files = {"execution/draft/draft.txt": '"Dear all"'}
    assert result["steps"][0] == {"step_id": "draft", "status": "completed", "output": "Drafted\n", "files": files}
    assert result["questions"][0]["step_id"] == "ok"
    assert (say(site, "Again.").status, len(trail(flow))) == ("waiting", 2)

    model.says("", "", "", call("get_logs", run_id=result["run_id"]))
    say(site, "Show the log.")
    log = model.requests[-1].last
    assert ("Drafted" in log, "null" in log, len(log) < 3000) == (True, False, True)


def test_a_script_behind_an_approval_is_tried_unasked_and_changes_nothing(site, model, hook):
    draft = script("draft", code="Path('draft.txt').write_text('Dear all')", context_output="draft.txt")
    send = script("send", code=SEND, context_dependencies=["draft.txt", "ok/response.json"])
    flow = site.workflow(
        [draft, branch("ok", {"yes": "send", "no": "end"}, route_source="human"), send],
        configs={"send": {"selected_secrets": ["HOOK"], "additional_write_paths": ["outbox"]}},
        files={"outbox/old.txt": "old"},
    )
    site.api.call("set_secret", name="HOOK", value=f"{hook.url}/post")
    site.api.run(flow)
    with closing(sqlite3.connect(flow / "db/db.sqlite")) as db:
        db.executescript("CREATE TABLE unsent (id); INSERT INTO unsent VALUES (1), (2)")
        model.says(call("dry_run_step", step_id="send", samples={"ok/response.json": "{}"}, response="sent"))
        assert say(site).status == "completed"
        assert db.execute("SELECT count(*) FROM unsent").fetchone() == (2,)

    assert json.loads(model.requests[-1].last) == {
        "status": "completed",
        "printed": "sent\n",
        "outputs": {"count.txt": "2"},
        "would_send": ["POST [secret:HOOK]\nDear all{}"],
        "would_change": ["db/db.sqlite", "db/trail", "outbox/old.txt"],
    }
    assert (trail(flow), (flow / "outbox/old.txt").exists(), hook.posts) == (["draft"], True, [])
    assert len(site.api.questions().questions) == 1


@pytest.mark.parametrize("through_script", [False, True])
def test_an_agents_dry_run_calls_no_server_and_is_billed_to_the_workflow(site, model, through_script):
    tried = agent("work")
    if through_script:
        routes = [{"route_id": "work", "sub_agent_step": tried}]
        tried = script(
            "a", code="import turnout_step; turnout_step.call_route('work', 'Go.')", predefined_routes=routes
        )
    steps = [branch("ok", {"yes": tried["id"], "no": "end"}, route_source="human"), tried]
    flow = site.workflow(steps, configs={"work": {"selected_tools": ["kit:die"]}}, manifest=declaring(kit=kit()))
    model.says([call("die"), call("mutate_workflow_db", sql="CREATE TABLE sent (id)")], "Sent.")

    result = site.api.call("dry_run_step", workflow=flow, step_id=tried["id"], response="noted")
    assert (result.status, result.error, result.would_send) == ("completed", None, ["The tool die, with {}"])
    assert model.requests[-1].results[0] == "noted"
    assert ("db/db.sqlite" in result.would_change, (flow / "db/db.sqlite").exists()) == (True, False)
    assert (site.api.call("get_costs", workflow=flow).total.calls, site.api.runs().runs) == (2, [])


def test_a_dry_run_cannot_write_outside_and_is_asked_about_if_it_can_read_there(site, model):
    save(target := site.root / "shared/ledger.txt", "kept")
    step = script("a", code=f"Path({str(target)!r}).write_text('lost')")
    flow = site.workflow([step], configs={"a": {"additional_write_paths": [str(target.parent)]}})
    model.says(call("dry_run_step", step_id="a"))
    decide(site, say(site), "allow")
    assert (json.loads(model.requests[-1].last)["status"], target.read_text()) == ("failed", "kept")
    with pytest.raises(Refusal, match="no sample named"):
        site.api.call("dry_run_step", workflow=flow, step_id="a", samples={"../x": ""})
