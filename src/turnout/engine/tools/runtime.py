"""The runtime of a real run: the step's own access, its MCP servers, its models and real notifications."""

from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from turnout.agents.tools import Tool
from turnout.engine.context import ChildRunner, ProcessExtras, StepContext, ToolFunction
from turnout.engine.environment.access import policy_for
from turnout.engine.http.recorder import recording
from turnout.engine.tools.notifying import Send, notify_tool
from turnout.sandbox.policy import Policy
from turnout.workflow.delivery import NOTIFY_TOOL
from turnout.workflow.steps import Step, WorkflowStep


@dataclass(frozen=True)
class LiveRuntime:
    """A `Runtime` with real effects. The MCP SDK is slow to import, so only a step that has servers imports it."""

    send: Send | None = None
    repairs_scripts: bool = False
    children: ChildRunner | None = None
    waits: bool = True

    def answers_call(self, ctx: StepContext[WorkflowStep]) -> bool:
        return False

    def response(self, ctx: StepContext[Step], content: dict[str, object]) -> dict[str, object]:
        return content

    def policy(self, ctx: StepContext[Step]) -> Policy:
        return policy_for(ctx, ctx.config)

    def script_http(self, ctx: StepContext[Step]) -> AbstractAsyncContextManager[ProcessExtras]:
        return recording(ctx)

    async def script_tool(self, ctx: StepContext[Step], name: str) -> tuple[str, ToolFunction]:
        if name == NOTIFY_TOOL and ctx.config.may_notify:
            return name, notify_tool(ctx, self.send).call
        from turnout.engine.tools.servers import find_tool

        address, tool = await find_tool(ctx, name)
        return address, tool.call

    async def agent_tools(
        self, ctx: StepContext[Step], built_in: Sequence[Tool], reserved: Collection[str]
    ) -> tuple[list[Tool], dict[str, str]]:
        own = [*built_in, notify_tool(ctx, self.send)] if ctx.config.may_notify else list(built_in)
        if not ctx.config.servers:
            return own, {}
        from turnout.engine.tools.servers import server_tools

        served, names = await server_tools(ctx, {*reserved, *(tool.name for tool in own)})
        return own + served, names

    def browser(self, ctx: StepContext[Step], policy: Policy) -> AbstractAsyncContextManager[Sequence[Tool]]:
        from turnout.engine.tools.browser import open_browser

        return open_browser(ctx, policy)

    def coding_agent(self, ctx: StepContext[Step], briefing: str) -> None:
        return None

    def model(self, ctx: StepContext[Step]) -> None:
        return None
