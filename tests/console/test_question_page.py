"""The page of one question, and the places of questions in the inbox."""

import json
from base64 import b64decode
from pathlib import Path

from playwright.sync_api import expect

from support.console import PHONE
from support.plans import branch
from support.site import script

DRAFT = "Dear Zoë,\n\n  2*49*1 **EUR**\n"
DOT = b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==")
FIELDS = [
    {"name": "amount", "label": "Refund in EUR", "type": "number"},
    {"name": "urgent", "type": "boolean", "default": False},
    {"name": "due", "type": "date", "required": False},
]


def waiting(console, shown=(), files=None, **fields):
    draft = script("draft", code=f"Path('reply.md').write_text({DRAFT!r})", context_output="reply.md")
    names, routes = ["reply.md", *shown], {"send": "end", "redraft": "draft"}
    steps = [draft, branch("ok", routes, route_source="human", context_dependencies=names, **fields)]
    return console.server.until(console.server.run(console.workflow(steps, files=files)), "waiting")


def test_a_draft_is_edited_and_its_fields_filled_in_on_a_phone(console):
    files = {
        "db/scan 1.png": DOT,
        "db/thread.txt": "line\n" * 5000 + "the last line",
        "variables/variables.json": {"groups": [{"name": "emea"}]},
    }
    run = waiting(console, ["db/scan 1.png", "db/thread.txt"], files, editable=["reply.md"], fields=FIELDS)
    console.page.set_viewport_size(PHONE)
    page = console.open(f"/questions/{run['questions'][0]['id']}")
    expect(page.get_by_text("Group: emea")).to_be_visible()
    expect(page.get_by_label("Text of reply.md")).to_have_value(DRAFT)
    expect(page.get_by_role("img", name="db/scan 1.png")).to_have_js_property("naturalWidth", 1)
    page.get_by_role("button", name="Show all of db/thread.txt").click()
    expect(page.locator("pre")).to_contain_text("the last line")

    page.get_by_label("Text of reply.md").fill("Dear Zoë, 114.50 EUR")
    page.get_by_label("Refund in EUR").fill("1,250")
    page.get_by_label("Note").fill("Agreed by phone")
    page.get_by_label("Note").press("Enter")
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("alert")).to_contain_text("Type 1250 or 1.25.")
    page.get_by_label("Refund in EUR").fill("114,50")
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("article").get_by_role("status")).to_contain_text("chose “Send”")
    expect(page.get_by_role("definition")).to_have_text(["114.5", "No", "reply.md", "Agreed by phone"])

    console.server.until(run["run_id"], "completed")
    folder = Path(run["folder"], "execution/ok")
    assert (folder / "reply.md").read_text() == "Dear Zoë, 114.50 EUR"
    assert json.loads((folder / "response.json").read_text())["fields"] == {
        "amount": 114.5,
        "urgent": False,
        "due": None,
    }


def test_neither_a_redraft_nor_an_old_link_puts_another_question_in_its_place(console):
    run = waiting(console, editable=["reply.md"], fields=FIELDS[1:])
    page = console.open("/inbox")
    cards = page.get_by_role("article").filter(has_text=f"{run['workflow']} ·")
    expect(cards.get_by_label("Text of reply.md")).to_be_visible()
    console.check_layouts()
    height = cards.bounding_box()["height"]
    cards.get_by_role("button", name="Redraft").click()
    expect(cards).to_have_count(2)
    expect(cards.first).to_contain_text("chose “Redraft”")
    assert cards.first.bounding_box()["height"] >= height - 1

    page = console.open(f"/inbox?question={run['questions'][0]['id']}")
    expect(page.get_by_role("article")).to_contain_text("chose “Redraft”")
    expect(page.get_by_role("button", name="Send")).to_have_count(0)
    console.check_layouts()
    console.server.call("cancel_run", run_id=run["run_id"])
