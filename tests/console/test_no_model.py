"""Long histories, and a question, on a server of their own that has no model."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from support import model as stand_in
from support.console import DESKTOP, PHONE, environment
from support.plans import branch, routing
from support.schedules import HOUR, START, schedule, scheduled, scheduler
from support.server import Server
from support.site import Site, script, trail, writes

SCHEDULES = 11
JUDGE = """\
import json, os
score = {"score": int(os.environ["VAR_SCORE"]), "max_score": 10, "reasoning": "So."}
json.dump(score, open("context_output.json", "w"))
"""


@pytest.fixture(scope="module")
def served(browser, tmp_path_factory):
    """Its workflow "flow" has schedules that were all due in the same three hours, and are now paused."""
    with closing(Site(tmp_path_factory.mktemp("no-model"))) as site, stand_in.serving() as model:
        schedules = [schedule(f"hourly-{number}") for number in range(SCHEDULES)]
        scheduled(site, *schedules)
        scheduler(site).tick(START + 3 * HOUR)
        scheduled(site, *(each | {"enabled": False} for each in schedules))
        settings = {name: value for name, value in environment(site, model).items() if name != "TURNOUT_MODEL"}
        yield site, Server(site, env=settings), model


def test_paging_a_schedules_history_skips_no_tick_that_shares_its_time(console):
    console.use_screen("dark", DESKTOP)
    page = console.open("/workflows/flow/schedules")
    rows = page.get_by_role("table", name="Schedule history").locator("tbody tr")

    def ticks():
        cells = rows.filter(has_text="hourly-").evaluate_all(
            "(rows) => rows.map(({ cells }) => cells[0].textContent + cells[1].textContent)"
        )
        return set(cells)

    expect(rows).to_have_count(30)
    first_page = ticks()
    page.get_by_role("button", name="Older").click()
    expect(page.get_by_role("button", name="Newest")).to_be_enabled()
    expect(page.get_by_role("button", name="Older")).to_be_disabled()
    assert len(first_page | ticks()) == 3 * SCHEDULES


def test_a_fall_in_scores_is_shown_as_one_and_outlasts_thirty_failed_runs(console):
    variables = {"variables": [{"name": "DELAY", "value": "0"}, {"name": "SCORE", "value": "0"}]}
    name = console.workflow(
        [{"type": "wait", "id": "pause", "seconds": "{{DELAY}}"}],
        evaluation=[{"id": "judge", "code": JUDGE}],
        files={"variables/variables.json": variables},
    )
    server = console.server
    for score in "9932":
        server.until(server.run(name, variables={"SCORE": score}), "completed")
    for run_id in [server.run(name, variables={"DELAY": "soon"}) for _ in range(30)]:
        server.until(run_id, "failed")
    console.use_screen("light", PHONE)
    page = console.open(f"/workflows/{name}/evaluation")
    expect(page.locator(".card > header").first).to_contain_text(re.compile("\N{MINUS SIGN}50 points.*Latest.*20%"))
    console.check_layouts()


def test_send_is_answered_though_another_routes_evaluator_has_no_model(console):
    classify = script("classify", code=writes("route_selection.json", {"select_route": "ok"}))
    steps = [
        classify | {"context_output": "route_selection.json"},
        routing("mode", ["ok", "other"], route_source_file="route_selection.json"),
        branch("ok", {"send": "mail", "hold": "end"}, route_source="human"),
        script("mail", "end"),
        script("other"),
    ]
    gate = {"routing_step_id": "mode", "route_ids": ["other"]}
    site = console.site
    name = console.workflow(
        steps, evaluation=[{"id": "judge", "description": "Score it.", "applies_to_routes": [gate]}]
    )
    assert site.start("run", site.flows / name, env=environment(site, console.model)).wait() == 3
    console.use_screen("dark", PHONE)
    page = console.open("/inbox")
    console.press(page.get_by_role("button", name="Send"))
    [run] = console.server.call("list_runs", workflow=name)["runs"]
    console.server.until(run["run_id"], "completed")
    assert trail(site.flows / name) == ["classify", "mail"]
