"""Chooses and sets up the backend that does an agent step's work."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from turnout.agents.backend import AgentBackend
from turnout.agents.conversation import Agent, Conversation
from turnout.agents.model_selection import models_for_step, options_for_step
from turnout.agents.tools import Tool, tool
from turnout.agents.tools.files import Files
from turnout.engine.environment.access import spill_folder
from turnout.engine.environment.workspace import Workspace
from turnout.engine.executors import system_prompt
from turnout.engine.executors.memory_update import MemoryUpdate
from turnout.engine.executors.orchestration import Delegation
from turnout.engine.tools.shell import Shell
from turnout.workflow.steps import OrchestratorStep


@asynccontextmanager
async def open_backend(workspace: Workspace, delegation: Delegation) -> AsyncIterator[AgentBackend]:
    """The visit's backend, for as long as the block lasts. One that has a process ends it when the block is left."""
    yield await _conversation(workspace, delegation)


async def _conversation(workspace: Workspace, delegation: Delegation) -> Conversation:
    ctx, workflow, toolset = workspace.ctx, workspace.ctx.run.workflow, _Toolset(workspace, delegation)
    tools = await toolset.load()
    briefing = await asyncio.to_thread(system_prompt.briefing, ctx)
    reply = ctx.runtime.model(ctx, tools)
    agent = Agent(
        instructions=system_prompt.instructions(workspace, tools, briefing),
        briefing=briefing,
        tools=tools,
        models=() if reply else models_for_step(workflow, ctx.config_id, ctx.run.state.created.model),
        options=options_for_step(workflow, ctx.config_id),
        max_turns=ctx.config.execution_max_turns,
        tool_timeout=ctx.config.timeout_seconds,
        spill_folder=spill_folder(ctx.run),
        reply=reply,
        changed_tools=toolset.reload_if_changed,
    )
    return Conversation(ctx.journal, ctx.visit, workflow, agent)


class _Toolset:
    """A step's tools: the built-in ones, and those of its MCP servers."""

    def __init__(self, workspace: Workspace, delegation: Delegation) -> None:
        self._workspace = workspace
        self._delegation = delegation
        self._changes = 0

    async def load(self) -> Sequence[Tool]:
        workspace, ctx = self._workspace, self._workspace.ctx
        self._changes, memory_update = self._server_changes(), MemoryUpdate(ctx)
        built_in = [
            *Files(workspace.policy, ctx.folder, ctx.journal.mask).tools(),
            tool(Shell(workspace).run_shell, keeps_time=True),
            *workspace.database.tools(),
            *(self._delegation.tools() if isinstance(ctx.step, OrchestratorStep) else ()),
        ]
        reserved = {each.name for each in memory_update.tools(built_in)}
        tools, workspace.tool_names = await ctx.runtime.agent_tools(ctx, built_in, reserved)
        return memory_update.tools(tools)

    async def reload_if_changed(self) -> Sequence[Tool] | None:
        return None if self._changes == self._server_changes() else await self.load()

    def _server_changes(self) -> int:
        ctx = self._workspace.ctx
        return sum(ctx.run.servers[name].tool_changes for name in ctx.config.servers if name in ctx.run.servers)
