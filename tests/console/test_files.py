"""The pages that show a run's files and a workflow's reports."""

import os
from urllib.parse import quote

from playwright.sync_api import expect

from support.console import DESKTOP, PHONE
from support.site import script

SHOWS_ORIGIN = "<p>as written</p><script>document.querySelector('p').textContent = `origin ${window.origin}`</script>"
REPORT = """<!doctype html><meta name="color-scheme" content="light dark"><link rel="stylesheet" href="assets/a b.css">
<h1>This week</h1><img src="assets/chart.svg" alt="Chart"><a href="a-older.html">Last week</a>"""
REPORTS = {
    "db/reports/a-older.html": SHOWS_ORIGIN,
    "db/reports/newer.html": REPORT,
    "db/reports/assets/a b.css": "h1 { font-style: italic }",
    "db/reports/assets/chart.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20"/>',
}


def test_the_newest_report_opens_readable_with_the_files_beside_it_in_an_origin_of_its_own(console):
    flow = console.site.workflow([script("work")], "50% off", files=REPORTS)
    os.utime(flow / "db/reports/a-older.html", (0, 0))
    console.use_screen("dark", DESKTOP)
    page = console.open(f"/workflows/{quote(flow.name)}")
    expect(page.locator("[data-step=work]")).to_be_visible()
    console.press(page.get_by_role("link", name="Reports"))
    report = page.frame_locator("iframe")
    expect(report.locator("h1")).to_have_css("font-style", "italic")
    expect(report.get_by_alt_text("Chart")).to_have_js_property("naturalWidth", 40)
    heading = report.locator("h1")
    as_drawn = heading.screenshot()
    heading.evaluate("(each) => { each.style.color = 'transparent' }")
    assert heading.screenshot() != as_drawn, "The text has the colour of its background."
    console.check_layouts()

    report.get_by_role("link", name="Last week").click()
    expect(report.locator("p")).to_have_text("origin null")
    page.set_viewport_size(PHONE)
    assert page.locator("iframe").bounding_box()["height"] > 0.6 * PHONE["height"]
    page.get_by_label("File", exact=True).select_option("assets/a b.css")
    expect(page.get_by_label("Preview")).to_contain_text("font-style")


def test_an_output_page_runs_no_script_and_a_missing_file_is_not_replaced_by_another(console):
    name = console.workflow([script("write", code=f'Path("100%41.html").write_text({SHOWS_ORIGIN!r})')])
    run_id = console.server.until(console.server.run(name), "completed")["run_id"]
    page = console.open(f"/runs/{run_id}/files?path=execution/write/gone.txt")
    expect(page.get_by_label("Preview")).to_contain_text("There is no such file")
    console.press(page.get_by_role("button", name="100%41.html"))
    expect(page.frame_locator("iframe").locator("p")).to_have_text("as written")
