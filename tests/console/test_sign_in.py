from playwright.sync_api import expect


def test_the_printed_link_signs_in_and_leaves_no_token_behind(console):
    console.page.context.clear_cookies()
    page = console.open(f"/#token={console.server.token}")
    expect(page.get_by_role("heading", name="Home")).to_be_visible()
    assert page.url == f"{console.server.url}/"
    assert console.server.token not in page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in to Turnout")).to_be_visible()


def test_a_deep_link_survives_signing_in_by_hand(console):
    name = console.workflow([])
    console.page.context.clear_cookies()
    page = console.open(f"/workflows/{name}")
    page.get_by_label("Access token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That token is not valid here. Ask an admin for a new link.")
    assert console.violations() == []
    page.get_by_label("Access token").fill(console.server.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=name)).to_be_visible()
