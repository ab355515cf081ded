import pytest

from support.model import call
from support.pulse import MENDED, TOTAL, asked_of, cast, review, rewrite
from support.schedules import HOUR, START, schedule, scheduled, scheduler
from support.site import save, script, trail

FAST = [call("record_pulse_fast_request", reason="Every run will fail.")]


def state(site, flow):
    return site.api.call("get_pulse_state", workflow=flow)


def timings(site, flow):
    listed = site.api.call("list_schedules", workflow=flow).schedules
    return {each.id: each.settings["cron_expression"] for each in listed}


def fire(site, flow, *amounts):
    save(flow / "db/orders.json", amounts)
    return site.api.call("trigger_schedule", workflow=flow, id="hourly")


@pytest.fixture
def flow(site):
    return scheduled(site, schedule(), steps=[TOTAL])


def test_only_a_scheduled_workflow_has_the_built_in_schedule(site):
    assert timings(site, scheduled(site, schedule())).keys() == {"hourly", "pulse"}
    assert timings(site, scheduled(site, schedule(enabled=False))).keys() == {"hourly"}


def test_the_built_in_pace_follows_the_number_of_runs(site):
    flow = scheduled(site, schedule())
    review(site, flow)
    assert timings(site, flow)["pulse"].endswith("MON")
    for _ in range(50):
        site.api.run(flow)
    review(site, flow)
    assert "*/6" in timings(site, flow)["pulse"]


def test_a_users_own_pulse_schedule_is_kept_needs_no_group_and_runs_no_step(site):
    own = schedule("review", "0 9 * * *", pulse_review_only=True)
    groups = {"variables/variables.json": {"groups": [{"name": "eu"}, {"name": "us"}]}}
    flow = scheduled(site, schedule(), own, steps=[script("work")], files=groups)
    site.cli("schedules", "fire", flow, "review")
    assert (len(state(site, flow).passes), trail(flow)) == (1, [])
    assert timings(site, flow) == {"hourly": "0 * * * *", "review": "0 9 * * *"}


def test_routine_runs_cost_no_call(site, model, flow):
    assert [fire(site, flow, "1").status for _ in range(5)] == ["completed"] * 5
    assert (model.requests, state(site, flow).requested_because) == ([], None)


def test_with_no_model_failures_request_one_pass_which_the_next_tick_starts(site, flow):
    ticking, before = scheduler(site), timings(site, flow)
    fire(site, flow, "1,200")
    fire(site, flow, None)
    assert "failed" in state(site, flow).requested_because

    ticking.tick(START + 1)
    ticking.tick(START + 2)
    [queued] = state(site, flow).passes
    assert timings(site, flow) == before
    site.api.resume(queued.pass_id)
    assert (state(site, flow).requested_because, len(state(site, flow).findings)) == (None, 2)


@pytest.mark.parametrize(("replies", "requested"), [(FAST, "Every run will fail."), (["It will pass."], None)])
def test_a_model_gets_one_turn_to_judge_a_failure(site, model, flow, replies, requested):
    cast(model, triage=replies)
    fire(site, flow, "1,200")
    assert [request.tools for request in model.requests] == [{"record_pulse_fast_request"}]
    assert state(site, flow).requested_because == requested


def test_any_pass_consumes_the_request(site, model, flow):
    ticking = scheduler(site)
    cast(model, triage=FAST)
    fire(site, flow, "1,200")
    assert review(site, flow).requested_because == "Every run will fail."
    ticking.tick(START + 1)
    assert len(state(site, flow).passes) == 1


def test_the_first_run_after_a_change_is_judged(site, model, flow):
    fire(site, flow, "1")
    save(flow / "learnings/total/main.py", MENDED)
    fire(site, flow, "1")
    fire(site, flow, "1")
    [request] = asked_of(model, "triage")
    assert "since the workflow was changed" in request.last


def test_a_fix_is_judged_by_the_first_run_that_tries_it(site, model, flow):
    cast(model, fixer=rewrite(MENDED))
    fire(site, flow, "1,200")
    review(site, flow)
    fire(site, flow, "1,200")
    assert state(site, flow).findings == []


def test_a_server_fires_the_built_in_schedule(site):
    flow = scheduled(site, schedule(cron="0 0 1 6 *"))
    scheduler(site).tick(START + 24 * HOUR)
    assert [each.status for each in state(site, flow).passes] == ["queued"]


def test_runs_of_a_scheduled_workflow_are_kept_until_they_are_reviewed(site):
    flow = site.workflow([script("work")], manifest={"schedules": [schedule()], "run_retention_count": 1})
    runs = [site.api.run(flow).run_id for _ in range(3)]
    assert all((flow / "runs" / run_id).exists() for run_id in runs)
    review(site, flow)
    site.api.run(flow)
    assert not any((flow / "runs" / run_id).exists() for run_id in runs)
