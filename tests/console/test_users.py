from playwright.sync_api import expect

from support.users import approval


def sign_in_with(console, link):
    console.page.context.clear_cookies()
    page = console.open("/")
    page.get_by_label("Access token").fill(link)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Home")).to_be_visible()


def test_an_admin_adds_a_user_who_signs_in_with_the_whole_link_and_is_put_out_on_removal(console):
    mine, other = console.workflow(approval(approvers=["ann"])), console.workflow([])
    console.server.until(console.server.run(mine), "waiting")
    page = console.open("/users")
    page.get_by_role("button", name="Add a user").click()
    page.get_by_label("Name", exact=True).fill("ann")
    page.get_by_label("Only some workflows").check()
    page.get_by_role("listbox").select_option(mine)
    console.check_layouts()
    page.get_by_role("dialog").get_by_role("button", name="Add").click()
    link = page.get_by_label("Sign-in link for ann").input_value()
    expect(page.get_by_role("row").filter(has_text="ann")).to_contain_text(mine)
    console.check_layouts()

    sign_in_with(console, link)
    expect(page.get_by_title("Signed in as ann")).to_have_text("ann approver")
    expect(page.get_by_role("link", name="Users")).to_have_count(0)
    expect(page.get_by_role("link", name=other, exact=True)).to_have_count(0)
    console.open("/inbox").get_by_role("button", name="Hold").click()
    expect(page.get_by_text("You chose")).to_be_visible()
    console.server.call("remove_user", name="ann")
    expect(page.get_by_role("heading", name="Sign in to Turnout")).to_be_visible()


def test_each_role_is_shown_only_the_controls_that_it_can_use(console):
    schedule = {"id": "yearly", "cron_expression": "0 0 1 1 *", "wait_for_human": True}
    name = console.workflow(approval(approvers=["someone"]), manifest={"schedules": [schedule]})
    console.server.until(run_id := console.server.run(name), "waiting")
    operators, admins = {"Run", "Pause", "Run now", "Cancel", "Fork"}, {"Builder", "New schedule", "Delete", "Hold"}
    for role, expected in {"viewer": set(), "operator": operators, "admin": operators | admins}.items():
        token = console.server.call("add_user", name=role, role=role, workflows=[name])["token"]
        sign_in_with(console, token)
        shown = set()
        for path, loaded in {f"/workflows/{name}/schedules": "yearly", f"/runs/{run_id}": "Which way?"}.items():
            expect(console.open(path).get_by_text(loaded).first).to_be_visible()
            shown |= {text.strip().capitalize() for text in console.page.get_by_role("button").all_inner_texts()}
        assert shown & (operators | admins) == expected, role
        console.server.call("remove_user", name=role)
    console.server.call("cancel_run", run_id=run_id)
