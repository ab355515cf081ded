import json
import time
from concurrent.futures import wait

import pytest

from support.plans import ask, branch
from support.site import agent, output, script, trail, visited
from turnout import Refusal


def approval(**fields):
    routes = [
        {"route_id": "publish", "route_name": "Send it out", "next_step_id": "post"},
        {"route_id": "redo", "next_step_id": "draft"},
        {"route_id": "hold", "next_step_id": "end"},
    ]
    code = "Path('draft.md').write_text('Draft. ' + (Path(sys.argv[1]).read_text() if sys.argv[1] else ''))"
    return [
        script("draft", code=code, context_output="draft.md", context_dependencies=["gate/response.json"]),
        branch("gate", [], route_source="human", context_dependencies=["draft.md"], **fields) | {"routes": routes},
        script("post"),
    ]


def refusal(action, *arguments, **options):
    with pytest.raises(Refusal) as refused:
        action(*arguments, **options)
    return refused.value


@pytest.mark.parametrize("answer", ["publish", " SEND it out ", "post", "1", "Option1"])
def test_an_answer_is_a_route_id_a_name_a_target_or_a_position(site, answer):
    flow = site.workflow(approval(default_route_id="hold"))
    [question] = site.api.run(flow).questions
    assert (question.options, question.context) == (["Send it out", "redo", "hold"], {"draft.md": "Draft. "})
    run = site.api.answer(question.id, answer)
    assert (trail(flow), run.steps[1].selection_source) == (["draft", "post"], "human")


def test_a_route_id_outranks_a_position(site):
    flow = site.workflow([branch("b", {"2": "a", "1": "end"}, route_source="human"), script("a")])
    assert visited(site.api.run(flow, human_inputs={"b": "2"})) == ["b", "a"]


@pytest.mark.parametrize("answer", ["maybe", "0", "4", " "])
def test_an_answer_that_matches_nothing_leaves_the_question_open(site, answer):
    [question] = site.api.run(site.workflow(approval())).questions
    assert refusal(site.api.answer, question.id, answer).code == "invalid-answer"
    assert [each.id for each in site.api.questions().questions] == [question.id]


def test_a_redraft_reads_the_note_and_an_advance_answer_serves_one_visit(site):
    flow = site.workflow(approval())
    run = site.api.run(flow, human_inputs={"gate": "redo"})
    assert (run.status, trail(flow)) == ("waiting", ["draft", "draft"])
    run = site.api.answer(run.questions[0].id, "redo", note="Shorter, please")
    assert "Shorter, please" in run.questions[0].context["draft.md"]


def test_an_unattended_run_takes_the_default_and_never_invents_an_answer(site):
    run = site.api.run(site.workflow(approval(default_route_id="hold")), unattended=True)
    assert (run.status, run.steps[1].selection_source) == ("completed", "default")
    assert site.api.run(site.workflow(approval()), unattended=True).error.code == "no-route"
    assert site.api.run(site.workflow([ask("month")]), unattended=True).error.code == "no-answer"


def test_a_line_before_two_questions_is_written_once_across_restarts(site):
    use = script("use", code="Path('got').write_text(os.environ['VAR_FIRST'] + os.environ['VAR_SECOND'])")
    second = ask("two", question="After {{FIRST}}?", variable_name="SECOND")
    flow = site.workflow([script("line"), ask("one", variable_name="FIRST"), second, use])
    [first] = site.json("run", flow, status=3)["questions"]
    [following] = site.json("answer", first["id"], "{{SECOND}}", status=3)["questions"]
    assert following["question"] == "After {{SECOND}}?"
    assert [question["id"] for question in site.json("questions")["questions"]] == [following["id"]]
    run = site.api.get_run(site.json("answer", following["id"], "-5")["run_id"])
    assert (trail(flow), output(run, "use/got")) == (["line", "use"], "{{SECOND}}-5")
    written = json.loads(output(run, "two/response.json"))
    assert (written["question"], written["response"]) == ("After {{SECOND}}?", "-5")


def test_open_questions_each_get_their_own_answer_in_any_order(site):
    groups = {"groups": [{"name": name} for name in "abc"]}
    flow = site.workflow([ask("q", question="For {{GROUP_NAME}}?")], files={"variables/variables.json": groups})
    site.api.call("run_groups", workflow=flow)
    questions = site.api.questions().questions
    for question in (questions[1], questions[2], questions[0]):
        written = json.loads(output(site.api.answer(question.id, question.id), "q/response.json"))
        assert (written["question"], written["response"]) == (question.question, question.id)
    assert [question.question for question in questions] == ["For a?", "For b?", "For c?"]


def test_of_several_answers_at_once_one_wins_and_the_others_are_told_which(site):
    flow = site.workflow([ask("q"), script("after")])
    [question] = site.api.run(flow).questions
    commands = {value: site.start("answer", question.id, value) for value in ("red", "green")}
    future = site.api.submit("answer_question", question_id=question.id, value="blue")
    wait([future])
    said = {value: command.log.read_text() for value, command in commands.items() if command.wait()}
    said |= {"blue": str(future.exception())} if future.exception() else {}
    [winner] = {"red", "green", "blue"} - said.keys()
    assert all(f'answered "{winner}"' in text for text in said.values())
    assert trail(flow) == ["after"]


@pytest.mark.parametrize(
    ("fields", "answer", "reached"),
    [
        ({"response_type": "yesno", "if_yes_next_step_id": "b"}, "Y", "b"),
        ({"response_type": "yesno", "if_yes_next_step_id": "b"}, "no", "a"),
        ({"response_type": "multiple_choice", "options": ["x", "y"], "option_routes": {"1": "b"}}, "2", "b"),
        ({"response_type": "multiple_choice", "options": ["x", "y"], "option_routes": {"x": "b"}}, "X", "b"),
        ({"response_type": "multiple_choice", "options": [2, 1], "option_routes": {"1": "b"}}, "1", "b"),
    ],
)
def test_a_choice_jumps_where_it_is_routed(site, fields, answer, reached):
    flow = site.workflow([ask("q", **fields), script("a", "end"), script("b")])
    site.api.answer(site.api.run(flow).questions[0].id, answer)
    assert trail(flow) == [reached]


@pytest.mark.parametrize(("route", "status", "path"), [("publish", "completed", 3), (None, "failed", 2)])
def test_a_time_out_takes_its_route_or_fails(site, monkeypatch, route, status, path):
    run = site.api.run(site.workflow(approval(timeout_minutes=60, timeout_route_id=route, default_route_id="hold")))
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3601)
    assert refusal(site.api.answer, run.questions[0].id, "hold").code == "question-closed"
    run = site.api.resume(run.run_id)
    assert (run.status, len(run.steps), site.api.questions().questions) == (status, path, [])


def test_a_waiting_run_finishes_on_the_plan_config_and_scripts_that_it_started_with(site):
    def version(word, **config):
        code = f"from words import WORD\nPath('out').write_text(WORD + {word!r} + os.environ['VAR_V'])"
        files = {"learnings/a/words.py": f"WORD = {word!r}"}
        files["variables/variables.json"] = {"variables": [{"name": "V", "value": word}]}
        return {"steps": [ask("q"), script("a", code=code)], "files": files, "configs": {"a": config}}

    run = site.api.run(site.workflow(**version("old")))
    flow = site.workflow(**version("new", selected_secrets=["ABSENT"]))
    (flow / "planning/plan.json").write_text("not even JSON")
    assert site.json("answer", run.questions[0].id, "go")["status"] == "completed"
    assert output(run, "a/out") == "oldoldold"


def test_cancelling_a_waiting_run_withdraws_its_question(site):
    run = site.api.run(site.workflow(approval()))
    assert site.api.cancel(run.run_id).status == "cancelled"
    assert site.api.questions().questions == []
    assert refusal(site.api.answer, run.questions[0].id, "1").code == "question-closed"
    assert refusal(site.api.resume, run.run_id).code == "run-finished"


def test_an_answer_is_not_spent_by_a_process_that_lacks_the_model_for_what_follows(site, model, monkeypatch):
    flow = site.workflow([branch("b", {"write": "write", "stop": "end"}, route_source="human"), agent("write")])
    [question] = site.api.run(flow).questions
    monkeypatch.delenv("TURNOUT_MODEL")
    assert refusal(site.api.answer, question.id, "write").code == "no-model"
    assert site.api.answer(question.id, "stop").status == "completed"


def test_a_question_in_a_loop_can_show_its_own_last_answer(site):
    again = branch("gate", ["gate", "end"], route_source="human", context_dependencies=["gate/response.json"])
    [first] = site.api.run(site.workflow([again])).questions
    run = site.api.answer(first.id, "gate", note="Shorter.")
    assert "Shorter." in run.questions[0].context["gate/response.json"]
    assert "Shorter." in output(run, "gate~0/response.json")


def test_an_answer_that_no_script_could_be_given_is_refused(site):
    [question] = site.api.run(site.workflow([ask("q", variable_name="TEXT"), script("use")])).questions
    assert refusal(site.api.answer, question.id, "語" * 50_000).code == "invalid-answer"
    assert site.api.answer(question.id, "語" * 30_000).status == "completed"
