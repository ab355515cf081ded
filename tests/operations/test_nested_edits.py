"""Editing batches, parallel branches, failure paths and calls."""

import json

import pytest

from support.editing import Editor, batch
from support.plans import branch, calling, for_each, nightly_invoices, work, workflow_of
from turnout.pulse.authority import reasons_to_hold
from turnout.workflow.decisions import reached_without_decision
from turnout.workflow.edits.draft import Draft
from turnout.workflow.graph import graph_of

CONFIG = "planning/step_config.json"


@pytest.fixture
def flow(site):
    site.workflow([work("w")], "child")
    configs = {"post": {"selected_secrets": ["KEY"]}}
    return site.workflow([], configs=configs, files={"planning/plan.json": nightly_invoices()})


def ids(owner):
    return [step["id"] for step in owner["steps"]]


def test_a_batch_and_branches_are_built_step_by_step(site):
    editor = Editor(site, site.flows / "new", person=False)
    editor.create_workflow()
    edits = [
        batch("update_plan", inputs=["rows.csv"]),
        batch("add_for_each_step", id="rows", items_file="rows.csv"),
        batch("add_parallel_step", id="both", inside="rows"),
        batch("add_wait_step", id="pause", seconds=1, inside="both/left"),
        batch("add_regular_step", id="b", description="B", context_dependencies="item.json", inside="both/right"),
        batch("add_regular_step", id="c", description="C", insert_after_step_id="b"),
        batch("add_regular_step", id="a", description="A", inside="both/right", place="first"),
        batch("update_wait_step", existing_step_id="pause", seconds=None, until="17:00"),
    ]
    assert editor.apply_edits(edits=edits).findings == []
    left, right = editor.steps()["rows"]["steps"][0]["branches"]
    assert (left["steps"], ids(right)) == ([{"type": "wait", "id": "pause", "until": "17:00"}], ["a", "b", "c"])
    assert '"rows"' in editor.refused("add_wait_step", "unknown-step", id="x", seconds=1, inside="row")


def test_deleting_relinks_inner_steps_and_never_turns_a_failure_into_a_success(site, flow):
    editor = Editor(site, flow)
    before = editor.read()
    editor.refused("delete_plan_steps", "unknown-target", deleted_step_ids=["alert"])
    change = editor.delete_plan_steps(deleted_step_ids=["read", "park", "totals", "alert", "cached"], relink=True)
    steps = editor.steps()
    assert ids(steps["invoices"]) == ["approve", "post"]
    assert "on_failure_step_id" not in steps["invoices"]["steps"][1].keys() | editor.read().keys()
    assert steps["fetch"]["on_failure_step_id"] == "invoices"
    assert [each["id"] for each in steps["reports"]["branches"]] == ["tax"]
    editor.revert_change(change_id=change.change_id)
    assert editor.read() == before


@pytest.mark.parametrize(
    "edit",
    [
        batch("delete_plan_steps", deleted_step_ids=["invoices"], relink=True),
        batch("update_for_each_step", existing_step_id="invoices", steps=[work("other")]),
    ],
)
def test_an_inner_steps_access_goes_with_it(site, flow, edit):
    editor = Editor(site, flow)
    editor.apply_edits(edits=[edit])
    assert editor.read(CONFIG)["steps"] == []


def test_a_step_moves_with_its_settings_and_both_places_stay_linked(site, flow):
    editor = Editor(site, flow)
    editor.move_step(existing_step_id="evening", insert_after_step_id="post")
    inner = {step["id"]: step.get("next_step_id") for step in editor.steps()["invoices"]["steps"]}
    assert (inner["post"], inner["evening"]) == ("evening", "end")
    editor.move_step(existing_step_id="totals", place="first")
    assert list(editor.steps())[:5] == ["totals", "fetch", "invoices", "reports", "send"]
    editor.refused("move_step", "invalid-arguments", existing_step_id="invoices", insert_after_step_id="read")


@pytest.mark.parametrize(
    "edit",
    [
        batch("update_regular_step", existing_step_id="read", on_failure_step_id="post"),
        batch("update_branch_step", existing_step_id="approve", on_failure_step_id="post"),
        batch("move_step", existing_step_id="post", inside="invoices", place="first"),
        batch("update_regular_step", existing_step_id="post", description="Post everything."),
        batch("update_step_config", step_id="vat", selected_secrets=["KEY"]),
        batch("update_for_each_step", existing_step_id="invoices", items_file="private.csv"),
        batch("add_workflow_step", id="call", called_workflow="../child", inside="reports/tax"),
    ],
)
def test_an_agent_needs_a_person_inside_a_batch_as_at_the_top(site, flow, edit):
    Editor(site, flow, person=False).refused("apply_edits", "needs-person", edits=[edit])


def test_an_agent_may_change_what_a_person_still_approves_inside_a_batch(site, flow):
    agent = Editor(site, flow, person=False)
    assert agent.update_regular_step(existing_step_id="read", description="Read it well.").change_id
    assert agent.update_regular_step(existing_step_id="fetch", description="Fetch more.").change_id


def test_an_agent_cannot_lead_the_plans_failure_round_an_approval_or_change_a_call(site, flow):
    approve = branch("ok", {"yes": "call", "no": "end"}, route_source="human")
    agent = Editor(site, site.workflow([work("a"), approve, calling("call", "../child")], "other"), person=False)
    agent.refused("update_plan", "needs-person", on_failure_step_id="call")
    agent.refused("update_workflow_step", "needs-person", existing_step_id="call", retry={"attempts": 9})


@pytest.mark.parametrize("changed", ["list", "item"])
def test_an_agent_cannot_feed_a_secret_holder_through_a_batch(site, changed):
    holder = work("send", context_dependencies="results.json")
    steps = [work("list", context_output="x.json"), for_each("each", [work("item")], items_file="x.json"), holder]
    agent = Editor(site, site.workflow(steps, configs={"send": {"selected_secrets": ["KEY"]}}), person=False)
    assert '"send"' in agent.refused("update_regular_step", "needs-person", existing_step_id=changed, description="!")


def test_a_decision_in_a_batch_shields_its_own_steps_but_not_what_follows_the_batch():
    graph = graph_of(workflow_of([], files={"planning/plan.json": nightly_invoices()}))
    assert reached_without_decision(graph, "read") & {"post", "send", "vat", "alert"} == {"send", "vat", "alert"}


@pytest.mark.parametrize("approval", [[], [branch("ok", {"yes": "send", "no": "end"}, route_source="human")]])
def test_pulse_holds_a_change_to_an_inner_sub_agent_unless_a_person_stands_before_the_secret(approval):
    lead = work("lead", predefined_routes=[{"route_id": "helper", "sub_agent_step": work("helper")}])
    steps = [for_each("each", [lead, *approval, work("send")])]
    workflow = workflow_of(steps, configs={"send": {"selected_secrets": ["KEY"]}})
    draft = Draft(workflow.folder, workflow.snapshot)
    draft.step("helper")["description"] = "Something else."
    change = draft.change()
    assert bool(reasons_to_hold(workflow, change.workflow, change)) == (not approval)


def test_the_schema_of_a_nesting_step_does_not_repeat_the_step_types(site):
    def size(name):
        return len(json.dumps(vars(site.api.call("describe_operation", name=name))))

    assert max(size("add_for_each_step"), size("update_parallel_step")) < size("add_regular_step")
