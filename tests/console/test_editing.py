"""Building, changing and mending a workflow in the browser alone."""

from playwright.sync_api import expect

from support.canvas import Canvas, KeyboardCanvas, describe_step
from support.console import DESKTOP, PHONE
from support.plans import branch, routing, work
from support.site import agent, script, trail, writes


def replace_code(editor, code):
    editor.press("ControlOrMeta+a")
    editor.press("Backspace")
    editor.page.keyboard.insert_text(code)


def test_every_kind_of_step_is_added_from_an_empty_plan_by_keyboard(console):
    canvas = KeyboardCanvas(console, [])
    page, dialog, after = canvas.page, canvas.dialog, "Add a step after this one"
    canvas.press("Add a step")
    canvas.add("Script", "Fetch orders (50% off!)")
    expect(canvas.inspector).to_contain_text("fetch-orders-50-off")
    canvas.press(after)
    describe_step(console, canvas.new_step, "Approval", Title="Review")
    page.keyboard.press("Escape")
    canvas.press(after)
    expect(dialog.get_by_label("Title")).to_have_value("Review")
    console.check_layouts()
    canvas.add("Approval", "Review", Question="Send them?")
    canvas.press("Add a step after “Approve” at Review")
    describe_step(console, canvas.new_step, "For each", Title="Each order")
    inner = dialog.get_by_role("group", name="The first step inside it")
    describe_step(console, inner, "Agent", Title="Write", Description="Write to the customer.")
    canvas.press("Add")
    expect(dialog.get_by_role("alert")).to_contain_text("This step needs exactly one of “Items from a file”, “Items")
    expect(dialog.get_by_label("Items from a file")).to_have_attribute("aria-invalid", "true")
    canvas.add("For each", "Each order", **{"Items from a file": "orders.json"})
    canvas.press(after)
    describe_step(console, canvas.new_step, "Parallel", Title="Both")
    describe_step(console, inner, "Wait", Title="End")
    console.type(inner.get_by_label("Minutes"), "5")
    canvas.submit("Add")
    canvas.press("Add a branch")
    canvas.add("Workflow", "Bill", Workflow="billing")
    canvas.press("Add a step before this one")
    canvas.add("Question", "Amount", Question="How much?")
    canvas.open("write")
    canvas.press(after)
    canvas.add("Orchestrator", "Write", Description="Check it.")
    canvas.open("fetch-orders-50-off")
    canvas.press(after)
    canvas.add("Branch", "Any", Question="Are there orders?")
    canvas.open("fetch-orders-50-off")
    canvas.press("Add a step before this one")
    canvas.add("Route", "Mode", Question="Which job?")
    assert canvas.flow() == {
        "mode/first": "fetch-orders-50-off",
        "mode/second": "second",
        "second": "fetch-orders-50-off",
        "fetch-orders-50-off": "any",
        "any/yes": "review",
        "any/no": "end",
        "review/approve": "each-order",
        "review/reject": "end",
        "each-order": "both",
        "write": "write-2",
        "write-2": "end",
        "both": "end",
        "end-2": "end",
        "amount": "bill",
        "bill": "end",
    }
    assert [[step["id"] for step in each["steps"]] for each in canvas.saved("both")["branches"]] == [
        ["end-2"],
        ["amount", "bill"],
    ]
    console.check_layouts()


def test_lines_are_extended_and_reconnected_and_each_change_is_undone_by_keyboard(console):
    ask = {"type": "human_input", "id": "ask", "question": "Go?", "response_type": "yesno", "if_no_next_step_id": "end"}
    steps = [
        work("a", on_failure_step_id="c"),
        ask,
        branch("ok", {"yes": "b", "no": "end"}, route_source="human"),
        work("b"),
        work("c"),
    ]
    console.use_screen("dark", DESKTOP)
    canvas = KeyboardCanvas(console, steps)
    start = canvas.flow()
    canvas.press("Add a step after a failure of a")
    canvas.add("Script", "Alert")
    expect(canvas.inspector.get_by_role("heading", name="Alert")).to_be_visible()
    console.press(canvas.page.locator('[data-line="ask/no"] button').first)
    canvas.add("Script", "Note")
    added = start | {"a!": "alert", "alert": "c", "ask/no": "note", "note": "end"}
    assert canvas.flow() == added
    expect(canvas.inspector.get_by_role("heading", name="Note")).to_be_visible()
    console.press(canvas.page.locator('[data-line="ok/no"] button').last)
    console.choose(canvas.dialog.get_by_label("It should lead to"), "c")
    expect(canvas.dialog).to_contain_text("will lead to c")
    console.check_layouts()
    canvas.submit("Reconnect")
    canvas.open("b")
    canvas.press("Delete this step")
    expect(canvas.dialog).to_contain_text("will lead to c")
    canvas.submit("Delete")
    assert canvas.flow()["ok/yes"] == canvas.flow()["ok/no"] == "c"
    for change in 'Delete "b"', "Reconnect", 'Add "Note"', 'Add "Alert"':
        canvas.press("Undo")
        expect(canvas.dialog).to_contain_text(change)
        canvas.submit("Undo")
    assert canvas.flow() == start
    canvas.press("Plan settings")
    console.choose(canvas.dialog.get_by_label("On any failure"), "c")
    canvas.submit("Save")
    expect(canvas.node("c")).to_contain_text("On any failure")


def test_a_line_is_dragged_to_another_step(console):
    canvas = Canvas(console, [work("a"), branch("ok", {"yes": "b", "no": "end"}, route_source="human"), work("b")])
    canvas.page.get_by_role("button", name="Reconnect a", exact=True).drag_to(canvas.node("b"))
    expect(canvas.dialog).to_contain_text("a will lead to b")
    expect(canvas.dialog).to_contain_text("b will run without the approval")
    canvas.submit("Reconnect")
    assert canvas.flow()["a"] == "b"


def test_nested_fields_and_settings_are_edited_by_keyboard_and_a_refusal_stands_beside_its_field(console):
    routes = {"x": "write", "y": "other", "z": "other"}
    steps = [routing("mode", routes, default_route_id="z"), agent("write"), agent("other")]
    canvas = KeyboardCanvas(console, [*steps, agent("lead", type="orchestrator")])
    form, call = canvas.inspector, console.server.call
    canvas.open("write")
    console.press(form.locator("summary", has_text="More settings"))
    canvas.press("Set up: Retries")
    console.type(canvas.field("Attempts"), "0")
    canvas.press("Set up: Gate")
    canvas.press("Add: Files")
    console.type(canvas.field("File name"), "out.json")
    canvas.press("Add: Further turns")
    console.type(canvas.field("Message"), "Check it.")
    console.press(form.locator("summary", has_text="More settings"))
    console.press(form.locator("summary", has_text="Model, tools and access"))
    console.choose(canvas.field("May use the network"), "No")
    console.type(canvas.field("Secrets"), "API_KEY\n")
    canvas.press("Save")
    expect(canvas.field("Attempts")).to_be_in_viewport()
    expect(canvas.field("Attempts")).to_have_accessible_description(
        "Attempts is 0. It should be greater than or equal to 1."
    )
    console.check_layouts()
    console.type(canvas.field("Attempts"), "3")
    call("update_message_sequence_step", workflow=canvas.workflow, existing_step_id="other", title="O", reason="Test")
    canvas.press("Save")
    expect(form).to_contain_text("Saved.")
    assert canvas.saved("write") == {"type": "message_sequence", "id": "write", "description": "Do it."} | {
        "retry": {"attempts": 3},
        "validation_schema": {"files": [{"file_name": "out.json"}]},
        "items": [{"type": "user_message", "message": "Check it."}],
    }
    config = call("get_step", workflow=canvas.workflow, step_id="write")["config"]
    assert config == {"network": False, "selected_secrets": ["API_KEY"]}
    canvas.open("other")
    console.type(canvas.field("Description"), "")
    canvas.press("Save")
    assert canvas.field("Description").evaluate("input => input.validity.valueMissing")
    canvas.open("lead")
    canvas.press("Add: Sub-agents")
    console.type(canvas.field("Id"), "helper")
    canvas.press("Set up: Its step")
    console.type(form.get_by_role("group", name="Its step").get_by_label("Description"), "Help.")
    canvas.press("Save")
    expect(canvas.node("lead")).to_contain_text("helper")
    canvas.open("mode")
    canvas.press("Remove choice 3")
    expect(canvas.field("Default choice")).to_have_value("")
    canvas.press("Add a choice")
    console.type(canvas.field("Choice 3: name"), "Big refund")
    console.choose(canvas.field("Choice 3: leads to"), "O (other)")
    canvas.press("Save")
    expect(canvas.badge("mode/big-refund")).to_be_visible()
    assert "default_route_id" not in canvas.saved("mode")


def test_unsaved_text_outlives_the_page_and_run_warns_of_it(console):
    canvas = KeyboardCanvas(console, [agent("write", title="Write it")])
    page, message = canvas.page, canvas.page.get_by_label("Message to the builder")
    canvas.press("Builder")
    console.type(message, "Add an approval")
    canvas.open("write")
    console.type(canvas.field("Description"), "A better prompt.")
    console.type(canvas.field("Reason"), "Clearer")
    console.press(page.get_by_role("navigation", name="Workflow", exact=True).get_by_role("link", name="Costs"))
    page.reload()
    canvas.press("Run")
    expect(canvas.dialog).to_contain_text("You have unsaved edits to Write it.")
    console.check_layouts()
    console.press(canvas.dialog.get_by_role("link", name="Write it"))
    expect(canvas.field("Description")).to_have_value("A better prompt.")
    expect(canvas.field("Reason")).to_have_value("Clearer")
    canvas.press("Save")
    expect(canvas.inspector).to_contain_text("Saved.")
    canvas.press("Builder")
    expect(message).to_have_value("Add an approval")
    canvas.press("Run")
    expect(canvas.dialog).to_be_visible()
    expect(canvas.dialog).not_to_contain_text("unsaved")


def test_a_failed_script_is_mended_tried_on_the_runs_inputs_and_resumed(console):
    fetch = script("fetch", code=writes("in.json", [20, 22]), context_output="in.json")
    total = script("total", code="sys.exit('no total today')", context_dependencies=["in.json"])
    console.use_screen("light", PHONE)
    canvas = Canvas(console, [fetch, total])
    page, run_id = canvas.page, canvas.start()
    editor, trial = page.get_by_role("textbox", name="Script"), page.get_by_role("region", name="Trial")
    console.press(page.get_by_role("button", name="Fix this step"))
    path = canvas.folder / "learnings/total/main.py"
    expect(page.get_by_text(str(path))).to_be_visible()
    expect(editor.get_by_text("'no total today'", exact=True)).to_have_css("color", "rgb(38, 114, 47)")
    expect(trial.get_by_label("Inputs from")).to_have_value(run_id)
    replace_code(editor, "print(")
    expect(page.get_by_role("button", name="Resume the run")).to_be_disabled()
    canvas.press("Save and try this step")
    expect(page.get_by_role("alert")).to_contain_text("main.py, line 1")
    code = "import json, sys\ntotal = sum(json.load(open(sys.argv[1])))\nprint('sum', total)\n"
    code += "open('total.txt', 'w').write(f'{total} in all')"
    replace_code(editor, code)
    page.reload()
    expect(editor).to_contain_text("in all")
    console.press(page.get_by_role("button", name="Save and try this step"))
    expect(trial).to_contain_text("sum 42")
    expect(trial).to_contain_text("42 in all")
    assert path.read_text() == code
    console.check_layouts()
    canvas.press("Resume the run")
    expect(page.get_by_role("heading", name=run_id)).to_be_visible()
    console.server.until(run_id, "completed")
    assert trail(canvas.folder) == ["fetch", "total"]
