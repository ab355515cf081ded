"""Pulse's agents. Each is a fresh conversation on the one turn loop, with only the tools that its role needs."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from turnout.agents.backend import reports_failure
from turnout.agents.model_selection import default_models
from turnout.agents.prompts import prompt
from turnout.agents.tools import Tool
from turnout.agents.tools.files import Files
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal.events import VisitEnded, VisitStarted
from turnout.journal.state import VisitState
from turnout.sandbox.policy import Policy
from turnout.workflow.definition import Workflow
from turnout.workflow.edits.draft import Draft

MAX_MODEL_CALLS = 120
TOOL_SECONDS = 120

EditCall = tuple[str, Mapping[str, Any]]
"""An edit operation's name, and its arguments."""
IsDone = Callable[[], bool]


class Toolbox(Protocol):
    """The operations, which sit above this package, held to one workflow and one pass."""

    def operations(self, names: Sequence[str], **fixed: object) -> list[Tool]: ...

    def edits(self, attempt: Callable[[EditCall], str]) -> list[Tool]:
        """The edit operations as tools that write nothing: each call is handed to `attempt`."""

    def apply(self, draft: Draft, edit: EditCall) -> None: ...


def models_of(workflow: Workflow) -> list[str]:
    return workflow.manifest.capabilities.models.pulse or default_models()


def calls_left(run: OwnedRun) -> int:
    return MAX_MODEL_CALLS - sum(visit.conversation.model_calls for visit in run.state.visits)


def visit_for(run: OwnedRun, name: str) -> VisitState:
    """The role's visit, which a pass that is resumed finds again."""
    known = next((visit for visit in run.state.visits if visit.step_id == name and visit.started.parent is None), None)
    started = VisitStarted(visit=run.journal.next_visit, step_id=name, type="pulse", phase="pulse")
    return known or run.journal.start_visit(started)


@dataclass(frozen=True)
class PulseAgent:
    """One of Pulse's agents: the name of its prompt, and the most model calls that it may make."""

    prompt: str
    max_turns: int

    async def ask(
        self, run: OwnedRun, visit: VisitState, tools: Sequence[Tool], material: object, is_done: IsDone | None = None
    ) -> str:
        """The agent's last reply, or "" if `is_done` ended it. A Failure is recorded on the visit, and raised."""
        if visit.error:
            raise Failure(ErrorCode(visit.error.code), visit.error.message)
        try:
            return await self._converse(run, visit, tools, material, is_done)
        except (Failure, Refusal) as error:
            message = "It used up its model calls." if error.code == ErrorCode.TURN_LIMIT else error.message
            run.journal.record(VisitEnded(visit=visit.number, status="failed", code=error.code, message=message))
            raise Failure(error.code, message) from None

    async def _converse(
        self, run: OwnedRun, visit: VisitState, tools: Sequence[Tool], material: object, is_done: IsDone | None
    ) -> str:
        from turnout.agents.conversation import Agent, Conversation

        agent = Agent(
            instructions=prompt(
                "pulse", role=prompt(self.prompt), soul=run.workflow.soul or "It has not been written."
            ),
            tools=tools,
            models=models_of(run.workflow),
            max_turns=min(self.max_turns, visit.conversation.model_calls + calls_left(run)),
            tool_timeout=TOOL_SECONDS,
            spill_folder=run.folder / "spill",
            is_done=is_done,
        )
        text = json.dumps(material, ensure_ascii=False, default=str, separators=(",", ":"))
        reply = await Conversation(run.journal, visit, run.workflow, agent).say("opening", text)
        if reports_failure(reply):
            raise Failure(ErrorCode.AGENT_FAILED, reply[-1000:].strip())
        return reply


def finish(run: OwnedRun, visit: VisitState) -> None:
    if visit.status == "running":
        run.journal.record(VisitEnded(visit=visit.number, status="completed"))


def has_called(visit: VisitState, tool_name: str) -> IsDone:
    """For an agent whose work is done once one call of this tool has succeeded."""
    return lambda: visit.conversation.successes[tool_name] > 0


def reading_tools(run: OwnedRun, toolbox: Toolbox, *reports: str) -> list[Tool]:
    """These reports, the workflow's definition, and the logs, requests and files of its runs."""
    runs = run.folder.parent
    remedy = "You can read only the folders of runs, such as <run id>/execution/<step id>/. get_workflow has scripts."
    files = Files(Policy(read=(runs.resolve(),), hidden=(run.home.path,), remedy=remedy), runs, run.journal.mask)
    return [
        *toolbox.operations(["get_plan", "get_workflow", "get_logs", "get_http_request", *reports]),
        *(tool for tool in files.tools() if tool.name in ("read_file", "list_files")),
    ]
