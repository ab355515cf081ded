from functools import partial

import pytest

from support.model import call
from support.plans import ask, branch, routing
from support.schedules import DECISION, schedule
from support.site import agent, save, script
from turnout.errors import Refusal
from turnout.scheduling import webhooks
from turnout.scheduling.webhook_payloads import Payload
from turnout.scheduling.webhook_senders import Delivery
from turnout.store import notifications
from turnout.store.digests import Digest, RouteEntry
from turnout.store.home import Home
from turnout.store.workflows import key_of
from turnout.workflow.definition import load

STEPS = [
    routing("mode", {"a": "do-a", "b": "do-b", "c": "do-c"}),
    branch("do-a", {"x": "end", "y": "end"}, default_route_id="x"),
    branch("do-b", {"done": "end", "ask": "wait"}),
    branch("do-c", {"x": "end", "y": "end"}, default_route_id="x"),
    ask("wait"),
]


def run(site, flow, mode=None, **selections):
    chosen = {step.replace("_", "-"): route for step, route in selections.items()}
    return site.api.run(flow, route_selections=({"mode": mode} if mode else {}) | chosen)


def activity(site, flow):
    return {route.route_id: route for route in site.api.call("get_activity", workflow=flow).routes}


def test_a_quiet_routes_failure_outlasts_sixty_runs_of_a_sibling(site):
    flow = site.workflow(STEPS)
    failed = run(site, flow, "b")
    for _ in range(60):
        last = run(site, flow, "a")
    routes = activity(site, flow)
    assert list(routes) == ["a", "b", "c"]
    assert (routes["a"].run.run_id, routes["a"].blocker) == (last.run_id, None)
    assert (routes["b"].run.run_id, routes["b"].blocker.error.code) == (failed.run_id, "no-route")
    assert (routes["c"].run, routes["c"].pulse) == (None, None)


def unresolved(site, flow):
    """The ids of the failures that need attention, on which Activity and Home must agree."""
    listed = {each.run_id for each in site.api.call("get_activity", workflow=flow).failures}
    [summary] = site.api.call("get_overview").workflows
    assert {each.run_id for each in summary.troubles if each.kind == "failed"} == listed
    assert {each.run_id for each in site.api.runs(flow).runs if each.needs_attention} == listed
    return listed


def test_a_failure_needs_attention_until_it_is_resumed_forked_or_dismissed(site):
    flow = site.workflow([script("send", code='assert (DB / "ready").exists()')])
    resumed, forked, dismissed, left = (site.api.run(flow).run_id for _ in range(4))
    site.api.resume(resumed)
    save(flow / "db/ready", "")
    completed = site.api.run(flow)
    site.api.call("execute_step", workflow=flow, step_id="send", run_id=left)
    assert unresolved(site, flow) == {resumed, forked, dismissed, left}

    site.api.resume(resumed)
    site.api.call("fork_run", run_id=forked, from_step_id="send")
    assert site.json("dismiss", dismissed) == {"run_ids": [dismissed]}
    assert unresolved(site, flow) == {left}
    assert [site.api.get_run(each).needs_attention for each in (dismissed, left)] == [False, True]
    with pytest.raises(Refusal, match="is completed"):
        site.api.call("dismiss_failure", run_id=completed.run_id)
    assert site.api.call("dismiss_all_failures", workflow=flow).run_ids == [left]
    assert unresolved(site, flow) == set()


def test_a_scheduled_failure_is_cleared_only_by_the_next_success_of_its_schedule_and_group(site):
    groups = {"groups": [{"name": name, "values": {"REGION": name}} for name in ("eu", "us")]}
    flow = site.workflow(
        [script("send", code='assert (DB / os.environ["VAR_REGION"]).exists()')],
        manifest={"schedules": [schedule(), schedule() | {"id": "other"}]},
        files={"variables/variables.json": groups, "db/us": ""},
    )
    failed = site.api.call("trigger_schedule", workflow=flow, id="hourly")
    assert (failed.status, failed.further_runs[0].status) == ("failed", "completed")
    save(flow / "db/eu", "")
    site.api.call("trigger_schedule", workflow=flow, id="other")
    site.api.run(flow, group_name="eu")
    assert unresolved(site, flow) == {failed.run_id}
    site.api.call("trigger_schedule", workflow=flow, id="hourly")
    assert unresolved(site, flow) == set()


def test_a_run_that_began_before_a_failure_does_not_clear_it(site):
    steps = [ask("approve"), script("send", code='assert (DB / "ready").exists()')]
    flow = site.workflow(steps, manifest={"schedules": [schedule(wait_for_human=True)]})
    first, second = (site.api.call("trigger_schedule", workflow=flow, id="hourly") for _ in range(2))
    site.api.answer(first.questions[0].id, "Send it")
    save(flow / "db/ready", "")
    assert site.api.answer(second.questions[0].id, "Send it").status == "completed"
    assert unresolved(site, flow) == {first.run_id}


def test_one_webhook_call_does_not_clear_the_failure_of_another(site):
    flow = site.workflow([script("send", code='assert os.environ["VAR_OK"] == "yes"')])
    home = Home(site.home)
    caller = webhooks.identify(home.db, None, webhooks.create(home, load(flow), webhooks.Webhook("orders"))[0])
    deliveries = (Delivery(Payload(b"{}", {}), None, {"OK": ok}) for ok in ("no", "yes"))
    failed, completed = (site.api.resume(webhooks.start(home, caller, each)[0]) for each in deliveries)
    assert (completed.status, unresolved(site, flow)) == ("completed", {failed.run_id})


def test_a_failure_outranks_a_wait_and_outlives_its_route(site):
    flow = site.workflow(STEPS)
    failed, waiting = run(site, flow, "b"), run(site, flow, "b", do_b="ask")
    assert activity(site, flow)["b"].blocker.run_id == failed.run_id
    site.workflow([routing("mode", {"a": "do-a", "c": "do-c"}), STEPS[1], STEPS[3]])
    assert activity(site, flow)[None].blocker.run_id == failed.run_id
    site.api.call("dismiss_failure", run_id=failed.run_id)
    assert activity(site, flow)[None].blocker.run_id == waiting.run_id
    site.api.answer(waiting.questions[0].id, "Now")
    assert None not in activity(site, flow)


@pytest.mark.parametrize("routed", [False, True])
def test_a_step_that_reports_blocked_without_naming_a_route_is_not_hidden(site, model, routed):
    model.says(*[call("notify_user", title="The key has expired", status="blocked"), "Done."] * 2)
    router = [routing("mode", {"a": "work", "b": "work"}, default_route_id="a")]
    grant = {"work": {"selected_tools": ["notify_user"]}}
    flow = site.workflow([*router * routed, agent("work")], configs=grant, manifest={"schedules": [schedule()]})
    for start in (partial(site.api.run, flow), partial(site.api.call, "trigger_schedule", workflow=flow, id="hourly")):
        started = start()
        [summary] = site.api.call("get_overview").workflows
        assert started.status == "completed"
        assert [(each.kind, each.run_id) for each in summary.troubles] == [("blocked", started.run_id)]


def test_a_fired_schedule_is_finalized_and_a_review_covers_only_the_routes_that_it_names(site):
    flow = site.workflow(STEPS, manifest={"schedules": [schedule(route_selections={"mode": "a"})]})
    fired, home = site.api.call("trigger_schedule", workflow=flow, id="hourly"), Home(site.home)
    entry = RouteEntry(routing_step_id="mode", route_id="b", title="The key has expired", status="blocked")
    notifications.record(home, key_of(home.db, flow), "pulse", Digest(title="Review", status="ok", routes=[entry]))
    routes = activity(site, flow)
    assert (routes["a"].update.status, routes["a"].update.run_id) == ("completed", fired.run_id)
    assert (routes["a"].pulse, routes["b"].pulse.status, routes["b"].update) == (None, "blocked", None)
    assert "mode=b: The key has expired (blocked)" in site.cli("activity", flow).stdout


def test_a_plan_with_no_router_has_one_entry(site):
    flow = site.workflow(DECISION)
    assert activity(site, flow)[None].run is None
    last = site.api.run(flow)
    assert [route.run.run_id for route in activity(site, flow).values()] == [last.run_id]


def test_a_failure_before_the_router_shows_though_other_routes_complete(site):
    flow = site.workflow(STEPS)
    failed = run(site, flow)
    run(site, flow, "a")
    assert activity(site, flow)[None].blocker.run_id == failed.run_id
    assert "Nothing chose a route" in site.cli("activity", flow).stdout
    site.api.call("dismiss_failure", run_id=failed.run_id)
    assert None not in activity(site, flow)


def test_the_same_route_id_under_two_routers_is_two_routes(site):
    steps = [routing("first", {"a": "second", "b": "second"}), routing("second", {"a": "decide", "b": "decide"})]
    flow = site.workflow([*steps, *DECISION])
    both = site.api.run(flow, route_selections={"first": "a", "second": "b"})
    routes = site.api.call("get_activity", workflow=flow).routes
    assert [(r.routing_step_id, r.route_id) for r in routes if r.run] == [("first", "a"), ("second", "b")]
    assert [each.run_id for each in site.api.runs(flow, route={"first": "a"}).runs] == [both.run_id]
    assert site.api.runs(flow, route={"second": "a"}).runs == []


def test_runs_are_filtered_by_a_route_or_a_branch_and_paged(site):
    flow = site.workflow(STEPS)
    first, second, _ = run(site, flow, "a", do_a="y"), run(site, flow, "a"), run(site, flow, "c")

    def ids(**options):
        return [each.run_id for each in site.api.runs(flow, **options).runs]

    assert ids(route={"mode": "a"}) == [second.run_id, first.run_id]
    assert ids(route={"mode": "a"}, before=second.created_at) == ids(route={"do-a": "y"}) == [first.run_id]
    assert len(site.json("runs", flow, "--route", "mode=c")["runs"]) == 1
    with pytest.raises(Refusal, match='no route "z"'):
        ids(route={"mode": "z"})
