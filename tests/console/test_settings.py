"""Editing a workflow's schedules and settings in the console."""

import hmac
import json

import httpx2
from playwright.sync_api import expect

from support.console import DESKTOP, PHONE
from support.plans import ask, routing
from support.site import script

ROUTED = [routing("mode", ["one", "two"]), script("one", "end"), ask("two")]
VARIABLES = "variables/variables.json"


def saved(console, name, file="workflow.json"):
    return json.loads((console.site.flows / name / file).read_text())


def open_dialog(console, button, entry=None, **typed):
    """Press a button, on the page or in one entry of a list, and fill in the dialog's fields by their labels."""
    within = console.page.get_by_role("listitem", name=entry) if entry else console.page
    console.press(within.get_by_role("button", name=button, exact=True))
    dialog = console.page.get_by_role("dialog")
    for label, text in typed.items():
        console.type(dialog.get_by_role("textbox", name=label, exact=True), text)
    return dialog


def submit(console, dialog):
    console.press(dialog.locator("[type=submit]"))
    expect(dialog).to_have_count(0)


def open_section(console, name):
    console.press(console.page.get_by_role("navigation", name="Settings").get_by_role("link", name=name))


def save_form(console, title):
    form = console.page.get_by_role("form", name=title, exact=True)
    console.press(form.get_by_role("button", name="Save"))
    expect(form.get_by_text("Not saved")).to_have_count(0)


def test_every_field_of_a_schedule_is_edited_and_its_expression_is_explained(console):
    console.use_screen("dark", DESKTOP)
    console.forbid_mouse()
    schedule = {"id": "yearly", "cron_expression": "@yearly", "route_selections": {"mode": "one"}}
    files = {VARIABLES: {"groups": [{"name": "east"}, {"name": "west"}]}}
    name = console.workflow(ROUTED, manifest={"schedules": [schedule]}, files=files)
    page = console.open(f"/workflows/{name}/schedules")
    console.press(page.get_by_role("button", name="Edit"))
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("When")).to_be_focused()
    console.type(dialog.get_by_label("When"), "7 3 29 6 *")
    console.type(dialog.get_by_label("Time zone"), "Europe/Pariss")
    page.keyboard.press("Enter")
    expect(dialog.get_by_label("Time zone")).to_have_accessible_description(
        'Time zone is "Europe/Pariss", which is not a time zone. Use an IANA name, such as "Europe/Paris".'
    )
    console.type(dialog.get_by_label("Time zone"), "Europe/Paris")
    expect(dialog.get_by_text("At 03:07 on June 29")).to_be_visible()
    expect(dialog.get_by_text("at 03:07:00")).to_have_count(3)
    console.check_layouts()

    page.keyboard.press("Escape")
    open_dialog(console, "Edit", two="Yes")
    expect(dialog.get_by_text("edits that you did not save")).to_be_visible()
    console.press(dialog.get_by_label("west"), "Space")
    choices = {"Route": "two", "Enabled": "No", "Wait for a person": "Yes", "still going": "Run once that has ended"}
    for label, value in choices.items():
        console.choose(dialog.get_by_role("combobox", name=label), value)
    submit(console, dialog)
    expect(page.get_by_text("At 03:07 on June 29 · Europe/Paris")).to_be_visible()
    assert saved(console, name)["schedules"] == [
        {"id": "yearly", "cron_expression": "7 3 29 6 *", "timezone": "Europe/Paris", "enabled": False}
        | {"route_selections": {"mode": "two"}, "human_inputs": {"two": "Yes"}, "group_names": ["west"]}
        | {"wait_for_human": True, "collision_policy": "queue_latest"}
    ]


def test_the_objective_models_budget_and_notifications_are_saved_and_unsaved_text_is_kept(console):
    console.use_screen("light", PHONE)
    console.forbid_mouse()
    price = {"input": 1, "output": 2}
    budget = {"day_usd": 5, "prices": {"local:old": price, "local:kept": price}}
    name = console.workflow(ROUTED, manifest={"budget": budget})
    page = console.open(f"/workflows/{name}/settings")
    console.type(page.get_by_label("Objective and constraints"), "Answer kindly.\nNever promise a refund.\n")
    open_section(console, "Models")
    console.type(page.get_by_label("High tier"), "openai:gpt-4o\nopenai:gpt-4o-mini\n")
    save_form(console, "Models")

    open_section(console, "Budget")
    console.type(page.get_by_label("Limit for a run"), "a lot")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Limit for a run")
    console.check_layouts()
    console.type(page.get_by_label("Limit for a run"), "0.5")
    console.type(page.get_by_label("Limit for a day"), "")
    console.press(page.get_by_role("button", name="Remove: Prices 1"))
    console.server.call("update_workflow_config", workflow=name, budget={"pulse_usd": 1}, reason="Meanwhile.")
    save_form(console, "Budget")

    open_section(console, "Notifications")
    console.type(page.get_by_label("Addresses"), "secret:TEAM_MAIL")
    save_form(console, "Notifications")
    open_section(console, "General")
    console.type(page.get_by_label("Title"), "Support desk")
    save_form(console, "General")
    expect(page.get_by_role("heading", name="Support desk")).to_be_visible()
    config = saved(console, name)
    assert config["capabilities"] == {"models": {"high": ["openai:gpt-4o", "openai:gpt-4o-mini"]}}
    assert config["budget"] == {"run_usd": 0.5, "pulse_usd": 1, "prices": {"local:kept": price}}
    assert config["notifications"] == {"urls": ["secret:TEAM_MAIL"]}

    console.open(f"/workflows/{name}/runs")
    console.press(open_dialog(console, "Run").get_by_role("link", name="Objective"))
    expect(page.get_by_text("Not saved")).to_be_visible()
    save_form(console, "Objective")
    assert (console.site.flows / name / "soul/soul.md").read_text() == "Answer kindly.\nNever promise a refund.\n"


def test_model_options_packages_backups_publishing_and_the_id_are_saved(console):
    name = console.workflow(ROUTED)
    page = console.open(f"/workflows/{name}/settings")
    page.get_by_label("Objective and constraints").fill("Not saved yet.")
    open_section(console, "Models")
    for field, label, text in ("Token limits", "Context window", "8192"), ("Model settings", "Value", '{"seed": 7}'):
        page.get_by_role("button", name=f"Add: {field}").click()
        entry = page.get_by_role("group", name=f"{field} 1")
        entry.get_by_label("Name").fill("local:small")
        entry.get_by_label(label).fill(text)
    console.check_layouts()
    save_form(console, "Model options")
    open_section(console, "Backups and publishing")
    for form, folder in ("Backups", "../copies"), ("Publishing", "../site"):
        page.get_by_role("form", name=form).get_by_label("Destinations").fill(folder)
    page.get_by_label("Newest backups to keep").fill("3")
    page.get_by_role("checkbox", name="report").check()
    console.check_layouts()
    save_form(console, "Backups")
    save_form(console, "Publishing")
    open_section(console, "General")
    page.get_by_label("Python packages").fill("httpx\npandas>=2")
    save_form(console, "Packages")
    page.get_by_label("Id", exact=True).fill(f"{name}-renamed")
    console.check_layouts()
    page.get_by_label("Id", exact=True).press("Enter")
    expect(page).to_have_url(f"/workflows/{name}-renamed/settings?section=general")
    open_section(console, "Objective")
    expect(page.get_by_label("Objective and constraints")).to_have_value("Not saved yet.")
    assert saved(console, name) == {
        "id": f"{name}-renamed",
        "capabilities": {
            "model_limits": {"local:small": {"context_window": 8192}},
            "model_settings": {"local:small": {"seed": 7}},
            "python_packages": ["httpx", "pandas>=2"],
        },
        "backup": {"destinations": ["../copies"], "keep": 3},
        "publish": {"destinations": ["../site"], "targets": ["report"]},
    }


def test_mcp_servers_and_coding_agents_are_added_pasted_edited_and_deleted(console):
    pasted_by_hand = {"mcpServers": {"old": {"command": "old-server", "env": {"KEPT": "1", "GONE": "2"}}}}
    name = console.workflow(ROUTED, manifest={"capabilities": {"mcp_servers": pasted_by_hand}})
    page = console.open(f"/workflows/{name}/settings?section=tools")
    dialog = open_dialog(console, "New server", Name="crm", Address="localhost/mcp")
    expect(dialog.get_by_label("Command")).to_have_count(0)
    page.keyboard.press("Enter")
    expect(dialog.get_by_label("Address")).to_have_attribute("aria-invalid", "true")
    console.check_layouts()
    dialog.get_by_label("Address").fill("http://localhost/mcp")
    submit(console, dialog)
    open_dialog(console, "Edit", "old", Arguments="--quiet\n--root\n.")
    dialog.get_by_role("button", name="Remove: Environment variables 2").click()
    submit(console, dialog)
    pasted = {"Server entry": json.dumps({"mcpServers": {"files": {"command": "files-server"}}})}
    submit(console, open_dialog(console, "Paste JSON", **pasted))
    submit(console, open_dialog(console, "New coding agent", Name="claude", Secrets="GITHUB_TOKEN"))
    expect(page.get_by_role("listitem", name="old")).to_contain_text("old-server --quiet --root .")
    console.check_layouts()
    submit(console, open_dialog(console, "Delete", "files"))
    assert saved(console, name)["capabilities"] == {
        "mcp_servers": {
            "old": {"command": "old-server", "env": {"KEPT": "1"}, "args": ["--quiet", "--root", "."]},
            "crm": {"url": "http://localhost/mcp"},
        },
        "coding_agents": {"claude": {"selected_secrets": ["GITHUB_TOKEN"]}},
    }


def test_variables_groups_and_evaluation_steps_are_added_edited_and_deleted(console):
    console.forbid_mouse()
    name = console.workflow(ROUTED, files={VARIABLES: {"variables": [{"name": "TONE", "value": "warm"}]}})
    page = console.open(f"/workflows/{name}/settings?section=variables")
    dialog = open_dialog(console, "New variable", Name="TONE", Value="007")
    console.press(dialog.get_by_role("button", name="Add it"))
    expect(dialog.get_by_role("alert")).to_contain_text("Name is already in use")
    console.type(dialog.get_by_label("Name"), "REGION")
    submit(console, dialog)
    submit(console, open_dialog(console, "New group", Name="east", REGION="1", TONE="dry"))
    console.check_layouts()
    submit(console, open_dialog(console, "Edit", "east", TONE=""))
    console.press(open_dialog(console, "Edit", "TONE", Value="abandoned").get_by_role("button", name="Close"))
    submit(console, open_dialog(console, "Delete", "TONE"))
    console.press(page.get_by_role("button", name="Discard all unsaved edits"))
    expect(page.get_by_role("navigation", name="Settings")).not_to_contain_text("Unsaved")
    assert saved(console, name, VARIABLES) == {
        "variables": [{"name": "REGION", "value": "007"}],
        "groups": [{"name": "east", "values": {"REGION": "1"}}],
    }

    open_section(console, "Evaluation steps")
    open_dialog(console, "New evaluation step", Name="polite", Title="Polite", **{"What to score": "Is it polite?"})
    console.press(dialog.get_by_label("two"), "Space")
    submit(console, dialog)
    submit(console, open_dialog(console, "Edit", "polite", Title=""))
    gate = {"routing_step_id": "mode", "route_ids": ["two"]}
    assert saved(console, name, "evaluation/evaluation_plan.json")["steps"] == [
        {"id": "polite", "description": "Is it polite?", "applies_to_routes": [gate]}
    ]
    expect(page.get_by_role("listitem", name="polite")).to_contain_text("An agent")
    console.press(page.get_by_role("button", name="Script"))
    page.get_by_role("textbox", name="Script").press("ControlOrMeta+End")
    page.keyboard.insert_text("print('scored')")
    console.check_layouts()
    console.press(page.get_by_role("button", name="Save", exact=True))
    expect(page.get_by_role("listitem", name="polite")).to_contain_text("Its script")
    assert (console.site.flows / name / "learnings/polite/main.py").read_text().endswith("\nprint('scored')")
    submit(console, open_dialog(console, "Settings", "polite", Secrets="JUDGE_KEY"))
    configs = saved(console, name, "planning/step_config.json")["steps"]
    assert configs == [{"id": "polite", "agent_configs": {"selected_secrets": ["JUDGE_KEY"]}}]

    token = console.server.call("add_user", name="vera", role="viewer")["token"]
    page.context.clear_cookies()
    console.open(f"/workflows/{name}/settings").get_by_label("Access token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Objective and constraints")).to_be_disabled()
    open_section(console, "Variables")
    expect(page.get_by_role("listitem", name="REGION")).to_be_visible()
    expect(page.locator(".settings").get_by_role("button")).to_have_count(0)
    console.server.call("remove_user", name="vera")


def test_a_signed_webhook_is_added_and_edited_and_keeps_its_address_and_its_secret(console):
    name = console.workflow(ROUTED)
    page = console.open(f"/workflows/{name}/settings?section=webhooks")
    dialog = open_dialog(console, "New webhook", Name="github")
    dialog.get_by_label("Signed by").select_option("github")
    dialog.get_by_role("combobox", name="Route").select_option("two")
    dialog.get_by_role("button", name="Add it").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Signing secret is missing")
    dialog.get_by_label("Signing secret").fill("GITHUB_HOOK")
    submit(console, dialog)
    expect(page.get_by_text("Store a secret named GITHUB_HOOK")).to_be_visible()
    expect(page.get_by_text("Let the webhook wait for a person")).to_be_visible()
    address = page.get_by_role("listitem", name="github").locator("code").inner_text()
    console.server.call("set_secret", name="GITHUB_HOOK", value="a-made-up-key")
    open_dialog(console, "Edit", "github").get_by_role("combobox", name="Route").select_option("one")
    console.check_layouts()
    submit(console, dialog)
    expect(page.get_by_text("Let the webhook wait for a person")).to_have_count(0)
    signature = hmac.new(b"a-made-up-key", b"{}", "sha256").hexdigest()
    headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": "1", "X-GitHub-Event": "push"}
    console.server.until(httpx2.post(address, headers=headers, content=b"{}").json()["run_id"], "completed")
    console.server.call("delete_secret", name="GITHUB_HOOK")


def test_a_webhook_starts_a_run_until_it_is_deleted_and_a_secret_is_never_shown_or_kept(console):
    console.use_screen("dark", PHONE)
    console.forbid_mouse()
    name = console.workflow(ROUTED)
    page = console.open(f"/workflows/{name}/settings?section=webhooks")
    dialog = open_dialog(console, "New webhook", Name="crm")
    console.choose(dialog.get_by_role("combobox", name="Route"), "one")
    submit(console, dialog)
    headers = {"Authorization": f"Bearer {page.get_by_label('Token of crm').input_value()}"}
    address = page.get_by_role("listitem", name="crm").locator("code").inner_text()
    console.check_layouts()
    console.server.until(httpx2.post(address, headers=headers, json={}).json()["run_id"], "completed")
    submit(console, open_dialog(console, "Delete", "crm"))
    assert httpx2.post(address, headers=headers, json={}).status_code == 401

    open_section(console, "Secrets")
    open_dialog(console, "New secret", Name="SIGNING_KEY", Value="a-first-value")
    assert "a-first-value" not in page.evaluate("JSON.stringify(localStorage)")
    submit(console, dialog)
    open_dialog(console, "Replace", "SIGNING_KEY")
    expect(dialog.get_by_label("Value")).to_have_value("")
    console.type(dialog.get_by_label("Value"), "line one\nline two\n")
    submit(console, dialog)
    assert "line one" not in page.content()
    code = "import os; assert os.environ['SECRET_SIGNING_KEY'].upper() == 'LINE ONE\\nLINE TWO'"
    user = console.workflow([script("use", code=code)], configs={"use": {"selected_secrets": ["SIGNING_KEY"]}})
    console.server.until(console.server.run(user), "completed")
    submit(console, open_dialog(console, "Delete", "SIGNING_KEY"))
    assert "SIGNING_KEY" not in console.server.call("list_secrets")["secrets"]
