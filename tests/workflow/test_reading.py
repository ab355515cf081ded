import json

import pytest

from support.plans import ask, branch, work, workflow_of
from turnout.errors import Refusal
from turnout.workflow.definition import load

PLAN = "planning/plan.json"


def loaded(folder, data):
    (folder / "planning").mkdir()
    (folder / PLAN).write_bytes(data)
    return load(folder)


def refusal(steps, **parts):
    with pytest.raises(Refusal) as raised:
        workflow_of(steps, **parts)
    return f"{raised.value.code} {raised.value.message}"


def calls(name, ref):
    return work(name, predefined_routes=[{"route_id": "r", "orphan_step_ref": ref}])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_plan_alone_loads_however_an_editor_saved_it(tmp_path, encoding, newline):
    text = json.dumps({"steps": [work("a", title="Café ☕")]}, indent=2, ensure_ascii=False).replace("\n", newline)
    workflow = loaded(tmp_path, text.encode(encoding))
    assert (workflow.id, workflow.steps["a"].title) == (tmp_path.name, "Café ☕")


def test_a_folder_without_a_plan_says_how_to_start_one(tmp_path):
    with pytest.raises(Refusal, match="turnout new"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b'{"steps": [\n],\n}', "trailing comma at line 3.*Remove the comma"),
        (b'{"steps": [],\n"steps": []}', 'duplicate key "steps" at line 2'),
        (b'{"steps": ' + b"[" * 200_000 + b"]" * 200_000 + b"}", "line 1.*no deeper than 200"),
        (b'{\n"steps": ["caf\xe9"]}', "line 2 is not UTF-8"),
        (b'{"steps": NaN}', "line 1.*no NaN"),
        (b'// The plan\n{"steps": []}', "line 1.*no comments"),
        ('{\r\n"é": 1, /* later */ "steps": []}'.encode("utf-16"), "line 2.*no comments"),
        (b'{"steps": []  # none yet\n}', "no comments"),
        (b'```json\n{"steps": []}\n```', "Remove the ``` lines"),
        (b'{"steps": None}', "null, in lower case"),
        ('{"steps": [\u201ca\u201d]}'.encode(), "straight double quotes"),
        ('{\xa0"steps": []}'.encode(), "no-break space"),
        (b"", "empty"),
        (b"[]", "the top level is .*Write an object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_json_gets_one_message_with_the_file_and_the_place(tmp_path, data, words):
    with pytest.raises(Refusal, match=f"^{PLAN}: .*{words}") as raised:
        loaded(tmp_path, data)
    assert raised.value.code == "invalid-file"


def test_a_bare_number_that_is_taken_as_text_keeps_its_spelling():
    variables = b'{"variables": [{"name": "PYTHON", "value": 3.10}, {"name": "PRICE", "value": 20.00}]}'
    workflow = workflow_of([work("a")], files={"variables/variables.json": variables})
    assert workflow.variables.values(None) == {"PYTHON": "3.10", "PRICE": "20.00"}


def test_blanks_mean_absent():
    step = workflow_of([work("a", "", title=None, context_output="", context_dependencies=None)]).steps["a"]
    assert (step.next_step_id, step.title, step.outputs, step.context_dependencies) == (None, None, [], [])


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (work("a", title=3), 'steps[0].title (in "a") is 3. Write text in quotes.'),
        ({"id": "a"}, 'has no "type"'),
        (work("a", type="regualr"), 'Did you mean "regular"?'),
        (work("a", type="message_sequence", description=""), 'has no "description"'),
        (work("a", items=[]), 'Make the step a "message_sequence"'),
        (branch("s", ["end"]), "Give it at least 2"),
        (branch("s", {"x": "end", "X": "end"}), '"X" twice'),
        (branch("s", {"x": "end", "y": "end"}, description="Decide."), "calls no model"),
        (work("a", context_output="../x"), "Use a relative path"),
        (work("a", validation_schema={"files": [{"file_name": "x", "json_checks": [{"path": "$["}]}]}), "JSONPath"),
        (work("a", validation_schema={"db": [{"sql": "x", "checks": [{"path": "$", "pattern": "("}]}]}), "expression"),
    ],
)
def test_a_wrong_value_is_placed_and_explained(step, words):
    assert refusal([step]).startswith(f"invalid-file {PLAN}: steps[0]")
    assert words in refusal([step])


@pytest.mark.parametrize("key", ["next_step", "Next_Step_Id", "nextStepId"])
def test_a_near_miss_suggests_the_real_key(key):
    assert 'Did you mean "next_step_id"?' in refusal([{"type": "regular", "id": "a", key: "end"}])


def test_any_other_unknown_key_is_kept():
    assert workflow_of([work("a", owner="me")]).steps["a"].model_extra == {"owner": "me"}


@pytest.mark.parametrize("name", ["end", "END", "..", ".hidden", "a/b", "a\\b", "a b", "a\n", "_global", "x" * 201])
def test_an_id_must_be_a_safe_folder_name(name):
    assert refusal([work(name)]).startswith(f"invalid-file {PLAN}: steps[0].id")


@pytest.mark.parametrize(
    ("steps", "parts"),
    [
        ([work("a"), work("A")], {}),
        ([work("a")], {"orphans": [work("A")]}),
        ([work("a")], {"evaluation": [{"id": "A"}]}),
        ([work("a", predefined_routes=[{"route_id": "A", "sub_agent_step": {"type": "regular"}}])], {}),
    ],
)
def test_ids_are_unique_everywhere_ignoring_case(steps, parts):
    assert refusal(steps, **parts).startswith("duplicate-id")


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (work("a", "finnish"), 'Did you mean "finish"?'),
        (work("a", "spare"), "predefined_routes"),
        (branch("s", ["finish", "gone"]), '"gone"'),
        (branch("s", ["finish", "end"], default_route_id="x"), "default_route_id"),
        (ask("q", response_type="yesno", if_no_next_step_id="gone"), '"gone"'),
        (calls("a", "gone"), '"gone"'),
        (calls("a", "spare"), "shared_with.orchestrator_ids"),
    ],
)
def test_a_reference_must_name_something(step, words):
    text = refusal([step, work("finish")], orphans=[work("spare")])
    assert text.startswith("unknown-target")
    assert words in text


def test_an_orphan_cannot_call_itself():
    orphan = calls("again", "again") | {"shared_with": {"orchestrator_ids": ["again"]}}
    assert "only one level deep" in refusal([], orphans=[orphan])


def test_only_a_regular_step_can_be_scripted():
    steps = [work("a", type="todo_task")]
    assert workflow_of(steps).steps["a"].type == "orchestrator"
    assert "cannot be scripted" in refusal(steps, configs={"a": {"declared_execution_mode": "scripted"}})


def test_a_newer_manifest_is_refused_before_anything_that_it_would_explain():
    assert "Upgrade Turnout" in refusal([work("a", type="future")], files={"workflow.json": {"schema_version": 99}})
