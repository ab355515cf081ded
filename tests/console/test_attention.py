"""The console hides no failure, skips no person, and starts nothing twice."""

import re

from playwright.sync_api import expect

from support.plans import ask
from support.schedules import schedule
from support.site import save, script, trail

NEEDS_INPUT = script("send", code='(DB / "input").read_text()')


def status(page):
    return page.locator("header").get_by_role("status")


def run_ids(console, name):
    return [run["run_id"] for run in console.server.call("list_runs", workflow=name)["runs"]]


def test_failures_stay_on_home_and_activity_after_a_success_until_they_are_dismissed(console):
    name = console.workflow([NEEDS_INPUT])
    for _ in range(3):
        console.server.until(console.server.run(name), "failed")
    save(console.site.flows / name / "db/input", "")
    console.server.until(console.server.run(name), "completed")

    page = console.open("/")
    alerts = page.get_by_role("listitem").filter(has_text=re.compile(rf"Run failed.*{name}·"))
    tile = page.locator("section", has=page.get_by_role("heading", name=name, exact=True)).get_by_role("listitem")
    expect(alerts).to_have_count(3)
    expect(tile).to_contain_text("Failed")
    console.press(alerts.first.get_by_role("button", name="Dismiss this failure"))
    expect(alerts).to_have_count(2)

    console.open(f"/workflows/{name}/activity")
    expect(page.get_by_role("table", name="Unresolved failures").get_by_role("link")).to_have_count(2)
    console.check_layouts()
    console.confirm("Dismiss all", "Dismiss")
    expect(page.get_by_role("table", name="Routes")).not_to_contain_text("Failed")


def test_an_answer_given_in_advance_is_not_kept_for_the_next_run(console):
    name = console.workflow([ask("approve"), script("send")])
    page = console.open(f"/workflows/{name}/runs")
    run, dialog = page.get_by_role("button", name="Run", exact=True), page.get_by_role("dialog")
    console.press(run)
    console.press(dialog.locator("summary"))
    dialog.get_by_label("approve").fill("Yes")
    dialog.locator("summary").click()
    expect(dialog.locator("summary")).to_contain_text("1 set")
    page.keyboard.press("Escape")
    console.press(run)
    console.press(dialog.get_by_role("button", name="Start run"))
    expect(status(page)).to_have_text("Waiting")
    assert trail(console.site.flows / name) == []


def test_neither_a_double_click_nor_a_retry_after_a_lost_reply_starts_anything_twice(console):
    name = console.workflow([NEEDS_INPUT], manifest={"schedules": [schedule("yearly", "7 3 29 6 *")]})
    page = console.open(f"/workflows/{name}/schedules")
    page.get_by_role("button", name="Run now").first.dblclick()
    expect(page.get_by_text("yearly has started.")).to_be_visible()

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page.route("**/run_groups", lose_the_reply, times=1)
    console.confirm("Run", "Start run")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("does not answer")
    page.get_by_role("button", name="Start run").dblclick()
    expect(status(page)).to_have_text("Failed")
    with page.expect_response("**/resume_run"):
        page.get_by_role("button", name="Resume").dblclick()
    for run_id in run_ids(console, name):
        console.server.until(run_id, "failed")
    assert (len(run_ids(console, name)), len(trail(console.site.flows / name))) == (2, 3)
