from playwright.sync_api import expect

from support.api import serving_api
from support.site import script


def test_the_run_log_lists_a_scripts_requests_and_shows_their_bodies_as_text(console):
    with serving_api() as api:
        api.routes["/total"] = {"note": "<img src=x>"}
        code = f"import urllib.request\nurllib.request.urlopen('{api.url}/total?token=abc', b'[7]').read()"
        run = console.server.until(console.server.run(console.workflow([script("post", code=code)])), "completed")
    page = console.open(f"/runs/{run['run_id']}/logs")
    expect(page.get_by_text(f"POST {api.url}/total?token=REDACTED")).to_be_visible()
    console.press(page.get_by_role("button", name="Show headers and bodies"))
    expect(page.get_by_role("region", name="Request")).to_contain_text("[7]")
    expect(page.get_by_role("region", name="Response")).to_contain_text('{"note": "<img src=x>"}')
    console.check_layouts()
