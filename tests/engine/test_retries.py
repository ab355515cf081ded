"""Retries, failure paths and waits."""

import json
import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from support.plans import ask
from support.server import Server
from support.site import BLOCK, eventually, output, release, save, script, trail, visited
from turnout import Refusal
from turnout.workflow.waits import deadline

QUICK = {"attempts": 3, "backoff_seconds": 0.01}
KEY = 'with open(DB / "keys", "a") as keys: print(os.environ["TURNOUT_IDEMPOTENCY_KEY"], file=keys)\n'
KEEP_ERROR = "Path('seen.json').write_text(Path(sys.argv[1]).read_text())"


def fails_until(times):
    return f"sys.exit('503' if len((DB / 'trail').read_text().split()) < {times} else 0)"


def wait(**fields):
    return {"type": "wait", "id": "pause"} | fields


def test_attempts_share_a_key_do_not_count_as_visits_and_show_as_handled(site):
    flow = site.workflow([script("call", code=KEY + fails_until(3), retry=QUICK)], manifest={"max_step_visits": 1})
    run = site.api.run(flow)
    assert [(visit.attempt, visit.status) for visit in run.steps] == [(1, "failed"), (2, "failed"), (3, "completed")]
    assert [(each.handled_by, each.code) for each in run.handled_failures] == [("retry", "script-failed")] * 2
    assert len(set((flow / "db/keys").read_text().split())) == 1


def test_a_step_fails_after_its_last_attempt_and_resuming_gives_it_all_of_them_again(site):
    flow = site.workflow([script("call", code=fails_until(6), retry=QUICK)])
    run = site.api.run(flow)
    assert (run.status, len(trail(flow))) == ("failed", 3)
    assert (site.api.resume(run.run_id).status, len(trail(flow))) == ("completed", 6)


def test_a_long_backoff_holds_no_process(site):
    flow = site.workflow([script("call", code=fails_until(2), retry={"attempts": 2, "backoff_seconds": 200})])
    run = site.api.run(flow)
    assert (run.status, run.questions) == ("waiting", [])
    assert 140 < run.wakes_at.timestamp() - run.updated_at.timestamp() <= 200
    assert site.api.resume(run.run_id, now=True).status == "completed"


def test_a_persons_fail_is_not_retried(site):
    flow = site.workflow([script("pay", code=BLOCK, retry=QUICK)])
    process = site.start("run", flow)
    eventually(lambda: trail(flow))
    [question] = site.api.resume(site.crash(process)).questions
    release(flow)
    assert (site.api.answer(question.id, "fail").error.code, trail(flow)) == ("cut-off", ["pay"])


def test_a_failure_path_gets_the_error_even_after_a_question_and_the_run_completes(site):
    tidy = script("tidy", code=KEEP_ERROR, context_dependencies=["error.json"])
    steps = [script("call", code="sys.exit('down')", on_failure_step_id="why"), script("next", "end"), ask("why"), tidy]
    flow = site.workflow(steps)
    run = site.api.answer(site.api.run(flow).questions[0].id, "outage")
    seen = json.loads(output(run, "tidy/seen.json"))
    assert (run.status, trail(flow)) == ("completed", ["call", "tidy"])
    assert (seen["step_id"], seen["code"], seen["message"].split()[-1]) == ("call", "script-failed", "down")
    assert [each.handled_by for each in run.handled_failures] == ["failure-path"]


@pytest.mark.parametrize("handler", [KEEP_ERROR, KEEP_ERROR + "; sys.exit('worse')"])
def test_the_plans_failure_path_runs_and_then_the_run_fails_as_it_would_have(site, handler):
    steps = [script("call", "end", fails_until(3)), script("alert", code=handler, context_dependencies=["error.json"])]
    flow = site.workflow(steps)
    plan = json.loads((flow / "planning/plan.json").read_text())
    save(flow / "planning/plan.json", plan | {"on_failure_step_id": "alert"})
    run = site.api.run(flow)
    assert run.error.message.startswith('Step "call" failed.')
    assert json.loads(output(run, "alert/seen.json"))["step_id"] == "call"
    assert (site.api.resume(run.run_id).status, trail(flow)) == ("completed", ["call", "alert", "call"])


def test_a_short_wait_sleeps_and_a_long_one_keeps_its_deadline(site):
    short = site.api.run(site.workflow([wait(seconds=0.2)], "short"))
    assert (short.steps[0].ended_at - short.steps[0].started_at).total_seconds() >= 0.19
    flow = site.workflow([wait(hours="{{DELAY}}"), script("after")])
    run = site.json("run", flow, "--var", "DELAY=2", status=3)
    assert site.json("resume", run["run_id"], status=3)["wakes_at"] == run["wakes_at"]
    assert site.api.runs(flow).runs[0].wakes_at == datetime.fromisoformat(run["wakes_at"])
    assert (site.json("resume", run["run_id"], "--now")["status"], trail(flow)) == ("completed", ["after"])


def test_a_server_continues_a_run_whose_wait_is_over(site, monkeypatch):
    monkeypatch.setattr("turnout.engine.executors.waits.MAX_SLEEP_SECONDS", 0)
    run = site.api.run(site.workflow([wait(seconds=2), script("after")]))
    assert run.status == "waiting"
    Server(site).until(run.run_id, "completed")
    assert time.time() >= run.wakes_at.timestamp()


@pytest.mark.parametrize(
    ("until", "expected"),
    [
        ("17:00", "2027-03-27T16:00"),
        ("5 pm", "2027-03-27T16:00"),
        ("9:00", "2027-03-28T07:00"),  # the clocks go forward that night
        ("2027-04-01 09:00", "2027-04-01T07:00"),
        ("2027-04-01T09:00Z", "2027-04-01T09:00"),
    ],
)
def test_times_are_read_in_the_zone(until, expected):
    now = datetime(2027, 3, 27, 12, tzinfo=UTC).timestamp()
    at = deadline("until", until, now, ZoneInfo("Europe/Paris"))
    assert datetime.fromtimestamp(at, UTC).isoformat().startswith(expected)


@pytest.mark.parametrize("fields", [{"until": "teatime"}, {"until": "17"}, {"minutes": "-1"}, {"hours": "1,5"}])
def test_a_time_that_cannot_be_read_is_refused_with_the_form_to_type(site, fields):
    [(name, value)] = fields.items()
    with pytest.raises(Refusal, match=f'"pause".*"{name}".*such as'):
        site.api.run(site.workflow([wait(**fields)]))
    run = site.api.run(site.workflow([wait(**{name: "{{WHEN}}"})]), variables={"WHEN": value})
    assert (run.error.code, "such as" in run.error.message) == ("bad-time", True)


@pytest.mark.parametrize("way", ["fail", "cancel"])
def test_a_called_workflow_that_a_person_stopped_is_not_retried(site, way):
    inner = site.workflow([script("pay", code=BLOCK)], "inner")
    step = {"type": "workflow", "id": "call", "workflow": "../inner", "retry": {"attempts": 2, "backoff_seconds": 0.01}}
    process = site.start("run", site.workflow([step]))
    eventually(lambda: trail(inner))
    [question] = site.api.resume(run_id := site.crash(process)).questions
    release(inner)
    site.api.answer(question.id, "fail") if way == "fail" else site.api.call("cancel_run", run_id=question.run_id)
    run = site.api.call("get_run", run_id=run_id)
    assert (run.status, visited(run), trail(inner)) == ("failed", ["call"], ["pay"])
