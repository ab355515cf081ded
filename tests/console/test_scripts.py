"""Editing a script's files, and trying a step, in the browser."""

from playwright.sync_api import expect

from support.canvas import Canvas
from support.model import call
from support.site import agent, save, script, writes


def append(editor, text):
    editor.press("ControlOrMeta+End")
    editor.page.keyboard.insert_text(text)


def test_a_scripts_files_are_listed_added_edited_saved_together_and_removed(console):
    files = {"learnings/total/old/notes.txt": "Out of date."}
    canvas = Canvas(console, [script("total", code="import rates\n")], files=files)
    page, dialog, folder = canvas.page, canvas.dialog, canvas.folder / "learnings/total"
    editor, names = page.get_by_role("textbox", name="Script"), page.get_by_role("navigation", name="Files of the")
    canvas.open("total")
    canvas.press("Edit and try the script")
    expect(names.get_by_role("button")).to_have_text(["main.py", "old/notes.txt"])
    console.press(page.get_by_role("button", name="Add a file"))
    for wrong, problem in ("old/notes.txt", "Name is already in use"), ("../up.py", "Use a relative path"):
        dialog.get_by_label("Name").fill(wrong)
        page.keyboard.press("Enter")
        expect(dialog.get_by_role("alert")).to_contain_text(problem)
    dialog.get_by_label("Name").fill("rates.py")
    canvas.submit("Add it")
    expect(page.get_by_text(str(folder / "rates.py"))).to_be_visible()
    append(editor, "VAT = 19")
    canvas.press("main.py")
    expect(editor).to_contain_text("import rates")
    append(editor, "print('vat', rates.VAT)")
    page.reload()
    expect(names.get_by_text("Unsaved")).to_have_count(2)
    console.check_layouts()
    editor.press("ControlOrMeta+s")
    expect(names.get_by_text("Unsaved")).to_have_count(0)
    canvas.press("Try this step")
    expect(page.get_by_role("region", name="Trial")).to_contain_text("vat 19")

    canvas.press("old/notes.txt")
    console.confirm("Remove", "Remove it")
    expect(names.get_by_role("button")).to_have_text(["main.py", "rates.py"])
    assert not (folder / "old/notes.txt").exists()

    console.server.call("set_secret", name="RATES_KEY", value="written-by-hand")
    save(folder / "rates.py", "KEY = 'written-by-hand'")
    page.reload()
    canvas.press("rates.py")
    expect(editor).to_have_text("KEY = '[secret:RATES_KEY]'")
    append(editor, "; VAT = 7")
    canvas.press("Save")
    expect(page.get_by_role("alert")).to_contain_text("rates.py has the value of the secret RATES_KEY")
    assert (folder / "rates.py").read_text() == "KEY = 'written-by-hand'"
    console.server.call("delete_secret", name="RATES_KEY")


def test_an_agent_is_tried_on_an_earlier_runs_inputs_with_its_saved_prompt(console):
    fetch = script("fetch", code=writes("in.json", ["an order"]), context_output="in.json")
    canvas = Canvas(console, [fetch, agent("write", context_dependencies=["in.json"])])
    console.server.until(console.server.run(canvas.workflow), "completed")
    console.model.says(call("write_file", path="reply.md", content="Dear customer"), "I wrote the reply.")
    page, trial = canvas.page, canvas.page.get_by_role("region", name="Trial")
    canvas.open("write")
    canvas.press("Edit and try this step")
    page.get_by_label("Description").fill("Reply kindly.")
    expect(trial.get_by_role("button", name="Try this step")).to_be_disabled()
    canvas.press("Save")
    console.press(trial.get_by_role("button", name="Try this step"))
    expect(trial).to_contain_text("I wrote the reply.")
    expect(trial).to_contain_text("Dear customer")
    assert "Reply kindly." in console.model.requests[-1].prompts[0]
    console.check_layouts()


def test_a_sub_agent_that_steps_can_share_is_added_to_an_orchestrator(console):
    canvas = Canvas(console, [agent("lead", type="orchestrator")])
    canvas.open("lead")
    canvas.press("Add a sub-agent that steps can share")
    expect(canvas.dialog.get_by_role("radio")).to_have_count(3)
    canvas.add("Agent", "Check facts", Description="Check them.")
    expect(canvas.inspector).to_contain_text("Called by")
    console.check_layouts()
    plan = console.server.call("get_plan", workflow=canvas.workflow)["plan"]
    assert [step["shared_with"] for step in plan["orphan_steps"]] == [{"orchestrator_ids": ["lead"]}]
    assert [route["orphan_step_ref"] for route in plan["steps"][0]["predefined_routes"]] == ["check-facts"]
