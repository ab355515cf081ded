"""Changing a workflow from the console: the builder, schedules and the changelog."""

import json
import re

from playwright.sync_api import expect

from support.console import DESKTOP, PHONE
from support.model import Status, Unfinished, call
from support.plans import routing
from support.site import save, script, trail


def test_the_builder_edits_a_new_workflow_beside_the_canvas_and_asks_before_it_runs(console):
    console.model.says(
        call("add_regular_step", id="greet", title="Say hello", reason="Asked for"),
        call("write_step_script", step_id="greet", code=script("greet")["code"], reason="Asked for"),
        call("run_full_workflow"),
        "It **ran**.",
    )
    page = console.open("/")
    page.get_by_role("button", name="New workflow").click()
    page.get_by_label("Name").fill("greeter")
    page.keyboard.press("Enter")
    builder = page.get_by_role("complementary", name="Builder")
    builder.get_by_label("Message to the builder").fill("Greet me.")
    page.keyboard.press("Enter")

    expect(page.locator("[data-step=greet]")).to_contain_text("Say hello")
    expect(builder.get_by_role("button", name="Allow", exact=True)).to_be_visible()
    expect(builder.get_by_role("heading", name="Allow the builder to run the workflow?")).to_be_visible()
    expect(builder.get_by_role("button", name="Allow runs")).to_be_visible()
    assert (trail(console.site.flows / "greeter"), console.violations()) == ([], [])
    builder.get_by_role("button", name="Allow", exact=True).click()
    expect(builder.locator(".markdown")).to_have_text("It ran.")
    assert trail(console.site.flows / "greeter") == ["greet"]
    [run] = console.server.call("list_runs", workflow="greeter")["runs"]
    expect(builder.get_by_role("link", name="Follow run")).to_have_attribute("href", f"/runs/{run['run_id']}")

    console.model.says("Hello again.")
    builder.get_by_label("New chat").click()
    builder.get_by_label("Message to the builder").fill("Start over.")
    page.keyboard.press("Enter")
    expect(builder.get_by_role("log")).to_have_text("Start over.Hello again.")


def test_the_builder_shows_retries_keeps_errors_and_leaves_no_question_behind(console):
    console.use_screen("dark", DESKTOP)
    console.forbid_mouse()
    name = console.workflow([script("greet")])
    page = console.open(f"/workflows/{name}?builder=open")
    log = page.get_by_role("log")

    def send(message, *replies):
        console.model.says(*replies)
        console.type(page.get_by_label("Message to the builder"), message)
        console.press(page.get_by_role("button", name="Send"))

    send("One.", Status(401, "Bad key"))
    expect(log.get_by_role("alert")).to_contain_text("Bad key")
    send("Two.", Status(429, "Slow down", {"Retry-After": "50"}))
    expect(log).to_contain_text(re.compile("Trying again.*Slow down"))
    console.press(page.get_by_role("button", name="Stop"))
    expect(log).to_contain_text(re.compile(r"One\..*Bad key.*Two\.Stopped"))
    send("Half.", Unfinished("The first half, and"))
    expect(log).to_contain_text("The first half,")
    console.press(page.get_by_role("button", name="Stop"))
    expect(log).to_contain_text(re.compile(r"The first half,.*Stopped"))
    send("Three.", call("run_full_workflow"))
    expect(log.get_by_role("button", name="Allow", exact=True)).to_be_visible()
    console.check_layouts()
    with page.expect_response("**/cancel_run"):
        console.press(page.get_by_label("New chat"))
    assert console.server.call("list_questions", workflow=name)["questions"] == []


def test_the_builder_keeps_the_workflows_model_while_the_plan_is_broken(console):
    models = {"builder": "openai-chat:gpt-4o-mini"}
    name = console.workflow([script("greet")], manifest={"capabilities": {"models": models}})
    save(console.site.flows / name / "planning/plan.json", '{"steps": [{"id": "greet" "type": "regular"}]}')
    console.model.reply = lambda request: f"This is {request.body['model']}."
    page = console.open(f"/workflows/{name}?builder=open")
    expect(page.get_by_role("alert")).to_contain_text("planning/plan.json")
    console.type(page.get_by_label("Message to the builder"), "Mend it.")
    console.press(page.get_by_role("button", name="Send"))
    expect(page.get_by_role("log")).to_contain_text("This is gpt-4o-mini.")


def test_a_schedule_is_added_paused_and_brought_back_by_the_changelog(console):
    name = console.workflow([routing("mode", ["one", "two"]), script("one", "end"), script("two")])
    page = console.open(f"/workflows/{name}/schedules")

    def saved():
        [schedule] = json.loads((console.site.flows / name / "workflow.json").read_text())["schedules"]
        return schedule["route_selections"], schedule.get("enabled", True)

    page.get_by_role("button", name="New schedule").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name").fill("yearly")
    dialog.get_by_label("Route").select_option("two")
    dialog.get_by_label("When").fill("sometimes")
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("Write minute, hour, day, month and weekday")
    dialog.get_by_label("When").fill("7 3 29 6 *")
    page.keyboard.press("Enter")

    card = page.locator("section", has=page.get_by_role("heading", name="yearly"))
    expect(card).to_contain_text("29 Jun, 03:07")
    card.get_by_role("button", name="Pause").click()
    expect(card).to_contain_text("Paused")
    assert saved() == ({"mode": "two"}, False)

    page.get_by_role("link", name="Changelog").click()
    expect(page.locator("[data-line=added]")).to_have_text("+false")
    console.confirm("Revert", "Revert it")
    expect(page.get_by_text("Reverted: Paused the schedule yearly")).to_be_visible()
    assert saved() == ({"mode": "two"}, True)

    oldest = min((console.site.flows / name / "planning/changelog").iterdir())
    oldest.write_text("<<<<<<< HEAD\n{}")
    page.reload()
    expect(page.get_by_text("One entry cannot be read")).to_contain_text(oldest.name)
    reverted = page.get_by_role("listitem").last
    console.press(reverted.locator("summary"))
    expect(reverted.locator(".badge")).to_contain_text(["Reverted"])
    expect(reverted.locator(".diff")).to_be_visible()
    expect(reverted.get_by_role("button", name="Revert")).to_have_count(0)
    console.check_layouts()


def test_run_now_is_in_the_history_with_how_its_run_ended(console):
    schedule = {"id": "yearly", "cron_expression": "@yearly", "enabled": False}
    name = console.workflow([script("fail", code="raise SystemExit(1)")], manifest={"schedules": [schedule]})
    console.use_screen("light", PHONE)
    page = console.open(f"/workflows/{name}/schedules")
    console.press(page.get_by_role("button", name="Run now"))
    row = page.get_by_role("table", name="Schedule history").get_by_role("row").filter(has_text="yearly (Run now)")
    expect(row).to_contain_text("Failed")
    console.check_layouts()


def test_a_tick_that_did_not_run_says_why(console):
    schedule = {"id": "often", "cron_expression": "* * * * * *", "route_selections": {"mode": "gone"}}
    steps = [routing("mode", ["one", "two"]), script("one", "end"), script("two")]
    name = console.workflow(steps, manifest={"schedules": [schedule]})
    page = console.open(f"/workflows/{name}/schedules")
    refused = page.get_by_role("table", name="Schedule history").get_by_role("row").filter(has_text="Refused")
    expect(refused.first).to_contain_text('"gone"')
    console.confirm("Delete", "Delete it")
    expect(page.get_by_text("No schedules yet")).to_be_visible()
