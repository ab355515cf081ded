"""The plan canvas of a new workflow, in the browser."""

import json
import re

from playwright.sync_api import expect

OPACITIES = """([selector, name]) => Object.fromEntries([...document.querySelectorAll(selector)].map(
    (each) => [each.dataset[name], Number(getComputedStyle(each).opacity)]))"""


class Canvas:
    def __init__(self, console, steps, **options):
        self.console, self.workflow = console, console.workflow(steps, **options)
        self.folder = console.site.flows / self.workflow
        self.page = console.open(f"/workflows/{self.workflow}")
        self.frame = self.page.get_by_role("region", name="Plan canvas")
        self.inspector = self.page.get_by_role("complementary", name="Inspector")
        self.dialog = self.page.get_by_role("dialog")
        self.new_step = self.dialog.get_by_role("group", name="Kind of step")
        if steps:
            expect(self.frame).to_be_visible()

    def start(self, **arguments):
        run_id = self.console.server.run(self.workflow, **arguments)
        self.console.open(f"/runs/{run_id}")
        return run_id

    def node(self, step_id):
        return self.page.locator(f'[data-step="{step_id}"]')

    def badge(self, edge):
        return self.page.locator(f'[data-badge="{edge}"]')

    def open(self, step_id):
        self.page.get_by_label("Find a step").fill(step_id)
        self.page.keyboard.press("Enter")

    def field(self, label):
        return self.inspector.get_by_label(re.compile(f"^{label}"))

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def add(self, kind, title, **fields):
        """Fill in the open dialog for a new step, and submit it."""
        self.new_step.get_by_role("radio", name=kind, exact=True).check()
        for label, text in {"Title": title, **fields}.items():
            self.new_step.get_by_role("textbox", name=label, exact=True).fill(text)
        self.submit("Add")

    def submit(self, verb):
        self.dialog.get_by_role("button", name=verb, exact=True).click()
        expect(self.dialog).to_have_count(0)

    def flow(self):
        """Where each line leads, by its step and its choice."""
        edges = self.console.server.call("get_canvas", workflow=self.workflow)["diagram"]["edges"]
        suffixes = ("!" if e["failure_label"] else f"/{e['choice']['id']}" if e["choice"] else "" for e in edges)
        return {edge["source"] + suffix: edge["target"] or "end" for edge, suffix in zip(edges, suffixes, strict=True)}

    def opacities(self, name):
        return self.page.evaluate(OPACITIES, [f".canvas-content [data-{name}]", name])

    def bright(self, name="step"):
        return {key for key, opacity in self.opacities(name).items() if opacity == 1}

    def taken(self):
        lines = self.page.locator(".line[data-highlighted]")
        return set(lines.evaluate_all("all => all.map((line) => line.dataset.edge)"))

    def in_view(self, step_id):
        node, frame = self.node(step_id).bounding_box(), self.frame.bounding_box()
        sides = [("x", "width"), ("y", "height")]
        return all(frame[at] <= node[at] <= frame[at] + frame[size] - node[size] for at, size in sides)

    def saved(self, step_id):
        steps = json.loads((self.folder / "planning/plan.json").read_text())["steps"]
        return next(step for step in steps if step["id"] == step_id)


class KeyboardCanvas(Canvas):
    """The same canvas, for someone who has no mouse."""

    def __init__(self, console, steps, **options):
        console.forbid_mouse()
        super().__init__(console, steps, **options)

    def open(self, step_id):
        self.console.type(self.page.get_by_label("Find a step"), step_id)
        self.page.keyboard.press("Enter")
        expect(self.inspector.locator("header code")).to_have_text(step_id)

    def press(self, name):
        self.console.press(self.page.get_by_role("button", name=name, exact=True))

    def add(self, kind, title, **fields):
        describe_step(self.console, self.new_step, kind, Title=title, **fields)
        self.submit("Add")

    def submit(self, verb):
        self.console.press(self.dialog.get_by_role("button", name=verb, exact=True))
        expect(self.dialog).to_have_count(0)


def describe_step(console, group, kind, **fields):
    """In the dialog for a new step, choose its kind with the arrow keys and type its fields."""
    console.reach(group.get_by_role("radio", checked=True))
    kinds = group.locator("label:has([type=radio])").all_inner_texts()
    current = kinds.index(group.locator("label:has([type=radio]:checked)").inner_text())
    for _ in range((kinds.index(kind) - current) % len(kinds)):
        console.page.keyboard.press("ArrowDown")
    expect(group.get_by_role("radio", name=kind, exact=True)).to_be_checked()
    for label, text in fields.items():
        console.type(group.get_by_role("textbox", name=label, exact=True), text)
