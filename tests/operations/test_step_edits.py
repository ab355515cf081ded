import json
from typing import get_args

import pytest

from support.editing import Editor, batch, routes
from support.plans import ask, branch, routing, work
from support.site import agent, script, visited
from turnout.workflow.definition import load
from turnout.workflow.edits.preview import FlowChange, LinkChange
from turnout.workflow.steps import Step

SAMPLES = {
    "regular": {"description": "Do it."},
    "message_sequence": {"description": "Do it.", "items": [{"message": "More."}]},
    "routing": {"routing_question": "Which?", "routes": routes(x="last", y="last"), "default_route_id": "x"},
    "branch": {"branch_question": "Which?", "routes": routes(x="last", y="end"), "default_route_id": "x"},
    "human_input": {"question": "Name?"},
    "orchestrator": {"description": "Do it.", "predefined_routes": [{"route_id": "c", "sub_agent_step": agent("c")}]},
    "wait": {"seconds": 0},
    "for_each": {"items_sql": "SELECT 1 AS n", "steps": [{"type": "wait", "id": "inner", "seconds": 0}]},
    "parallel": {"branches": [{"id": "one", "steps": [{"type": "wait", "id": "inner", "seconds": 0}]}]},
    "workflow": {"workflow": "../child"},
}


@pytest.mark.parametrize("step_type", get_args(Step))
def test_every_step_type_is_added_saved_reloaded_updated_configured_run_and_reported(site, model, step_type):
    kind = get_args(step_type.model_fields["type"].annotation)[0]
    flow = site.workflow([script("last")])
    editor = Editor(site, flow)
    site.workflow([script("only")], "child")
    arguments = {"called_workflow": "../child"} if kind == "workflow" else SAMPLES[kind]
    getattr(editor, f"add_{kind}_step")(id="it", title="Old", place="first", **arguments)
    assert editor.steps()["it"] == {"type": kind, "id": "it", "title": "Old", **SAMPLES[kind]}
    getattr(editor, f"update_{kind}_step")(existing_step_id="it", title="New")
    assert editor.update_step_config(step_id="it", timeout_seconds=30).findings == []
    workflow = load(flow)
    assert type(step := workflow.steps["it"]) is step_type
    assert (step.title, workflow.config("it").timeout_seconds) == ("New", 30)
    run = site.api.call("run_full_workflow", workflow=flow, human_inputs={"it": "Ada"} if "human" in kind else {})
    assert (run.status, visited(run)) == ("completed", ["it", "last"])
    assert site.api.logs(run.run_id).steps[0].type == kind
    assert ["it" in entry.step_ids for entry in editor.get_changelog().entries] == [True] * 3


def test_an_update_tells_an_absent_field_from_a_cleared_one(site):
    editor = Editor(site, site.workflow([work("a", "end", title="A", mine=[1])]))
    editor.update_regular_step(existing_step_id="a", next_step_id=None, context_output="x.json")
    expected = {
        "type": "regular",
        "id": "a",
        "description": "Do a.",
        "title": "A",
        "mine": [1],
        "context_output": "x.json",
    }
    assert list(editor.steps()["a"].items()) == list(expected.items())


def test_bad_arguments_are_refused_with_the_way_out(site):
    editor = Editor(site, site.workflow([agent("a")]))
    update = "update_message_sequence_step"
    assert "next_step_id" in editor.refused(update, "invalid-arguments", existing_step_id="a", next_step="end")
    assert "reason" in editor.refused(update, "invalid-arguments", existing_step_id="a", reason=" ")
    assert "description" in editor.refused(update, "invalid-file", existing_step_id="a", description=None)
    assert update in editor.refused("update_regular_step", "wrong-step-type", existing_step_id="a")
    editor.refused(update, "unknown-step", existing_step_id="b")
    editor.refused(update, "unknown-target", existing_step_id="a", next_step_id="b")
    editor.refused("add_regular_step", "duplicate-id", id="A")
    editor.refused("add_regular_step", "invalid-arguments", id="../b")
    editor.refused("add_regular_step", "unknown-step", id="b", insert_after_step_id="c")


def test_routing_rules_bind_new_steps_and_spare_old_ones(site):
    steps = [routing("one", {"x": "two", "y": "end"}), routing("two", {"x": "a", "y": "end"}), work("a")]
    editor = Editor(site, site.workflow(steps))
    new = {"id": "three", "routing_question": "Which?"}
    assert '"one"' in editor.refused("add_routing_step", "second-routing", routes=routes(x="a", y="a"), **new)
    assert editor.update_routing_step(existing_step_id="two", title="Still here").change_id
    for name in ("one", "two"):
        editor.convert_routing_branch_step_type(existing_step_id=name, target_type="branch")
    editor.refused("add_routing_step", "routing-to-end", routes=routes(x="a", y="end"), **new)
    editor.refused("convert_routing_branch_step_type", "routing-to-end", existing_step_id="one", target_type="routing")
    editor.add_routing_step(routes=routes(x="a", y="a"), place="orphan", **new)
    editor.refused("convert_routing_branch_step_type", "second-routing", existing_step_id="one", target_type="routing")


def test_conversion_works_in_place_and_reports_evaluation_gates(site):
    gate = {"id": "score", "description": "Score.", "applies_to_routes": [{"routing_step_id": "m", "route_ids": "a"}]}
    editor = Editor(site, site.workflow([routing("m", ["a", "b"]), work("a", "end"), work("b")], evaluation=[gate]))
    convert = "convert_routing_branch_step_type"
    editor.refused(convert, "same-type", existing_step_id="m", target_type="routing")
    [note] = getattr(editor, convert)(existing_step_id="m", target_type="branch").notes
    assert '"score"' in note
    assert list(editor.steps()["m"]) == ["type", "id", "branch_question", "routes"]
    editor.update_branch_step(existing_step_id="m", route_source="human")
    editor.refused(convert, "human-routing", existing_step_id="m", target_type="routing")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"response_type": "yesno", "if_no_next_step_id": "end"}, routes(yes="b", no="end")),
        (
            {"response_type": "multiple_choice", "options": ["p", "q"], "option_routes": {"1": "a"}},
            routes(p="b", q="a"),
        ),
    ],
)
def test_the_call_that_replaces_a_fixed_choice_question_works(site, fields, expected):
    editor = Editor(site, site.workflow([work("a"), work("b"), ask("old", response_type="yesno")]))
    fields = fields | {"id": "ok", "question": "OK?", "insert_after_step_id": "a"}
    message = editor.refused("add_human_input_step", "use-human-branch", **fields)
    editor.add_branch_step(**json.loads(message.partition("add_branch_step with ")[2]))
    assert list(editor.steps()) == ["a", "ok", "b", "old"]
    assert editor.steps()["ok"]["routes"] == expected
    assert editor.update_human_input_step(existing_step_id="old", question="Sure?").change_id


def test_sub_agents_and_orphans_are_edited_by_their_ids(site):
    editor = Editor(site, site.workflow([agent("lead", type="todo_task")]))
    lead = {"existing_step_id": "lead"}
    editor.add_regular_step(id="o", description="Help.", place="orphan", shared_with={"orchestrator_ids": ["lead"]})
    editor.add_orchestrator_route(**lead, route_id="shared", orphan_step_ref="o")
    editor.add_orchestrator_route(**lead, route_id="c", sub_agent_step=work("c"))
    editor.update_regular_step(existing_step_id="c", title="Child")
    editor.update_regular_step(existing_step_id="o", title="Orphan")
    editor.update_orchestrator_route(**lead, route_id="c", condition="Always")
    editor.update_step_config(step_id="c", network=False)
    steps = load(editor.folder).steps
    assert (steps["c"].title, steps["o"].title, steps["lead"].predefined_routes[1].condition) == (
        "Child",
        "Orphan",
        "Always",
    )
    editor.refused("update_step_config", "invalid-file", step_id="lead", declared_execution_mode="scripted")
    editor.refused("delete_plan_steps", "unknown-target", deleted_step_ids=["o"])
    editor.delete_orchestrator_route(**lead, route_id="c")
    assert (list(load(editor.folder).steps), editor.read("planning/step_config.json")) == (["lead", "o"], {"steps": []})


def test_a_step_that_ran_into_a_deleted_one_goes_where_that_one_went(site):
    steps = [branch("s", ["a", "b"]), work("a"), work("a2"), work("a3", "end"), work("b"), work("b2"), work("b3")]
    editor = Editor(site, site.workflow(steps, configs={"a2": {"network": False}}))
    editor.refused("delete_plan_steps", "unknown-target", deleted_step_ids=["a"])
    result = editor.delete_plan_steps(deleted_step_ids=["a2", "a3", "b2"])
    assert [step.get("next_step_id") for step in editor.steps().values()] == [None, "end", None, None]
    assert (result.findings, len(result.notes)) == ([], 1)


def test_a_dry_run_shows_the_new_flow_and_writes_nothing(site):
    steps = [work("draft"), branch("ok", ["send", "end"], route_source="human"), work("send")]
    editor = Editor(site, site.workflow(steps))
    before = load(editor.folder).snapshot.revision
    result = editor.delete_plan_steps(deleted_step_ids=["ok"], dry_run=True)
    assert (result.change_id, load(editor.folder).snapshot.revision) == (None, before)
    assert not (editor.folder / "planning/changelog").exists()
    assert result.preview.flow == FlowChange("draft", "draft", [LinkChange("draft", None, "ok", "send")], ["send"], [])
    ended = editor.delete_plan_steps(deleted_step_ids=["ok"], relink_to="end", dry_run=True).preview.flow
    assert (ended.lose_approval, ended.unreachable) == ([], ["send"])
    agent = Editor(site, editor.folder, person=False)
    assert '"send"' in agent.delete_plan_steps(deleted_step_ids=["ok"], dry_run=True).preview.needs_approval[0]
    made = editor.delete_plan_steps(deleted_step_ids=["ok"], expected_revision=result.preview.base_revision)
    assert (made.revision, made.notes, made.preview) == (result.revision, result.notes, None)


def test_a_step_that_a_choice_leads_to_is_deleted_by_relinking(site):
    question = {"type": "human_input", "id": "q", "question": "Go?", "response_type": "yesno"}
    steps = [branch("s", ["a", "q"]), work("a", "c"), question | {"if_yes_next_step_id": "a"}, work("b"), work("c")]
    editor = Editor(site, site.workflow(steps))
    links = editor.delete_plan_steps(deleted_step_ids=["a"], relink=True, dry_run=True).preview.flow.links
    assert {(link.step_id, link.before, link.after) for link in links} == {("s", "a", "c"), ("q", "a", "c")}
    assert "relink_to" in editor.refused("delete_plan_steps", "unknown-target", deleted_step_ids=["q"], relink=True)
    editor.refused("delete_plan_steps", "unknown-step", deleted_step_ids=["q"], relink_to="q")
    editor.delete_plan_steps(deleted_step_ids=["q"], relink_to="b")
    assert [route["next_step_id"] for route in editor.steps()["s"]["routes"]] == ["a", "b"]


def test_runs_start_where_a_deleted_first_step_led(site):
    editor = Editor(site, site.workflow([work("first", "c"), work("b"), work("c"), work("d")]))
    flow = editor.delete_plan_steps(deleted_step_ids=["first"], dry_run=True).preview.flow
    assert flow == FlowChange("first", "c", [], [], [])
    assert editor.delete_plan_steps(deleted_step_ids=["first"]).notes == ['A run now starts at "c".']


def test_a_change_of_flow_that_has_no_obvious_reading_is_pointed_out(site):
    editor = Editor(site, site.workflow([work("first"), branch("s", ["a", "b"]), work("a", "end"), work("b")]))
    assert '"b" has no next_step_id' in editor.add_regular_step(id="c", description="C.").notes[0]
    assert 'now runs on into "a"' in editor.delete_plan_steps(deleted_step_ids=["s"]).notes[0]


def test_steps_that_are_added_together_run_on_into_each_other_without_remark(site):
    editor = Editor(site, site.workflow([branch("s", ["a", "end"]), work("a", "end")]))
    assert editor.apply_edits(edits=[batch("add_regular_step", id=name) for name in "bc"]).notes == []


def test_a_batch_is_one_change_and_all_or_nothing(site):
    editor = Editor(site, site.workflow([]))
    edits = [
        batch("add_routing_step", id="m", routing_question="Which?", routes=routes(x="a", y="b")),
        batch("add_regular_step", id="a", next_step_id="end"),
        batch("write_step_script", step_id="a", code="print(1)\n"),
        batch("add_regular_step", id="b", description="B."),
    ]
    editor.refused("apply_edits", "unknown-target", edits=edits[:3])
    assert "edits[4]" in editor.refused("apply_edits", "unknown-operation", edits=[*edits, batch("cancel_run")])
    assert editor.apply_edits(edits=edits).findings == []
    assert [entry.step_ids for entry in editor.get_changelog().entries] == [["a", "b", "m"]]


def test_a_workflow_that_does_not_load_is_repaired_one_edit_at_a_time(site):
    editor = Editor(site, site.workflow([work("a", next_step="b"), work("b", "nowhere")]))
    [finding] = editor.update_regular_step(existing_step_id="a", remove_keys=["next_step"]).findings
    assert finding.code == "unknown-target"
    assert editor.update_regular_step(existing_step_id="b", next_step_id=None).findings == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_migrate_rewrites_only_the_types_of_steps_and_only_once(site, encoding):
    text = (
        '{"steps":[ {"type" :"TYPE", "id":"a", "description":"\\"type\\": \\"todo_task\\" \\u00e9 é",\r\n'
        '\t"mine": {"type": "todo_task", "n": 1.50} , "predefined_routes": [{"route_id": "b",\n'
        '  "sub_agent_step": {"description": "x", "type":  "TYPE"}}]} ] }  '
    )
    flow = site.workflow([], files={"planning/plan.json": text.replace("TYPE", "todo_task").encode(encoding)})
    assert site.json("migrate", flow)["change_id"]
    assert site.api.call("migrate_workflow", workflow=flow, reason="Again").change_id is None
    assert (flow / "planning/plan.json").read_bytes() == text.replace("TYPE", "orchestrator").encode(encoding)
    assert len(Editor(site, flow).get_changelog().entries) == 1


def test_a_new_step_that_inherits_a_deleted_steps_script_says_so(site):
    editor = Editor(site, site.workflow([work("a"), work("b")], files={"learnings/b/main.py": "pass"}))
    editor.delete_plan_steps(deleted_step_ids=["b"])
    assert "learnings/b/main.py" in editor.add_regular_step(id="b", description="Think.").notes[0]
