"""Starts a coding agent's process in its step's sandbox."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from turnout.engine.environment.agent_sessions import open_session_folder
from turnout.engine.environment.programs import coding_agent_program
from turnout.engine.environment.secrets import reveal, with_secrets
from turnout.engine.environment.workspace import Workspace
from turnout.sandbox.process import Process, start_process
from turnout.sandbox.programs import installation_paths
from turnout.workflow.coding_agents import SelectedAgent

BASHRC = Path("/etc/bash.bashrc")
"""Bash reads it when Node.js starts it, and a denial would begin the output of every command."""


@asynccontextmanager
async def start_agent(workspace: Workspace, agent: SelectedAgent) -> AsyncIterator[Process]:
    """Leaving the block kills the agent and all that it started."""
    ctx, settings = workspace.ctx, agent.settings
    program = await asyncio.to_thread(coding_agent_program, ctx.run.workflow, agent)
    installation = await asyncio.to_thread(lambda: list(installation_paths(program)))
    files = agent.preset.home_files if agent.preset else {}
    home = await asyncio.to_thread(open_session_folder, ctx.run.id, ctx.visit.number, files)
    env, policy = await workspace.process_settings(await workspace.python())
    secrets = await reveal(ctx.run, settings.secrets)
    env |= {"HOME": str(home)} | {f"SECRET_{name}": secrets[name] for name in settings.selected_secrets}
    if agent.preset and agent.preset.temporary_folder_variable:
        env[agent.preset.temporary_folder_variable] = env["TMPDIR"]
    await ctx.journal.commit()
    async with start_process(
        [str(program), *map(ctx.fill, settings.args)],
        cwd=ctx.folder,
        env=env | with_secrets(settings.env, secrets),
        policy=replace(policy, read=(*policy.read, *installation, BASHRC), write=(*policy.write, home)),
        tag=ctx.run.id,
    ) as process:
        yield process
