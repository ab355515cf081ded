"""A batch's items and a parallel step's branches on a run's page, and who may decide in advance."""

from playwright.sync_api import expect

from support.console import PHONE
from support.plans import ask, calling, for_each, parallel
from support.site import script, trail

PAUSE = {"type": "wait", "id": "pause", "seconds": "{{.seconds}}"}


def test_items_are_paged_filtered_and_retried_by_keyboard_and_link_to_their_parent(console):
    # Two items lack the field that the wait names, so they fail until the plan is mended.
    items = [{"name": f"item-{n}"} | ({} if n in (7, 53) else {"seconds": "0"}) for n in range(1, 56)]
    steps = [
        parallel("gather", sales=[script("orders")], support=[script("tickets")]),
        for_each("batch", [PAUSE], items_file="items.json", key="{{.name}}"),
    ]
    name = console.workflow(steps, files={"items.json": items})
    console.server.until(run_id := console.server.run(name), "failed")
    console.forbid_mouse()
    page = console.open(f"/runs/{run_id}")
    expect(page.get_by_text("55 of 55 ended · 53 completed · 2 failed")).to_be_visible()
    console.press(page.get_by_role("link", name="Show all"))
    keys = page.get_by_role("table", name="Child runs").get_by_role("link")
    expect(keys).to_have_text([f"item-{n}" for n in range(1, 51)])
    console.press(page.get_by_role("button", name="Next"))
    expect(keys).to_have_text([f"item-{n}" for n in range(51, 56)])
    console.check_layouts()
    console.press(page.get_by_role("button", name="Previous"))
    expect(keys).to_have_count(50)

    console.choose(page.get_by_label("Step", exact=True), "1. gather")
    expect(keys).to_have_text(["sales", "support"])
    console.press(keys.first)
    expect(page.get_by_text("Part of")).to_be_visible()
    console.press(page.get_by_role("link", name=run_id, exact=True))
    console.press(page.get_by_role("link", name="Items"))
    console.choose(page.get_by_label("Status"), "Failed (2)")
    expect(keys).to_have_text(["item-7", "item-53"])

    console.server.call("update_wait_step", workflow=name, existing_step_id="pause", seconds="0", reason="Mend it.")
    console.press(page.get_by_role("button", name="Retry item-7"))
    expect(keys).to_have_text(["item-53"])
    console.press(page.get_by_role("button", name="Retry all that failed"))
    expect(page.get_by_text("55 of 55 ended · 55 completed")).to_be_visible()
    console.server.until(run_id, "completed")


def test_failed_items_of_a_batch_that_went_on_are_retried_and_a_called_workflow_is_listed(console):
    called = console.workflow([script("bill")])
    batch = for_each("batch", [PAUSE], items_file="items.json", allowed_failures="all")
    items = [{"seconds": seconds} for seconds in ("soon", "0", "soon")]
    name = console.workflow([batch, calling("call", f"../{called}")], files={"items.json": items})
    console.server.until(run_id := console.server.run(name), "completed")
    console.use_screen("light", PHONE)
    console.forbid_mouse()
    page = console.open(f"/runs/{run_id}/items")
    table = page.get_by_role("table", name="Child runs")
    expect(table.locator("th").first).to_have_text("Workflow")
    expect(table.get_by_role("row").last).to_contain_text("Completed")
    console.check_layouts()
    console.press(table.get_by_role("link"))
    expect(page.get_by_role("link", name="Completed bill")).to_be_visible()
    page.go_back()
    console.choose(page.get_by_label("Step", exact=True), "1. batch")
    expect(page.get_by_text("3 of 3 ended · 1 completed · 2 failed")).to_be_visible()
    console.server.call("update_wait_step", workflow=name, existing_step_id="pause", seconds="0", reason="Mend it.")
    console.press(page.get_by_role("button", name="Retry all that failed"))
    expect(page.get_by_text("3 of 3 ended · 3 completed")).to_be_visible()
    console.check_layouts()
    assert trail(console.site.flows / called) == ["bill"]


def test_a_user_decides_in_advance_only_what_is_theirs_and_the_run_names_them(console):
    steps = [ask("mine", approvers=["olga"]), ask("anyones"), ask("theirs", approvers=["someone"])]
    name = console.workflow(steps)
    token = console.server.call("add_user", name="olga", role="operator", workflows=[name])["token"]
    console.page.context.clear_cookies()
    page = console.open(f"/workflows/{name}/runs")
    page.get_by_label("Access token").fill(token)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_text("Decide in advance").click()
    expect(page.locator(".run-options .field label")).to_have_text(["mine", "anyones"])
    page.get_by_role("button", name="Start run").click()
    expect(page.get_by_role("complementary", name="Summary")).to_contain_text("Started byolga")
    console.server.call("cancel_run", run_id=page.url.rpartition("/")[2])
    console.server.call("remove_user", name="olga")


def test_a_run_page_reads_only_the_first_questions_of_a_large_batch(console):
    batch = for_each("batch", [ask("pay", question="Pay {{.}}?")], items_file="items.json")
    name = console.workflow([batch], files={"items.json": list(range(105))})
    run_id = console.server.run(name)
    assert len(console.server.until(run_id, "waiting")["questions"]) == 105
    page = console.open(f"/runs/{run_id}")
    expect(page.get_by_text("0 of 105 ended · 105 waiting")).to_be_visible()
    expect(page.get_by_role("button", name="Show more of 100")).to_be_visible()
    expect(page.get_by_text("These are its first questions.")).to_be_visible()
    console.check_layouts()
    page.get_by_role("link", name="Items").click()
    expect(page.get_by_role("table", name="Child runs").get_by_role("row").last).to_contain_text("Pay 49?")
    console.server.call("cancel_run", run_id=run_id)
