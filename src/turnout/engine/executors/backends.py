"""Chooses and sets up the backend that does an agent step's work."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import replace
from importlib import import_module
from typing import get_args

from turnout.agents.backend import AgentBackend
from turnout.agents.conversation import Agent, Conversation
from turnout.agents.model_selection import models_for_step, options_for_step
from turnout.agents.prompts import prompt
from turnout.agents.structured_output import StructuredOutput
from turnout.agents.tools import Tool, tool
from turnout.agents.tools.files import Files
from turnout.engine.context import StepContext
from turnout.engine.data.notes import Notes
from turnout.engine.environment.access import spill_folder
from turnout.engine.environment.workspace import Workspace
from turnout.engine.executors import system_prompt
from turnout.engine.executors.inline_inputs import small_inputs
from turnout.engine.executors.memory_update import MemoryUpdate
from turnout.engine.executors.orchestration import Delegation
from turnout.engine.tools.shell import Shell
from turnout.workflow.coding_agents import SelectedAgent
from turnout.workflow.config import BuiltinTool
from turnout.workflow.definition import Workflow
from turnout.workflow.memo import memoized
from turnout.workflow.steps import OrchestratorStep, Step


@asynccontextmanager
async def open_backend(workspace: Workspace, delegation: Delegation) -> AsyncIterator[AgentBackend]:
    """The visit's backend, for as long as the block lasts. One that has a process ends it when the block is left."""
    ctx = workspace.ctx
    if answers_without_tools(ctx):
        yield Conversation(ctx.journal, ctx.visit, ctx.run.workflow, await _typed_agent(ctx))
        return
    async with ctx.runtime.browser(ctx, workspace.policy) if ctx.config.browser else nullcontext(()) as browser:
        toolset = _Toolset(workspace, delegation, browser)
        if selected := ctx.run.workflow.coding_agent(ctx.config_id):
            async with await _coding_agent(workspace, selected, toolset) as backend:
                yield backend
        else:
            yield Conversation(ctx.journal, ctx.visit, ctx.run.workflow, await _agent_with_tools(workspace, toolset))


def answers_without_tools(ctx: StepContext[Step]) -> bool:
    """Whether the step has an `output_schema` and nothing that gives it a tool, so that one model call can do it."""
    if not ctx.step.output_format or isinstance(ctx.step, OrchestratorStep):
        return False
    config = ctx.config
    if config.selected_skills or config.coding_agent or config.browser:
        return False
    return not (config.builtin_tools or config.selected_servers or config.selected_tools or MemoryUpdate(ctx).is_wanted)


async def _typed_agent(ctx: StepContext[Step]) -> Agent:
    notes = Notes(ctx.run)
    has_learnings = ctx.config.learnings_access == "read" and notes.has_learnings
    briefing = system_prompt.briefing_without_tools(
        ctx, await asyncio.to_thread(notes.learnings) if has_learnings else ""
    )
    agent = _agent(ctx, prompt("typed", sections=briefing), briefing, ())
    # Writing to a provider's cache costs extra, and no later request would begin with this one.
    options = replace(agent.options, settings={"cache": False} | agent.options.settings)
    return replace(agent, options=options, output=_structured_outputs(ctx.run.workflow)[ctx.step.id])


@memoized
def _structured_outputs(workflow: Workflow) -> dict[str, StructuredOutput]:
    return {step.id: StructuredOutput(step.output_format) for step in workflow.steps.values() if step.output_format}


async def _coding_agent(
    workspace: Workspace, selected: SelectedAgent, toolset: "_Toolset"
) -> AbstractAsyncContextManager[AgentBackend]:
    ctx, tools = workspace.ctx, await toolset.load()
    briefing = await asyncio.to_thread(system_prompt.briefing, ctx)
    if recorded := ctx.runtime.coding_agent(ctx, briefing):
        return nullcontext(recorded)
    await asyncio.to_thread(import_module, "acp")  # which takes a second, and which no other step needs
    from turnout.engine.executors.coding_agent.backend import open_coding_agent

    return open_coding_agent(workspace, selected, tools, briefing)


async def _agent_with_tools(workspace: Workspace, toolset: "_Toolset") -> Agent:
    ctx, tools = workspace.ctx, await toolset.load()
    briefing = await asyncio.to_thread(system_prompt.briefing, ctx)
    instructions = await asyncio.to_thread(system_prompt.instructions, workspace, tools, briefing)
    agent = _agent(ctx, instructions, briefing, tools)
    return replace(agent, inputs=await small_inputs(workspace), changed_tools=toolset.reload_if_changed)


def _agent(ctx: StepContext[Step], instructions: str, briefing: str, tools: Sequence[Tool]) -> Agent:
    workflow, reply = ctx.run.workflow, ctx.runtime.model(ctx)
    return Agent(
        instructions=instructions,
        briefing=briefing,
        tools=tools,
        models=() if reply else models_for_step(workflow, ctx.config_id, ctx.run.state.created.model),
        options=options_for_step(workflow, ctx.config_id),
        max_turns=ctx.config.execution_max_turns,
        tool_timeout=ctx.config.timeout_seconds,
        spill_folder=spill_folder(ctx.run),
        reply=reply,
    )


class _Toolset:
    """A step's tools: the built-in ones, and those of its browser and its MCP servers."""

    def __init__(self, workspace: Workspace, delegation: Delegation, browser: Sequence[Tool]) -> None:
        self._workspace = workspace
        self._delegation = delegation
        self._browser = browser
        self._changes = 0

    async def load(self) -> Sequence[Tool]:
        workspace, ctx = self._workspace, self._workspace.ctx
        self._changes, memory_update = self._server_changes(), MemoryUpdate(ctx)
        general = [
            *Files(workspace.policy, ctx.folder, ctx.journal.mask).tools(),
            tool(Shell(workspace).run_shell, keeps_time=True),
            *workspace.database.tools(),
        ]
        if (chosen := ctx.config.builtin_tools) is None:
            chosen = [] if ctx.step.output_format else list(get_args(BuiltinTool))
        reads_skills = ["read_file"] if ctx.config.selected_skills else []
        wanted = () if ctx.config.coding_agent else (*chosen, *reads_skills)  # a coding agent has its own
        built_in = [*(each for each in general if each.name in wanted), *self._browser]
        built_in += self._delegation.tools() if isinstance(ctx.step, OrchestratorStep) else ()
        reserved = {each.name for each in memory_update.tools(built_in)}
        tools, workspace.tool_names = await ctx.runtime.agent_tools(ctx, built_in, reserved)
        return memory_update.tools(tools)

    async def reload_if_changed(self) -> Sequence[Tool] | None:
        return None if self._changes == self._server_changes() else await self.load()

    def _server_changes(self) -> int:
        ctx = self._workspace.ctx
        return sum(ctx.run.servers[name].tool_changes for name in ctx.config.servers if name in ctx.run.servers)
