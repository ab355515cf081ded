import pytest

from support.plans import ask, branch, routing, six_routes, work, workflow_of
from turnout.workflow.checks import blocking, check


def found(workflow, secrets=()):
    return [(finding.code, finding.step_id) for finding in check(workflow, secrets=secrets)]


def message(workflow, code):
    [text] = [finding.message for finding in check(workflow, secrets=()) if finding.code == code]
    return text


def blocked(workflow, secrets=(), variables=(), **selections):
    findings = blocking(workflow, selections=selections, secrets=secrets, variables=variables)
    return [(finding.code, finding.step_id) for finding in findings]


def diamond(a=None, b=None, join=None):
    return [
        routing("mode", ["a", "b"]),
        work("a", "join", **a or {}),
        work("b", "join", **b or {}),
        work("join", **join or {}),
    ]


def calling(*children, **fields):
    routes = [{"route_id": child["id"], "sub_agent_step": child} for child in children]
    return work("lead", type="orchestrator", predefined_routes=routes, **fields)


@pytest.mark.parametrize(
    "steps",
    [
        [work("classify", context_output="route_selection.json"), *diamond()],
        [*diamond(), branch("later", ["c", "d"]), work("c", "end"), work("d")],
        [branch("extra", ["polish", "send"]), work("polish", "send"), work("send")],
        [work("set-up"), work("draft"), branch("ok", ["draft", "post"]), work("post")],
        [routing("mode", ["a", "b", "c"]), work("a", "z"), work("b", "mode"), work("c", "z"), work("z")],
        [routing("mode", ["a", "b"]), work("a", "end"), work("b")],
        six_routes(),
    ],
    ids=["classifier", "later fork", "small branch", "redraft", "route that chooses again", "no join", "six routes"],
)
def test_ordinary_plans_raise_nothing(steps):
    assert found(workflow_of(steps)) == []
    assert blocked(workflow_of(steps)) == []


def test_falling_into_a_sibling_is_explained_and_refuses_only_the_runs_that_would():
    workflow = workflow_of([branch("ok", {"hold": "log", "publish": "post"}), work("log"), work("post")])
    assert message(workflow, "fall-through") == (
        'planning/plan.json: step "log" has no next_step_id, so route "hold" of "ok" would run on into "post", which '
        'belongs to route "publish" (ok -> log -> post). Set its next_step_id to "end", to the step where the routes '
        'join, or to "post" if you mean that.'
    )
    assert blocked(workflow) == blocked(workflow, ok="hold") == [("fall-through", "log")]
    assert blocked(workflow, ok="publish") == []


def test_a_long_path_is_shortened():
    steps = [branch("s", ["w0", "b"]), *(work(f"w{n}") for n in range(500)), work("b")]
    assert "(... -> w493 -> w494 -> w495 -> w496 -> w497 -> w498 -> w499 -> b)" in message(
        workflow_of(steps), "fall-through"
    )


def test_a_loop_with_no_way_out_is_reported_once_on_the_step_that_closes_it():
    workflow = workflow_of([branch("s", ["a", "end"]), work("a"), work("b"), work("c"), work("d", "b")])
    assert found(workflow) == [("no-exit", "d")]
    assert "s -> a -> b -> c -> d -> b" in message(workflow, "no-exit")
    assert (blocked(workflow, s="a"), blocked(workflow, s="end")) == ([("no-exit", "d")], [])


def test_an_input_that_nothing_supplies_is_an_error_until_the_file_exists(tmp_path):
    workflow = workflow_of(diamond(a={"context_dependencies": "brief.md"}), folder=tmp_path)
    assert found(workflow) == blocked(workflow, mode="a") == [("missing-input", "a")]
    assert blocked(workflow, mode="b") == []
    (tmp_path / "brief.md").touch()
    assert found(workflow) == blocked(workflow, mode="a") == []


def test_an_input_from_a_sibling_route_names_the_step_that_writes_it():
    workflow = workflow_of(diamond(a={"context_output": "x"}, b={"context_dependencies": "x"}))
    assert 'after "a" (mode -> b)' in message(workflow, "missing-input")


def test_an_input_from_one_route_is_a_warning_that_shows_the_other():
    workflow = workflow_of(diamond(a={"context_output": "x"}, join={"context_dependencies": "x"}))
    assert "mode -> b -> join" in message(workflow, "input-on-some-paths")
    assert blocked(workflow, mode="b") == []


def test_a_file_named_with_its_step_needs_only_that_step_to_come_first():
    steps = [work("a", context_dependencies="b/late.txt"), work("b", context_dependencies="a/undeclared.txt")]
    assert found(workflow_of(steps)) == [("missing-input", "a")]


def test_an_answer_is_an_output():
    assert found(workflow_of([ask("q"), work("a", context_dependencies="response.json")])) == []


@pytest.mark.parametrize("name", ["{folder}/outside.txt", "../outside.txt", "db/../../outside.txt"])
def test_a_dependency_outside_the_folder_points_to_the_setting_that_grants_it(tmp_path, name):
    (tmp_path / "flow/db").mkdir(parents=True)
    (tmp_path / "outside.txt").touch()
    workflow = workflow_of([work("a", context_dependencies=name.format(folder=tmp_path))], folder=tmp_path / "flow")
    assert "additional_read_paths" in message(workflow, "missing-input")
    assert blocked(workflow) == [("missing-input", "a")]


def test_a_route_source_file_is_not_needed_by_a_person_or_a_run_that_has_chosen():
    def plan(**fields):
        return workflow_of([branch("s", ["a", "end"], route_source_file="pick.json", **fields), work("a")])

    assert blocked(plan()) == [("missing-input", "s")]
    assert blocked(plan(), s="a") == []
    assert found(plan(route_source="human")) == []


def test_sub_agents_are_judged_at_their_parent_and_their_outputs_are_never_certain():
    steps = [
        work("first", context_output="brief"),
        calling(
            work("dig", context_dependencies="brief", context_output="notes"),
            work("cite", context_dependencies=["notes", "summary"]),
        ),
        work("last", context_dependencies="dig/notes", context_output="summary"),
    ]
    some = "input-on-some-paths"
    assert found(workflow_of(steps)) == [("missing-input", "cite"), (some, "cite"), (some, "last")]
    assert "first -> lead -> cite" in check(workflow_of(steps), secrets=())[1].message
    assert blocked(workflow_of(steps)) == [("missing-input", "cite")]


def test_a_step_needs_a_script_if_it_is_declared_scripted_or_has_no_description():
    steps = [work("a"), work("b", description=None), work("c", description=None)]
    workflow = workflow_of(
        steps,
        configs={"a": {"declared_execution_mode": "scripted"}},
        evaluation=[{"id": "score"}],
        files={"learnings/c/main.py": b""},
    )
    assert found(workflow) == [("missing-script", name) for name in ("a", "b", "score")]


def test_a_broken_evaluation_step_refuses_only_the_runs_that_it_would_score():
    gate = {"routing_step_id": "mode", "route_ids": "a"}
    workflow = workflow_of(diamond(), evaluation=[{"id": "score", "applies_to_routes": [gate]}])
    assert (blocked(workflow, mode="a"), blocked(workflow, mode="b")) == ([("missing-script", "score")], [])


@pytest.mark.parametrize(
    "config",
    [
        {"selected_secrets": ["KEY"]},
        {"secret_files": ["KEY"]},
        {"selected_servers": ["git"]},
        {"selected_tools": ["git:log"]},
    ],
)
def test_a_secret_of_a_step_or_its_server_must_be_set(config):
    manifest = {"capabilities": {"mcp_servers": {"git": {"command": "git-server", "selected_secrets": ["KEY"]}}}}
    workflow = workflow_of(diamond(), configs={"a": config}, files={"workflow.json": manifest})
    assert "turnout secrets set KEY" in message(workflow, "missing-secret")
    assert blocked(workflow) == [("missing-secret", "a")]
    assert found(workflow, {"KEY"}) == blocked(workflow, {"KEY"}) == blocked(workflow, mode="b") == []


@pytest.mark.parametrize("config", [{"selected_servers": ["git"]}, {"selected_tools": ["git:log"]}])
def test_a_selected_server_must_be_declared(config):
    assert blocked(workflow_of([work("a")], configs={"a": config})) == [("unknown-server", "a")]


def test_repair_needs_an_idempotent_unlocked_script_with_a_gate():
    gated = [work("a", validation_schema={"files": [{"file_name": "x"}]})]
    safe = {"repair": True, "idempotent": True}
    assert found(workflow_of(gated, configs={"a": safe})) == []
    assert "validation_schema" in message(workflow_of([work("a")], configs={"a": safe}), "unsafe-repair")
    assert "idempotent" in message(workflow_of(gated, configs={"a": {"repair": True}}), "unsafe-repair")
    assert "lock_code" in message(workflow_of(gated, configs={"a": safe | {"lock_code": True}}), "unsafe-repair")


@pytest.mark.parametrize(
    ("step", "config"),
    [
        (work("a", description="{{CITY}}"), {}),
        (work("a", type="message_sequence", items=[{"message": "{{ CITY }}"}]), {}),
        (work("a", type="orchestrator", messages=[{"type": "foreach", "source_sql": "x", "message": "{{CITY}}"}]), {}),
        (ask("a", question="{{CITY}}?", variable_name="CITY"), {}),
        (branch("a", {"x": "end", "y": "end"}, branch_question="{{CITY}}?"), {}),
        (work("a"), {"additional_write_paths": "/data/{{CITY}}"}),
    ],
)
def test_a_variable_needs_a_value_wherever_it_is_filled_in(step, config):
    workflow = workflow_of([step], configs={"a": config})
    assert found(workflow) == blocked(workflow) == [("unknown-variable", "a")]
    assert blocked(workflow, variables={"CITY"}) == []


def test_declared_grouped_and_built_in_variables_are_known_and_other_braces_are_text():
    variables = {"variables": [{"name": "A"}], "groups": [{"name": "g", "values": {"B": 1}}]}
    step = work("a", description='{{A}} {{B}} {{RUN_DATE}} {{lower}} {"A": {"B": 1}}')
    assert found(workflow_of([step], files={"variables/variables.json": variables})) == []


def test_an_answered_variable_is_known_only_after_the_question():
    steps = [work("a", description="{{CITY}}"), ask("q", variable_name="CITY"), work("b", description="{{CITY}}")]
    steps.append(work("c", description="{{TARGET_RUN_PATH}}"))
    workflow = workflow_of(steps, evaluation=[{"id": "score", "description": "{{CITY}} {{TARGET_RUN_PATH}}"}])
    assert found(workflow) == [("unknown-variable", "a"), ("unknown-variable", "c")]


def test_steps_and_orphans_that_no_run_reaches_are_warnings_and_their_faults_refuse_nothing():
    workflow = workflow_of([work("a", "end"), work("b", description=None)], orphans=[work("spare")])
    assert found(workflow) == [("missing-script", "b"), ("unreachable", "b"), ("unreachable", "spare")]
    assert "(a -> end)" in check(workflow, secrets=())[1].message
    assert blocked(workflow) == []


def test_unknown_keys_are_placed_in_their_file():
    step = work("a", validation_schema={"files": [{"file_name": "x", "colour": "red"}]})
    manifest = {"$schema": "x", "capabilities": {"mcp_servers": {"git": {"command": "x", "owner": "me"}}}}
    workflow = workflow_of([step], files={"workflow.json": manifest})
    assert [finding.message.partition(", which")[0] for finding in check(workflow, secrets=())] == [
        'workflow.json: capabilities.mcp_servers.git has the key "owner"',
        'planning/plan.json: steps[0].validation_schema.files[0] (in "a") has the key "colour"',
    ]


def test_an_empty_plan_and_settings_for_no_step_are_warnings():
    workflow = workflow_of([], configs={"gone": {"selected_secrets": ["KEY"]}})
    assert found(workflow) == [("empty-plan", None), ("unused-config", "gone")]
    assert blocked(workflow) == []


def test_a_second_routing_step_and_a_route_to_the_end_are_warnings():
    workflow = workflow_of([*diamond(), routing("again", ["c", "end"]), work("c")])
    assert found(workflow) == [("second-routing", "again"), ("routing-to-end", "again")]


@pytest.mark.parametrize("third", ["join", "end"])
def test_a_step_that_only_some_routes_share_is_a_warning_for_routing_alone(third):
    rest = [work("a", "both"), work("b", "both"), work("c", third), work("both"), work("join")]
    workflow = workflow_of([routing("mode", ["a", "b", "c"]), *rest])
    assert found(workflow) == [("shared-interior", "both")]
    assert 'routes "a", "b" of "mode"' in message(workflow, "shared-interior")
    assert found(workflow_of([branch("mode", ["a", "b", "c"]), *rest])) == []


def test_routes_without_an_evaluation_are_named_and_a_stale_gate_is_an_error():
    def plan(step, *routes):
        gate = {"routing_step_id": step, "route_ids": routes}
        return workflow_of(diamond(), evaluation=[{"id": "score", "description": "Go.", "applies_to_routes": [gate]}])

    assert found(plan("mode", "a", "b")) == []
    assert 'scores: "b".' in message(plan("mode", "a"), "unevaluated-route")
    assert found(plan("mode", "a", "b", "c")) == [("unknown-target", "score")]
    assert found(plan("join", "a")) == [("unknown-target", "score"), ("unevaluated-route", "mode")]
