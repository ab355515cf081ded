"""Editable files and typed fields on a question, and `get_question`."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.model import call
from support.plans import ask, branch, routing
from support.site import agent, output, script
from turnout import Refusal
from turnout.workflow.form import read_value

AMOUNT = {"name": "amount", "label": "Refund", "type": "number"}
COPY_INPUTS = "Path('got').write_bytes(b'|'.join(Path(each).read_bytes() for each in sys.argv[1:]))"


def plan(draft=b"first draft", names=("post.md",), **fields):
    routes = {"send": "send", "redo": "draft", "hold": "end"}
    return [
        script("draft", code=f"Path('post.md').write_bytes({draft!r})", context_output="post.md"),
        branch("ok", routes, route_source="human", context_dependencies=["post.md"], **fields),
        script("send", code=COPY_INPUTS, context_dependencies=list(names)),
    ]


def asked(site, steps, **options):
    [question] = site.api.run(site.workflow(steps), **options).questions
    return question


def refused(site, question, value="send", **arguments):
    with pytest.raises(Refusal) as caught:
        site.api.answer(question.id, value, **arguments)
    assert site.api.get_question(question.id).status == "open"
    return caught.value


def response(run, step_id="ok"):
    return json.loads(output(run, f"{step_id}/response.json"))


@pytest.mark.parametrize(
    ("kind", "typed", "read"),
    [
        ("number", "114,50", 114.5),
        ("number", " -1.234,5 ", -1234.5),
        ("number", "1,234,567.25", 1234567.25),
        ("number", "1\u202f234", 1234),
        ("number", "1\u2019234.50", 1234.5),
        ("number", "0,125", 0.125),
        ("number", ".5", 0.5),
        ("number", 1.25, 1.25),
        ("date", "2030-1-4", "2030-01-04"),
        ("date", "4.1.2030", "2030-01-04"),
        ("date", "31/12/2030", "2030-12-31"),
        ("date", "12/31/2030", "2030-12-31"),
        ("date", "Jan 4, 2030", "2030-01-04"),
        ("boolean", "Yes", True),
        ("boolean", False, False),
        ("choice", "eur", "EUR"),
        ("text", " 007 ", "007"),
    ],
)
def test_values_are_read_as_people_type_them(kind, typed, read):
    value = read_value(typed, kind, ["EUR", "USD"])
    assert (value, type(value)) == (read, type(read))


@pytest.mark.parametrize(
    ("kind", "typed", "remedy"),
    [
        ("number", "1,250", "Type 1250 or 1.25."),
        ("number", "1.234", "Type 1234 or 1.2340."),
        ("number", "2,000", "Type 2000 or 2.0."),
        ("number", "€5", "like 1234.50"),
        ("number", "1,23,4", "like 1234.50"),
        ("number", "1,234,5", "like 1234.50"),
        ("number", "nan", "like 1234.50"),
        ("number", True, "like 1234.50"),
        ("number", "1234567890123456789", "up to 15 digits"),
        ("number", float("inf"), "up to 15 digits"),
        ("date", "3/4/2030", "2030-03-04 (4 March) or 2030-04-03 (3 April)"),
        ("date", "4.1.30", "year-month-day"),
        ("date", "2030-02-30", "year-month-day"),
        ("boolean", "maybe", "yes or no"),
        ("choice", "GBP", '"EUR"'),
    ],
)
def test_a_doubtful_value_is_refused_with_the_form_to_type(kind, typed, remedy):
    with pytest.raises(ValueError, match="Type") as caught:
        read_value(typed, kind, ["EUR", "USD"])
    assert remedy in str(caught.value)


@given(st.integers(-(10**14) + 1, 10**14 - 1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_an_amount_is_the_same_in_every_notation(cents, marks):
    typed = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert read_value(typed, "number", []) == cents / 100


def test_fields_are_checked_together_and_recorded_with_who_answered(site):
    fields = [AMOUNT, {"name": "due", "type": "date", "default": "{{DUE}}"}, {"name": "why", "required": False}]
    question = asked(site, plan(fields=fields), variables={"DUE": "31.12.2030"})
    assert [(each.label, each.default) for each in question.fields] == [
        ("Refund", None),
        ("due", "2030-12-31"),
        ("why", None),
    ]
    assert site.api.questions().questions == [question]
    problems = refused(site, question, fields={"amuont": 1, "due": "soon"}).message.splitlines()
    assert [line.split('"')[1] for line in problems] == ["amuont", "Refund", "due"]

    written = response(site.api.answer(question.id, "send", fields={"amount": "114,50"}))
    answer = site.api.get_question(question.id).answer
    assert written["fields"] == answer.fields == {"amount": 114.5, "due": "2030-12-31", "why": None}
    assert (written["answered_by"], written["answered_at"]) == ("python", answer.answered_at.isoformat("T", "seconds"))


def test_an_answer_that_fails_the_gate_leaves_the_question_open(site):
    check = {"file_name": "response.json", "json_checks": [{"path": "$.response", "pattern": r"^\d+\.\d\d$"}]}
    question = asked(site, [ask("price", validation_schema={"files": [check]})])
    assert refused(site, question, "114,50").code == "invalid-answer"
    assert site.api.answer(question.id, "114.50").status == "completed"


def test_an_edit_that_fails_the_gate_leaves_the_question_open(site):
    check = {"file_name": "post.md", "json_checks": [{"path": "$.to", "must_exist": True}]}
    question = asked(site, plan(b'{"to": 1}', editable=["post.md"], validation_schema={"files": [check]}))
    assert "post.md" in refused(site, question, files={"post.md": '{"to": 1'}).message
    assert output(site.api.answer(question.id, "send", files={"post.md": '{"to": 2}'}), "send/got") == '{"to": 2}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_name_gives_the_edit_in_the_files_own_encoding_and_line_ends(site, encoding):
    names = "post.md", "draft/post.md", "ok/post.md"
    question = asked(site, plan("Dear Zoë\r\nno\r\n".encode(encoding), names, editable=["post.md"]))
    assert site.api.get_question(question.id).editable == {"post.md": "Dear Zoë\r\nno\r\n"}
    run = site.api.answer(question.id, "send", files={"post.md": "Dear Zoë\nyes\n"})
    approved = "Dear Zoë\r\nyes\r\n".encode(encoding)
    assert Path(run.folder, "execution/send/got").read_bytes() == b"|".join([approved] * 3)


def test_only_exact_text_that_the_step_lists_can_be_edited(site):
    site.api.call("set_secret", name="TOKEN", value="hunter2-hunter2")
    for draft, editable in [
        (b"text", []),
        (b"\xa324", ["post.md"]),
        (b"\0", ["post.md"]),
        (b"hunter2-hunter2", "post.md"),
    ]:
        question = asked(site, plan(draft, editable=editable))
        assert "cannot be edited" in refused(site, question, files={"post.md": "x"}).message
    question = asked(site, plan(editable=["post.md"]))
    assert refused(site, question, files={"post.md": "hunter2-hunter2"}).code == "secret-in-input"
    assert refused(site, question, files={"post.md": "x" * (2**20 + 1)}).code == "invalid-answer"


def test_a_redraft_starts_from_the_edit_and_its_own_text_is_shown_next(site):
    code = "Path('post.md').write_text((Path(sys.argv[1]).read_text() if sys.argv[1] else '') + '+')"
    steps = plan(editable=["post.md"])
    steps[0] = script("draft", code=code, context_output="post.md", context_dependencies="draft/post.md")
    first = asked(site, steps)
    [second] = site.api.answer(first.id, "redo", files={"post.md": "edit"}).questions
    assert output(site.api.answer(second.id, "send"), "send/got") == "edit+"
    closed = site.api.get_question(first.id)
    assert (closed.context, closed.answer.label, closed.answer.files) == ({"post.md": "+"}, "redo", {"post.md": "edit"})


def test_without_a_person_the_file_passes_unedited_and_fields_take_their_defaults(site):
    fields = [AMOUNT | {"default": 1.125}]
    flow = site.workflow(plan(names=["ok/post.md"], editable=["post.md"], fields=fields))
    run = site.api.run(flow, route_selections={"ok": "send"})
    assert (output(run, "send/got"), response(run)["fields"]) == ("first draft", {"amount": 1.125})

    flow = site.workflow(plan(fields=[AMOUNT], default_route_id="hold"))
    assert site.api.run(flow, human_inputs={"ok": "send"}).error.code == "no-answer"
    written = response(site.api.run(flow, unattended=True))
    assert (written["fields"], written["answered_by"], written["answered_at"]) == ({"amount": None}, None, None)


def test_a_question_says_what_it_is_about_and_what_became_of_it(site):
    inner = ask("q", fields=[AMOUNT | {"default": "{{.total}}"}], approvers=[])
    batch = {"type": "for_each", "id": "each", "items_sql": "select 'A7' id, 12.5 total", "key": "{{.id}}"}
    steps = [routing("mode", {"refunds": "each", "other": "end"}), batch | {"steps": [inner]}]
    flow = site.workflow(steps, files={"variables/variables.json": {"groups": [{"name": "emea"}]}})
    run = site.api.run(flow, route_selections={"mode": "refunds"})
    [listed] = site.api.questions().questions
    question = site.api.get_question(listed.id)
    assert vars(listed).items() <= vars(question).items()
    about = question.workflow, question.group_name, question.route_id, question.item_key, question.fields[0].default
    assert about == ("flow", "emea", "refunds", "A7", 12.5)
    site.api.cancel(run.run_id)
    assert site.api.get_question(listed.id).status == "withdrawn"


@pytest.mark.parametrize(
    ("fields", "remedy"),
    [
        ({"editable": ["other.md"]}, 'Add it to "context_dependencies"'),
        ({"fields": [AMOUNT, AMOUNT]}, "twice"),
        ({"fields": [AMOUNT | {"default": "lots"}]}, "like 1234.50"),
        ({"fields": [{"name": "a", "type": "choice"}]}, "List them"),
    ],
)
def test_a_form_that_cannot_work_is_refused_when_the_plan_is_read(site, fields, remedy):
    with pytest.raises(Refusal, match=remedy):
        site.api.run(site.workflow(plan(**fields)))


def test_a_case_replays_its_edits_and_fields_for_scripts_and_agents(site, model):
    steps = plan(names=["post.md", "ok/response.json"], editable=["post.md"], fields=[AMOUNT])
    steps[1]["context_dependencies"].append("db/terms.txt")
    steps.append(agent("check", context_dependencies=["post.md", "db/terms.txt"]))
    flow = site.workflow(steps, files={"db/terms.txt": "terms"})
    run = site.api.run(flow)
    [question] = run.questions
    copies = Path(run.folder, "questions", question.id)
    paths = copies / "edited/execution/draft/post.md", copies / "shown/workflow/db/terms.txt"
    model.says(*(call("read_file", path=str(path)) for path in paths))
    site.api.answer(question.id, "send", files={"post.md": "better"}, fields={"amount": "7,5"})
    assert model.requests[-1].results == ["better", "terms"]

    site.api.call("record_case", workflow=flow, run_id=run.run_id)
    [case] = site.api.call("test_workflow", workflow=flow).cases
    assert (case.status, case.reasons) == ("passed", [])


@pytest.mark.parametrize("route", [{"orphan_step_ref": "q"}, {"sub_agent_step": ask("r")}])
def test_a_question_named_as_a_sub_agent_is_refused_for_what_it_is(site, route):
    flow = site.workflow([script("lead", predefined_routes=[{"route_id": "r"} | route])], orphans=[ask("q")])
    with pytest.raises(Refusal, match=r"a human_input step.*Only a script or an agent can be a sub-agent"):
        site.api.run(flow)


@pytest.mark.parametrize(("names", "optional_for"), [(["response.json"], ["redo", "hold"]), (["post.md"], ["hold"])])
def test_a_route_that_does_not_use_the_fields_needs_none(site, names, optional_for):
    question = asked(site, plan(names=names, fields=[AMOUNT]))
    assert question.fields[0].optional_for == optional_for
    assert "needs a value" in refused(site, question, "send").message
    assert "not a number" in refused(site, question, "hold", fields={"amount": "lots"}).message
    assert response(site.api.answer(question.id, "3"))["fields"] == {"amount": None}
    assert site.api.run(site.flows / "flow", route_selections={"ok": "hold"}).status == "completed"


def test_an_answer_is_refused_while_a_database_check_fails_and_taken_once_it_passes(site):
    question = asked(site, plan(validation_schema={"db": [{"sql": "SELECT * FROM stock", "min_rows": 1}]}))
    assert "Database check" in refused(site, question).message
    with closing(sqlite3.connect(site.flows / "flow/db/db.sqlite")) as db:
        db.executescript("CREATE TABLE stock (name); INSERT INTO stock VALUES ('tea')")
    assert site.api.answer(question.id, "send").status == "completed"
