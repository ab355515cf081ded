"""The pages that look back: the list of runs, pruned runs and scores."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from support.console import DESKTOP, PHONE
from support.site import eventually, save, script

GROUPS = {"variables/variables.json": {"groups": [{"name": "eu"}, {"name": "us"}]}}
JUDGE = {
    "id": "judge",
    "code": script("judge", code='Path("context_output.json").write_text((DB / "score").read_text())')["code"],
}


def scored(console, name, score):
    save(console.site.flows / name / "db/score", {"score": score, "max_score": 10, "reasoning": "Clear.\nToo long."})
    return console.server.until(console.server.run(name), "completed")["run_id"]


def test_runs_are_filtered_and_a_phone_shows_why_one_failed(console):
    name = console.workflow([script("work", code='sys.exit(os.environ.get("VAR_PROBLEM"))')], files=GROUPS)
    for group, problem in (("eu", "The disk is full"), ("us", "The API is down"), ("eu", None)):
        run_id = console.server.run(name, group_name=group, variables={"PROBLEM": problem} if problem else {})
        console.server.until(run_id, "failed" if problem else "completed")
    console.forbid_mouse()
    page = console.open(f"/workflows/{name}/runs")
    rows, today = page.get_by_role("table", name="Runs").locator("tbody tr"), datetime.now(UTC).date()
    expect(rows.locator("time")).to_have_text([re.compile(r"\d{4}, \d\d:\d\d:\d\d")] * 3)

    console.choose(page.get_by_label("Status"), "Needs attention")
    expect(rows).to_have_count(2)
    console.choose(page.get_by_label("Group"), "eu")
    expect(rows).to_have_text([re.compile("The disk is full")])
    console.press(page.get_by_role("button", name="Clear"))
    console.reach(page.get_by_label("Search the runs")).press_sequentially("api is")
    console.reach(page.get_by_label("To", exact=True)).fill(str(today))
    page.reload()
    expect(rows).to_have_text([re.compile("The API is down")])
    console.check_layouts()
    page.set_viewport_size(PHONE)
    expect(rows.get_by_text("The API is down")).to_be_in_viewport(ratio=1)
    page.get_by_label("From").fill(str(today + timedelta(days=1)))
    expect(page.get_by_text("No run matches these filters")).to_be_visible()


def test_a_pruned_run_keeps_its_score_and_a_trend_tells_of_a_fall_and_of_a_broken_evaluator(console):
    name = console.workflow([script("work")], evaluation=[JUDGE], manifest={"run_retention_count": 1})
    first, *_ = (scored(console, name, score) for score in (9, 3))
    console.use_screen("dark", DESKTOP)
    eventually(lambda: console.server.call("get_run_details", run_id=first)["pruned"])
    page = console.open(f"/workflows/{name}/runs")
    console.press(page.get_by_role("link", name="Completed Pruned"))
    expect(page.get_by_text("This run has been pruned")).to_be_visible()
    expect(page.get_by_text("9 / 10")).to_be_visible()
    console.check_layouts()

    console.open(f"/workflows/{name}/evaluation")
    expect(page.get_by_text("\N{MINUS SIGN}60 points")).to_be_visible()
    console.press(page.get_by_text("Scores and reasoning"))
    assert page.locator(".scores p").first.inner_text() == "Clear.\nToo long."
    scored(console, name, "none")
    expect(page.get_by_text("The evaluator has failed on the last run")).to_be_visible()
    expect(page.locator(".card > header").first).to_contain_text("LatestFailed")
    console.check_layouts()
