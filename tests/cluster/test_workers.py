import json
import re
import signal
import threading
from base64 import b64decode
from pathlib import Path

import pytest

from support.cluster import carrier, start_workers
from support.model import call
from support.plans import ask
from support.schedules import DECISION, schedule, scheduled, ticks
from support.server import Server
from support.site import BLOCK, agent, eventually, output, processes_under, release, script, trail

pytestmark = pytest.mark.usefixtures("temporal")


def started(site, flow):
    """A run whose first script is under way, and the future of its result."""
    result = site.api.submit("run_full_workflow", workflow=flow)
    eventually(lambda: trail(flow))
    return site.api.runs().runs[0].run_id, result


def test_workers_carry_what_commands_start_and_only_ids_pass_through_temporal(site, model, temporal):
    steps = [agent("draft", "CANARY prompt"), ask("approve"), script("send", code="sys.exit('CANARY failure')")]
    flow = site.workflow(steps, configs={"send": {"selected_secrets": ["KEY"]}})
    site.api.call("set_secret", name="KEY", value="CANARY secret")
    model.says("CANARY reply")
    [worker] = start_workers(site)
    run = site.json("run", flow, "--var", "WHO=CANARY", status=3)
    ended = site.json("answer", run["questions"][0]["id"], "CANARY answer", status=1)
    assert "CANARY failure" in ended["error"]["message"]
    eventually(lambda: ": failed" in worker.log.read_text())

    # An attempt that fails is told to Temporal too. This one's message names the folder.
    Path(run["folder"]).rename(flow / "lost")
    site.api._home.db.execute("UPDATE runs SET status = 'queued'")
    Server(site)
    of_run = ["--workflow-id", run["run_id"], "--output", "json"]
    seen = eventually(lambda: "run-folder-missing" in (text := temporal.cli("workflow", "describe", *of_run)) and text)
    for each in json.loads(temporal.cli("workflow", "list", "--query", f"WorkflowId='{run['run_id']}'", "-o", "json")):
        seen += temporal.cli("workflow", "show", *of_run, "--run-id", each["execution"]["runId"])
    payloads = {b64decode(data).decode() for data in re.findall(r'"data":\s*"([^"]*)"', seen)}
    # Temporal adds the worker's build id to what it is given.
    assert {each for each in payloads if "unversioned" not in each} == {json.dumps(run["run_id"])}
    assert "CANARY" not in seen
    assert str(site.root) not in seen


def test_another_worker_takes_over_after_a_kill_and_repeats_nothing_finished(site, db):
    flow = site.workflow([script("first"), script("slow", code=BLOCK), script("last")])
    workers = start_workers(site, 2)
    run_id, result = started(site, flow)
    eventually(lambda: "slow" in trail(flow))
    carrier(db, run_id, workers).kill()
    [question] = result.result().questions
    release(flow)
    assert site.api.answer(question.id, "retry").status == "completed"
    assert trail(flow) == ["first", "slow", "slow", "last"]


def test_a_frozen_worker_that_wakes_records_nothing_and_starts_nothing(site, model, db):
    flow, late = site.workflow([agent("write"), script("after")]), threading.Event()

    def reply(request):
        if request.turn == 0:
            return call("write_file", path="early.txt", content="kept")
        if len(model.requests) == 2:
            late.wait(120)
            return call("write_file", path="late.txt", content="stale")
        return "Done."

    model.reply = reply
    workers = start_workers(site, 2)
    result = site.api.submit("run_full_workflow", workflow=flow)
    eventually(lambda: len(model.requests) == 2)
    frozen = carrier(db, run_id := site.api.runs().runs[0].run_id, workers)
    first_folder = (flow / "runs" / run_id / "execution/write").stat()
    frozen.send_signal(signal.SIGSTOP)
    late.set()
    run = result.result()
    events = db.rows("SELECT * FROM events ORDER BY seq")
    frozen.send_signal(signal.SIGCONT)
    eventually(lambda: re.search("taken over|interrupted", frozen.log.read_text()))

    assert (run.status, trail(flow), output(run, "write/early.txt")) == ("completed", ["after"], "kept")
    assert db.rows("SELECT * FROM events ORDER BY seq") == events
    assert list(Path(run.folder).rglob("late.txt")) == []
    assert [path.stat().st_ino for path in Path(run.folder).glob("attempts/*/write")] == [first_folder.st_ino]


def test_a_script_that_outlives_its_attempt_cannot_write_into_the_next_ones_folder(site):
    code = """
try:
    Path(os.environ["STEP_OUTPUT_DIR"], "by-name").write_text("stale")
except PermissionError:
    Path("denied").write_text("")
"""
    flow = site.workflow([script("slow", code=BLOCK + code)])
    start_workers(site)
    run_id, result = started(site, flow)
    # A successor on this machine would end the script. On another it can only do this.
    (plain := flow / "runs" / run_id / "execution/slow").rename(plain.with_name("slow~0"))
    plain.mkdir()
    release(flow)
    result.result()
    assert [str(path.relative_to(plain.parent)) for path in plain.parent.glob("*/*")] == ["slow~0/denied"]


def test_cancelling_reaches_a_worker_from_a_command_or_by_ctrl_c_and_needs_no_live_one(site):
    flows = [site.workflow([script("slow", code=BLOCK)], name) for name in "abc"]
    [worker] = start_workers(site)
    run_id, result = started(site, flows[0])
    assert site.api.cancel(run_id).status == result.result().status == "cancelled"

    command = site.start("run", flows[1])
    eventually(lambda: trail(flows[1]))
    command.send_signal(signal.SIGINT)
    assert (command.wait(), site.api.runs(flows[1]).runs[0].status) == (1, "cancelled")
    assert processes_under(site.flows) == []

    run_id, _ = started(site, flows[2])
    worker.kill()
    assert site.api.cancel(run_id).status == "cancelled"


def test_a_draining_worker_finishes_its_run_and_takes_no_other(site):
    flow = site.workflow([script("slow", code=BLOCK)])
    [worker] = start_workers(site, 1, "--max-runs", 1, "--grace", 120)
    _, first = started(site, flow)
    second = site.api.submit("run_full_workflow", workflow=flow)
    eventually(lambda: len(site.api.runs().runs) == 2)
    worker.terminate()
    eventually(lambda: "Stopping" in worker.log.read_text())
    release(flow)
    assert (worker.wait(), first.result().status, site.api.runs().runs[0].status) == (0, "completed", "queued")
    start_workers(site)
    assert second.result().status == "completed"


@pytest.mark.parametrize("grace", [0, 120], ids=["grace over", "second signal"])
def test_a_worker_that_cannot_wait_ends_its_processes_and_hands_the_run_on(site, grace):
    flow = site.workflow([script("slow", code=BLOCK)], configs={"slow": {"idempotent": True}})
    [worker] = start_workers(site, 1, "--grace", grace)
    run_id, result = started(site, flow)
    worker.terminate()
    if grace:
        eventually(lambda: "Stopping" in worker.log.read_text())
        worker.terminate()
    assert (worker.wait(), processes_under(flow), site.api.get_run(run_id).status) == (0, [], "interrupted")
    release(flow)
    start_workers(site)
    assert (result.result().status, trail(flow)) == ("completed", ["slow", "slow"])


def test_a_run_accepted_while_temporal_is_down_by_a_server_that_then_dies_is_started(site, temporal):
    site.workflow([script("only")])
    server = Server(site)
    temporal.stop()
    try:
        run_id = server.run()
        server.process.kill()
        assert "TURNOUT_TEMPORAL_" in site.cli("worker", status=2).stderr
        server = Server(site)
        eventually(lambda: "Runs stay queued" in server.log)
    finally:
        temporal.start()
    start_workers(site)
    server.until(run_id, "completed")


def test_a_run_outlasts_temporals_losing_its_records(site, temporal):
    flow = site.workflow([script("slow", code=BLOCK)], configs={"slow": {"idempotent": True}})
    start_workers(site)
    server = Server(site)
    run_id = server.run()
    eventually(lambda: trail(flow))
    temporal.stop()
    for file in temporal.folder.glob("temporal.db*"):
        file.unlink()
    temporal.start()
    eventually(lambda: len(trail(flow)) == 2, 120)
    release(flow)
    server.until(run_id, "completed")


def test_two_servers_start_one_run_a_tick_and_workers_carry_deadlines_and_pulse(site):
    flow = scheduled(site, schedule(cron="* * * * * *"), steps=DECISION)
    site.workflow([ask("q", timeout_minutes=0.02)], "late")
    [worker], servers = start_workers(site), [Server(site), Server(site)]
    servers[0].until(servers[1].run("late"), "failed")
    eventually(lambda: sum(run.status == "completed" for run in site.api.runs(flow).runs) >= 4)
    passed = site.api.call("trigger_pulse", workflow="late")
    eventually(lambda: f"Run {passed.pass_id} of late: completed" in worker.log.read_text())
    for server in servers:
        server.process.terminate()
        assert server.process.wait() == 0
    fired = [tick.run_ids for tick in ticks(site, flow) if tick.outcome == "started"]
    assert sorted(fired) == sorted([run.run_id] for run in site.api.runs(flow, limit=500).runs)


def test_a_worker_that_lacks_the_workflow_leaves_its_run_alone(site):
    flow, server = site.workflow(DECISION), Server(site)
    run_id = server.run()
    flow.rename(site.root / "unmounted")
    [worker] = start_workers(site)
    eventually(lambda: f"This machine lacks {flow}" in worker.log.read_text())
    assert (flow.exists(), site.api.get_run(run_id).status) == (False, "queued")


def test_a_worker_carries_the_builders_chat_and_the_run_that_it_starts(site, model):
    flow = site.workflow([script("greet")])
    model.says(call("run_full_workflow"), "It ran.")
    start_workers(site, 1, "--max-runs", 1)
    [question] = site.api.call("send_builder_message", workflow=flow, message="Try it.").questions
    assert "It ran." in site.cli("answer", question.id, "yes").stdout
    assert trail(flow) == ["greet"]


def test_a_days_budget_holds_across_workers(site, model, db):
    flow = site.workflow([agent("talk", items=[{"message": "More."}] * 5)], manifest={"budget": {"day_usd": 0.06}})
    start_workers(site, 2, "--max-runs", 3)
    model.reply = lambda _: eventually(lambda: db.row("SELECT count(DISTINCT worker) FROM runs")[0] == 2) and "Done."
    results = [site.api.submit("run_full_workflow", workflow=flow, unattended=True) for _ in range(6)]
    assert "budget-exceeded" in {run.error.code for result in results if (run := result.result()).error}
    assert 0.03 < db.row("SELECT SUM(usd) FROM ledger")[0] <= 0.06
    assert db.row("SELECT count(DISTINCT worker) FROM runs")[0] == 2
