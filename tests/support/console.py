"""The console in a real browser, against a real server."""

import os
import re
from itertools import count
from pathlib import Path

from playwright.sync_api import expect

from support.model import KEY

AXE = Path(__file__).parents[2] / "console/node_modules/axe-core/axe.min.js"

DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 375, "height": 700}
MAX_TABS = 150

_SCROLLS_SIDEWAYS = """[...document.querySelectorAll("html, main, .page-body, .table, dialog")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.outerHTML.slice(0, 120))"""

# The keys that move the focus one control nearer. The code editor, which is in a shadow root, needs Escape first.
_KEYS_TOWARDS = """(control) => {
    const [root, focused] = [control.getRootNode(), document.activeElement];
    if (root.activeElement === control) return [];
    const isBehind = focused.compareDocumentPosition(root.host ?? control) & Node.DOCUMENT_POSITION_PRECEDING;
    return [...(focused.shadowRoot ? ["Escape"] : []), isBehind ? "Shift+Tab" : "Tab"];
}"""

_numbers = count(1)


def environment(site, model):
    """For a server that outlives one test, and so cannot take its settings from that test's fixtures."""
    return {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ} | {
        "TURNOUT_HOME": str(site.home),
        "TURNOUT_MODEL": "openai-chat:gpt-4o",
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "OPENAI_API_KEY": KEY,
    }


def _signed_in(server):
    """A browser's cookie and localStorage, as they are after signing in."""
    reply, header = server.http.post("/api/sign-in"), "Turnout-Session-Key"
    [(name, value)] = reply.cookies.items()
    cookie = {"name": name, "value": value, "domain": "127.0.0.1", "path": "/api", "httpOnly": True}
    storage = {"origin": server.url, "localStorage": [{"name": header, "value": reply.headers[header]}]}
    return {"cookies": [cookie | {"sameSite": "Strict"}], "origins": [storage]}


class Console:
    def __init__(self, browser, site, server, model, **options):
        self.site, self.server, self.model = site, server, model
        self.problems, self.screen = [], ("light", DESKTOP)
        options = {"viewport": DESKTOP, "locale": "en-GB", "timezone_id": "UTC"} | options
        context = browser.new_context(
            base_url=server.url, storage_state=_signed_in(server), reduced_motion="reduce", **options
        )
        context.on("request", self._note_request)
        self.page = context.new_page()
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("console", self._note_message)

    def workflow(self, steps, **options):
        """Write a workflow that no other test has, and return its id."""
        return self.site.workflow(steps, f"flow-{next(_numbers)}", **options).name

    def open(self, path):
        self.page.goto(path)
        self.settle()
        return self.page

    def settle(self):
        expect(self.page.locator("h1").first).to_be_visible()
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def confirm(self, button, verb, within=None):
        """Press a button, and submit the dialog that it opens."""
        (within or self.page).get_by_role("button", name=button, exact=True).click()
        self.page.get_by_role("dialog").get_by_role("button", name=verb).click()

    def use_screen(self, scheme, size):
        """Go on in the "light" or "dark" scheme, at a DESKTOP's or a PHONE's size."""
        self.screen = scheme, size
        self.page.emulate_media(color_scheme=scheme)
        self.page.set_viewport_size(size)

    def forbid_mouse(self):
        """Fail the test if it clicks on any page that it opens from now on."""
        self.page.add_init_script('addEventListener("pointerdown", () => { throw new Error("A click") }, true)')

    def reach(self, control):
        """Move the focus to a control with Tab and Shift+Tab alone."""
        expect(control).to_be_enabled()
        for _ in range(MAX_TABS):
            if not (keys := control.evaluate(_KEYS_TOWARDS)):
                return control
            for key in keys:
                self.page.keyboard.press(key)
        raise AssertionError(f"{control} cannot be reached with the keyboard")

    def press(self, control, key="Enter"):
        self.reach(control).press(key)

    def type(self, field, text):
        """Replace a field's text from the keyboard."""
        self.press(field, "ControlOrMeta+a")
        self.page.keyboard.press("Backspace")
        self.page.keyboard.insert_text(text)

    def choose(self, select, label):
        """Choose an option of a select with the arrow keys."""
        expect(select.get_by_role("option", name=label, exact=True)).to_be_attached()
        labels, current = select.evaluate("(each) => [[...each.options].map(({ text }) => text), each.selectedIndex]")
        self.reach(select)
        while distance := labels.index(label) - current:
            select.press("ArrowDown" if distance > 0 else "ArrowUp")
            current += 1 if distance > 0 else -1
            expect(select).to_have_js_property("selectedIndex", current)

    def check_layouts(self):
        """Check the page as it stands on the test's screen, and in the other scheme at the other size.

        Colours do not depend on the width, so these two cover both schemes and both widths. With SCREENSHOTS=FOLDER
        in the environment, it also saves a picture of each.
        """
        own = self.screen
        other = "dark" if own[0] == "light" else "light", PHONE if own[1] == DESKTOP else DESKTOP
        for scheme, size in (other, own):
            self.use_screen(scheme, size)
            violations = self.violations()
            if folder := os.environ.get("SCREENSHOTS"):
                name = re.sub(r"\W+", "-", self.page.url.removeprefix(self.server.url))
                self.page.screenshot(path=Path(folder, f"{next(_numbers):03}{name}-{scheme}.png"))
            assert (violations, self.page.evaluate(_SCROLLS_SIDEWAYS)) == ([], []), (self.page.url, scheme)

    def violations(self):
        """What axe finds serious or critical on the page as it stands."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        found = self.page.evaluate("axe.run({resultTypes: ['violations'], iframes: false})")["violations"]
        grave = [each for each in found if each["impact"] in ("serious", "critical")]
        return [(each["id"], node["html"]) for each in grave for node in each["nodes"]]

    def _note_request(self, request):
        if not request.url.startswith((f"{self.server.url}/", "data:")):
            self.problems.append(f"a request to {request.url}")

    def _note_message(self, message):
        if "Content Security Policy" in message.text:
            self.problems.append(message.text)
