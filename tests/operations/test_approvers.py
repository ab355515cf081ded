"""Who may answer a question, and every way in which a run could get round them."""

import json
import shutil

import pytest

from support.batches import for_each
from support.model import call
from support.plans import ask, branch, routing
from support.site import BLOCK, eventually, output, script, trail, visited
from support.users import add_user, approval
from turnout.errors import Refusal
from turnout.journal.answerers import Answerers
from turnout.store.users import ROLES, User

FAILS_UNTIL_MENDED = "raise SystemExit(1)"


def refused(caller, operation, /, **arguments):
    with pytest.raises(Refusal) as caught:
        caller(operation, **arguments)
    assert caught.value.code == "forbidden", caught.value.message
    return caught.value.message


def calling(workflow, **fields):
    return {"type": "workflow", "id": "call", "workflow": str(workflow), **fields}


@pytest.fixture
def bob(site):
    """An operator who is nobody's approver."""
    return add_user(site, "bob", "operator")


@pytest.mark.parametrize(
    ("kind", "key", "approvers", "roles"),
    [
        ("run", "step", None, ["approver", "operator", "admin"]),
        ("child", "step", ["ann"], ["approver", "operator", "admin"]),
        ("run", "step", ["someone"], ["admin"]),
        ("run", "cut-off", None, ["operator", "admin"]),
        ("run", "repair", None, ["admin"]),
        ("run", "any key that is added later", None, ["admin"]),
        ("approval", "approval", None, ["admin"]),
        ("builder", "step", None, ["admin"]),
    ],
)
def test_the_roles_that_may_answer_each_kind_of_question(kind, key, approvers, roles):
    answerers = Answerers.of("key", kind, key, approvers)
    assert [role for role in ROLES if answerers.include(User("ann", role))] == roles
    assert not answerers.include(User("ann", "admin", frozenset(["another key"])))


def test_only_an_approver_answers_and_the_names_are_recorded(site, bob):
    flow, ann = site.workflow(approval(approvers=["ann"])), add_user(site, "ann", "approver")
    run = bob("run_full_workflow", workflow=flow)
    [question] = run.questions
    assert (run.started_by, question.may_answer) == ("bob", False)
    assert [each.may_answer for each in ann("list_questions").questions] == [True]
    assert 'Only "ann" or an admin' in refused(bob, "answer_question", question_id=question.id, value="send")
    done = ann("answer_question", question_id=question.id, value="send")
    assert (visited(done), done.started_by) == (["draft", "ask", "send"], "bob")
    assert json.loads(output(done, "ask/response.json"))["answered_by"] == "ann"


def test_whoever_cancels_a_run_is_recorded_for_it_and_its_children(site, bob):
    run = site.api.run(site.workflow([for_each(approval())], files={"items.json": ["a"]}))
    [question] = run.questions
    assert bob("cancel_run", run_id=run.run_id).cancelled_by == "bob"
    assert site.api.call("get_run_details", run_id=question.run_id).cancelled_by == "bob"
    with pytest.raises(Refusal, match="cancelled by bob"):
        site.api.answer(question.id, "send")


def test_whoever_cancels_a_running_run_is_recorded(site, bob):
    flow = site.workflow([script("work", code=BLOCK)])
    process = site.start("run", flow)
    eventually(lambda: trail(flow))
    assert bob("cancel_run", run_id=site.api.runs().runs[0].run_id).cancelled_by == "bob"
    assert process.wait() == 1


def test_a_paused_copy_names_its_original_only_to_those_who_may_see_that(site):
    site.api.run(original := site.workflow([script("work")], "private"))
    copy = shutil.copytree(original, site.flows / "copy")
    assert str(original) in str(site.api.check(copy).findings)
    ann = add_user(site, "ann", "admin", workflows=[str(copy)])
    for result in (ann("check_workflow", workflow="copy"), ann("get_overview")):
        assert ("paused" in str(result), str(original) in str(result)) == (True, False)


def test_only_an_approver_or_an_admin_decides_in_advance(site, bob):
    flow, ann = site.workflow(approval(approvers=["ann"], default_route_id="send")), add_user(site, "ann", "operator")
    for way in ({"route_selections": {"ask": "send"}}, {"human_inputs": {"ask": "send"}}, {"unattended": True}):
        for operation in ("run_full_workflow", "run_groups"):
            refused(bob, operation, workflow=flow, **way)
    assert trail(flow) == []
    run = ann("run_full_workflow", workflow=flow, route_selections={"ask": "send"})
    assert json.loads(output(run, "ask/response.json"))["answered_by"] == "ann"
    assert site.api.run(flow, unattended=True).status == "completed"
    refused(bob, "fork_run", run_id=run.run_id, from_step_id="ask", route_selections={"ask": "send"})
    refused(bob, "fork_run", run_id=run.run_id, from_step_id="ask", unattended=True)
    refused(bob, "fork_run", run_id=run.run_id, from_step_id="send")
    assert bob("fork_run", run_id=run.run_id, from_step_id="ask").status == "waiting"
    assert ann("fork_run", run_id=run.run_id, from_step_id="send").status == "completed"


def test_a_step_that_another_route_reaches_freely_is_open_only_to_that_route(site, bob):
    mode = routing("mode", {"auto": "send", "manual": "draft"})
    flow = site.workflow([mode, *approval(approvers=["ann"], default_route_id="hold")])
    free = bob("run_full_workflow", workflow=flow, route_selections={"mode": "auto"}, unattended=True)
    assert bob("fork_run", run_id=free.run_id, from_step_id="send").status == "completed"
    waiting = bob("run_full_workflow", workflow=flow, route_selections={"mode": "manual"})
    refused(bob, "fork_run", run_id=waiting.run_id, from_step_id="send")


def test_a_draft_that_leads_back_to_its_approval_can_be_redone(site, bob):
    decide = branch("ask", {"send": "send", "redo": "draft"}, route_source="human", approvers=["ann"])
    run = bob("run_full_workflow", workflow=site.workflow([script("draft"), decide, script("send", "end")]))
    assert bob("fork_run", run_id=run.run_id, from_step_id="draft").status == "waiting"


@pytest.mark.parametrize("container", ["for_each", "parallel", "workflow"])
def test_an_approval_in_a_child_run_counts(site, bob, container):
    inner = approval(approvers=["ann"], default_route_id="send")
    step = {
        "for_each": lambda: {"type": "for_each", "id": "call", "items_glob": "inbox/*", "steps": inner},
        "parallel": lambda: {"type": "parallel", "id": "call", "branches": [{"id": "one", "steps": inner}]},
        "workflow": lambda: calling(site.workflow(inner, "called")),
    }[container]()
    flow = site.workflow([step, script("after")], files={"inbox/item.txt": "text"})
    refused(bob, "run_full_workflow", workflow=flow, unattended=True)
    if container != "workflow":
        refused(bob, "run_full_workflow", workflow=flow, route_selections={"ask": "send"})
    run = bob("run_full_workflow", workflow=flow)
    refused(bob, "answer_question", question_id=run.questions[0].id, value="send")
    refused(bob, "fork_run", run_id=run.run_id, from_step_id="after")


def test_a_called_workflows_question_belongs_to_that_workflow(site):
    called = site.workflow([ask("q")], "called")
    flow = site.workflow([calling(called)])
    outer = add_user(site, "outer", "operator", workflows=[flow])
    inner = add_user(site, "inner", "approver", workflows=[called])
    run = outer("run_full_workflow", workflow="flow")
    assert run.questions == outer("list_runs").runs[0].questions == outer("list_questions").questions == []
    [question] = inner("list_questions").questions
    with pytest.raises(Refusal) as caught:
        outer("answer_question", question_id=question.id, value="yes")
    assert caught.value.code == "no-question"
    assert inner("answer_question", question_id=question.id, value="yes").workflow == "called"
    assert outer("get_run", run_id=run.run_id).status == "completed"


def test_an_operator_pauses_any_schedule_but_starts_only_those_that_ask(site, bob):
    ways = {"chosen": {"route_selections": {"ask": "send"}}, "default": {}, "asks": {"wait_for_human": True}}
    schedules = [{"id": name, "cron_expression": "0 0 1 1 *", **way} for name, way in ways.items()]
    flow = site.workflow(approval(approvers=["ann"], default_route_id="send"), manifest={"schedules": schedules})
    for name in ways:
        bob("update_schedule", workflow=flow, id=name, enabled=False, reason="Pause.")
    for name in ("chosen", "default"):
        refused(bob, "trigger_schedule", workflow=flow, id=name)
        refused(bob, "update_schedule", workflow=flow, id=name, enabled=True, reason="Go on.")
    refused(bob, "update_schedule", workflow=flow, id="asks", enabled=True, wait_for_human=False, reason="Edit.")
    bob("update_schedule", workflow=flow, id="asks", enabled=True, reason="Go on.")
    fired = bob("trigger_schedule", workflow=flow, id="asks")
    assert (fired.status, fired.started_by) == ("waiting", "bob")
    assert {each.actor for each in site.api.call("get_changelog", workflow=flow).entries} == {"bob"}


def test_a_webhook_passes_an_approval_only_as_an_admin_decided_it(site):
    flow = site.workflow(approval(approvers=["ann"], default_route_id="send"))
    refused(site.api.call, "create_webhook", workflow=flow, id="by-default")
    assert site.api.call("create_webhook", workflow=flow, id="held", route_selections={"ask": "hold"}).token
    assert site.api.call("create_webhook", workflow=flow, id="asks", wait_for_human=True).token


@pytest.mark.parametrize("way", [{"route_selections": {"ask": "send"}}, {"unattended": True}])
def test_a_choice_does_not_carry_over_to_approvers_who_were_named_since(site, bob, way):
    _, *rest = approval(default_route_id="send")
    run = bob("run_full_workflow", workflow=site.workflow([script("draft", code=FAILS_UNTIL_MENDED), *rest]), **way)
    flow = site.workflow(approval(default_route_id="send", approvers=["ann"]))
    refused(bob, "resume_run", run_id=run.run_id)
    assert "send" not in trail(flow)


def test_a_run_cannot_resume_behind_a_new_question_but_can_behind_one_that_it_passed(site, bob):
    run = bob("run_full_workflow", workflow=site.workflow([script("send", code=FAILS_UNTIL_MENDED)]))
    site.workflow([ask("q", approvers=["ann"]), script("send", code=FAILS_UNTIL_MENDED)])
    refused(bob, "resume_run", run_id=run.run_id)
    passed = site.api.run(site.flows / "flow", human_inputs={"q": "yes"})
    site.workflow([ask("q", approvers=["ann", "cat"]), script("send")])
    assert bob("resume_run", run_id=passed.run_id).status == "completed"


def test_check_reports_an_approver_who_could_not_answer(site):
    flow, other = site.workflow(approval(approvers=["anne", "ann", "viewer", "away"])), site.workflow([], "other")
    add_user(site, "ann", "approver")
    add_user(site, "viewer", "viewer")
    add_user(site, "away", "approver", workflows=[other])
    findings = site.api.check(flow).findings
    assert [each.code for each in findings] == ["unknown-user", "unfit-approver", "unfit-approver"]
    assert 'Did you mean "ann"?' in findings[0].message


def test_a_confined_admin_cannot_reach_further_by_an_edit_or_through_the_builder(site, model):
    flow = site.workflow([script("a")])
    cat = add_user(site, "cat", "admin", workflows=[flow])
    grant = {"step_id": "a", "selected_secrets": ["OTHER_TEAMS_KEY"], "reason": "More."}
    refused(cat, "update_step_config", workflow=flow, **grant)
    retitle = {"existing_step_id": "a", "title": "New", "reason": "Better."}
    model.says(call("update_step_config", **grant), call("update_regular_step", **retitle), "Done.")
    cat("send_builder_message", workflow=flow, message="Give it the key.")
    assert cat("list_questions").questions == []
    [change] = cat("get_changelog", workflow=flow).entries
    assert (change.actor, change.reason) == ("builder for cat", "Better.")


def test_the_builders_requests_and_its_chat_are_an_admins(site, bob, model):
    flow = site.workflow([script("a")])
    model.says(call("run_full_workflow"), "Done.")
    site.api.call("send_builder_message", workflow=flow, message="Run it.")
    [question] = bob("list_questions").questions
    assert (question.least_role, question.may_answer) == ("admin", False)
    refused(bob, "answer_question", question_id=question.id, value="allow")
    refused(bob, "cancel_run", run_id=question.run_id)
    refused(bob, "resume_run", run_id=question.run_id)
