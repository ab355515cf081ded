"""What an orchestrator adds to a conversation: four tools, and its sub-agents' results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from turnout.agents.prompts import prompt
from turnout.agents.tools import Tool, tool
from turnout.engine.context import GENERIC_SUFFIX
from turnout.engine.executors.delegation import SubAgents
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, suggestion
from turnout.journal.state import VisitState
from turnout.workflow.steps import OrchestratorStep

MAX_BATCH = 60_000
MIN_SHARE = 300

TaskId = Annotated[str, Field(min_length=1, max_length=200, description="A label of your choice for this task.")]
Instructions = Annotated[str, Field(max_length=100_000)]


@dataclass(frozen=True)
class Delegation:
    """An orchestrator's tools for starting and managing sub-agents, and the report of their results."""

    sub_agents: SubAgents

    def tools(self) -> list[Tool]:
        # They are repeatable because starting a child is only a journal entry, which is committed together with the
        # call's result. So call_sub_agent and call_generic_agent must not await anything.
        methods = (self.call_sub_agent, self.call_generic_agent, self.query_sub_agent, self.stop_sub_agent)
        return [tool(method, repeatable=True) for method in methods]

    async def call_sub_agent(
        self, route_id: str, task_id: TaskId, instructions: Instructions, message_sequence_restart: bool = False
    ) -> str:
        """Start a route's sub-agent. It continues its last conversation, unless that is busy or you restart it."""
        self.sub_agents.launch_route(route_id, task_id, instructions, restart=message_sequence_restart)
        return f'Started "{task_id}". End your turn to get the result.'

    async def call_generic_agent(self, task_id: TaskId, instructions: Instructions) -> str:
        """Start a new agent that has your access and only these instructions."""
        self.sub_agents.launch(self.sub_agents.ctx.step.id + GENERIC_SUFFIX, "message_sequence", task_id, instructions)
        return f'Started "{task_id}". End your turn to get the result.'

    async def query_sub_agent(self, task_id: str) -> str:
        """The status of a task, and all of its result if it has one."""
        return self._describe(self._child(task_id).latest, None)

    async def stop_sub_agent(self, task_id: str) -> str:
        """Cancel a task."""
        await self.sub_agents.stop(child := self._child(task_id))
        return f'"{task_id}" is {child.latest.status}.'

    async def report(self, launched: Sequence[VisitState]) -> str:
        """Wait for the sub-agents, and return the message that tells the orchestrator their results."""
        finished = await self.sub_agents.results(launched)
        share = max(MAX_BATCH // len(finished), MIN_SHARE)
        return "\n\n".join(["Your sub-agents have ended.", *(self._describe(visit, share) for visit in finished)])

    def _child(self, task_id: str) -> VisitState:
        by_task = {child.started.task_id or "": child for child in self.sub_agents.ctx.visit.children}
        if task_id not in by_task:
            raise Failure(
                ErrorCode.UNKNOWN_TASK, f'You have started no task "{task_id}". {suggestion(task_id, by_task)}'
            )
        return by_task[task_id]

    def _describe(self, visit: VisitState, limit: int | None) -> str:
        result = visit.error.message if visit.error else visit.output
        if limit and len(result) > limit:
            result = f"{result[:limit]}\n[query_sub_agent gives the rest.]"
        heading = f"## {visit.started.task_id} ({visit.step_id}): {visit.status}"
        return f"{heading}\nOutput folder: {self.sub_agents.ctx.run.folder_of(visit)}\n{result}"


def routes_section(step: OrchestratorStep) -> str:
    """The section of an orchestrator's system prompt that lists its routes."""
    routes = [
        " ".join(filter(None, (f"- {route.route_id}:", route.route_name and f"{route.route_name}.", route.condition)))
        for route in step.predefined_routes
    ]
    return prompt("delegation", routes="\n".join(routes) or "This step has no routes.")
