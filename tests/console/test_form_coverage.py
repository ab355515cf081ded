"""Every field of a workflow's files has a control in the console. A field that is added later is covered by itself."""

from typing import get_args

from playwright.sync_api import expect

from support.canvas import Canvas
from support.plans import ask, branch, calling, for_each, parallel, routing, work
from support.site import agent
from turnout.workflow.config import StepConfig
from turnout.workflow.edits.settings import settings_of
from turnout.workflow.evaluation import EvaluationStep
from turnout.workflow.manifest import Manifest
from turnout.workflow.plan import Plan
from turnout.workflow.steps import BaseStep, Step
from turnout.workflow.variables import Variables

# Presses each button that reveals fields, and tries each variant of a "type". Returns the paths of all that it saw.
EXPLORE = """async (root) => {
    const [seen, tried] = [new Set(), new Set()];
    const fieldOf = (element) => element?.closest("[data-field]");
    const pathOf = (field) => (field ? [...pathOf(fieldOf(field.parentElement)), field.dataset.field] : []);
    const isNew = (control, ...rest) => {
        const key = [...pathOf(fieldOf(control)), ...rest].join(".");
        return !key.includes("sub_agent_step") && !tried.has(key) && tried.add(key);
    };
    const all = (selector) => [...root.querySelectorAll(selector)];
    while (true) {
        for (const control of all("input, select, textarea, button")) {
            const path = pathOf(fieldOf(control));
            for (const index of path.keys()) seen.add(path.slice(0, index + 1).join("."));
        }
        const button = all("[data-field] button").find((each) => /^(Add|Set up)/.test(each.textContent) && isNew(each));
        const option = !button && all("[data-field=type] option").find((each) => isNew(each, each.value));
        if (button) button.click();
        else if (!option) return [...seen];
        else {
            option.selected = true;
            option.parentElement.dispatchEvent(new Event("change", { bubbles: true }));
        }
        await new Promise((resolve) => setTimeout(resolve));
    }
}"""

STEPS = {
    "routing": routing("s1", ["s2", "s3"]),
    "regular": work("s2"),
    "message_sequence": agent("s3"),
    "orchestrator": agent("s4", type="orchestrator", predefined_routes=[{"route_id": "r", "orphan_step_ref": "s0"}]),
    "branch": branch("s5", {"yes": "s6", "no": "end"}),
    "human_input": ask("s6"),
    "wait": {"type": "wait", "id": "s7", "seconds": 1},
    "for_each": for_each("s8", [work("item")]),
    "parallel": parallel("s9", left=[work("left")]),
    "workflow": calling("t1", "other"),
}
ORPHAN = work("s0", shared_with={"orchestrator_ids": ["s4"]})

SET_BY_ADDING = {"id", "type", "steps", "orphan_steps", "branches", "branches.id", "branches.steps"}
"""Adding a step on the canvas sets these."""
REFUSED = {
    "routing": {"description"},
    "branch": {"description"},
    "wait": {"context_output"},
    "parallel": {"context_output"},
}
"""Every step's model has these, and a plan that gives them to these types does not load."""

CARDS = {
    "models": {"Models": "capabilities.models", "Model options": "capabilities"},
    "budget": {"Budget": "budget"},
    "notifications": {"Notifications": "notifications"},
    "delivery": {"Backups": "backup", "Publishing": "publish"},
    "general": {"General": "", "Packages": "capabilities", "Identity": ""},
}
"""For each section of the settings, where in workflow.json the fields of each of its forms are."""


def fields_of(model):
    """The dotted paths of a model's fields, down to those of the steps inside it, which have forms of their own."""
    found = set()
    for key, setting in settings_of(model).items():
        inner = (fields_of(each) for each in setting.models if not issubclass(each, BaseStep))
        found |= {key, *(f"{key}.{path}" for paths in inner for path in paths)}
    return found


def controls_in(form, prefix=""):
    expect(form.locator("[data-field]").first).to_be_visible()
    paths = [[*filter(None, prefix.split(".")), *path.split(".")] for path in form.evaluate(EXPLORE)]
    return {".".join(path[: length + 1]) for path in paths for length in range(len(path))}


def controls_behind(page, button, prefix="", late_field=None):
    """The controls in a button's dialog. `late_field` is one that appears only once the plan has been read."""
    page.get_by_role("button", name=button, exact=True).click()
    if late_field:
        expect(page.locator(f"[data-field={late_field}]")).to_be_visible()
    found = controls_in(page.get_by_role("dialog"), prefix)
    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    return found


def test_every_field_of_the_plan_of_each_type_of_step_and_of_its_settings_has_a_control(console):
    canvas = Canvas(console, list(STEPS.values()), orphans=[ORPHAN])

    def controls_of(step_id):
        canvas.open(step_id)
        expect(canvas.inspector.locator("header")).to_contain_text(step_id)
        return {path.removeprefix("called_") for path in controls_in(canvas.inspector)}

    assert fields_of(Plan) - controls_behind(canvas.page, "Plan settings") - SET_BY_ADDING == set()
    of_orphans = {path for path in controls_of(ORPHAN["id"]) if path.startswith("shared_with")}
    for model in get_args(Step):
        kind = get_args(model.model_fields["type"].annotation)[0]
        settings = fields_of(StepConfig) if kind in ("regular", "message_sequence", "orchestrator") else set()
        missing = (fields_of(model) | settings) - controls_of(STEPS[kind]["id"]) - of_orphans - SET_BY_ADDING
        assert missing == REFUSED.get(kind, set()), kind


def test_every_field_of_workflow_json_the_variables_and_an_evaluation_step_has_a_control(console):
    files = {"variables/variables.json": {"variables": [{"name": "A"}], "groups": [{"name": "east"}]}}
    name = console.workflow(list(STEPS.values()), orphans=[ORPHAN], evaluation=[{"id": "judge"}], files=files)
    page = console.open(f"/workflows/{name}/schedules")
    config = controls_behind(page, "New schedule", "schedules", late_field="group_names")
    page.get_by_role("navigation", name="Workflow", exact=True).get_by_role("link", name="Settings").click()

    def open_section(section):
        page.locator(f'a[href$="?section={section}"]').click()

    for section, cards in CARDS.items():
        open_section(section)
        for title, prefix in cards.items():
            config |= controls_in(page.get_by_role("form", name=title, exact=True), prefix)
    open_section("tools")
    config |= controls_behind(page, "New server", "capabilities.mcp_servers")
    config |= controls_behind(page, "New coding agent", "capabilities.coding_agents")
    assert fields_of(Manifest) - config == {"schema_version"}  # which is the format's, and no setting

    open_section("variables")
    variables = controls_behind(page, "New variable", "variables") | controls_behind(page, "New group", "groups")
    assert fields_of(Variables) - variables == set()
    open_section("evaluation")
    assert fields_of(StepConfig) - controls_behind(page, "Settings") == set()
    ticked_together = {"applies_to_routes.routing_step_id", "applies_to_routes.route_ids"}
    controls = controls_behind(page, "New evaluation step", late_field="applies_to_routes")
    assert fields_of(EvaluationStep) - controls == ticked_together
