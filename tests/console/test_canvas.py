import pytest
from playwright.sync_api import expect

from support.canvas import Canvas
from support.console import DESKTOP, PHONE
from support.plans import branch, routing, work
from support.showcase import showcase
from support.site import BLOCK, agent, eventually, release, save, script

# A point on the screen that is this far along a line, and this many pixels below it.
BESIDE_LINE = """(path, [share, below]) => {
    const {x, y} = path.getPointAtLength(path.getTotalLength() * share).matrixTransform(path.getScreenCTM());
    return [x, y + below];
}"""
AUDIT = {"desk", "scan", "found", "severity", "page", "ticket", "summarise", "report", "notify"}


@pytest.fixture
def canvas(console):
    canvas = Canvas(console, showcase())
    canvas.press("Fit to view")
    return canvas


def test_each_kind_of_step_says_what_it_is_and_the_plan_fits(canvas):
    for step_id, words in {
        "desk": ["Route", "direct", "Security audit"],
        "approval": ["Branch", "asks human"],
        "scan": ["Script", "scripted"],
        "lead": ["Orchestrator", "agentic", "Search the web", "Check the claims"],
    }.items():
        for word in words:
            expect(canvas.node(step_id)).to_contain_text(word)
    expect(canvas.node("found")).not_to_contain_text("asks human")
    assert canvas.node("desk").locator(".node-kind").evaluate("e => getComputedStyle(e).color") == "rgb(11, 111, 104)"
    assert canvas.node("found").locator(".node-kind").evaluate("e => getComputedStyle(e).color") == "rgb(109, 53, 208)"
    tops = [canvas.node(step_id).bounding_box()["y"] for step_id in ("pull", "dedupe", "push", "report")]
    assert tops == sorted(set(tops))
    steps = canvas.bright()
    eventually(lambda: all(map(canvas.in_view, steps)))
    canvas.open("prune")  # the inspector would cover it
    expect(canvas.field("Title")).to_be_visible()
    eventually(lambda: canvas.in_view("prune"))
    canvas.press("Close the inspector")
    canvas.press("Zoom in")
    eventually(lambda: not all(map(canvas.in_view, steps)))
    canvas.press("Fit to view")
    eventually(lambda: all(map(canvas.in_view, steps)))


def test_a_button_a_line_a_badge_and_the_keyboard_all_trace(canvas):
    page, button = canvas.page, canvas.node("desk").get_by_role("button", name="Security audit")
    everything, line = canvas.bright(), page.locator('[data-edge="desk/audit"] .line-hit')
    sent = []
    page.on("request", lambda request: sent.append(request.url.rpartition("/")[2]))
    before = canvas.console.server.call("get_plan", workflow=canvas.workflow)
    for act in [
        button.click,
        canvas.badge("desk/audit").click,
        lambda: page.mouse.click(*line.evaluate(BESIDE_LINE, [0.7, 3])),  # off the line itself
        lambda: button.press("Enter"),
        lambda: canvas.badge("desk/audit").press("Space"),
    ]:
        act()
        assert canvas.bright() == AUDIT
        expect(button).to_have_attribute("aria-pressed", "true")
        act()
        assert canvas.bright() == everything
    assert all(name.startswith(("get_", "list_", "who_am_i")) for name in sent)
    assert canvas.console.server.call("get_plan", workflow=canvas.workflow) == before


def test_the_rest_fades_until_the_trace_is_cleared_in_any_way(canvas):
    page, everything = canvas.page, canvas.bright()
    for clear in [
        lambda: canvas.press("Show all"),
        lambda: page.keyboard.press("Escape"),
        lambda: canvas.frame.click(position={"x": 20, "y": 120}),
    ]:
        canvas.badge("desk/sync").click()
        canvas.badge("desk/metrics").click()  # a faded choice takes the trace over
        assert canvas.bright() == {"desk", "count", "chart", "report", "notify"}
        assert canvas.bright("edge") == {"desk/metrics", "count/", "chart/", "report/", "notify/"}
        assert set(canvas.opacities("step").values()) == {1, 0.14}
        assert set(canvas.opacities("edge").values()) == set(canvas.opacities("badge").values()) == {1, 0.08}
        clear()
        assert canvas.bright() == everything
        assert set(canvas.opacities("edge").values()) == {1}


def test_dragging_pans_and_keeps_the_trace(canvas):
    canvas.badge("desk/audit").click()
    frame, before, mouse = canvas.frame.bounding_box(), canvas.node("desk").bounding_box(), canvas.page.mouse
    mouse.move(frame["x"] + 20, frame["y"] + 120)
    mouse.down()
    mouse.move(frame["x"] + 120, frame["y"] + 120, steps=3)
    mouse.up()
    assert canvas.node("desk").bounding_box()["x"] == pytest.approx(before["x"] + 100, abs=1)
    assert canvas.bright() == AUDIT


def test_neither_a_loop_back_nor_a_file_widens_a_trace(console):
    steps = [
        routing("mode", {"work": "write", "other": "read"}),
        work("write", context_output="x"),
        branch("again", {"yes": "mode", "no": "end"}),
        work("read", "end", context_dependencies=["x"]),
    ]
    canvas = Canvas(console, steps)
    canvas.press("Files")
    assert canvas.opacities("files") == {"write/read": 1}
    canvas.badge("mode/work").click()
    assert canvas.bright() == {"mode", "write", "again"}
    assert canvas.bright("edge") == {"mode/work", "write/", "again/yes", "again/no"}
    assert canvas.opacities("files") == {"write/read": 0.08}


def test_the_inspector_saves_a_step_and_its_settings_as_one_change(canvas):
    canvas.node("brief").get_by_role("button").click()
    canvas.field("Title").fill("<img src=x> brief")
    canvas.field("Next step").select_option("end")
    canvas.inspector.get_by_text("Model, tools and access").click()
    canvas.field("Model tier").select_option("low")
    canvas.open("search")  # looking at another step loses nothing
    expect(canvas.inspector).to_contain_text("Called by")
    canvas.open("brief")
    canvas.field("Reason").fill("Stop early")
    canvas.press("Save")
    expect(canvas.inspector).to_contain_text("Saved.")
    expect(canvas.node("brief")).to_contain_text("<img src=x> brief")
    expect(canvas.page.locator('[data-edge="brief/"]')).to_have_text("End")
    written = next(step for step in showcase() if step["id"] == "brief")
    assert canvas.saved("brief") == written | {"title": "<img src=x> brief", "next_step_id": "end"}
    call = canvas.console.server.call
    assert call("get_step", workflow=canvas.workflow, step_id="brief")["config"] == {"execution_tier": "low"}
    assert [entry["reason"] for entry in call("get_changelog", workflow=canvas.workflow)["entries"]] == ["Stop early"]
    canvas.page.reload()
    expect(canvas.field("Title")).to_have_value("<img src=x> brief")
    canvas.field("Title").press("Escape")
    expect(canvas.inspector).to_have_count(0)
    expect(canvas.node("brief").get_by_role("button").first).to_be_focused()


def test_a_refused_edit_says_why_and_keeps_what_was_typed(canvas):
    canvas.open("severity")
    canvas.press("Add a choice")
    canvas.field("Choice 3: id").fill("low")
    canvas.press("Save")
    expect(canvas.inspector.get_by_role("alert")).to_contain_text('"low"')
    assert len(canvas.saved("severity")["routes"]) == 2
    canvas.field("Choice 3: id").fill("ignore")
    canvas.field("Choice 3: leads to").select_option("summarise")
    canvas.press("Save")
    expect(canvas.badge("severity/ignore")).to_have_text("3ignore")
    canvas.open("scan")
    canvas.inspector.get_by_text("More settings").click()
    canvas.field("Answer format").fill("{")
    canvas.press("Save")
    expect(canvas.inspector.get_by_role("alert")).to_contain_text("Answer format is not valid JSON")


def test_an_edit_made_elsewhere_is_drawn_and_is_not_overwritten_unseen(canvas):
    canvas.open("scan")
    canvas.field("Title").fill("Mine")
    theirs = {"existing_step_id": "scan", "title": "Theirs", "description": "Also theirs.", "reason": "Elsewhere"}
    canvas.console.server.call("update_regular_step", workflow=canvas.workflow, **theirs)
    expect(canvas.node("scan")).to_contain_text("Theirs")
    expect(canvas.inspector).to_contain_text("Changed elsewhere since you began: Title.")
    canvas.press("Save")
    expect(canvas.node("scan")).to_contain_text("Mine")
    assert canvas.saved("scan")["description"] == "Also theirs."
    save(canvas.folder / "planning/plan.json", "{")
    expect(canvas.page.get_by_role("alert")).to_contain_text("planning/plan.json")
    expect(canvas.node("scan")).to_contain_text("Mine")
    expect(canvas.page.get_by_text("Checks pass")).to_have_count(0)


def test_steps_are_added_to_an_empty_plan_and_deleted(console):
    canvas = Canvas(console, [])
    save(canvas.folder / "planning/plan.json", "")
    expect(canvas.page.get_by_role("alert")).to_contain_text("planning/plan.json")
    save(canvas.folder / "planning/plan.json", {"steps": []})
    after = "Add a step after this one"
    for opener, step_id in [("Add a step", "a"), (after, "b"), (after, "c")]:
        canvas.press(opener)
        canvas.add("Agent", step_id, Description="Something.")
        expect(canvas.inspector.get_by_role("heading", name=step_id, exact=True)).to_be_visible()
    canvas.open("b")
    canvas.press("Delete this step")
    expect(canvas.page.get_by_role("dialog")).to_contain_text("a will lead to c")
    canvas.press("Delete")
    expect(canvas.node("b")).to_have_count(0)
    assert canvas.flow() == {"a": "c", "c": "end"}


def test_deleting_an_approval_shows_the_new_flow_before_anything_changes(console):
    routes = [{"route_id": "yes", "next_step_id": "send"}, {"route_id": "no", "next_step_id": "end"}]
    approval = {"type": "branch", "id": "ok", "branch_question": "Send?", "route_source": "human", "routes": routes}
    canvas = Canvas(console, [work("draft"), approval, work("send")])
    canvas.open("ok")
    canvas.press("Delete this step")
    dialog = canvas.page.get_by_role("dialog")
    expect(dialog).to_contain_text("draft will lead to the end of the run")
    expect(dialog).to_contain_text("No run will reach send")
    dialog.get_by_label("What led to it should lead to").select_option("send")
    expect(dialog).to_contain_text("send will run without the approval")
    assert console.violations() == []
    assert "next_step_id" not in canvas.saved("draft")
    canvas.press("Delete")
    expect(canvas.node("ok")).to_have_count(0)
    assert canvas.saved("draft")["next_step_id"] == "send"
    canvas.open("draft")
    canvas.press("Delete this step")
    expect(dialog).to_contain_text("Runs will start at send")


def test_findings_show_on_their_steps_and_go_when_they_are_mended(console):
    canvas = Canvas(console, [work("read", "end", context_dependencies=["absent.txt"]), work("stray")])
    expect(canvas.node("stray").get_by_label("1 finding")).to_have_attribute("data-tone", "warn")
    canvas.press("1 error, 1 warning")
    assert console.violations() == []
    canvas.page.get_by_role("button", name="absent.txt").click()
    expect(canvas.node("read").get_by_label("1 finding")).to_have_attribute("data-tone", "bad")
    expect(canvas.inspector).to_contain_text("It reads “absent.txt”, which no step writes.")
    canvas.field("Reads").fill("")
    canvas.press("Save")
    expect(canvas.node("read").get_by_label("1 finding")).to_have_count(0)


def test_a_run_lights_up_as_it_goes_on_the_plan_that_it_started_with(console):
    steps = [
        routing("mode", {"write": "draft", "rest": "idle"}),
        script("draft", code=BLOCK, title="Old title"),
        branch("approve", {"yes": "send", "no": "draft"}, route_source="human"),
        script("send", "end", "sys.exit('no mail today')"),
        agent("idle"),
    ]
    canvas, server = Canvas(console, steps), console.server
    run_id = canvas.start(route_selections={"mode": "write"})
    expect(canvas.node("draft")).to_contain_text("Running")
    assert canvas.taken() == {"mode/write"}
    server.call("update_regular_step", workflow=canvas.workflow, existing_step_id="draft", title="New", reason="Test")
    release(canvas.folder)
    canvas.page.set_viewport_size(PHONE)
    expect(canvas.page.get_by_label("Summary").get_by_role("button", name="yes")).to_be_in_viewport()
    canvas.page.set_viewport_size(DESKTOP)
    for answer in "no", "yes":
        [question] = server.until(run_id, "waiting")["questions"]
        expect(canvas.node("approve")).to_contain_text("Waiting")
        server.call("answer_question", question_id=question["id"], value=answer)
    expect(canvas.node("send")).to_contain_text("Failed")
    expect(canvas.node("draft").get_by_title("Visited 2 times")).to_be_visible()
    assert canvas.taken() == {"mode/write", "draft/", "approve/no", "approve/yes"}
    assert canvas.node("idle").get_attribute("data-state") is None
    canvas.page.reload()
    expect(canvas.node("draft")).to_contain_text("Old title")
    canvas.open("send")
    expect(canvas.inspector.get_by_role("alert")).to_contain_text("no mail today")
    expect(canvas.inspector.get_by_role("textbox")).to_have_count(0)
    assert console.violations() == []


def test_six_routes_open_large_enough_to_read_on_a_laptop(console):
    console.page.set_viewport_size({"width": 1280, "height": 800})
    routes = {name: f"{name}0" for name in "abcdef"}
    steps = [work(f"{name}{n}", "end" if n == 7 else None) for name in routes for n in range(8)]
    canvas = Canvas(console, [routing("mode", routes), *steps])
    shown_size = "e => parseFloat(getComputedStyle(e).fontSize) * e.getBoundingClientRect().width / e.offsetWidth"
    assert canvas.node("a0").locator("strong").evaluate(shown_size) >= 11
    eventually(lambda: all(map(canvas.in_view, ["mode", *routes.values()])))


def test_a_long_plan_opens_at_its_start_and_the_view_follows_a_search_and_the_focus(console):
    canvas = Canvas(console, [work(f"s{n}") for n in range(300)])
    eventually(lambda: canvas.in_view("s0"))
    expect(canvas.node("s80")).to_have_count(0)
    canvas.open("s80")
    expect(canvas.inspector).to_be_visible()
    eventually(lambda: canvas.in_view("s80"))
    canvas.page.keyboard.press("Escape")
    for _ in range(12):
        canvas.page.keyboard.press("Tab")
    expect(canvas.node("s92").get_by_role("button")).to_be_focused()
    eventually(lambda: canvas.in_view("s92"))
    canvas.press("Fit to view")
    expect(canvas.page.get_by_label("An outline of the plan")).to_be_visible()
    canvas.frame.click()
    expect(canvas.node("s145")).to_be_attached()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious(canvas, scheme):
    canvas.page.emulate_media(color_scheme=scheme)
    assert canvas.console.violations() == []
    canvas.open("approval")
    canvas.field("Title").fill("Sign off")
    canvas.press("Zoom in")
    canvas.press("Zoom in")
    assert canvas.console.violations() == []
