"""The places where a run meets the world outside, for a replay to take over."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from turnout.agents.tools import Tool, ToolResult
from turnout.engine.context import StepContext
from turnout.engine.environment.workspace import Workspace
from turnout.sandbox.policy import Policy
from turnout.workflow.steps import Step

if TYPE_CHECKING:
    from turnout.agents.conversation import Reply

ToolFunction = Callable[[dict[str, Any]], Awaitable[str | ToolResult]]


class ReplayHooks(Protocol):
    def policy(self, ctx: StepContext[Step]) -> Policy: ...

    def script_tool(self, ctx: StepContext[Step], name: str) -> tuple[str, ToolFunction]:
        """The tool that a script means, and its "server:tool"."""

    def agent_tools(self, workspace: Workspace, built_in: Sequence[Tool]) -> list[Tool]: ...

    def replies(self, ctx: StepContext[Step], tools: Sequence[Tool]) -> "Reply": ...
