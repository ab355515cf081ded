import json

import pytest

from support.schedules import DECISION, HOUR, START, outcomes, schedule, scheduled, scheduler, ticks
from turnout.errors import Refusal
from turnout.scheduling import cursors
from turnout.store.home import Home
from turnout.store.workflows import key_of


def edit(site, operation, flow, **arguments):
    return site.api.call(operation, workflow=flow, reason="Testing", **{"id": "hourly"} | arguments)


def written(flow):
    return json.loads((flow / "workflow.json").read_text())["schedules"]


def test_a_schedule_is_created_changed_and_deleted(site):
    flow = site.workflow(DECISION)
    edit(site, "create_schedule", flow, cron_expression="0 * * * *", timezone="Asia/Tokyo")
    assert written(flow) == [schedule(timezone="Asia/Tokyo")]
    edit(site, "update_schedule", flow, timezone=None, enabled=False)
    assert written(flow) == [schedule(enabled=False)]
    edit(site, "delete_schedule", flow)
    assert written(flow) == []


@pytest.mark.parametrize(
    ("operation", "arguments", "words"),
    [
        ("create_schedule", {"cron_expression": "* * * * *"}, "already a schedule"),
        ("create_schedule", {"id": "new", "cron_expression": "soon"}, "wrong number of fields"),
        ("update_schedule", {"timezone": "Mars/Base"}, "not a time zone"),
        ("update_schedule", {"cron_expression": None}, "cron_expression"),
        ("delete_schedule", {"id": "hourli"}, 'Did you mean "hourly"'),
    ],
)
def test_a_bad_edit_writes_nothing(site, operation, arguments, words):
    flow = scheduled(site, schedule())
    with pytest.raises(Refusal, match=words):
        edit(site, operation, flow, **arguments)
    assert written(flow) == [schedule()]


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("delete_schedule", {}),
        ("update_schedule", {"enabled": False}),
        ("update_schedule", {"cron_expression": "5 5 5 5 *"}),
        ("update_schedule", {"route_selections": {"decide": "no"}}),
    ],
)
def test_a_tick_that_is_under_way_cannot_fire_a_schedule_whose_edit_was_acknowledged(site, operation, arguments):
    flow = scheduled(site, schedule())
    scheduler(site)
    db = Home(site.home).db
    [read_before] = [cursor for cursor in cursors.read(db, key_of(db, flow)) if cursor.id != "pulse"]
    edit(site, operation, flow, **arguments)
    assert not read_before.advance(db, int(START) + HOUR, None)


def test_pausing_and_enabling_with_no_server_running_catches_nothing_up(site):
    flow = scheduled(site, schedule())
    scheduler(site)
    edit(site, "update_schedule", flow, enabled=False)
    edit(site, "update_schedule", flow, enabled=True)
    scheduler(site, START + 5 * HOUR)
    assert ticks(site, flow) == []


def test_an_edit_drops_the_instant_that_was_held(site):
    flow = scheduled(site, schedule(collision_policy="queue_latest"))
    clock = scheduler(site)
    clock.tick(START + HOUR)
    clock.tick(START + 2 * HOUR)
    edit(site, "update_schedule", flow, route_selections={"decide": "no"})
    site.api.cancel(site.api.runs().runs[0].run_id)
    clock.tick(START + 2 * HOUR + 1)
    assert outcomes(site, flow) == ["started", "skipped"]
