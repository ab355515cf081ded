"""Pages that are only looked at, all on the same furnished server."""

import re

import pytest
from playwright.sync_api import expect

from support.office import furnish


@pytest.fixture(scope="module")
def office(served):
    return furnish(*served)


def pill(page, name):
    return page.get_by_role("group", name="Filter by route").get_by_role("button", name=name)


def tab(page, name):
    page.locator("nav.tabs").get_by_role("link", name=name).click()


def rows(page, table):
    return page.get_by_role("table", name=table).locator("tbody tr")


def test_home_leads_with_what_needs_a_person_and_shows_every_route(office, console):
    page = console.open("/")
    needs, desk = (page.locator("section", has=page.get_by_role("heading", name=name)) for name in ("Needs", "Product"))
    expect(page.locator("section").first).to_contain_text("Needs you")
    expect(desk.get_by_role("listitem")).to_have_count(6)
    expect(desk.get_by_role("listitem").filter(has_text="Article")).to_contain_text("Waiting")
    expect(desk.get_by_role("listitem").filter(has_text="Metrics")).to_contain_text("No findings")
    expect(desk).to_contain_text(re.compile(r"Next run in.*\$0\.\d+ in 30 days"))
    needs.get_by_role("link", name=re.compile("Run failed.*Order totals")).click()
    expect(page.get_by_role("heading", name=office.failed)).to_be_visible()


def test_a_route_filter_follows_from_tab_to_tab_and_survives_a_reload(office, console):
    page = console.open(f"/workflows/{office.desk}/runs")
    expect(rows(page, "Runs")).to_have_count(8)
    pill(page, "Research").click()
    expect(rows(page, "Runs")).to_have_text([re.compile("Research")] * 3)

    tab(page, "Costs")
    subtotal = console.server.call("get_costs", workflow=office.desk, route={"desk": "research"})["total"]
    expect(rows(page, "Costs by route")).to_have_text([re.compile(f"Research{subtotal['calls']}")])
    expect(page.locator("dl > div", has_text="Route subtotal")).to_contain_text(f"${subtotal['usd']:g}")
    amounts = page.locator("td[data-label=Cost]").all_inner_texts()
    assert len({len(amount.partition(".")[2]) for amount in amounts}) == 1

    tab(page, "Evaluation")
    page.reload()
    expect(pill(page, "Research")).to_have_attribute("aria-pressed", "true")
    expect(rows(page, "Evaluation by route")).to_have_text([re.compile("ResearchtakenSecurity auditnot taken")])
    expect(page.get_by_role("link", name="/ 10")).to_have_count(3)

    tab(page, "Activity")
    expect(rows(page, "Routes")).to_have_count(1)
    pill(page, "All").click()
    expect(rows(page, "Routes")).to_have_count(6)

    tab(page, "Runs")
    page.get_by_label("Filter by branch").select_option(label="severity: Minor")
    expect(rows(page, "Runs")).to_have_text([re.compile("Security audit")])


def test_a_filter_that_pulse_cannot_apply_hides_no_finding(office, console):
    page = console.open(f"/workflows/{office.ledger}/pulse?switch=severity&route=minor")
    expect(page.get_by_role("article")).not_to_have_count(0)
    expect(page.get_by_text("No open findings")).to_have_count(0)


def test_logs_tell_routes_from_sub_agents_and_filter_by_route(office, console):
    page = console.open(f"/runs/{office.researched}/logs")
    page.get_by_label("Collapse all").click()
    visits = page.get_by_label("Execution log").get_by_role("button")
    child = visits.filter(has_text="Search the web")
    expect(child.locator(".sub-agent")).to_have_text("Sub-agent of Study the market: releases")
    expect(child.locator(".badge[data-tone=route]")).to_have_text("Research")
    expect(visits.filter(has_text="Read the request")).to_have_count(1)
    pill(page, "Research").click()
    expect(visits.filter(has_text="Read the request")).to_have_count(0)
    expect(child).to_be_visible()
    pill(page, "Metrics").click()
    expect(page.get_by_text("This run did not take that route")).to_be_visible()


@pytest.mark.parametrize("part", ["frame", "workflow"])
def test_every_page_fits_and_axe_finds_nothing_serious(office, console, part):
    tabs = ["runs", "activity", "evaluation", "costs", "schedules", "changelog"]
    runs = [office.waiting, f"{office.researched}/logs", f"{office.researched}/files"]
    paths = {
        "frame": ["/", "/inbox", "/runs", *(f"/runs/{run}" for run in runs)],
        "workflow": [*(f"/workflows/{office.desk}/{tab}" for tab in tabs), f"/workflows/{office.ledger}/pulse"],
    }
    for path in paths[part]:
        page = console.open(path)
        expect(page.get_by_text(re.compile("cannot be shown|failed to draw"))).to_have_count(0)
        console.check_layouts()


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/runs/lost", 'There is no run "lost"'),
        ("/workflows/lost/costs", "is neither a folder"),
        ("/lost", "no such page"),
    ],
)
def test_a_dead_link_says_what_is_missing(console, path, words):
    console.page.goto(path)
    expect(console.page.get_by_role("main")).to_contain_text(words)
