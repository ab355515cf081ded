import asyncio
import shutil
import time
from pathlib import Path

import pytest

from support.plans import ask, branch, routing
from support.pulse import review
from support.schedules import DECISION, schedule
from support.server import Server
from support.site import eventually, save, script, writes
from turnout.delivery import is_finalized
from turnout.engine.lifecycle import launch
from turnout.errors import Refusal
from turnout.store import notifications
from turnout.store.home import Home
from turnout.store.workflows import key_of
from turnout.workflow.definition import load

ROUTES = [
    routing("mode", ["a", "b", "wait"]),
    branch("a", {"x": "end", "y": "end"}, default_route_id="x"),
    branch("b", {"x": "end", "y": "end"}, default_route_id="y"),
    ask("wait"),
]


def keeping(count):
    return {"run_retention_count": count}


def kept(flow):
    return {path.name for path in (flow / "runs").iterdir()}


def stored(site, table):
    return Home(site.home).db.rows(f"SELECT count(*) FROM {table}")[0][0]


def age(site, runs, days):
    sql = """
        UPDATE runs SET updated_at = updated_at - ?, measured_at = measured_at - ?, finalized_at = finalized_at - ?
        WHERE id = ?"""
    Home(site.home).db.execute_many(sql, [[*[days * 86_400] * 3, run.run_id] for run in runs])


def ids(*runs):
    return {run.run_id for run in runs}


def asked(site, flow, count=1, *, fail=False):
    """Runs of a plan with one question, which fail if they are given no answer."""
    return [site.api.run(flow, human_inputs={} if fail else {"who": "Ada"}, unattended=True) for _ in range(count)]


def test_by_default_runs_stay_for_a_week_unresolved_failures_for_a_month_and_the_latest_twenty_always(site):
    flow = site.workflow([ask("who")])
    ancient_failure, failure, dismissed = asked(site, flow, 3, fail=True)
    site.api.call("dismiss_failure", run_id=dismissed.run_id)
    old, recent = asked(site, flow, 2), asked(site, flow, 22)
    assert len(kept(flow)) == 27
    age(site, [ancient_failure], 31)
    age(site, [failure, dismissed, *old], 8)
    age(site, recent, 6)
    latest = asked(site, flow)
    assert kept(flow) == ids(failure, *recent, *latest)
    age(site, recent + latest, 10)
    last = asked(site, flow)
    assert kept(flow) == ids(failure, *recent[-17:], *latest, *last)


def test_a_count_bounds_successes_and_spares_an_unresolved_failure(site):
    flow = site.workflow([ask("who")], manifest=keeping(1))
    failure, successes = asked(site, flow, fail=True), asked(site, flow, 3)
    assert kept(flow) == ids(*failure, successes[-1])


def test_a_clock_that_jumps_a_year_ahead_prunes_nothing_recent(site, monkeypatch):
    flow = site.workflow([ask("who")])
    runs, real_time = asked(site, flow, fail=True) + asked(site, flow, 22), time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + 365 * 86_400)
    runs += asked(site, flow)
    assert kept(flow) == ids(*runs)


def test_the_disk_limit_prunes_the_oldest_successes_first_and_says_so(site):
    steps = [script("big", code="Path('out').write_bytes(bytes(300_000))"), ask("who")]
    flow = site.workflow(steps, manifest={"run_retention_mb": 1})
    failure, successes = asked(site, flow, fail=True), asked(site, flow, 4)
    assert kept(flow) == ids(*failure, *successes[-2:])
    [notice] = notifications.recent(db := Home(site.home).db, key_of(db, flow), "run")
    assert "raise run_retention_mb" in notice.digest.message


def test_a_run_waits_for_pulse_for_two_days_at_most(site):
    flow = site.workflow([ask("who")], manifest=keeping(1) | {"schedules": [schedule()]})
    old, recent = asked(site, flow, 2)
    age(site, [old], 3)
    latest = asked(site, flow)
    assert kept(flow) == ids(recent, *latest)


def test_each_route_keeps_its_own_latest_runs_and_an_unfinished_one_always_stays(site):
    flow = site.workflow(ROUTES, manifest=keeping(2))
    runs = [site.api.run(flow, route_selections={"mode": mode}) for mode in ["wait"] * 3 + ["b"] * 3 + ["a"] * 5]
    expected = {run.run_id for run in (*runs[:3], *runs[4:6], *runs[-2:])}
    assert kept(flow) == expected
    assert {run.run_id for run in site.api.runs(flow).runs if not run.pruned} == expected
    assert stored(site, "runs") == 11
    assert stored(site, "(SELECT DISTINCT run_id FROM events)") == 7


def test_a_run_that_waited_long_is_not_pruned_as_it_ends(site):
    flow = site.workflow([ask("who")], manifest=keeping(1))
    slow = site.api.run(flow)
    site.api.run(flow, human_inputs={"who": "Ada"})
    site.api.answer(slow.questions[0].id, "Grace")
    assert kept(flow) == {slow.run_id}


def test_a_pruned_run_says_so_and_keeps_its_scores(site):
    judge = {
        "id": "judge",
        "code": script("judge", code=writes("context_output.json", {"score": 1, "max_score": 2}))["code"],
    }
    flow = site.workflow([script("a", code=writes("out.json", 1))], manifest=keeping(1), evaluation=[judge])
    old, new = site.api.run(flow), site.api.run(flow)
    assert kept(flow) == {new.run_id}
    for call in (site.api.get_run, site.api.logs, site.api.resume):
        with pytest.raises(Refusal, match="has been pruned"):
            call(old.run_id)
    assert [run.evaluation[0].score for run in site.api.runs(flow).runs] == [1, 1]


def test_a_scheduled_run_stays_until_it_has_been_finalized(site):
    flow = site.workflow([ask("who")], manifest=keeping(1) | {"schedules": [schedule(wait_for_human=True)]})
    cancelled = site.api.cancel(site.api.call("trigger_schedule", workflow=flow, id="hourly").run_id)
    review(site, flow)
    site.api.run(flow, human_inputs={"who": "Ada"})
    assert cancelled.run_id in kept(flow)
    Server(site)
    eventually(lambda: is_finalized(Home(site.home).db, cancelled.run_id))
    site.api.run(flow, human_inputs={"who": "Ada"})
    assert cancelled.run_id not in kept(flow)


def test_links_in_or_in_place_of_a_run_folder_are_not_followed(site):
    flow = site.workflow(DECISION, manifest=keeping(2))
    save(precious := site.root / "precious/file", "keep")
    first, second = (Path(site.api.run(flow).folder) for _ in range(2))
    (first / "link").symlink_to(precious.parent)
    shutil.rmtree(second)
    second.symlink_to(precious.parent)
    later = {site.api.run(flow).run_id for _ in range(2)}
    assert (kept(flow), precious.read_text()) == (later, "keep")


def test_a_limit_that_was_raised_while_a_run_waited_is_respected(site):
    flow = site.workflow([ask("who")], manifest=keeping(1))
    slow = site.api.run(flow)
    save(flow / "workflow.json", keeping(10))
    for _ in range(3):
        site.api.run(flow, human_inputs={"who": "Ada"})
    site.api.answer(slow.questions[0].id, "Grace")
    assert len(kept(flow)) == 4


def test_revisions_and_blobs_go_with_their_last_run(site):
    flow = site.workflow(DECISION, manifest=keeping(1))
    for number in range(4):
        save(flow / "soul/soul.md", f"Version {number}")
        last = site.api.run(flow)
    assert (stored(site, "revisions"), stored(site, "blobs")) == (1, 3)
    assert site.api.logs(last.run_id, route={"decide": "yes"}).steps


def test_a_run_that_was_admitted_before_its_revision_went_still_has_it(site):
    flow = site.workflow(DECISION, manifest=keeping(1))
    site.api.run(flow)
    home, workflow = Home(site.home), load(flow)
    admitted = launch.admit(home, workflow, launch.RunRequest())
    save(flow / "soul/soul.md", "Edited")
    site.api.run(flow)
    assert stored(site, "revisions") == 1
    late = launch.create(home, workflow, admitted)
    asyncio.run(late.journal.close())
    assert site.api.resume(late.id).status == "completed"
