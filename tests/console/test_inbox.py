import json
from pathlib import Path

from playwright.sync_api import expect

from support import pulse
from support.office import review
from support.plans import ask, branch
from support.site import eventually, save, script, trail

TEXT = "A **fine** price: 2*49*1\n\n[internal]: floor-is-80\n<!-- hidden -->  \u202e01"
DRAFT = script("draft", code=f'Path("draft.md").write_text({TEXT!r})', context_output="draft.md")


def waiting(console, steps):
    name = console.workflow(steps)
    run = console.server.until(console.server.run(name), "waiting")
    [question] = run["questions"]
    page = console.open(f"/questions/{question['id']}")
    return run, page.get_by_role("article").first


def response(run, step_id):
    return json.loads(Path(run["folder"], "execution", step_id, "response.json").read_text())


def test_a_draft_is_shown_exactly_and_approved_in_one_click_on_a_phone(console):
    # Each route is named as the other's id, so only its position tells them apart.
    routes = [
        {"route_id": "hold", "route_name": "post", "next_step_id": "post"},
        {"route_id": "post", "route_name": "hold", "next_step_id": "end"},
    ]
    approval = branch("approval", [], route_source="human", context_dependencies=["draft.md"]) | {"routes": routes}
    console.page.set_viewport_size({"width": 375, "height": 700})
    run, card = waiting(console, [DRAFT, approval, script("post")])
    assert card.locator("pre").inner_text() == TEXT.replace("\u202e", "U+202E")
    expect(card.get_by_role("button", name="Hold")).to_be_in_viewport(ratio=1)
    console.press(card.get_by_role("button", name="Preview as Markdown"))
    expect(card.locator("strong")).to_have_text("fine")
    console.check_layouts()

    card.get_by_label("Note").fill("Looks good")
    card.get_by_role("button", name="Post").click()
    card.get_by_role("link", name=run["run_id"]).click()
    expect(console.page.locator("header").get_by_role("status")).to_have_text("Completed")
    assert trail(console.site.flows / run["workflow"]) == ["draft", "post"]
    assert response(run, "approval")["note"] == "Looks good"


def test_a_question_is_answered_with_text_from_the_keyboard(console):
    run, card = waiting(console, [ask("name")])
    card.get_by_label("Your answer").fill("Two\nlines")
    console.page.keyboard.press("Tab")
    console.page.keyboard.press("Enter")
    console.server.until(run["run_id"], "completed")
    assert response(run, "name")["response"] == "Two\nlines"


def test_a_refused_answer_says_why_and_keeps_the_question(console):
    run, card = waiting(console, [ask("name")])
    card.get_by_label("Your answer").fill("  ")
    card.get_by_role("button", name="Send").click()
    expect(console.page.get_by_role("alert")).to_contain_text("needs an answer")
    card.get_by_label("Your answer").fill("Ada")
    card.get_by_role("button", name="Send").click()
    console.server.until(run["run_id"], "completed")


def proposed_fix(console):
    name = console.workflow([pulse.TOTAL], manifest={"oversight_mode": "manual"})
    for amounts, status in ((["3"], "completed"), (["1,200"], "failed")):
        save(console.site.flows / name / "db/orders.json", amounts)
        console.server.until(console.server.run(name), status)
    pulse.cast(console.model, fixer=pulse.rewrite(pulse.MENDED))
    review(console.server, name)
    page = console.open("/inbox")
    return console.site.flows / name, page.get_by_role("article").filter(has_text=f"{name} · Pulse")


def test_a_fix_is_approved_on_its_diff_and_proof_and_later_reverted(console):
    flow, card = proposed_fix(console)
    page = console.page
    expect(card.locator("[data-line=added]")).to_contain_text('amount.replace(",", "")')
    expect(card).to_contain_text("Proved by replaying past runs")
    assert pulse.code_of(flow) == pulse.SUM

    def pulse_status():
        return console.server.call("get_activity", workflow=flow.name)["routes"][0]["pulse"]["status"]

    assert eventually(lambda: console.server.call("list_notifications", workflow=flow.name)["notifications"])
    assert pulse_status() == "waiting"
    # Home shows this question as it stands, so it names the finding by its title.
    title = card.get_by_role("heading", level=2).first.inner_text()
    assert card.get_attribute("aria-label").startswith(f"Apply Pulse's fix? {title}")
    card.get_by_role("button", name="Approve").click()
    page.get_by_role("link", name="Open Pulse").click()
    expect(page.get_by_text("Fix applied, awaiting a run")).to_be_visible()
    assert pulse_status() == "attention"
    assert pulse.code_of(flow) == pulse.MENDED

    console.confirm("Revert", "Revert it")
    expect(page.get_by_text("Open", exact=True)).to_be_visible()
    assert pulse.code_of(flow) == pulse.SUM

    console.confirm("Dismiss", "Dismiss it", within=page.get_by_role("article"))
    expect(page.get_by_text("No open findings")).to_be_visible()
    page.get_by_label("Show closed findings").check()
    expect(page.get_by_role("article")).to_contain_text("Dismissed")
    assert pulse_status() == "ok"


def test_a_fix_that_no_longer_applies_is_not_reported_as_done(console):
    flow, card = proposed_fix(console)
    edited = f"{pulse.SUM}# edited since\n"
    save(flow / "learnings/total/main.py", edited)
    card.get_by_role("button", name="Approve").click()
    expect(console.page.get_by_role("alert")).to_contain_text("changed")
    assert pulse.code_of(flow) == edited
