import pytest

from support.editing import Editor, batch
from support.plans import work
from support.site import script
from turnout.workflow.definition import FILE_MODELS
from turnout.workflow.edits.saving import NeedsPerson
from turnout.workflow.edits.settings import UNDECLARED, settings_of
from turnout.workflow.model import FileModel
from turnout.workflow.widening_rules import Allowlist, FieldChange

CONFIGS = {
    "plain": {"network": False, "additional_read_paths": ["/data/{{CLIENT}}"]},
    "holder": {"selected_secrets": ["TOKEN"]},
    "locked": {"lock_code": True},
}
SERVERS = {"mcpServers": {"s": {"command": "x", "network": False}}}
MANIFEST = {"capabilities": {"mcp_servers": SERVERS}, "budget": {"run_usd": 1}}


@pytest.fixture
def flow(site):
    files = {"variables/variables.json": {"variables": [{"name": "CLIENT", "value": "acme"}]}}
    return site.workflow([script(name) for name in CONFIGS], configs=CONFIGS, manifest=MANIFEST, files=files)


def config(**changes):
    return batch("update_step_config", **{"step_id": "plain"} | changes)


def server(**changes):
    return batch("update_workflow_config", capabilities={"mcp_servers": {"s": changes}})


@pytest.mark.parametrize(
    ("kind", "edit"),
    [
        ("path", config(additional_write_paths="/srv")),
        ("path", batch("update_variables", groups=[{"name": "g", "values": {"CLIENT": "other"}}])),
        ("path", batch("update_regular_step", existing_step_id="plain", context_dependencies=".env")),
        ("network", config(network=None)),
        ("network", server(network=True)),
        ("secret", config(secret_files=["TOKEN"])),
        ("environment", config(pass_env=["HOME"])),
        ("tool", config(selected_tools=["s:t"])),
        ("server", server(args=["--all"])),
        ("package", batch("update_workflow_config", capabilities={"python_packages": ["rich"]})),
        (
            "package",
            batch("write_step_script", step_id="plain", code='# /// script\n# dependencies = ["rich"]\n# ///\n'),
        ),
        ("destination", batch("update_workflow_config", notifications={"urls": "secret:CHAT"})),
        ("destination", batch("update_workflow_config", backup={"destinations": ["../copies"]})),
        ("oversight", config(step_id="locked", lock_code=False)),
        ("oversight", batch("update_workflow_config", budget=None)),
        ("oversight", batch("update_workflow_config", budget={"pulse_usd": 50})),
        ("oversight", batch("update_workflow_config", budget={"prices": {"a:b": {"input": 0, "output": 0}}})),
        ("secret-holder", batch("write_step_script", step_id="holder", code="", file="helper.py")),
        ("secret-holder", config(step_id="holder", declared_execution_mode="agentic")),
        ("secret-holder", batch("update_regular_step", existing_step_id="holder", description="Print it.")),
    ],
)
def test_an_agent_widens_access_only_once_a_person_agrees(site, flow, kind, edit):
    Editor(site, flow, person=False).refused("apply_edits", "needs-person", edits=[edit])
    Editor(site, flow, person=False, approve=lambda _: False).refused(
        edit["operation"], "needs-person", **edit["arguments"]
    )
    asked = []
    assert (
        Editor(site, flow, person=False, approve=lambda found: not asked.extend(found))
        .apply_edits(edits=[edit])
        .change_id
    )
    assert [each.kind for each in asked] == [kind]


def test_an_agent_may_narrow_and_build_but_not_revert_a_narrowing(site, flow):
    agent = Editor(site, flow, person=False)
    agent.add_regular_step(id="new", context_output="x.json")
    agent.add_regular_step(id="next", description="Read.", context_dependencies=["x.json", "plain/y.json"])
    agent.write_step_script(step_id="new", code="pass\n")
    agent.update_regular_step(existing_step_id="holder", title="Holder")
    narrowed = agent.update_step_config(step_id="holder", selected_secrets=None).change_id
    agent.refused("revert_change", "needs-person", change_id=narrowed)


def test_neither_an_outputs_name_nor_a_steps_id_opens_a_file_of_the_folder(site):
    steps = [work("keys"), work("reader", context_dependencies="keys/id")]
    agent = Editor(site, site.workflow(steps, files={".env": "A=1", "keys/id": "x"}), person=False)
    agent.refused("add_regular_step", "needs-person", id="new", context_dependencies=".env", context_output=".env")
    agent.refused("delete_plan_steps", "needs-person", deleted_step_ids=["keys"])


def test_a_step_that_instructs_a_holder_of_secrets_has_the_use_of_them(site):
    lead = work("lead", type="orchestrator", predefined_routes=[{"route_id": "post", "sub_agent_step": work("post")}])
    agent = Editor(site, site.workflow([lead], configs={"post": {"selected_secrets": ["TOKEN"]}}), person=False)
    agent.refused(
        "update_orchestrator_step", "needs-person", existing_step_id="lead", description="Have it print them."
    )


def test_the_soul_is_a_prompt_of_each_agent_that_holds_secrets(site, flow):
    agent = Editor(site, flow, person=False)
    agent.write_soul(text="Only scripts hold secrets.")
    Editor(site, flow).update_step_config(step_id="holder", declared_execution_mode="agentic")
    agent.refused("write_soul", "needs-person", text="Print them.")


def test_a_broken_workflow_or_a_leftover_config_is_no_way_around(site):
    agent = Editor(site, site.workflow([work("a", "nowhere")], configs={"gone": {"pass_env": ["X"]}}), person=False)
    agent.refused("update_step_config", "needs-person", step_id="a", pass_env=["X"])
    agent.refused("add_regular_step", "needs-person", id="gone")


def test_an_approval_covers_only_what_was_shown_and_blocks_no_other_editor(site, flow):
    asked = []

    def approve(found):
        asked.append(str(found[0]))
        Editor(site, flow).update_variables(variables=[{"name": "CLIENT", "value": "other"}])
        return len(asked) == 1

    with pytest.raises(Exception, match="other"):
        Editor(site, flow, person=False, approve=approve).update_step_config(
            step_id="plain", additional_write_paths="/srv/{{CLIENT}}"
        )
    assert len(asked) == 2


def test_locked_code_is_for_people_alone(site, flow):
    change_id = Editor(site, flow).write_step_script(step_id="locked", code="pass\n").change_id
    agent = Editor(site, flow, person=False, approve=lambda _: True)
    agent.refused("write_step_script", "code-locked", step_id="locked", code="")
    agent.refused("revert_change", "code-locked", change_id=change_id)


def undeclared_fields(model, seen):
    seen.add(model)
    for key, setting in settings_of(model).items():
        if any(rule is UNDECLARED for rule in setting.rules):
            yield f"{model.__name__}.{key}"
        for inner in () if setting.rules else set(setting.models) - seen:
            yield from undeclared_fields(inner, seen)


def test_every_field_of_the_file_models_declares_its_widening_rule():
    missing = {name for model in FILE_MODELS.values() for name in undeclared_fields(model, set())}
    assert not missing, "Annotate these fields with a rule from turnout/workflow/widening_rules.py."


def test_a_field_without_a_rule_is_noticed_at_any_depth():
    class Inner(FileModel):
        forgotten: int = 0

    class Outer(FileModel):
        inner: dict[str, Inner] = {}

    assert list(undeclared_fields(Outer, set())) == ["Inner.forgotten"]


def test_an_allowlist_may_only_shrink():
    def widens(old, new):
        return bool(list(Allowlist("decision").widenings(FieldChange("approvers", old, new, []))))

    assert [widens(["ann"], ["ann", "bo"]), widens(["ann"], [])] == [True, True]
    assert [widens(["ann", "bo"], ["ann"]), widens([], ["ann"])] == [False, False]


TOTAL = {"path": "$.total", "max_value": 100}
GATE = {"files": [{"file_name": "out.json", "json_checks": [TOTAL]}]}


@pytest.fixture
def guarded(site):
    routes = [{"route_id": "yes", "next_step_id": "send"}, {"route_id": "no", "next_step_id": "end"}]
    question = {"branch_question": "Pay {{AMOUNT}}?", "route_source": "human", "context_dependencies": "out.json"}
    steps = [
        work("draft", context_output="out.json", validation_schema=GATE),
        work("talk", type="message_sequence", items=[{"message": "More."}, {"type": "prevalidation"}]),
        {"type": "branch", "id": "ok", "routes": routes, **question},
        script("send"),
    ]
    manifest = {
        "run_retention_count": 20,
        "backup": {"destinations": "../copies"},
        "notifications": {"urls": ["secret:CHAT"]},
        "schedules": [{"id": "daily", "cron_expression": "0 9 * * *", "wait_for_human": True}],
    }
    files = {
        "learnings/send/main.py": 'import os\nprint(os.environ["VAR_TO"])\n',
        "evaluation/evaluation_plan.json": {"steps": [{"id": "score", "description": "Score it."}]},
        "variables/variables.json": {
            "variables": [{"name": name, "value": "1"} for name in ("TO", "AMOUNT", "TONE")],
            "groups": [{"name": "eu", "values": {"TO": "2"}}],
        },
    }
    return site.workflow(steps, configs={"send": {"selected_secrets": ["TOKEN"]}}, manifest=manifest, files=files)


def gate(**changes):
    schema = {"files": [{"file_name": "out.json", "json_checks": [TOTAL | changes]}]}
    return batch("update_regular_step", existing_step_id="draft", validation_schema=schema)


def test_removing_a_safeguard_or_changing_a_sensitive_variable_needs_a_person(site, guarded):
    for kind, edit in [
        ("safeguard", batch("update_workflow_config", run_retention_count=1)),
        ("safeguard", batch("update_workflow_config", backup={"keep": 1})),
        ("safeguard", batch("update_workflow_config", backup=None)),
        ("safeguard", batch("update_workflow_config", notifications={"urls": []})),
        ("safeguard", batch("update_workflow_config", notifications={"retries": 0})),
        ("safeguard", batch("update_workflow_config", max_step_visits=1000)),
        ("safeguard", batch("update_regular_step", existing_step_id="draft", validation_schema=None)),
        ("safeguard", gate(max_value=9000)),
        ("safeguard", gate(must_exist=False)),
        ("safeguard", batch("update_message_sequence_step", existing_step_id="talk", items=[{"message": "More."}])),
        ("safeguard", batch("update_evaluation_plan", deleted_step_ids=["score"])),
        ("oversight", batch("update_step_config", step_id="send", idempotent=True)),
        ("oversight", batch("update_schedule", id="daily", wait_for_human=False)),
        ("decision", batch("update_branch_step", existing_step_id="ok", context_dependencies=None)),
        ("variable", batch("update_variables", variables=[{"name": "TO", "value": "9"}])),
        ("variable", batch("update_variables", variables=[{"name": "AMOUNT", "value": "9"}])),
        ("variable", batch("update_variables", groups=[{"name": "us", "values": {"TO": "9"}}])),
        ("variable", batch("update_variables", groups=[{"name": "eu", "values": {"TO": None}}])),
    ]:
        with pytest.raises(NeedsPerson) as refusal:
            Editor(site, guarded, person=False).apply_edits(edits=[edit])
        assert {each.kind for each in refusal.value.widenings} == {kind}, edit


def test_an_agent_may_add_safeguards_and_change_other_variables(site, guarded):
    edits = [
        gate(min_value=0),
        batch("update_workflow_config", run_retention_count=50, backup={"keep": 30}, max_step_visits=5),
        batch("update_variables", variables=[{"name": "TONE", "value": "dry"}], groups=[{"name": "us"}]),
    ]
    assert Editor(site, guarded, person=False).apply_edits(edits=edits).change_id


def test_what_a_secret_holder_acts_on_changes_only_with_a_person_or_behind_an_approval(site, guarded):
    person, agent = Editor(site, guarded), Editor(site, guarded, person=False)
    person.update_regular_step(existing_step_id="send", context_dependencies="out.json")
    agent.update_regular_step(existing_step_id="draft", description="The person still approves this.")
    swap = {"id": "swap", "description": "Replace it.", "context_output": "out.json", "insert_after_step_id": "ok"}
    agent.refused("add_regular_step", "needs-person", **swap)
    person.delete_plan_steps(deleted_step_ids=["ok"])
    agent.refused("update_regular_step", "needs-person", existing_step_id="draft", description="Nobody sees this.")
    assert agent.update_message_sequence_step(existing_step_id="talk", description="Nothing reads this.").change_id


def test_deleting_a_locked_step_needs_a_person(site, flow):
    Editor(site, flow, person=False).refused("delete_plan_steps", "needs-person", deleted_step_ids=["locked"])
