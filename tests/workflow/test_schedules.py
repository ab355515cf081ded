from datetime import datetime
from itertools import islice

import pytest

from support.plans import ask, branch, routing, work, workflow_of
from turnout.errors import Refusal
from turnout.workflow.checks import check
from turnout.workflow.schedules import Schedule


def with_schedules(steps, *schedules):
    listed = [{"id": "daily", "cron_expression": "0 9 * * *"} | fields for fields in schedules]
    return workflow_of(steps, files={"workflow.json": {"schedules": listed}})


def times(cron, start, count, zone="America/New_York"):
    schedule = Schedule(id="s", cron_expression=cron, timezone=zone)
    due = schedule.times(datetime.fromisoformat(start).timestamp())
    return [schedule.local(at).isoformat()[5:] for at in islice(due, count)]


@pytest.mark.parametrize("seconds", ["", "0 "])
def test_a_fixed_time_is_due_once_on_both_clock_change_days(seconds):
    assert times(f"{seconds}30 2 * * *", "2027-03-14T00:00-05:00", 2) == [
        "03-14T03:00:00-04:00",
        "03-15T02:30:00-04:00",
    ]
    assert times(f"{seconds}30 1 * * *", "2027-11-07T00:00-04:00", 2) == [
        "11-07T01:30:00-04:00",
        "11-08T01:30:00-05:00",
    ]


def test_asking_during_the_repeated_hour_does_not_bring_back_its_first_pass():
    assert times("30 1 * * *", "2027-11-07T01:10-05:00", 1) == ["11-08T01:30:00-05:00"]


def test_an_hourly_schedule_keeps_its_pace_through_the_repeated_hour():
    expected = ["11-07T01:00:00-04:00", "11-07T01:00:00-05:00", "11-07T02:00:00-05:00"]
    assert times("0 * * * *", "2027-11-07T00:30-04:00", 3) == expected


def test_seconds_come_first():
    expected = ["01-01T00:00:40+00:00", "01-01T00:01:00+00:00"]
    assert times("*/20 * * * * *", "2027-01-01T00:00:20Z", 2, "UTC") == expected


@pytest.mark.parametrize(
    ("typed", "standard"),
    [
        ("@daily", "0 0 * * *"),
        (" @Hourly ", "0 * * * *"),
        ("@weekly", "0 0 * * 0"),
        ("@monthly", "0 0 1 * *"),
        ("@yearly", "0 0 1 1 *"),
        ("30 9 ? * 1-5", "30 9 * * MON-FRI"),
        ("0 15 7 ? * MON-FRI", "15 7 * * MON-FRI"),
        ("0 0 18 L * ?", "0 18 L * *"),
        ("0 15 10 ? * FRI#3 *", "15 10 * * 5#3"),
        ("0 12 * * ? *", "0 12 * * *"),
        ("0 18 ? * MON *", "0 18 * * 1"),
    ],
)
def test_macros_and_the_forms_of_quartz_and_eventbridge_mean_what_they_do_there(typed, standard):
    assert times(typed, "2027-01-01T00:00:00Z", 8, "UTC") == times(standard, "2027-01-01T00:00:00Z", 8, "UTC")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"cron_expression": "61 * * * *"}, "bad minute"),
        ({"cron_expression": "* * * *"}, "wrong number of fields"),
        ({"cron_expression": "@reboot"}, "@daily"),
        ({"cron_expression": "0 0 9 ? * 2"}, "use a name like MON"),
        ({"cron_expression": "0 0 9 * * ? 2030"}, "limited to a year"),
        ({"cron_expression": "0 0 30 2 *"}, "bad day-of-month"),
        ({"timezone": "America/NewYork"}, "America/New_York"),
        ({"timezone": "../../etc/passwd"}, "not a time zone"),
        ({"timezone": "America"}, "not a time zone"),
        ({"collision_policy": "queue"}, "queue_latest"),
    ],
)
def test_a_bad_schedule_is_an_invalid_file(fields, words):
    with pytest.raises(Refusal, match=words) as caught:
        with_schedules([work("a")], fields)
    assert caught.value.code == "invalid-file"
    assert "workflow.json" in caught.value.message


def test_schedule_ids_are_unique():
    with pytest.raises(Refusal, match="twice"):
        with_schedules([work("a")], {}, {"id": "DAILY"})


PLAN = [
    routing("mode", {"quiet": "tidy", "loud": "approve"}),
    work("tidy", "end"),
    branch("approve", {"yes": "name", "no": "end"}, route_source="human"),
    ask("name"),
]
LOUD = {"route_selections": {"mode": "loud"}}


def found(code, steps, *schedules):
    return [each for each in check(with_schedules(steps, *schedules), secrets=()) if each.code == code]


@pytest.mark.parametrize(
    ("fields", "stuck"),
    [
        ({}, ["mode"]),
        ({"wait_for_human": True}, ["mode"]),
        ({"enabled": False}, []),
        ({"pulse_review_only": True}, []),
        ({"route_selections": {"mode": "quiet"}}, []),
        ({"route_selections": {"mode": "tidy"}}, []),
        (LOUD, ["approve"]),
        (LOUD | {"wait_for_human": True}, []),
        (LOUD | {"human_inputs": {"approve": "no"}}, []),
        (LOUD | {"human_inputs": {"approve": "yes"}}, ["name"]),
        (LOUD | {"human_inputs": {"approve": "yes", "name": "Ada"}}, []),
    ],
)
def test_check_finds_the_question_that_a_schedule_would_stop_at(fields, stuck):
    assert [each.step_id for each in found("unattended-question", PLAN, fields)] == stuck


def test_a_default_is_followed_and_a_source_file_may_lead_anywhere():
    def stuck(**router):
        return [each.step_id for each in found("unattended-question", [PLAN[0] | router, *PLAN[1:]], {})]

    assert stuck(default_route_id="quiet") == []
    assert stuck(default_route_id="loud") == ["approve"]
    assert stuck(default_route_id="quiet", route_source_file="db/mode.json") == ["approve"]


@pytest.mark.parametrize(
    "fields",
    [
        {"route_selections": {"mode": "lowd"}},
        {"route_selections": {"mood": "loud"}},
        {"human_inputs": {"tidy": "x"}},
        {"group_names": ["eu"]},
    ],
)
def test_check_finds_a_schedule_that_names_what_does_not_exist(fields):
    [finding] = found("broken-schedule", PLAN, fields)
    assert finding.severity == "error"
    assert 'schedule "daily"' in finding.message
