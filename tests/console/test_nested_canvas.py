from playwright.sync_api import expect

from support.canvas import Canvas
from support.plans import nightly_invoices


def test_inner_steps_and_failure_paths_are_drawn_and_can_be_opened_and_edited(console):
    plan = nightly_invoices()
    canvas = Canvas(console, plan["steps"], files={"planning/plan.json": plan})
    expect(canvas.node("invoices")).to_contain_text("For each")
    expect(canvas.node("alert")).to_contain_text("On any failure")
    expect(canvas.page.locator('[data-edge="post!"]')).to_contain_text("on failure")
    expect(canvas.page.locator(".frame")).to_have_text(["each item", "sales", "tax"])
    canvas.open("invoices")
    expect(canvas.field("Items from a file")).to_have_value("found.json")
    canvas.inspector.get_by_role("button", name="park").click()
    canvas.node("post").get_by_role("button").first.click()
    expect(canvas.inspector.get_by_role("heading", name="post")).to_be_visible()
    targets = canvas.field("Next step").get_by_role("option")
    expect(targets).to_have_count(6)  # the batch's four steps, the next in the file, and the end
    canvas.field("Title").fill("Post it")
    canvas.press("Save")
    expect(canvas.node("post")).to_contain_text("Post it")
    assert canvas.saved("invoices")["steps"][2]["title"] == "Post it"
