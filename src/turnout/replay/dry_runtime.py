"""The runtime of a dry run. It notes what a step asks of the world, and gives one answer to all of it."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from turnout.agents.tools import Tool
from turnout.engine.context import ProcessExtras, StepContext, ToolFunction
from turnout.engine.environment.access import granted_path, policy_for
from turnout.engine.http import recorder
from turnout.engine.http.exchanges import Exchange
from turnout.engine.tools.notifying import notify_tool
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.replay.http_server import serving
from turnout.replay.live import LiveModel, LiveTurns
from turnout.sandbox.policy import Policy
from turnout.workflow.steps import Step, WorkflowStep

if TYPE_CHECKING:
    from turnout.agents.conversation import ReplyFunction


@dataclass(kw_only=True)
class DryRuntime:
    """A `Runtime` with no effects. Only agents' model calls are real."""

    original: Path
    real_home: Path
    answer: str
    live: LiveTurns | None
    """What pays for the model calls, if the step or one of its sub-agents is an agent."""
    effects: list[str] = field(default_factory=list)

    repairs_scripts = waits = False
    children = None

    def answers_call(self, ctx: StepContext[WorkflowStep]) -> bool:
        return False

    def response(self, ctx: StepContext[Step], content: dict[str, object]) -> dict[str, object]:
        return content

    def policy(self, ctx: StepContext[Step]) -> Policy:
        copy, config = ctx.run.workflow.folder, ctx.config
        inside = [path for path in config.additional_write_paths if granted_path(ctx.run, path).is_relative_to(copy)]
        others = [
            *config.additional_read_paths,
            *(path for path in config.additional_write_paths if path not in inside),
        ]
        read = [str(self.original / path) if path.startswith("..") else path for path in others]
        narrowed = {"network": False, "additional_write_paths": inside, "additional_read_paths": read}
        policy = policy_for(ctx, config.model_copy(update=narrowed))

        def on_network() -> None:
            self.effects.append("A connection that is not HTTP from a Python script, which was refused.")

        return replace(policy, hidden=(*policy.hidden, self.real_home), on_network=on_network)

    @asynccontextmanager
    async def script_http(self, ctx: StepContext[Step]) -> AsyncIterator[ProcessExtras]:
        if not ctx.config.network:
            yield ProcessExtras()
            return
        async with serving(self._respond) as descriptor:
            yield recorder.with_hooks(ctx, "replay", descriptor)

    def _respond(self, request: Exchange) -> Exchange:
        self.effects.append(f"{request.method} {request.url}\n{request.request_body.decode(errors='replace')}".strip())
        headers = [("Content-Type", "application/json")]
        return replace(request, status=200, reason="OK", response_headers=headers, response_body=self.answer.encode())

    async def script_tool(self, ctx: StepContext[Step], name: str) -> tuple[str, ToolFunction]:
        config = ctx.config
        if not (config.selected_servers or any(name in (t, t.partition(":")[2]) for t in config.selected_tools)):
            raise Failure(ErrorCode.UNKNOWN_TOOL, f'This step has no tool "{name}".')
        return name, partial(self._note_call, name)

    async def agent_tools(
        self, ctx: StepContext[Step], built_in: Sequence[Tool], reserved: Collection[str]
    ) -> tuple[list[Tool], dict[str, str]]:
        """Built-in tools work on the copy. The paying run starts the real servers, but only to list their tools."""
        assert self.live
        outward, names = [notify_tool(ctx, None)] if ctx.config.may_notify else [], dict[str, str]()
        if ctx.config.servers:
            from turnout.engine.tools.servers import server_tools

            taken = {*reserved, *(tool.name for tool in (*built_in, *outward))}
            served, names = await server_tools(replace(ctx, run=self.live.run, visit=self.live.visit), taken)
            outward += served
        return [*built_in, *(replace(tool, call=partial(self._note_call, tool.name)) for tool in outward)], names

    async def _note_call(self, name: str, arguments: dict[str, Any]) -> str:
        self.effects.append(f"The tool {name}, with {arguments}")
        return self.answer

    def browser(self, ctx: StepContext[Step], policy: Policy) -> NoReturn:
        raise _needs_network(ctx, "a browser")

    def coding_agent(self, ctx: StepContext[Step], briefing: str) -> NoReturn:
        raise _needs_network(ctx, "a coding agent")

    def model(self, ctx: StepContext[Step]) -> "ReplyFunction":
        assert self.live
        return LiveModel(self.live, ctx).reply


def _needs_network(ctx: StepContext[Step], what: str) -> Failure:
    problem = f'Step "{ctx.step.id}" has {what}, which cannot work without the network.'
    return Failure(ErrorCode.NOT_REPLAYABLE, f"{problem} Try it for real with execute_step.")
