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

Edit = tuple[str, Mapping[str, Any]]
"""An edit operation's name, and its arguments."""


class Toolbox(Protocol):
    """The operations, which sit above this package, held to one workflow and one pass."""

    def operations(self, names: Sequence[str], **fixed: object) -> list[Tool]: ...

    def edits(self, attempt: Callable[[Edit], str]) -> list[Tool]:
        """The edit operations as tools that write nothing: each call is handed to `attempt`."""

    def apply(self, draft: Draft, edit: Edit) -> None: ...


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
class Role:
    prompt: str
    max_turns: int

    async def play(self, run: OwnedRun, visit: VisitState, tools: Sequence[Tool], material: object) -> str:
        """The agent's last word. A Failure, which is recorded on the visit, means that it did not finish."""
        if visit.error:
            raise Failure(ErrorCode(visit.error.code), visit.error.message)
        try:
            return await self._converse(run, visit, tools, material)
        except (Failure, Refusal) as error:
            message = "It used up its model calls." if error.code == ErrorCode.TURN_LIMIT else error.message
            run.journal.record(VisitEnded(visit=visit.number, status="failed", code=error.code, message=message))
            raise Failure(error.code, message) from None

    async def _converse(self, run: OwnedRun, visit: VisitState, tools: Sequence[Tool], material: object) -> str:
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
        )
        text = json.dumps(material, ensure_ascii=False, default=str)
        reply = await Conversation(run.journal, visit, run.workflow, agent).say("opening", text)
        if reports_failure(reply):
            raise Failure(ErrorCode.AGENT_FAILED, reply[-1000:].strip())
        return reply


def finish(run: OwnedRun, visit: VisitState) -> None:
    if visit.status == "running":
        run.journal.record(VisitEnded(visit=visit.number, status="completed"))


def reading_tools(run: OwnedRun, toolbox: Toolbox) -> list[Tool]:
    """The reports, and the files that runs have left."""
    runs = run.folder.parent
    files = Files(Policy(read=(runs.resolve(),), hidden=(run.home.path,)), runs, run.journal.mask).tools()
    reports = ["get_plan", "get_workflow", "check_workflow", "get_changelog", "list_runs", "get_logs"]
    return [
        *toolbox.operations([*reports, "get_evaluations", "get_costs"]),
        *(tool for tool in files if tool.name in ("read_file", "list_files")),
    ]
