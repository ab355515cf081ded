import os
import resource
import signal
import sys
import time

import psutil
import pytest

from support.plans import ask, branch
from support.server import Server
from support.site import BLOCK, agent, eventually, processes_under, release, script, trail


def test_a_run_is_accepted_at_once_and_carried_in_the_background(site):
    flow = site.workflow([script("a", code=BLOCK), script("b")])
    server = Server(site)
    run = server.call("run_full_workflow", workflow="flow")
    assert run["status"] == "queued"
    server.until(run["run_id"], "running")
    release(flow)
    server.until(run["run_id"], "completed")
    assert trail(flow) == ["a", "b"]


def approval(**fields):
    return branch("ok", {"yes": "after", "no": "end"}, route_source="human", **fields)


def locks(site):
    """The locks of runs, whose ids begin with their date. The server holds others for its own work."""
    return {path.name for path in (site.home / "locks").glob("[0-9]*")}


def test_runs_past_the_limit_are_queued_and_hold_nothing(site):
    flow = site.workflow([script("a", code=BLOCK)])
    site.workflow([ask("q")], "asks")
    server = Server(site, "--max-runs", 1)
    server.until(server.run("asks"), "waiting")
    first, *queued, dropped = [server.run() for _ in range(4)]
    eventually(lambda: trail(flow))
    assert [server.call("get_run", run_id=run_id)["status"] for run_id in queued] == ["queued", "queued"]
    assert locks(site) == {first}
    assert server.call("cancel_run", run_id=dropped)["status"] == "cancelled"
    release(flow)
    for run_id in (first, *queued):
        server.until(run_id, "completed")
    assert trail(flow) == ["a"] * 3


def test_a_failed_run_that_is_resumed_keeps_its_place_in_the_queue(site):
    flaky = site.workflow([script("a", code='assert (DB / "release").exists()')], "flaky")
    flow = site.workflow([script("a", code=BLOCK)])
    server = Server(site, "--max-runs", 1)
    failed = server.until(server.run("flaky"), "failed")["run_id"]
    release(flaky)
    server.run()
    resumed = server.call("resume_run", run_id=failed)
    assert (resumed["status"], resumed["error"]) == ("queued", None)
    release(flow)
    server.until(failed, "completed")


def test_cancelling_ends_a_background_run_and_its_processes(site):
    flow = site.workflow([script("a", code=BLOCK), script("b")])
    server = Server(site)
    run_id = server.run()
    eventually(lambda: trail(flow))
    assert server.call("cancel_run", run_id=run_id)["status"] == "cancelled"
    assert (processes_under(flow), trail(flow)) == ([], ["a"])


def test_sigterm_lets_running_work_finish_and_starts_nothing_new(site):
    flow = site.workflow([script("a", code=BLOCK)])
    server = Server(site, "--max-runs", 1)
    running, queued = server.run(), server.run()
    eventually(lambda: trail(flow))
    server.process.terminate()
    sockets = psutil.Process(server.process.pid).net_connections
    eventually(lambda: not any(each.status == psutil.CONN_LISTEN for each in sockets()))
    release(flow)
    assert server.process.wait(30) == 0
    assert [site.api.get_run(run_id).status for run_id in (running, queued)] == ["completed", "queued"]
    Server(site).until(queued, "completed")


@pytest.mark.parametrize("how", ["grace", "twice", "kill"])
def test_interrupted_work_is_resumed_at_the_next_start(site, how):
    steps = [script("a"), script("b", code=BLOCK), script("c")]
    flow = site.workflow(steps, configs={"b": {"idempotent": True}})
    server = Server(site, "--grace", 0 if how == "grace" else 600)
    run_id = server.run()
    eventually(lambda: "b" in trail(flow))
    server.process.send_signal(signal.SIGKILL if how == "kill" else signal.SIGTERM)
    if how == "twice":
        eventually(lambda: "Stopping" in server.log)
        server.process.terminate()
    assert server.process.wait(30) == (-signal.SIGKILL if how == "kill" else 0)
    assert site.api.get_run(run_id).status == "interrupted"
    assert how == "kill" or not processes_under(flow)
    server = Server(site)
    eventually(lambda: trail(flow).count("b") == 2)
    release(flow)
    server.until(run_id, "completed")
    assert trail(flow) == ["a", "b", "b", "c"]


def test_a_commands_run_is_taken_over_only_once_the_command_is_dead(site):
    flow = site.workflow([script("a", code=BLOCK)], configs={"a": {"idempotent": True}})
    site.workflow([ask("q", timeout_minutes=0.01)], "clock")
    command = site.start("run", flow)
    eventually(lambda: trail(flow))
    [run] = site.api.runs().runs
    server = Server(site)
    server.until(server.run("clock"), "failed")  # so the server has looked for work since it started
    assert trail(flow) == ["a"]
    command.kill()
    eventually(lambda: trail(flow) == ["a", "a"])
    release(flow)
    server.until(run.run_id, "completed")


def test_a_question_times_out_with_nobody_calling_but_only_under_the_servers_folder(site, monkeypatch):
    steps = [approval(timeout_minutes=30, timeout_route_id="yes"), script("after")]
    with monkeypatch.context() as an_hour_ago:
        an_hour_ago.setattr(time, "time", lambda now=time.time: now() - 3600)
        outside, inside = (site.api.run(site.workflow(steps, name)) for name in ("other", "served/flow"))
    run = Server(site, folder=site.flows / "served").until(inside.run_id, "completed")
    assert run["steps"][0]["selection_source"] == "timeout"
    assert site.api.get_run(outside.run_id).status == "waiting"


def test_an_answer_from_a_shell_with_no_key_is_carried_on_by_the_server(site, model, monkeypatch):
    site.workflow([approval(), agent("after")])
    model.says("Done.")
    server = Server(site)
    [question] = server.until(server.run(), "waiting")["questions"]
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("TURNOUT_MODEL")
    done = site.cli("answer", question["id"], "yes")
    assert "completed" in done.stdout
    assert "✓ after" in done.stderr


def test_a_dead_server_is_not_handed_anything(site):
    site.workflow([approval(), script("after")])
    server = Server(site)
    [question] = server.until(server.run(), "waiting")["questions"]
    site.crash(server.process)
    assert site.api.answer(question["id"], "yes").status == "completed"


def test_a_run_that_the_server_has_no_model_for_fails_once_and_can_be_resumed(site, model):
    run = site.api.run(site.workflow([approval(), agent("after")]))
    Server(site, env={name: value for name, value in os.environ.items() if name != "TURNOUT_MODEL"})
    failed = site.api.answer(run.questions[0].id, "yes")
    assert (failed.status, failed.error.code) == ("failed", "no-model")
    model.says("Done.")
    assert site.api.resume(run.run_id).status == "completed"


def test_a_run_that_cannot_be_read_is_set_aside_while_others_go_on(site):
    broken = site.api.run(site.workflow([ask("q", timeout_minutes=60)], "broken"))
    site.api._home.db.execute("UPDATE questions SET deadline = 1")
    site.api._home.db.execute("UPDATE events SET kind = 'FromALaterRelease' WHERE seq = 1")
    site.workflow([ask("q", timeout_minutes=0.02)])
    server = Server(site)
    server.until(server.run(), "failed")
    assert server.log.count(f"Run {broken.run_id} stopped") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads another process's limit")
def test_the_open_file_limit_is_raised(site):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    server = Server(site, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard)))
    assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)[0] == min(hard, 65_536)
