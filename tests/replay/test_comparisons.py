"""`turnout compare`: variants side by side, on saved cases, runs and rows of variables."""

import asyncio
import json
import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest

from support.cases import contents, record
from support.manual import follow, section
from support.model import Status, call
from support.plans import ask, for_each
from support.server import Server
from support.site import agent, eventually, save, script, writes
from turnout.errors import Refusal
from turnout.handlers import execute_run
from turnout.operations.context import Context
from turnout.operations.principal import Principal
from turnout.operations.registry import find
from turnout.runners.inline import InlineRunner
from turnout.store.home import Home

MINI = "openai-chat:gpt-4o-mini"
WORDS = """\
import json, os
words = open(os.environ["TARGET_RUN_PATH"] + "/write/note.md").read().split()
json.dump({"score": min(len(words), 2), "max_score": 2}, open("context_output.json", "w"))
"""
JUDGE = [{"id": "judge", "code": WORDS}]
TOPIC = {"variables/variables.json": {"variables": [{"name": "TOPIC", "value": "tea"}]}}
GATE = {"files": [{"file_name": "note.md", "must_exist": True}]}


def writer(description="Write on {{TOPIC}}.", **fields):
    return agent("write", description, context_output="note.md", validation_schema=GATE, **fields)


def notes(model, text):
    """Each conversation writes `text(request)` to note.md."""
    model.reply = lambda request: "Done." if request.turn else call("write_file", path="note.md", content=text(request))


def mini_is_curt_on(model, topic):
    notes(model, lambda r: "No" if "mini" in r.body["model"] and f"on {topic}" in json.dumps(r.body) else "Dear Ada")


def compare(site, flow, *variants, **arguments):
    return site.api.call("compare_workflow", workflow=flow, variants=list(variants), **arguments)


def address(hook):
    return f"http://127.0.0.1:{hook.server_port}"


def means(variant):
    return {each.step_id: each.mean for each in variant.scores}


def test_models_are_compared_on_recent_runs_with_no_effect_and_no_trace_in_the_trends(site, model, hook):
    post = f"""\
import json, sys, urllib.request
urllib.request.urlopen("{address(hook)}/notes", json.dumps({{"note": open(sys.argv[1]).read()}}).encode())
"""
    send = script("send", code=post, context_dependencies=["note.md"])
    flow = site.workflow([writer(), ask("sure"), send], evaluation=JUDGE, files=TOPIC)
    mini_is_curt_on(model, "jam")
    runs = [site.api.run(flow, variables={"TOPIC": topic}) for topic in ("tea", "jam")]
    assert [site.api.answer(run.questions[0].id, "yes").status for run in runs] == ["completed"] * 2

    def world():
        trends = site.api.call("get_evaluations", workflow=flow)
        return len(hook.posts), contents(flow / "db"), site.api.questions(), site.api.runs(), trends

    before, result = world(), compare(site, flow, {"model": MINI})
    assert world() == before
    current, mini = result.variants
    assert (result.status, result.source, current.name, mini.name) == ("completed", "runs", "current", MINI)
    assert (means(current), means(mini)) == ({"judge": 1}, {"judge": 0.75})
    assert (mini.cases, mini.completed, mini.gates_passed, mini.gates) == (2, 2, 2, 2)
    assert (current.changed, mini.changed) == ([], [runs[1].run_id])
    assert 0 < mini.usd_per_case < current.usd_per_case == pytest.approx(0.006)
    assert result.usage.usd == pytest.approx(2 * (mini.usd_per_case + current.usd_per_case))
    changes = {each.subject: (each.baseline, each.variant) for each in result.inputs[0].results[1].changes}
    assert changes["write/note.md"] == ("Dear Ada", "No")
    assert changes["requests sent"][1].split() == ["POST", f"{address(hook)}/notes", "{", '"note":', '"No"', "}"]
    assert site.api.call("get_comparison", run_id=result.run_id) == result
    phases = {each.phase: each.calls for each in site.api.call("get_costs", workflow=flow).by_phase}
    assert phases == {"execution": 4, "comparison": 8}


def test_the_command_compares_a_git_ref_a_folder_and_settings_with_the_current_judge(site, model):
    notes(model, lambda request: "No" if "curt" in json.dumps(request.body) else "Dear Ada")
    lenient = [{"id": "judge", "code": writes("context_output.json", '{"score": 1, "max_score": 1}')}]
    flow = site.workflow([writer("Be curt.")], evaluation=lenient)
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "First"]):
        subprocess.run(["git", *words], cwd=site.flows, check=True)
    case = record(site, site.workflow([writer("Be kind.")], evaluation=JUDGE))
    other = site.workflow([writer("Be curt too.")], "other")
    model.requests.clear()

    variants = ["--settings", "temperature=0.5", "--ref", "HEAD", "--folder", other]
    table = [line.split() for line in site.cli("compare", flow, *variants).stdout.splitlines()[1:5]]
    assert [[*row[:5], row[-1]] for row in table] == [
        ["current", "1", "1", "100%", "1/1", "baseline"],
        ["temperature=0.5", "1", "1", "100%", "1/1", "0"],
        ["HEAD", "1", "1", "50%", "1/1", "1"],
        [str(other), "1", "1", "50%", "1/1", "1"],
    ]
    assert sum(request.body.get("temperature") == 0.5 for request in model.requests) == 2
    [stored] = site.json("compare", flow)["comparisons"]
    shown = site.cli("compare", flow, "--show", stored["run_id"]).stdout
    assert f"{case.name} (changed): score of judge, write/note.md" in shown
    assert "-Dear Ada\n      +No" in shown


def test_rows_run_at_once_on_a_copy_of_the_data_and_a_timestamp_is_no_change(site, model):
    stamp = script("stamp", code="import time\nopen('at.txt', 'w').write(f'Made at {time.time()}')")
    flow = site.workflow([writer(), stamp], evaluation=JUDGE, files=TOPIC | {"db/assets/name.txt": "Ada"})
    all_four, command = threading.Barrier(4), "echo Dear $(cat ../../../../db/assets/name.txt) > note.md"

    def reply(request):
        if request.turn:
            return "Done."
        all_four.wait(60)
        is_curt = "mini" in request.body["model"] and "on 7" in json.dumps(request.body)
        return call("run_shell", command="echo No > note.md" if is_curt else command)

    model.reply, before = reply, contents(flow / "db")
    save(site.root / "rows.jsonl", '\ufeff{"TOPIC": "tea"}\r\n\r\n{"TOPIC": 7}\r\n')
    result = site.json("compare", flow, "--model", MINI, "--variables", "rows.jsonl")
    assert [(each["scores"][0]["mean"], each["changed"]) for each in result["variants"]] == [(1, []), (0.75, ["2: 7"])]
    assert contents(flow / "db") == before


def test_a_failure_scores_nothing_and_an_inconclusive_input_counts_for_nobody(site, model):
    def reply(request):
        text, is_mini = json.dumps(request.body), "mini" in request.body["model"]
        if is_mini and "on outage" in text:
            return Status(401, "No.")
        return (
            "Done."
            if request.turn or (is_mini and "on hard" in text)
            else call("write_file", path="note.md", content="a b")
        )

    model.reply, flow = reply, site.workflow([writer()], evaluation=JUDGE, files=TOPIC)
    result = compare(site, flow, {"model": MINI}, variables=[{"TOPIC": each} for each in ("easy", "hard", "outage")])
    figures = [
        (each.cases, each.completed, each.inconclusive, each.gates_passed, means(each)) for each in result.variants
    ]
    assert figures == [(2, 2, 0, 2, {"judge": 1}), (2, 1, 1, 1, {"judge": 0.5})]
    assert result.variants[1].changed == ["2: hard"]


def test_an_agent_that_judges_keeps_its_model_and_is_no_part_of_a_variants_cost(site, model):
    score = call("write_file", path="context_output.json", content='{"score": 1, "max_score": 1}')
    model.says([call("write_file", path="note.md", content="Hello"), score])
    flow = site.workflow([writer("Write.")], evaluation=[{"id": "judge", "description": "Grade it."}])
    result = compare(site, flow, {"model": MINI}, variables=[{}])
    assert {each.body["model"] for each in model.requests if "Grade it." in json.dumps(each.body)} == {"gpt-4o"}
    assert (result.variants[0].usd_per_case, result.usage.calls) == (pytest.approx(0.006), 8)


def test_a_copy_of_the_folder_is_compared_on_the_database_and_a_broken_evaluator_is_named(site):
    insert = "import sqlite3\nwith sqlite3.connect(DB / 'db.sqlite') as db:\n    db.executescript({!r})"
    add = "create table if not exists t (v); insert into t select count(*) + {} from t"
    broken = [{"id": "judge", "code": "raise KeyError('team')"}]
    flow = site.workflow([script("add", code=insert.format(add.format(10)))], evaluation=broken)
    site.api.run(flow)
    shutil.copytree(flow, site.flows / "copy")
    copy, before = site.workflow([script("add", code=insert.format(add.format(20)))], "copy"), contents(flow / "db")
    [change] = (result := compare(site, flow, {"folder": str(copy)}, variables=[{}]).inputs[0].results[1]).changes
    added = [json.loads(side)["tables"]["t"]["added"] for side in (change.baseline, change.variant)]
    assert (added, contents(flow / "db")) == ([[{"v": 11}], [{"v": 21}]], before)
    assert ("judge" in result.reason, "KeyError: 'team'" in result.reason) == (True, True), result.reason


def test_a_row_sends_nothing_and_asks_nobody(site, model, hook):
    fetch = script("fetch", code=f"import urllib.request\nurllib.request.urlopen('{address(hook)}/x', b'data')")
    flow = site.workflow([ask("sure"), fetch])
    [unanswered] = compare(site, flow, {"name": "again"}, variables=[{}]).inputs
    [sending] = compare(site, flow, {"name": "again"}, variables=[{}], human_inputs={"sure": "yes"}).inputs
    assert {each.status for each in (*unanswered.results, *sending.results)} == {"inconclusive"}, (unanswered, sending)
    assert f"not recorded: POST {address(hook)}/x" in sending.results[0].reason
    assert (hook.posts, site.api.questions().questions) == ([], [])


def test_a_script_gets_no_secret_and_its_failure_is_not_held_against_a_variant(site):
    site.api.call("set_secret", name="PIN", value="73914682")
    pay = script("pay", code="import os\nint(os.environ['SECRET_PIN'])")
    flow = site.workflow([pay], configs={"pay": {"selected_secrets": ["PIN"]}})
    result = compare(site, flow, {"name": "again"}, variables=[{}]).inputs[0].results[1]
    assert (result.status, "stand-in for the secret PIN" in result.reason) == ("inconclusive", True)


def test_the_items_of_a_batch_count_towards_gates_cost_and_changes(site, model):
    mini_is_curt_on(model, "jam")
    batch = for_each("each", [writer("Write on {{.topic}}.")], items_file="topics.json")
    flow = site.workflow([batch], files={"topics.json": [{"topic": "tea"}, {"topic": "jam"}]})
    site.api.run(flow)
    for inputs in ({"runs": 1}, {"variables": [{}]}):
        current, mini = compare(site, flow, {"model": MINI}, **inputs).inputs[0].results
        assert (current.status, current.gates_passed, current.usd) == ("completed", 2, pytest.approx(0.012))
        assert [(each.baseline, each.variant) for each in mini.changes] == [("Dear Ada", "No")]


def test_a_comparison_can_be_cancelled(site, model):
    reached, proceed = threading.Event(), threading.Event()
    notes(model, lambda _: reached.set() or (proceed.wait(60) and "Hello"))
    flow = site.workflow([writer("Write.")])
    future = site.api.submit("compare_workflow", workflow=flow, variants=[{"model": MINI}], variables=[{}] * 9)
    assert reached.wait(60)
    site.api.cancel(site.api.call("list_comparisons", workflow=flow).comparisons[0].run_id)
    proceed.set()
    assert (future.result().status, future.result().finished_count) == ("cancelled", 0)


def test_it_stops_at_its_budget_and_keeps_what_has_finished(site, model):
    notes(model, lambda _: "Hello")
    flow = site.workflow([writer()], files=TOPIC)
    result = compare(site, flow, {"name": "again"}, variables=[{}] * 30, budget_usd=0.08, concurrency=2)
    assert (result.status, result.error.code) == ("failed", "budget-exceeded")
    assert 0 < result.finished_count == result.variants[1].completed < 30
    assert len(model.requests) * 0.003 == pytest.approx(result.usage.usd)
    assert result.usage.usd <= 0.08


def test_an_interrupted_comparison_is_finished_by_a_server_and_pays_for_no_finished_input_again(site, model):
    reached, proceed = threading.Event(), threading.Event()

    def text(request):
        if "on jam" in json.dumps(request.body):
            reached.set()
            proceed.wait(60)
        return "Hello"

    notes(model, text)
    flow = site.workflow([writer()], files=TOPIC)
    save(site.root / "rows.csv", "TOPIC\ntea\njam\n")
    process = site.start("compare", flow, "--model", MINI, "--variables", "rows.csv", "--concurrency", "1")
    assert reached.wait(60)
    process.kill()
    process.wait()
    proceed.set()
    [cut_off] = site.api.call("list_comparisons", workflow=flow).comparisons
    assert (cut_off.status, cut_off.finished_count) == ("interrupted", 1)
    Server(site)
    eventually(lambda: site.api.call("get_comparison", run_id=cut_off.run_id).status == "completed", pause=0.2)
    assert site.api.call("get_comparison", run_id=cut_off.run_id).variants[1].cases == 2
    assert sum("on tea" in json.dumps(request.body) for request in model.requests) == 4


@pytest.mark.parametrize(
    ("variant", "arguments", "code", "said"),
    [
        ({"model": "nowhere:x"}, {}, "no-model", 'Variant "nowhere:x"'),
        ({"settings": {"temprature": 0}}, {}, "invalid-file", '"temperature"'),
        ({"model": MINI, "steps": ["wirte"]}, {}, "unknown-step", '"write"'),
        ({"ref": "--output=x"}, {}, "git", '"--output=x" cannot be read'),
        ({"model": MINI}, {}, "no-run", "--variables"),
        ({"model": MINI}, {"cases": ["gone"]}, "not-found", '"gone"'),
        ({"model": MINI}, {"variables": [{}, {"topic": "x"}]}, "unknown-variable", "Row 2"),
        ({"model": MINI}, {"variables": [{}], "runs": 1}, "invalid-arguments", "only one"),
        ({"model": "openai-chat:homemade"}, {"budget_usd": 1}, "unpriced-model", "homemade"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_spent(site, model, variant, arguments, code, said):
    flow = site.workflow([writer()], files=TOPIC)
    with pytest.raises(Refusal) as refused:
        compare(site, flow, variant, **arguments)
    assert (refused.value.code, said in refused.value.message) == (code, True), refused.value.message
    assert (model.requests, site.api.call("list_comparisons", workflow=flow).comparisons) == ([], [])


def test_an_agent_may_compare_models_but_not_raise_the_budget_or_gain_access(site, model):
    flow, home = site.workflow([agent("write")]), Home(site.home)
    wider = site.workflow([agent("write")], "wider", configs={"write": {"additional_read_paths": [str(site.root)]}})
    ctx = Context(home, Principal.agent("mcp"), InlineRunner(home, execute_run))

    def as_agent(variant, **arguments):
        arguments |= {"workflow": flow, "variants": [variant], "variables": [{}]}
        return asyncio.run(find("compare_workflow").call(ctx, arguments))

    for variant, budget in (({"model": MINI}, 50), ({"folder": str(wider)}, 1), ({"settings": {"extra_body": {}}}, 1)):
        with pytest.raises(Refusal) as refused:
            as_agent(variant, budget_usd=budget)
        assert refused.value.code == "persons-act"
    assert as_agent({"model": MINI, "settings": {"temperature": 0}}, budget_usd=1).status == "completed"
    home.close()


def test_evals_marks_where_the_revision_or_the_model_changed(site, model):
    notes(model, lambda _: "Dear Ada")
    flow = site.workflow([writer("Write.")], evaluation=JUDGE)
    for description, default in (("Write.", None), ("Write.", None), ("Write.", MINI), ("Write well.", MINI)):
        site.api.run(site.workflow([writer(description)]), model=default)
    [trend] = site.api.call("get_evaluations", workflow=flow).routes[0].steps
    assert [each.changed for each in trend.scores] == [[], [], ["model"], ["revision"]]
    _, row, new_model, new_revision = site.cli("evals", flow).stdout.splitlines()
    assert (row.split()[-1], MINI in new_model, trend.scores[-1].revision[:8] in new_revision) == ("██|█|█", True, True)


def test_the_example_in_the_manual_works(site, model):
    def reply(request):
        text = json.dumps(request.messages)
        is_billing = "charged" in text or ("invoice" in text and "mini" not in request.body["model"])
        return json.dumps({"team": "billing" if is_billing else "support"})

    model.reply = reply
    example = section("comparing.md", "Example").replace("openai:", "openai-chat:")
    printed = [line.split() for line in follow(site, example).splitlines()]
    shown = example.partition("```console\n")[2].splitlines()
    for line in shown[:3]:  # all of the table but for the time
        assert [words for words in printed if words[:6] == line.split()[:6] and words[-1] == line.split()[-1]], printed
    assert shown[5].split() in printed


def test_results_are_pruned_with_their_comparison(site, model):
    flow = site.workflow([writer()], files=TOPIC, manifest={"run_retention_count": 1})
    notes(model, lambda _: "Dear Ada")
    site.api.run(flow)
    first, second = (compare(site, flow, {"model": MINI}, runs=1).run_id for _ in range(2))
    assert [each.run_id for each in site.api.call("list_comparisons", workflow=flow).comparisons] == [second]
    with pytest.raises(Refusal) as refusal:
        site.api.call("get_comparison", run_id=first)
    assert refusal.value.code == "run-pruned"
    with closing(sqlite3.connect(site.home / "turnout.sqlite")) as db:
        assert db.execute("SELECT DISTINCT run_id FROM comparison_results").fetchall() == [(second,)]
