"""Check findings, which the console says in the words of its forms."""

import re

from playwright.sync_api import expect

from support.canvas import KeyboardCanvas
from support.console import PHONE
from support.plans import ask, branch, for_each, routing, work
from support.site import agent

FILE_WORDS = re.compile(r"plan\.json|workflow\.json|step_config|\b[a-z]+_[a-z_]+\b|\bturnout \w+")


def test_findings_name_steps_by_title_and_fields_by_label(console):
    steps = [
        routing("mode", {"daily": "ok", "never": "end"}),
        branch("ok", {"hold": "log", "publish": "post"}, route_source="human", approvers=["nobody"]),
        work("log", title="Note it", context_dependencies=["absent.txt", "item.json", "../far.txt", "late.txt"]),
        agent("post", "Post {{TOPIC}} for {{.name}}.", title="Post it", context_output="late.txt"),
        for_each("each", [ask("pay")], items_file="rows.json", items_path="$[", next_step_id="end"),
        {"type": "regular", "id": "stray"},
    ]
    settings = {"selected_secrets": ["NEVER_SET"], "selected_servers": ["crm"], "browser": True, "network": False}
    schedules = [{"id": "yearly", "cron_expression": "@yearly", "group_names": ["gone"]}]
    console.use_screen("light", PHONE)
    canvas = KeyboardCanvas(
        console,
        steps,
        configs={"post": settings, "stray": {"repair": True}},
        manifest={"schedules": schedules},
        evaluation=[{"id": "judge", "description": "Score it."}],
    )
    findings = console.server.call("check_workflow", workflow=canvas.workflow)["findings"]
    assert len({(each["code"], each["details"].get("cause")) for each in findings}) >= 18
    toggle, listed = canvas.page.get_by_role("button", name="errors, "), canvas.page.locator(".canvas-menu button")
    console.press(toggle)
    expect(listed).to_have_count(len(findings))
    assert [text for text in listed.all_inner_texts() if FILE_WORDS.search(text)] == []
    console.check_layouts()
    canvas.page.keyboard.press("Escape")
    expect(listed).to_have_count(0)

    console.press(toggle)
    console.press(listed.filter(has_text=re.compile("Note it.*into “Post it”.*Choose a “Next step”")))
    console.choose(canvas.field("Next step"), "End the run")
    canvas.press("Save")
    expect(canvas.inspector.get_by_role("status")).to_have_text("Saved.")
    expect(canvas.inspector).not_to_contain_text("belongs to another choice")
