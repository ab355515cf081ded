"""The slips that people make in their first workflows, and what they are told."""

import pytest

from support.cases import keep
from support.plans import ask, branch, for_each, work, workflow_of
from support.site import agent, output, save, script
from turnout.errors import Refusal
from turnout.workflow.checks.unused import unused_settings


def test_a_file_needs_no_name_if_it_already_has_the_right_one(site):
    steps = [ask("check", context_dependencies=["note.md"], editable=["note.md"])]
    flow = site.workflow([], files={"planning/plan.json": {"inputs": ["note.md"], "steps": steps}})
    save(site.root / "in/note.md", "first")
    save(site.root / "edited/note.md", "second")
    [question] = site.json("run", flow, "--file", "in/note.md", status=3)["questions"]
    run = site.json("answer", question["id"], "ok", "--file", "edited/note.md")
    assert question["context"] == {"note.md": "first"}
    assert output(site.api.get_run(run["run_id"]), "check/note.md") == "second"


@pytest.mark.parametrize(("fields", "codes"), [({}, ["unread-choice"]), ({"route_source_file": "kind.json"}, [])])
def test_a_switch_that_would_ignore_a_typed_choice_is_reported(fields, codes):
    schema = {"type": "object", "properties": {"select_route": {"enum": ["a", "b"]}}}
    steps = [
        work("sort", context_output="kind.json", output_schema=schema),
        branch("way", {"a": "end", "b": "end"}, context_dependencies=["kind.json"], default_route_id="a", **fields),
    ]
    assert [finding.code for finding in unused_settings(workflow_of(steps))] == codes


def test_the_list_of_items_says_what_each_is_waiting_for(site):
    steps = [{"type": "wait", "id": "pause", "hours": "{{.}}"}, ask("check")]
    files = {"hours.json": [0, 24]}
    run = site.api.run(site.workflow([for_each("each", steps, items_file="hours.json")], files=files))
    _, asking, pausing, _ = site.cli("items", run.run_id).stdout.splitlines()
    assert f"waits for an answer to {run.questions[0].id}" in asking
    assert f"waits until {run.wakes_at.astimezone():%Y-%m-%d %H:%M}" in pausing


def test_adding_a_user_names_the_workflow_that_does_not_load(site):
    flow = site.workflow([{"id": "no-type"}], "broken")
    with pytest.raises(Refusal, match=r'broken" yet\. planning/plan\.json'):
        site.api.call("add_user", name="ann", role="approver", workflows=[str(flow)])


def test_recording_a_run_that_was_mended_halfway_says_why_its_case_does_not_pass(site, model):
    flow = site.workflow([agent("write", "Write."), script("send", code="sys.exit(1)")])
    failed = site.api.run(flow)
    site.workflow([agent("write", "Write briefly."), script("send")])
    run = site.api.call("resume_run", run_id=failed.run_id)
    saved = site.api.call("record_case", workflow=flow, run_id=run.run_id)
    assert (saved.status, "resumed after an edit" in saved.reasons[-1]) == ("inconclusive", True)


def test_the_time_of_an_answer_is_not_listed_as_volatile(site):
    flow = site.workflow([ask("check"), script("stamp", code="time.time()")])
    run = site.api.call("answer_question", question_id=site.api.run(flow).questions[0].id, value="ok")
    assert "answered_at" not in (keep(site, flow, run) / "case.json").read_text()
