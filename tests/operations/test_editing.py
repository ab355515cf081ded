import pytest

from support.editing import Editor, batch
from support.plans import work
from support.site import save, script
from turnout.errors import Refusal
from turnout.workflow.definition import load
from turnout.workflow.edits.draft import Draft
from turnout.workflow.edits.drift import fingerprint
from turnout.workflow.edits.saving import Author

SECRET = "hunter2-hunter2"


@pytest.fixture
def editor(site):
    return Editor(site, site.workflow([script("a"), work("b"), work("c")]))


def test_an_entry_records_who_why_and_what(editor):
    result = editor.update_regular_step(existing_step_id="b", description="New.", reason="Clearer")
    [entry] = editor.get_changelog().entries
    assert (entry.change_id, entry.actor, entry.reason) == (result.change_id, "tester", "Clearer")
    assert [(d.path, d.before, d.after) for d in entry.diff] == [(["steps", "b", "description"], "Do b.", "New.")]
    assert editor.get_plan().revision == result.revision == entry.revision
    later = editor.update_workflow_config(label="L").change_id
    assert editor.get_changelog(limit=1).earlier == 1
    assert editor.get_changelog(before_change_id=later).entries == [entry]


def test_a_hand_edit_makes_an_earlier_revision_stale(editor):
    revision = editor.get_plan().revision
    save(editor.folder / "learnings/a/main.py", "pass\n")
    editor.refused("update_workflow_config", "stale-revision", label="L", expected_revision=revision)
    assert editor.update_workflow_config(label="L", expected_revision=editor.get_plan().revision).change_id


def test_config_is_merged_and_null_removes(editor):
    editor.update_workflow_config(capabilities={"mcp_servers": {"s": {"command": "x"}, "t": {"command": "y"}}})
    editor.update_workflow_config(capabilities={"mcp_servers": {"s": {"network": False}, "t": None}})
    assert editor.get_workflow().config == {"capabilities": {"mcp_servers": {"s": {"command": "x", "network": False}}}}
    editor.refused("update_workflow_config", "invalid-arguments", budget={"run_usd": -1})
    editor.refused("update_workflow_config", "invalid-arguments", budget={"run": 1})


def test_variables_and_evaluation_steps_are_revised_by_name(editor):
    editor.update_variables(variables=[{"name": "A", "value": "1", "description": "d"}, {"name": "B"}])
    editor.update_variables(variables=[{"name": "A", "value": "2"}], deleted_variables=["B"])
    assert editor.get_workflow().variables == {"variables": [{"name": "A", "value": "2", "description": "d"}]}
    editor.refused("update_variables", "invalid-arguments", deleted_groups=["g"])
    editor.update_evaluation_plan(steps=[{"id": "score"}])
    editor.write_step_script(step_id="score", code="pass\n")
    assert editor.get_workflow(step_id="score").code == {"main.py": "pass\n"}
    editor.refused("update_evaluation_plan", "duplicate-id", steps=[{"id": "b"}])
    editor.update_evaluation_plan(deleted_step_ids=["score"])
    assert editor.get_workflow().evaluation_plan == {"steps": []}


def test_the_soul_is_written_and_reverted(editor):
    editor.write_soul(text="Be brief.\n")
    editor.revert_change(change_id=editor.write_soul(text=None).change_id)
    assert editor.get_workflow().soul == "Be brief.\n"


def test_a_script_must_parse_and_stay_in_its_folder(editor, site):
    assert "line 2" in editor.refused("write_step_script", "invalid-script", step_id="a", code="x = 1\nif\n")
    for name in ("../b/main.py", ".hidden", "__pycache__/x.py"):
        editor.refused("write_step_script", "invalid-arguments", step_id="a", code="", file=name)
    (outside := site.root / "outside").mkdir()
    (editor.folder / "learnings/b").symlink_to(outside)
    editor.refused("write_step_script", "cannot-write", step_id="b", code="")


@pytest.mark.parametrize(
    "edit",
    [
        batch("add_regular_step", id="new", description="N.", insert_after_step_id="a"),
        batch("delete_plan_steps", deleted_step_ids=["a", "b"]),
        batch("update_regular_step", existing_step_id="b", description=None, title="T"),
        batch("update_step_config", step_id="c", network=False),
        batch("write_step_script", step_id="a", code="pass\n"),
        batch("write_step_script", step_id="b", code="pass\n"),
        batch("update_workflow_config", budget={"run_usd": 1}),
    ],
)
def test_a_change_is_reverted_after_later_unrelated_edits(site, editor, edit):
    twin = Editor(site, site.workflow([script("a"), work("b"), work("c")], "twin"))
    change_id = editor.apply_edits(edits=[edit]).change_id
    for each in (editor, twin):
        each.add_regular_step(id="z", description="Z.")
        each.update_step_config(step_id="c", idempotent=True)
        each.update_workflow_config(budget={"day_usd": 2})
    assert editor.revert_change(change_id=change_id).revision == twin.get_plan().revision


def test_a_revert_that_would_undo_later_work_is_refused(editor):
    added = editor.add_regular_step(id="n", description="One.").change_id
    written = editor.write_step_script(step_id="a", code="1").change_id
    editor.update_regular_step(existing_step_id="n", title="Later")
    editor.write_step_script(step_id="a", code="2")
    for change_id in (added, written):
        editor.refused("revert_change", "revert-conflict", change_id=change_id)
    editor.refused("revert_change", "unknown-change", change_id="../plan")


def test_a_secret_is_neither_stored_nor_shown(site, editor):
    editor.ctx.home.secrets.set("TOKEN", SECRET)
    editor.refused("write_step_script", "secret-in-edit", step_id="a", code=f"key = '{SECRET}'")
    editor.refused("update_variables", "secret-in-edit", variables=[{"name": "A", "value": SECRET}])
    editor.refused("update_workflow_config", "secret-in-edit", label="L", reason=f"Use {SECRET}")
    save(editor.folder / "learnings/a/main.py", f"key = '{SECRET}'")
    assert SECRET not in repr(editor.get_workflow(step_id="a"))
    change_id = editor.write_step_script(step_id="a", code="pass").change_id
    assert not any(SECRET.encode() in data for data in editor.contents().values())
    editor.refused("revert_change", "not-revertible", change_id=change_id)


def test_a_hand_written_secret_is_never_overwritten_by_its_masked_form(editor):
    editor.ctx.home.secrets.set("TOKEN", SECRET)
    save(editor.folder / "learnings/a/main.py", f"key = '{SECRET}'")
    save(editor.folder / "workflow.json", {"notifications": {"urls": [f"json://{SECRET}@localhost"]}})
    shown = editor.get_workflow(step_id="a")
    urls = [*shown.config["notifications"]["urls"], "json://localhost/other"]
    editor.refused("write_step_script", "secret-in-edit", step_id="a", code=shown.code["main.py"] + "  # edited")
    editor.refused("update_workflow_config", "secret-in-edit", notifications={"urls": urls})
    editor.update_workflow_config(label="Logs show [secret:TOKEN]", notifications={"retries": 1})
    editor.update_workflow_config(label="Logs still show [secret:TOKEN]")
    assert SECRET in (editor.folder / "workflow.json").read_text()
    editor.update_workflow_config(notifications={"urls": ["secret:TOKEN"]})


def test_a_change_is_drafted_in_memory_and_saved_later_unless_the_workflow_moved_on(editor):
    def drafted(code):
        draft = Draft(editor.folder, load(editor.folder).snapshot)
        draft.write("learnings/a/main.py", code)
        return draft.change()

    before, first, second = editor.contents(), drafted("1"), drafted("2")
    assert editor.contents() == before
    author = Author("repair", editor.ctx.home.secrets.mask())
    assert author.save(first, "Mended").actor == "repair"
    assert load(editor.folder).snapshot == first.after
    with pytest.raises(Refusal, match="has changed since"):
        author.save(second, "Mended")


def test_a_fingerprint_follows_one_steps_definition_config_and_code(editor):
    seen = [fingerprint(load(editor.folder), "a")]
    save(editor.folder / "planning/plan.json", {"steps": [{"id": "a", "title": "", "type": "regular"}, work("x")]})
    assert fingerprint(load(editor.folder), "a") == seen[0]
    for name, content in {
        "planning/plan.json": {"steps": [work("a")]},
        "planning/step_config.json": {"steps": [{"id": "a", "agent_configs": {"network": False}}]},
        "learnings/a/helper.py": "",
    }.items():
        save(editor.folder / name, content)
        seen.append(fingerprint(load(editor.folder), "a"))
    assert len(set(seen)) == 4


def test_a_workflow_is_created_inside_the_root_and_never_over_anything(site):
    editor = Editor(site, site.flows / "new", root=site.flows)
    assert editor.create_workflow(workflow="new", template="starter").revision == editor.get_plan().revision
    editor.refused("create_workflow", "already-exists")
    editor.refused("create_workflow", "outside-root", workflow="../other")
    editor.refused("create_workflow", "inside-workflow", workflow="new/db/inner")
    editor.refused("create_workflow", "unknown-template", workflow="other", template="none")
    editor.create_workflow(workflow="deep/empty")
    assert editor.get_plan(workflow="empty").plan == {"steps": []}


def test_listing_finds_unseen_and_broken_workflows_and_none_that_a_step_wrote(site):
    site.workflow([work("a")], "team/good", manifest={"label": "Good"})
    site.workflow([work("a")], "team/good/db/planted")
    site.workflow([work("a", "nowhere")], "broken")
    broken, good = Editor(site, None, root=site.flows).list_workflows().workflows
    assert (broken.error["code"], good.id, good.label, good.error) == ("unknown-target", "good", "Good", None)


def test_no_workflow_is_created_around_another(site):
    site.api.check(site.workflow([script("a")]))
    assert "holds the workflow" in Editor(site, site.flows).refused("create_workflow", "inside-workflow")
