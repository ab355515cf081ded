import re

from playwright.sync_api import expect

from support.console import PHONE
from support.model import call
from support.plans import routing
from support.site import BLOCK, agent, release, save, script, trail

MARKUP = '<img src=x onerror="window.hit = 1"><script>window.hit = 1</script>'


def status(page):
    return page.locator("header").get_by_role("status")


def finished(console, steps, state="completed", **options):
    name = console.workflow(steps, **options)
    return console.site.flows / name, console.server.until(console.server.run(name), state)["run_id"]


def test_a_run_is_started_with_a_route_a_group_and_a_variable_and_is_watched_live(console):
    speak = 'print(os.environ["VAR_REGION"], os.environ["VAR_TOPIC"], flush=True)\n'
    variables = {
        "variables": [{"name": "REGION"}, {"name": "TOPIC", "value": "usual"}],
        "groups": [{"name": name, "values": {"REGION": name.upper()}} for name in ("eu", "us")],
    }
    steps = [routing("mode", ["quick", "slow"]), script("quick", "end"), script("slow", "end", speak + BLOCK)]
    name = console.workflow(steps, files={"variables/variables.json": variables})
    console.use_screen("dark", PHONE)
    console.forbid_mouse()
    page = console.open(f"/workflows/{name}")
    console.press(page.get_by_role("button", name="Run", exact=True))
    dialog = page.get_by_role("dialog")
    console.choose(dialog.get_by_label("Group"), "us")
    console.choose(dialog.get_by_label("Route"), "slow")
    console.type(dialog.get_by_label("TOPIC"), "pricing")
    assert console.violations() == []
    with page.expect_response(re.compile("/events")) as stream:
        console.press(dialog.get_by_role("button", name="Start run"))
    assert stream.value.status == 200

    expect(status(page)).to_have_text("Running")
    expect(page.locator(".run-inputs")).to_contain_text("REGIONUS TOPICpricing Set for this run")
    console.press(page.get_by_role("link", name="Running slow"))
    log = page.get_by_label("Execution log")
    expect(log).to_contain_text("US pricing")
    expect(log).to_contain_text("Which way?")
    expect(log).to_contain_text("Chosen when the run was started")
    release(console.site.flows / name)
    expect(status(page)).to_have_text("Completed")
    expect(log.get_by_role("button", name="Completed slow")).to_be_visible()


def test_a_live_log_keeps_its_end_in_view(console):
    turns = [{"message": f"Turn number {number}."} for number in range(20)]
    flow, run_id = finished(console, [script("wait", code=BLOCK), agent("talk", items=turns)], "running")
    log = console.open(f"/runs/{run_id}/logs").get_by_label("Execution log")
    expect(log).to_contain_text("wait")
    release(flow)
    expect(log.get_by_text("Turn number 19.")).to_be_in_viewport()


def test_a_start_that_is_refused_says_why_in_the_dialog(console):
    page = console.open(f"/workflows/{console.workflow([])}/runs")
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_role("button", name="Start run").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("has no steps")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_run_is_cancelled(console):
    _, run_id = finished(console, [script("wait", code=BLOCK)], "running")
    page = console.open(f"/runs/{run_id}")
    console.confirm("Cancel", "Cancel the run")
    expect(status(page)).to_have_text("Cancelled")
    expect(page.get_by_role("complementary", name="Summary")).to_contain_text("Cancelled byOwner")


def test_a_failed_run_is_resumed_saved_as_a_test_and_forked(console):
    error = 'The API said {\n  "error": "quota"\n}'
    needy = script("second", code=f'if not (DB / "input").exists(): raise RuntimeError({error!r})')
    flow, run_id = finished(console, [script("first"), needy], "failed")
    page = console.open(f"/runs/{run_id}")
    expect(page.get_by_label("Summary").get_by_role("alert")).to_contain_text('The API said { "error": "quota" }')
    save(flow / "db/input", "")
    page.get_by_role("button", name="Resume").click()
    expect(status(page)).to_have_text("Completed")

    page.get_by_role("button", name="Save as a test").click()
    page.get_by_label("Name").fill("usual")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Saved as tests/usual.")).to_be_visible()
    assert any((flow / "tests/usual").iterdir())

    console.press(page.get_by_role("button", name="Fork"))
    expect(page.get_by_label("Start at")).to_have_value("")
    console.choose(page.get_by_label("Start at"), "second")
    expect(page.get_by_role("dialog").get_by_role("status")).to_contain_text("these finished steps again: second")
    console.check_layouts()
    console.press(page.get_by_role("button", name="Start the fork"))
    expect(page.get_by_role("link", name="first reused")).to_be_visible()
    expect(status(page)).to_have_text("Completed")
    assert run_id not in page.url
    assert trail(flow) == ["first", "second", "second", "second"]
    fork_id = page.url.rpartition("/")[2]
    console.press(page.get_by_label("Summary").get_by_role("link", name=run_id))
    expect(page.get_by_label("Summary").get_by_role("link", name=fork_id)).to_be_visible()


def test_a_run_leads_back_to_its_own_workflow_when_another_has_the_same_id(console):
    for region in ("eu", "us"):
        console.site.workflow([script("work", title=f"Work for {region}")], f"{region}/twin")
    page = console.open(f"/runs/{console.server.run('us/twin')}")
    expect(page.get_by_label("Summary")).to_contain_text("Work for us")
    page.locator("header").get_by_role("link", name="twin").click()
    expect(page.get_by_role("region", name="Plan canvas")).to_contain_text("Work for us")


def test_markup_from_steps_and_models_stays_text(console):
    reply = f"{MARKUP} ![pixel](/api/pixel.png) [link](javascript:window.hit=1) **bold**"
    console.model.says(call("write_file", path="notes.md", content=MARKUP), reply)
    _, run_id = finished(console, [script("loud", code=f"print({MARKUP!r})", title=MARKUP), agent("write")])
    page = console.open(f"/runs/{run_id}/logs")
    log = page.get_by_label("Execution log")
    expect(log.locator("pre", has_text=MARKUP)).not_to_have_count(0)
    expect(log.locator(".markdown")).to_have_text(f"{MARKUP} [image: pixel] link bold")
    expect(log.locator("img, script, .markdown a")).to_have_count(0)
    log.get_by_role("link", name="notes.md").click()
    expect(page.get_by_label("Preview")).to_contain_text(MARKUP)
    assert page.evaluate("window.hit") is None


def test_a_long_log_has_only_what_is_in_view_and_can_be_searched_and_linked_into(console):
    turns = [{"message": f"Turn number {number}."} for number in range(80)]
    _, run_id = finished(console, [agent("talk", items=turns), script("last", code='print("the end")')])
    page = console.open(f"/runs/{run_id}/logs")
    log = page.get_by_label("Execution log")
    expect(log).to_contain_text("Turn number 0.")
    assert log.locator("[data-index]").count() < 60
    page.get_by_label("Search the logs").fill("NUMBER 79")
    expect(log.locator(".log-line")).to_have_text([re.compile("Turn number 79")])

    console.open(f"/runs/{run_id}/logs?visit=1")
    expect(log.get_by_text("the end")).to_be_in_viewport()
    page.get_by_label("Collapse all").click()
    expect(log.locator("[data-index]")).to_have_count(2)


def test_a_search_of_the_log_counts_marks_and_visits_its_matches(console):
    lines = """
for number in range(3000):
    print(f"\\x1b[31mline {number}\\x1b[0m" + " needle (1)" * (number % 100 == 50), flush=True)
Path("totals.csv").write_text("")"""
    _, run_id = finished(console, [script("noisy", code=lines), script("tidy-up", title="Clear the desk")])
    page = console.open(f"/runs/{run_id}/logs")
    log, search, count = (
        page.get_by_label("Execution log"),
        page.get_by_label("Search the logs"),
        page.locator("output"),
    )
    expect(log).to_contain_text("line 0\nline 1\n")

    console.type(search, "NEEDLE (1")
    expect(count).to_have_text("1 of 30")
    current = log.locator("[data-target=true]")
    expect(current.locator("pre")).to_have_text("line 49 line 50 needle (1) line 51")
    expect(current.locator("mark")).to_have_text("needle (1")
    search.press("Shift+Enter")
    expect(count).to_have_text("30 of 30")
    expect(current.get_by_text("line 2950")).to_be_in_viewport()
    console.check_layouts()

    for text, marked in (("tidy-up", "Clear the desk"), ("the desk", "Clear the desk"), ("totals.c", "totals.csv")):
        search.fill(text)
        expect(count).to_have_text("1 of 1")
        expect(current).to_contain_text(marked)
