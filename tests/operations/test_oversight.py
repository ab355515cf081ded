import pytest

from support.editing import Editor, batch, routes
from support.plans import ask, branch
from support.site import script, trail
from turnout.errors import Refusal

DAILY = {"id": "daily", "cron_expression": "0 9 * * *"}
IN_ADVANCE = [{"human_inputs": {"ok": "yes"}}, {"route_selections": {"ok": "yes"}}, {"human_inputs": {"why": "So."}}]


@pytest.fixture
def agent(site):
    steps = [
        branch("mode", {"a": "draft", "b": "why"}, default_route_id="a"),
        ask("why", next_step_id="draft"),
        script("draft"),
        branch("ok", {"yes": "send", "no": "end"}, route_source="human"),
        script("send"),
    ]
    return Editor(site, site.workflow(steps), person=False)


def needs_person(operation, **arguments):
    with pytest.raises(Refusal) as caught:
        operation(**arguments)
    return caught.value.code == "needs-person"


@pytest.mark.parametrize("answer", IN_ADVANCE)
def test_an_agent_cannot_answer_in_advance(site, agent, answer):
    run = agent.run_full_workflow(route_selections={"mode": "a"})
    assert needs_person(agent.run_full_workflow, **answer)
    assert needs_person(agent.run_groups, **answer)
    assert needs_person(agent.fork_run, run_id=run.run_id, from_step_id="mode", **answer)
    agent.refused("create_schedule", "needs-person", **DAILY, **answer)
    assert (run.status, trail(agent.folder)) == ("waiting", ["draft"])

    Editor(site, agent.folder).create_schedule(**DAILY, **answer)
    assert agent.update_schedule(id="daily", timezone="Asia/Tokyo").change_id


def test_a_schedules_route_becomes_an_answer_once_its_branch_asks_a_person(agent):
    agent.create_schedule(**DAILY, route_selections={"mode": "a"})
    agent.refused("update_branch_step", "needs-person", existing_step_id="mode", route_source="human")


def test_an_agent_cannot_start_past_a_decision_that_nobody_made(site, agent):
    run = agent.run_full_workflow()
    tried = agent.execute_step(step_id="ok", human_input="yes")
    assert tried.status == agent.execute_step(step_id="draft").status == "completed"
    assert needs_person(agent.execute_step, step_id="send")
    for source in (run, tried):
        assert needs_person(agent.fork_run, run_id=source.run_id, from_step_id="send")
    assert "send" not in trail(agent.folder)

    site.api.answer(run.questions[0].id, "yes")
    assert agent.execute_step(step_id="send").status == "completed"


def approval(**changes):
    return batch("update_branch_step", existing_step_id="ok", **changes)


def draft(next_step_id):
    return batch("update_regular_step", existing_step_id="draft", next_step_id=next_step_id)


LOOK_ALIKE = {"id": "other", "branch_question": "Fine?", "route_source": "human", "routes": routes(a="send", b="end")}


@pytest.mark.parametrize(
    "edits",
    [
        [batch("delete_plan_steps", deleted_step_ids=["ok"])],
        [draft("send")],
        [draft("end")],
        [batch("add_regular_step", id="jump", description="Go.", next_step_id="send", place="first")],
        [batch("add_branch_step", **LOOK_ALIKE), draft("other")],
        [approval(route_source=None)],
        [approval(routes=routes(yes="end", no="send"))],
        [approval(branch_question="Hold it back?")],
        [approval(routes=[route | {"route_name": "Discard"} for route in routes(yes="send", no="end")])],
        [approval(default_route_id="yes")],
        [approval(timeout_minutes=1, timeout_route_id="yes")],
        [approval(route_source_file="draft/choice.json")],
        [approval(context_dependencies="draft/route_selection.json")],
    ],
)
def test_a_step_comes_out_from_behind_a_decision_only_once_a_person_agrees(site, agent, edits):
    assert '"send"' in agent.refused("apply_edits", "needs-person", edits=edits)
    asked = []
    Editor(site, agent.folder, person=False, approve=lambda found: not asked.extend(found)).apply_edits(edits=edits)
    assert [each.kind for each in asked] == ["decision"]


def test_an_agent_may_build_on_either_side_of_a_decision_but_not_undo_one(site, agent):
    agent.add_regular_step(id="polish", description="Polish.", insert_after_step_id="draft")
    agent.add_regular_step(id="sign", description="Sign.", next_step_id="send", insert_after_step_id="ok")
    agent.apply_edits(edits=[approval(routes=routes(yes="sign", redo="draft", no="end"), default_route_id="no")])
    agent.apply_edits(edits=[batch("update_branch_step", existing_step_id="mode", routes=routes(a="draft", b="ok"))])
    added = agent.add_branch_step(**LOOK_ALIKE | {"routes": routes(a="mode", b="end")}, place="first").change_id
    agent.refused("revert_change", "needs-person", change_id=added)


def test_a_decision_guards_sub_agents_and_holds_while_the_plan_does_not_load(site):
    gate = ask("ok", response_type="yesno", if_no_next_step_id="end")
    post = script("post", shared_with={"orchestrator_ids": ["early", "late"]})
    calls = [{"route_id": "post", "orphan_step_ref": "post"}]
    flow = site.workflow([script("early"), gate, script("late", predefined_routes=calls)], orphans=[post])
    agent = Editor(site, flow, person=False)
    agent.refused("update_regular_step", "needs-person", existing_step_id="early", predefined_routes=calls)
    site.workflow([gate, script("late", "nowhere")])
    agent.refused("delete_plan_steps", "needs-person", deleted_step_ids=["ok"])


def test_an_agent_needs_a_person_to_lead_around_a_gate_but_not_to_add_steps_beside_it(site):
    gate = {"files": [{"file_name": "report.json"}]}
    steps = [script("draft"), script("verify", validation_schema=gate), script("send", "end"), script("alert")]
    agent = Editor(site, site.workflow(steps), person=False)
    for step_id, change in [
        ("draft", {"next_step_id": "send"}),
        ("draft", {"next_step_id": "end"}),
        ("draft", {"on_failure_step_id": "send"}),
        ("verify", {"on_failure_step_id": "send"}),
    ]:
        agent.refused("update_regular_step", "needs-person", existing_step_id=step_id, **change)
    assert agent.update_regular_step(existing_step_id="verify", on_failure_step_id="alert").change_id
    agent.refused("update_regular_step", "needs-person", existing_step_id="alert", next_step_id="send")
    assert agent.add_regular_step(id="tidy", description="Tidy.", insert_after_step_id="verify").change_id
