"""A newcomer's first workflow, from Home to a mended run and a schedule, with the keyboard alone."""

import json

from playwright.sync_api import expect

from support.canvas import describe_step

FIND = 'import json\njson.dump([{"due": 120}, {"due": "1,300"}], open("late.json", "w"))\nprint("2 are late")'
REMIND = 'import json, sys\ndue = json.load(open(sys.argv[1]))["due"]\nprint("Owes", int(due))'
MENDED = REMIND.replace("int(due)", 'str(due).replace(",", "")')


def test_a_workflow_is_built_run_mended_resumed_and_scheduled(console):
    console.forbid_mouse()
    page = console.open("/")
    dialog, trial = page.get_by_role("dialog"), page.get_by_role("region", name="Trial")
    step, editor = dialog.get_by_role("group", name="Kind of step"), page.get_by_role("textbox", name="Script")

    def press(name, within=page):
        console.press(within.get_by_role("button", name=name, exact=True))

    def add(title):
        press("Add", dialog)
        expect(page.get_by_role("complementary", name="Inspector").get_by_role("heading", name=title)).to_be_visible()

    press("New workflow")
    console.type(dialog.get_by_label("Name"), "Late invoices / Q1")
    press("Create")
    expect(page.get_by_role("heading", name="Late invoices / Q1")).to_be_visible()
    press("Close the builder")

    press("Add a step")
    describe_step(console, step, "Script", Title="Find them", Writes="late.json")
    add("Find them")
    press("Edit and try the script")
    console.type(editor, FIND)
    press("Save and try this step")
    expect(trial).to_contain_text("2 are late")
    press("Back to the plan")

    press("Add a step after this one")
    describe_step(console, step, "Approval", Title="Check", Question="Remind them?", Reads="late.json")
    add("Check")
    press("Add a step after “Approve” at Check")
    describe_step(console, step, "For each", Title="Each invoice", **{"Items from a file": "late.json"})
    describe_step(console, dialog.get_by_role("group", name="The first step inside it"), "Script", Title="Remind")
    add("Each invoice")

    press("Run")
    press("Start run")
    expect(dialog.get_by_role("alert")).to_have_text("Remind: Its script is not written yet.")
    console.press(dialog.get_by_role("link", name="Remind"))
    press("Edit and try the script")
    expect(page.get_by_text("Reads item.json")).to_be_visible()
    console.type(editor, REMIND)
    page.keyboard.press("ControlOrMeta+s")
    expect(page.get_by_role("region", name="Script editor")).to_contain_text("Saved.")

    press("Run")
    press("Start run")
    press("Approve", page.get_by_label("Summary"))
    press("Fix this step")
    expect(editor).to_contain_text("int(due)")
    console.type(editor, MENDED)
    press("Save and try this step")
    expect(trial).to_contain_text("Owes 1300")
    press("Resume the run")
    expect(page.get_by_text("2 of 2 ended · 2 completed")).to_be_visible()

    console.open("/workflows/late-invoices-q1/schedules")
    press("New schedule")
    expect(dialog.get_by_label("Check")).to_be_visible()
    console.type(dialog.get_by_label("Name"), "Every year")
    console.type(dialog.get_by_label("When"), "@yearly")
    press("Add it")
    expect(page.get_by_role("heading", name="every-year")).to_be_visible()
    [schedule] = json.loads((console.site.flows / "late-invoices-q1/workflow.json").read_text())["schedules"]
    assert schedule["wait_for_human"]
