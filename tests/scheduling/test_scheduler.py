import asyncio
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import pytest

from support.plans import ask, routing
from support.schedules import HOUR, START, carry_queued, outcomes, schedule, scheduled, scheduler, ticks
from support.server import Server
from support.site import agent, eventually, output, save, script, trail
from turnout.delivery import finalize_pending
from turnout.store import notifications
from turnout.store.home import Home
from turnout.store.workflows import key_of

DAY = 24 * HOUR
TWO_ROUTES = [routing("mode", ["a", "b"], default_route_id="a"), script("a", "end"), script("b")]


def sql(site, statement):
    with closing(sqlite3.connect(site.home / "turnout.sqlite")) as db:
        db.executescript(statement)


def test_a_due_schedule_queues_one_run_on_its_own_route(site):
    flow = scheduled(site, schedule(route_selections={"mode": "b"}), steps=TWO_ROUTES)
    clock = scheduler(site)
    clock.tick(START + HOUR - 31)
    assert ticks(site, flow) == []
    clock.tick(START + HOUR - 30)
    clock.tick(START + HOUR - 29)
    [run], [tick] = carry_queued(site), ticks(site, flow)
    assert (tick.outcome, tick.run_ids, tick.due_at.timestamp()) == ("started", [run.run_id], START + HOUR - 30)
    assert (run.schedule_id, run.steps[0].selection_source, trail(flow)) == ("hourly", "caller", ["b"])


def test_a_schedule_can_start_an_agent(site, model):
    scheduled(site, schedule(), steps=[agent("work")])
    scheduler(site).tick(START + HOUR)
    assert [run.status for run in carry_queued(site)] == ["completed"]


def test_a_route_that_is_gone_refuses_the_run_and_never_takes_the_default(site):
    flow = scheduled(site, schedule(route_selections={"mode": "c"}), steps=TWO_ROUTES)
    scheduler(site).tick(START + HOUR)
    [tick] = ticks(site, flow)
    assert (tick.outcome, site.api.runs().runs) == ("refused", [])
    assert 'no route "c"' in tick.reason
    assert site.api.call("get_activity", workflow=flow).refused == [tick]


def test_the_run_date_is_the_due_date_in_the_zone_and_answers_are_passed_on(site):
    code = 'Path("seen").write_text(os.environ["RUN_DATE"] + os.environ["VAR_NAME"])'
    steps = [ask("who", variable_name="NAME"), script("show", code=code)]
    late = schedule(cron="0 23 * * *", timezone="America/Los_Angeles", human_inputs={"who": "Ada"})
    scheduled(site, late, steps=steps)
    scheduler(site).tick(START + 20 * HOUR)
    [run] = carry_queued(site)
    assert output(run, "show/seen") == "2026-12-31Ada"


@pytest.mark.parametrize(("names", "expected"), [([], {"eu", "us"}), (["off"], {"off"})])
def test_each_group_gets_a_run_under_one_record(site, names, expected):
    groups = [{"name": "eu"}, {"name": "us"}, {"name": "off", "enabled": False}]
    flow = scheduled(site, schedule(group_names=names), files={"variables/variables.json": {"groups": groups}})
    scheduler(site).tick(START + HOUR)
    runs, [tick] = carry_queued(site), ticks(site, flow)
    assert {run.group_name for run in runs} == expected
    assert set(tick.run_ids) == {run.run_id for run in runs}


@pytest.mark.parametrize(("wait", "status"), [(True, "waiting"), (False, "failed")])
def test_a_question_waits_only_if_asked_to_and_a_waiting_run_is_no_collision(site, wait, status):
    flow = scheduled(site, schedule(wait_for_human=wait), steps=[ask("who")])
    clock = scheduler(site)
    clock.tick(START + HOUR)
    assert [run.status for run in carry_queued(site)] == [status]
    clock.tick(START + 2 * HOUR)
    assert outcomes(site, flow) == ["started", "started"]


@pytest.mark.parametrize(("policy", "last"), [("skip", "skipped"), ("queue_latest", "started")])
def test_a_collision_is_skipped_or_its_latest_instant_is_held_across_a_restart(site, policy, last):
    flow = scheduled(site, schedule(collision_policy=policy))
    clock = scheduler(site)
    for hours in (1, 2, 3):
        clock.tick(START + hours * HOUR)
    assert [tick.held for tick in ticks(site, flow)] == [False, False, policy == "queue_latest"]
    [first] = carry_queued(site)
    assert first.run_id in ticks(site, flow)[1].reason
    scheduler(site, START + 3 * HOUR + 5).tick(START + 3 * HOUR + 6)
    assert outcomes(site, flow) == ["started", "skipped", last]
    assert len(carry_queued(site)) == (policy == "queue_latest")


def test_after_a_day_offline_one_run_starts_and_the_rest_are_missed(site):
    flow = scheduled(site, schedule())
    scheduler(site)
    scheduler(site, START + DAY)
    assert outcomes(site, flow) == ["missed"] * 23 + ["started"]
    assert len(carry_queued(site)) == 1


def test_a_month_of_missed_seconds_is_one_record(site):
    flow = scheduled(site, schedule(cron="* * * * * *"))
    scheduler(site)
    carry_queued(site)
    scheduler(site, START + 30 * DAY)
    _, missed, caught_up = ticks(site, flow)
    assert (missed.outcome, caught_up.outcome) == ("missed", "started")
    spans = [missed.due_at, missed.through, caught_up.due_at]
    assert [at.timestamp() - START for at in spans] == [1, 30 * DAY - 1, 30 * DAY]


def test_a_new_enabled_or_retimed_schedule_catches_nothing_up(site):
    flow = scheduled(site, schedule("paused", enabled=False), schedule("retimed"))
    scheduler(site)
    scheduled(site, schedule("paused"), schedule("retimed", timezone="Europe/Paris"), schedule("new"))
    clock = scheduler(site, START + DAY)
    assert ticks(site, flow) == []
    clock.tick(START + DAY + HOUR)
    assert outcomes(site, flow) == ["started"] * 3


def test_hand_edits_and_new_workflows_need_no_restart(site):
    flow = scheduled(site, schedule(route_selections={"mode": "a"}), schedule("gone"), steps=TWO_ROUTES)
    clock = scheduler(site)
    scheduled(site, schedule(route_selections={"mode": "b"}), steps=TWO_ROUTES)
    other = scheduled(site, schedule(), name="other")
    clock.tick(START + 10)
    clock.tick(START + HOUR)
    carry_queued(site)
    assert (trail(flow), outcomes(site, flow), outcomes(site, other)) == (["b"], ["started"], ["started"])


def test_schedulers_on_one_database_start_one_run_for_each_instant(site):
    flow = scheduled(site, *(schedule(f"s{number}") for number in range(10)))
    clocks = [scheduler(site) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for hour in range(1, 6):
            list(pool.map(lambda clock, now=START + hour * HOUR: clock.tick(now), clocks))
            assert len(carry_queued(site)) == 10
    assert outcomes(site, flow) == ["started"] * 50


def test_a_clock_that_is_set_back_fires_nothing_again(site):
    flow = scheduled(site, schedule())
    scheduler(site).tick(START + HOUR)
    carry_queued(site)
    scheduler(site, START).tick(START + HOUR)
    assert outcomes(site, flow) == ["started"]


def alerts(site, flow):
    """Oldest first."""
    stored = notifications.recent((db := Home(site.home).db), key_of(db, flow), "run")
    return [each.digest for each in reversed(stored) if each.run_id is None]


@pytest.mark.parametrize("restart", [False, True])
def test_a_schedule_carries_on_after_the_clock_was_a_year_ahead_and_says_so(site, restart):
    flow = scheduled(site, schedule())
    clock = scheduler(site)
    clock.tick(START + 365 * DAY)
    carry_queued(site)
    clock = scheduler(site, START + 3) if restart else clock
    clock.tick(START + 4)
    clock.tick(START + HOUR)
    assert [(tick.outcome, tick.through) for tick in ticks(site, flow)] == [("started", None)]
    assert [alert.title for alert in alerts(site, flow)] == ["flow: the clock went back"]
    carry_queued(site)
    clock.tick(START + 365 * DAY - HOUR)
    carry_queued(site)
    clock.tick(START + 365 * DAY)
    assert len(carry_queued(site)) == 1, "the instant that the wrong clock fired is due when it really comes"


def test_a_clock_that_was_briefly_a_year_behind_repeats_nothing_and_loses_no_history(site):
    flow = scheduled(site, schedule())
    clock = scheduler(site)
    clock.tick(START + 2 * HOUR)
    carry_queued(site)
    clock.tick(START - 365 * DAY)
    clock.tick(START + 2 * HOUR + 5)
    assert (outcomes(site, flow), carry_queued(site)) == (["missed", "started"], [])


def test_a_refusal_is_notified_once_and_so_is_the_recovery(site):
    flow = scheduled(site, schedule(route_selections={"mode": "c"}), steps=TWO_ROUTES)
    scheduler(site)
    for hours in (1, 2, 3):
        scheduler(site, START + hours * HOUR)
    [refusal] = alerts(site, flow)
    assert (refusal.status, 'no route "c"' in refusal.message) == ("blocked", True)
    scheduled(site, schedule(cron="0 */1 * * *"), steps=TWO_ROUTES)
    clock = scheduler(site, START + 3 * HOUR + 5)
    for hours in (4, 5):
        clock.tick(START + hours * HOUR)
        carry_queued(site)
    assert [alert.status for alert in alerts(site, flow)] == ["blocked", "ok"]


def test_a_refusal_is_sent_even_though_the_plan_does_not_load(site, hook):
    manifest = {"schedules": [schedule(cron="* * * * * *")], "notifications": {"urls": [hook.url]}}
    save(site.workflow([script("a")], manifest=manifest) / "planning/plan.json", "{")
    Server(site)
    assert "planning/plan.json" in eventually(lambda: hook.posts)[0]["message"]


def test_a_refusal_for_a_broken_manifest_goes_where_the_latest_run_would_have_sent_it(site, hook):
    flow = site.workflow([script("a")], manifest={"schedules": [schedule()], "notifications": {"urls": [hook.url]}})
    site.api.run(flow)
    scheduler(site)
    save(flow / "workflow.json", "{")
    scheduler(site, START + HOUR)
    asyncio.run(finalize_pending(Home(site.home)))
    assert ["workflow.json" in post["message"] for post in hook.posts] == [True]


def test_paging_the_history_skips_no_tick_that_shares_its_time(site):
    flow = scheduled(site, *(schedule(f"s{number}") for number in range(7)))
    scheduler(site).tick(START + 3 * HOUR)
    paged, position = [], None
    while page := site.api.call("get_schedule_history", workflow=flow, limit=4, older_than=position).ticks:
        paged, position = paged + page, page[-1].position
    assert len(paged) == 21
    assert paged == site.api.call("get_schedule_history", workflow=flow).ticks


def test_the_history_shows_each_firing_by_hand_and_how_its_run_ended(site):
    flow = scheduled(site, schedule(), steps=[ask("who")])
    runs = [site.api.call("trigger_schedule", workflow=flow, id="hourly") for _ in range(2)]
    seen = {tick.run_ids[0]: (tick.manual, tick.run_status) for tick in ticks(site, flow)}
    assert seen == {run.run_id: (True, "failed") for run in runs}
    assert "started by hand, failed" in site.cli("schedules", "history", flow).stdout


@pytest.mark.parametrize("file", ["planning/plan.json", "workflow.json"])
def test_a_broken_workflow_has_its_instants_refused_and_stops_no_other(site, file):
    broken, sound = scheduled(site, schedule(), name="a"), scheduled(site, schedule(), name="b")
    scheduler(site)
    save(broken / file, "{")
    clock = scheduler(site, START + HOUR)
    assert (outcomes(site, broken), outcomes(site, sound)) == (["refused"], ["started"])
    assert file in ticks(site, broken)[0].reason
    scheduled(site, schedule(), name="a")
    clock.tick(START + 2 * HOUR)
    assert outcomes(site, broken) == ["refused", "started"]


@pytest.mark.parametrize("write", ["UPDATE ON schedules", "INSERT ON ticks", "INSERT ON events"])
@pytest.mark.sqlite
def test_a_failed_write_leaves_neither_record_nor_run_and_the_next_tick_makes_both(site, write):
    flow = scheduled(site, schedule())
    clock = scheduler(site)
    sql(site, f"CREATE TRIGGER fault BEFORE {write} BEGIN SELECT RAISE(FAIL, 'disk trouble'); END")
    clock.tick(START + HOUR)
    assert (ticks(site, flow), site.api.runs().runs) == ([], [])
    sql(site, "DROP TRIGGER fault")
    clock.tick(START + HOUR + 1)
    assert [tick.run_ids for tick in ticks(site, flow)] == [[run.run_id for run in carry_queued(site)]]


def test_a_review_only_schedule_never_executes_the_plan(site):
    flow = scheduled(site, schedule(pulse_review_only=True), steps=[script("a")])
    scheduler(site).tick(START + HOUR)
    assert (len(ticks(site, flow)), carry_queued(site), trail(flow)) == (1, [], [])


@pytest.mark.sqlite
@pytest.mark.timeout(900)
def test_a_year_of_ticks_is_exactly_what_the_preview_said(site):
    zone = "America/New_York"
    flow = scheduled(site, schedule("one", "30 1 * * *", timezone=zone), schedule("two", "30 2 * * *", timezone=zone))
    clock = scheduler(site)
    for now in range(int(START), int(START) + 365 * DAY, 6 * HOUR):
        clock.tick(now)
        if now % DAY == int(START) % DAY:
            carry_queued(site)
    assert set(outcomes(site, flow)) == {"started"}
    for name in ("one", "two"):
        preview = site.api.call("preview_schedule", workflow=flow, id=name, after="2027-01-01T00:00Z", count=365).times
        fired = [tick.due_at.timestamp() for tick in ticks(site, flow) if tick.schedule_id == name]
        assert fired == [datetime.fromisoformat(at).timestamp() for at in preview]
        assert set(Counter(at[:10] for at in preview).values()) == {1}


def test_the_commands_preview_fire_and_list(site):
    groups = {"variables/variables.json": {"groups": [{"name": "eu"}, {"name": "us"}]}}
    daily = schedule("daily", "0 9 * * *", timezone="Asia/Tokyo", route_selections={"mode": "b"})
    flow = scheduled(site, daily, steps=TWO_ROUTES, files=groups)
    preview = site.cli("schedules", "next", flow, "daily", "--from", "2027-05-01T09:00", "--count", 1)
    assert preview.stdout == "2027-05-02T09:00:00+09:00\n"
    assert len(site.cli("schedules", "fire", flow, "daily", "--json").stdout.splitlines()) == 2
    assert trail(flow) == ["b", "b"]
    scheduler(site).tick(START + DAY)
    assert "started" in site.cli("schedules", "history", flow).stdout
    assert "Asia/Tokyo" in site.cli("schedules", "list", flow).stdout
    assert 'Did you mean "daily"' in site.cli("schedules", "fire", flow, "dayly", status=2).stderr
