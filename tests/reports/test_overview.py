import pytest

from support.editing import Editor
from support.plans import branch, routing
from support.site import agent, save, script
from turnout.errors import Refusal

FAILING = [routing("mode", ["good", "bad"]), script("good", "end"), script("bad", "end", "raise ValueError('no rows')")]


def overview(site):
    return site.api.call("get_overview").workflows


def test_workflows_that_need_a_person_come_first(site):
    site.api.run(site.workflow([script("work")], "a-calm"))
    site.api.run(site.workflow([branch("ok", {"yes": "end", "no": "end"}, route_source="human")], "b-asking"))
    failing = site.workflow(FAILING, "c-failing")
    failed, completed = (site.api.run(failing, route_selections={"mode": route}) for route in ("bad", "good"))

    asking, failing, calm = overview(site)
    assert [each.workflow for each in (asking, failing, calm)] == ["b-asking", "c-failing", "a-calm"]
    [trouble] = failing.troubles
    assert (trouble.kind, trouble.run_id, trouble.route_id) == ("failed", failed.run_id, "bad")
    assert trouble.message.endswith("ValueError: no rows")
    assert "\n" not in trouble.message
    assert [run.run_id for run in failing.recent] == [failed.run_id, completed.run_id]


def test_a_workflow_that_does_not_load_is_named_by_its_folder_and_hides_no_other(site):
    broken, sound = (site.workflow([script("work")], name) for name in ("broken", "sound"))
    for flow in (broken, sound):
        site.api.run(flow)
    save(broken / "planning/plan.json", "{")
    assert [(each.workflow, [trouble.kind for trouble in each.troubles]) for each in overview(site)] == [
        (str(broken), ["broken"]),
        ("sound", []),
    ]


def test_spend_and_the_next_run_leave_out_what_does_not_count(site, model):
    schedules = [
        {"id": "paused", "cron_expression": "* * * * *", "enabled": False},
        {"id": "review", "cron_expression": "* * * * *", "pulse_review_only": True},
        {"id": "yearly", "cron_expression": "7 3 29 6 *"},
    ]
    site.api.run(site.workflow([agent("think")], manifest={"schedules": schedules}))
    [summary] = overview(site)
    assert (f"{summary.next_at:%m-%d %H:%M}", summary.spend.calls) == ("06-29 03:07", 1)


def test_an_outline_is_of_the_plan_that_a_run_had(site):
    flow = site.workflow([script("work", title="Before")])
    run = site.api.run(flow)
    site.workflow([script("work", title="After")])
    titles = [site.api.call("get_outline", workflow=flow, run_id=each).titles for each in (run.run_id, None)]
    assert titles == [{"work": "Before"}, {"work": "After"}]
    with pytest.raises(Refusal, match="another workflow"):
        site.api.call("get_outline", workflow=site.workflow([], "other"), run_id=run.run_id)


def test_an_outline_masks_secrets(site):
    site.api.call("set_secret", name="TOKEN", value="s3cret-value-123")
    variables = {
        "variables": [{"name": "KEY", "value": "s3cret-value-123"}],
        "groups": [{"name": "eu", "values": {"KEY": "s3cret-value-123"}}],
    }
    outline = site.api.call("get_outline", workflow=site.workflow([], files={"variables/variables.json": variables}))
    assert [each.name for each in (*outline.variables, *outline.groups)] == ["KEY", "eu"]
    assert "s3cret" not in str(outline)


def test_an_id_that_is_another_workflows_folder_is_not_given_as_the_name(site):
    old = site.workflow([script("a")], "old", manifest={"id": "sales"})
    site.workflow([script("a")], "sales", manifest={"id": "sales-2"})
    listed = Editor(site, old, root=site.flows).get_overview().workflows
    assert [each.workflow for each in listed] == [str(old), "sales-2"]
