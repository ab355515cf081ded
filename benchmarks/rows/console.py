"""The console in Chromium: drawing and tracing large plans, and scrolling a long log."""

import shutil
from contextlib import contextmanager
from statistics import median, quantiles

from playwright.sync_api import sync_playwright

from benchmarks import model, server, workflows
from benchmarks.harness import sized
from benchmarks.results import Result
from benchmarks.rows.check import looped_diamonds, wide_router
from benchmarks.workflows import diamonds

STEPS, EVENTS, ROUNDS = 500, 5000, sized(5, 2)
SHAPES = {"with 150 switches": diamonds, "in one loop": looped_diamonds, "under one router": wide_router}

# Each clock stops in the first task after the frame that shows the result.
CLOCKS = """
const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
window.drawn = new Promise((done) => new MutationObserver((_, observer) => {
    if (!document.querySelector(".node")) return;
    observer.disconnect();
    done(painted());
}).observe(document, {childList: true, subtree: true}));
addEventListener("keydown", ({timeStamp}) => { window.answered = painted().then((now) => now - timeStamp); });
"""
SCROLL = """async (log) => {
    const times = [];
    while (times.length < 300) {
        log.scrollBy(0, 100);
        times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, n) => time - times[n]);
}"""


@contextmanager
def browsing(api):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "This row needs chromium on the PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(base_url=f"http://127.0.0.1:{api.port}", viewport={"width": 1440, "height": 900})
        page.goto(f"/#token={api.token}")
        page.get_by_role("heading", name="Home").wait_for()
        page.add_init_script(CLOCKS)
        yield page


def canvas(page, flow, shape, title):
    """Each round retitles a step, so that the server has to load, check and lay out the plan afresh."""
    first, *rest = shape(STEPS)
    workflows.write(flow, [first | {"title": title}, *rest])
    page.goto(f"/workflows/{flow.name}")
    drawn = page.evaluate("drawn")
    assert title in page.locator(".node").first.text_content()
    traced = press(page, page.locator(".node-rows button").first)
    assert page.locator(".node[data-faded]").count()
    fitted = press(page, page.get_by_label("Fit to view"))
    outlines = page.locator(".low-detail [data-tone]").evaluate_all("(paths) => paths.map((p) => p.getAttribute('d'))")
    assert "".join(outlines).count("z") == STEPS
    return drawn, traced, fitted


def press(page, button):
    button.focus()
    page.wait_for_timeout(500)  # so that the frames of what came before are not counted
    page.keyboard.press("Enter")
    return page.evaluate("answered")


def long_run(folder):
    flow = folder / "flows/long"
    task = workflows.reading(flow, 20, 400, says=200)
    workflows.write(flow, [workflows.work(f"s{n}", description=task.prompt) for n in range(EVENTS // 40)])
    with model.serving(), workflows.client(folder) as api:
        run_id = workflows.completed(api.run(flow)).run_id
    with workflows.records(folder) as db:
        [events] = db.execute("SELECT count(*) FROM events WHERE run_id = ?", [run_id]).fetchone()
    assert events >= EVENTS
    return run_id, events


def frames(page, run_id):
    page.goto(f"/runs/{run_id}/logs")
    log = page.get_by_label("Execution log")
    times = log.evaluate(SCROLL)
    assert log.evaluate("(log) => log.scrollTop") > 25_000
    return quantiles(times, n=20)[-1]


def measure(folder):
    flow = workflows.write(folder / "flows/large", diamonds(STEPS))
    with server.serving(folder) as api, browsing(api) as page:
        for name, shape in SHAPES.items():
            _warm_up, *rounds = (canvas(page, flow, shape, f"Round {n}") for n in range(1 + ROUNDS))
            drawn, traced, fitted = map(median, zip(*rounds, strict=True))
            yield Result(f"Opening the canvas of {STEPS} steps {name}", drawn, "ms", at_most=1000)
            yield Result("… tracing a choice", traced, "ms", at_most=100)
            yield Result("… fitting every step into view, still traced", fitted, "ms", at_most=100)
        run_id, events = long_run(folder)
        slow = median(frames(page, run_id) for _ in range(ROUNDS))
        yield Result(f"A frame, scrolling a log of {events:,} events (95th percentile)", slow, "ms", at_most=20)
