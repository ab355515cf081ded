"""Starting a comparison, and reading its results."""

import json

from playwright.sync_api import expect

from support.model import call
from support.site import agent

TOPIC = {"variables/variables.json": {"variables": [{"name": "TOPIC", "value": "tea"}]}}


def test_a_comparison_is_started_and_shows_what_changed(console):
    def reply(request):
        is_curt = "mini" in request.body["model"] and "on jam" in json.dumps(request.body)
        return "Done." if request.turn else call("write_file", path="note.md", content="<b>No" if is_curt else "Hello")

    console.model.reply = reply
    name = console.workflow([agent("write", "Write on {{TOPIC}}.", context_output="note.md")], files=TOPIC)
    page = console.open(f"/workflows/{name}/compare")
    expect(page.get_by_text("No comparisons yet")).to_be_visible()
    page.get_by_role("button", name="New comparison").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Model of variant 1").fill("openai-chat:gpt-4o-mini")
    dialog.get_by_label("Inputs").select_option("variables")
    dialog.get_by_label("JSON Lines").fill('{"TOPIC": "tea"}\n{TOPIC: jam}')
    dialog.get_by_role("button", name="Compare").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Line 2 is not JSON")
    console.check_layouts()
    dialog.get_by_label("JSON Lines").fill('{"TOPIC": "tea"}\n{"TOPIC": "jam"}\n')
    dialog.get_by_role("button", name="Compare").click()

    expect(page.get_by_text("2 of 2 rows")).to_be_visible(timeout=120_000)
    expect(page.get_by_role("row", name="current")).to_contain_text("$0.0060")
    expect(page.get_by_text("1: tea")).to_have_count(0)
    page.get_by_text("2: jam").click()
    expect(page.locator(".diff")).to_have_text("-Hello +<b>No")
    console.check_layouts()
