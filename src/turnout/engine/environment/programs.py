"""The programs that some steps need and that Turnout does not install: coding agents, and the browser."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from platformdirs import user_cache_path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.sandbox.programs import find_program
from turnout.workflow.coding_agents import NpmProgram, SelectedAgent
from turnout.workflow.definition import Workflow
from turnout.workflow.snapshot import MANIFEST

PLAYWRIGHT_MCP = NpmProgram("playwright-mcp", "@playwright/mcp", "0.0.88")
CHROMIUM_VARIABLE = "TURNOUT_CHROMIUM"
NODE_VERSION = 22

_WITH_WINDOWS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def require_programs(workflow: Workflow, step_id: str) -> None:
    """Refuse if a program that the step needs is not installed."""
    if agent := workflow.coding_agent(step_id):
        coding_agent_program(workflow, agent)
    if workflow.config(step_id).browser:
        npm_program(PLAYWRIGHT_MCP)
        headless_chromium()


def coding_agent_program(workflow: Workflow, agent: SelectedAgent) -> Path:
    if agent.preset:
        return npm_program(agent.preset.program)
    command = agent.settings.command or ""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])
    if found := find_program(command, workflow.folder, agent.settings.env.get("PATH", path)):
        return found
    raise Refusal(
        ErrorCode.NOT_INSTALLED,
        f'The command "{command}" of capabilities.coding_agents.{agent.name} in {MANIFEST} is not a program on the '
        'PATH or in the workflow\'s folder. Install it or give its full path, and put its arguments in "args".',
    )


def npm_program(program: NpmProgram) -> Path:
    if found := find_program(program.command, Path.cwd()):
        return found
    raise Refusal(
        ErrorCode.NOT_INSTALLED,
        f"{program.command} is not installed. With Node.js {NODE_VERSION} or later, run: {program.install_line}",
    )


def headless_chromium() -> Path:
    """Chromium's headless shell. The full browser needs Unix sockets, which the sandbox denies on most kernels."""
    own = os.environ.get(CHROMIUM_VARIABLE)
    names = [own] if own else ["chromium-headless-shell", "chrome-headless-shell", *_downloaded_by_playwright()]
    if found := _first_program(names):
        return found
    raise Refusal(
        ErrorCode.NOT_INSTALLED,
        f'{CHROMIUM_VARIABLE} is "{own}", which is not a program. Give the path of Chromium\'s headless shell.'
        if own
        else "Chromium's headless shell is not installed. Run `apt install chromium-headless-shell`, or "
        f"`npx playwright install chromium-headless-shell`, or put its path in {CHROMIUM_VARIABLE}.",
    )


def chromium_with_windows() -> Path:
    if found := _first_program(_WITH_WINDOWS):
        return found
    raise Refusal(
        ErrorCode.NOT_INSTALLED,
        "Signing in needs Chromium or Chrome. Install one, or import a sign-in with --storage-state FILE.",
    )


def _first_program(names: Iterable[str]) -> Path | None:
    return next(filter(None, (find_program(name, Path.cwd()) for name in names)), None)


def _downloaded_by_playwright() -> list[str]:
    """The newest first."""
    folder = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or user_cache_path("ms-playwright"))
    return sorted(map(str, folder.glob("chromium_headless_shell-*/*/*headless[-_]shell")), reverse=True)


def require_reported_cost(workflow: Workflow, step_id: str) -> None:
    """Under a budget, refuse a preset that is known to report no cost, unless its tokens have a price."""
    agent, budget = workflow.coding_agent(step_id), workflow.manifest.budget
    has_budget = budget.run_usd is not None or budget.day_usd is not None
    if has_budget and agent and agent.preset and not agent.preset.reports_cost and agent.model not in budget.prices:
        raise unpriced_agent(agent)


def unpriced_agent(agent: SelectedAgent) -> Refusal:
    """The error for a coding agent whose spending cannot be held to a budget."""
    return Refusal(
        ErrorCode.UNPRICED_MODEL,
        f'The workflow has a budget, but the coding agent "{agent.name}" reports no cost. If it reports tokens, give '
        f'their price in dollars per million, under "budget" in {MANIFEST}:\n'
        f'  "prices": {{"{agent.model}": {{"input": 1, "output": 5}}}}',
    )
