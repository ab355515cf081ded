"""What `turnout doctor` says of the programs that only some steps need: coding agents, and the browser."""

from pathlib import Path
from typing import Literal

from turnout.engine.environment.programs import (
    NODE_VERSION,
    PLAYWRIGHT_MCP,
    coding_agent_program,
    headless_chromium,
    npm_program,
)
from turnout.errors import Refusal
from turnout.operations.context import Context, WorkflowName
from turnout.sandbox.programs import find_program, npm_version
from turnout.workflow.coding_agents import PRESETS, NpmProgram

Report = tuple[Literal["ok", "warning"], str]


def check_coding_agents(ctx: Context, workflow: WorkflowName | None) -> Report | None:
    """For a workflow, only those that it uses, and a missing one is an error."""
    if workflow is None:
        lines = [f"{name}: {_describe(preset.program)}" for name, preset in PRESETS.items()]
        return "ok", "\n".join([f"Coding agents are optional, and need Node.js {NODE_VERSION} or later.", *lines])
    loaded = ctx.workflow(workflow)
    agents = {agent.name: agent for step_id in loaded.steps if (agent := loaded.coding_agent(step_id))}
    for agent in agents.values():
        coding_agent_program(loaded, agent)  # which raises if it is missing
    lines = [
        f"{name}: {_describe(agent.preset.program) if agent.preset else agent.settings.command}"
        for name, agent in agents.items()
    ]
    return ("ok", "\n".join(lines)) if lines else None


def check_browser(ctx: Context, workflow: WorkflowName | None) -> Report | None:
    if workflow and not any(entry.agent_configs.browser for entry in ctx.workflow(workflow).configs.steps):
        return None
    try:
        npm_program(PLAYWRIGHT_MCP)
        return "ok", f"{headless_chromium()}, with {PLAYWRIGHT_MCP.package} {_describe(PLAYWRIGHT_MCP)}"
    except Refusal as missing:
        if workflow:
            raise
        return "ok", f'Only steps with "browser" need one. {missing.message}'


def _describe(program: NpmProgram) -> str:
    if not (path := find_program(program.command, Path.cwd())):
        return f"not installed ({program.install_line})"
    if (version := npm_version(path, program.package)) == program.version:
        return f"{version} at {path}"
    return f"{version or 'an unknown version'} at {path}. For the tested version, run: {program.install_line}"
