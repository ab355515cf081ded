"""Unsaved text is kept in every form, and whatever starts a run warns of it."""

from playwright.sync_api import expect

from support.canvas import Canvas
from support.plans import branch
from support.site import eventually, script, writes


def test_plan_settings_and_variables_are_kept_and_fork_and_resume_warn_of_unsaved_edits(console):
    files = {"variables/variables.json": {"variables": [{"name": "TOPIC"}]}}
    canvas = Canvas(console, [script("send", title="Send it"), script("note", code="sys.exit(1)")], files=files)
    page, dialog = canvas.page, canvas.dialog
    console.server.until(run_id := console.server.run(canvas.workflow), "failed")
    for button, label in ("Plan settings", "Input files"), ("Run", "TOPIC"):
        canvas.press(button)
        dialog.get_by_label(label).fill("typed")
        page.reload()
        canvas.press(button)
        expect(dialog.get_by_label(label)).to_have_value("typed")
        page.keyboard.press("Escape")
    canvas.press("Run")
    expect(dialog).to_contain_text("what you typed earlier for TOPIC")
    console.check_layouts()
    canvas.press("Clear the variables")
    expect(dialog.get_by_label("TOPIC")).to_have_value("")
    page.keyboard.press("Escape")
    canvas.open("send")
    canvas.field("Description").fill("Send it twice.")
    console.open(f"/workflows/{canvas.workflow}/settings").get_by_label("Objective and").fill("Be brief.")

    console.open(f"/runs/{run_id}")
    for button in "Fork", "Resume":
        canvas.press(button)
        expect(dialog).to_contain_text("You have unsaved edits to Send it, and to the plan's settings.")
        expect(dialog.get_by_role("link", name="Objective")).to_be_visible()
        page.keyboard.press("Escape")
    canvas.press("Fork")
    dialog.get_by_label("Start at").select_option("send")
    expect(dialog).to_contain_text("can run these finished steps again: Send it")
    console.check_layouts()


def test_an_answer_and_an_edited_file_are_kept_until_they_are_sent(console):
    review = branch("review", {"yes": "end", "no": "end"}, route_source="human", fields=[{"name": "Reference"}])
    steps = [
        script("draft", code=writes("mail.txt", "Hello"), context_output="mail.txt"),
        review | {"context_dependencies": ["mail.txt"], "editable": ["mail.txt"]},
    ]
    run_id = console.server.run(console.workflow(steps))
    [question] = console.server.until(run_id, "waiting")["questions"]
    page = console.open(f"/questions/{question['id']}")
    boxes, typed = page.get_by_role("textbox"), ["Dear Ada", "R-17", "Kinder now"]
    expect(boxes).to_have_count(len(typed))
    for box, text in zip(boxes.all(), typed, strict=True):
        box.fill(text)
    page.reload()
    expect(boxes).to_have_count(len(typed))
    for box, text in zip(boxes.all(), typed, strict=True):
        expect(box).to_have_value(text)
    page.get_by_role("button", name="Yes").click()
    expect(page.get_by_text("Before the edit")).to_be_visible()
    eventually(lambda: "draft:" not in page.evaluate("JSON.stringify(localStorage)"))


def test_a_run_is_given_its_input_file_and_its_typed_variables_are_then_forgotten(console):
    code = "(DB / 'seen').write_bytes(Path(sys.argv[1]).read_bytes() + os.environ['VAR_TOPIC'].encode())"
    files = {"variables/variables.json": {"variables": [{"name": "TOPIC"}]}}
    name = console.workflow([script("read", code=code, context_dependencies=["scan.bin"])], files=files)
    console.server.call("update_plan", workflow=name, inputs=["scan.bin"], reason="It needs a file.")
    page = console.open(f"/workflows/{name}/runs")
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_label("TOPIC").fill("tax")
    page.get_by_label("scan.bin").set_input_files({"name": "any.pdf", "mimeType": "image/png", "buffer": b"\xff\x00"})
    expect(page.get_by_text("It is sent with the run.")).to_be_visible()
    console.check_layouts()
    page.get_by_role("button", name="Start run").click()
    expect(page.get_by_role("link", name="Completed read")).to_be_visible()
    assert (console.site.flows / name / "db/seen").read_bytes() == b"\xff\x00tax"
    assert "draft:" not in page.evaluate("JSON.stringify(localStorage)")
