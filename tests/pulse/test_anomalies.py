"""What counts as far from usual."""

import json
from random import Random

import pytest

from turnout.engine.http.exchanges import Exchange
from turnout.pulse.anomalies import UsualProfiles, is_far
from turnout.pulse.profiles import profile_of
from turnout.pulse.traces import StepTrace


def profile(output=None, response=None, status=200):
    got = Exchange(method="GET", url="https://shop.test/orders/17?page=1", status=status)
    got.response_body = json.dumps(response).encode()
    return profile_of([StepTrace("sync", True, {"out.json": json.dumps(output).encode()}, [got])])


def deviations(usual, now):
    return [str(each) for each in UsualProfiles(usual, None).deviations(now)]


@pytest.mark.parametrize(
    ("value", "usual", "far"),
    [
        (0, [38, 40, 39], True),
        (10, [38, 40, 39], True),
        (412_000.0, [4120.5, 3980.25, 4300.0], True),
        (0, [2, 3, 2], False),
        (80, [10, 20, 40], False),
        (25, [38, 40, 39], False),
        (0, [0, 45, 30], False),
        (-40.5, [12.5, -3.0, 8.25], False),
    ],
)
def test_a_number_is_far_only_beyond_growth_and_ordinary_variation(value, usual, far):
    assert is_far(value, usual) is far


def test_noise_around_a_growing_level_is_almost_never_far():
    random, alarms = Random(1), 0
    for _ in range(200):
        series = [round(50 * 1.03**day * random.lognormvariate(0, 0.2)) for day in range(30)]
        alarms += sum(is_far(series[day], series[max(day - 20, 0) : day]) for day in range(3, 30))
    assert alarms <= 5


def test_a_response_that_has_lost_a_key_or_is_refused_deviates():
    usual = [profile(response={"rows": [{"sku": "a", "price": 3}] * 4})] * 3
    renamed = profile(response={"rows": [{"sku": "a", "cost": 3}] * 4})
    assert deviations(usual, renamed) == ["the response to GET /orders/* has lost $.rows[*].price"]
    assert deviations(usual, profile(status=403)) == ["GET /orders/* was refused, and is usually accepted"]
    assert deviations(usual, profile(status=503)) == []


def test_ids_durations_and_keys_that_are_data_do_not_deviate():
    usual = [profile({"run_id": 500, "took_ms": 40, "by_label": {"low": 30, "high": 2}})] * 3
    assert deviations(usual, profile({"run_id": 7, "took_ms": 900, "by_label": {"low": 28}})) == []


def test_a_total_of_zero_is_chance_only_if_a_short_list_is_empty():
    usual = [profile({"total": 80.5 * count}, [1] * count) for count in (2, 3, 2)]
    assert deviations(usual, profile({"total": 0}, [])) == []
    assert deviations(usual, profile({"total": 0}, [1, 1])) == ["$.total in out.json is 0, after 161, 241.5, 161"]
