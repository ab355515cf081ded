"""The one turn loop. Steps, sub-agents, evaluators and every other agent differ only in prompt and tools."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from turnout.agents.attachments import keep
from turnout.agents.fallback import FallbackChain
from turnout.agents.history import History
from turnout.agents.spill import spill
from turnout.agents.token_count import utf8
from turnout.agents.tools import Tool, ToolResult
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal, suggestion
from turnout.journal import events as e
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal
from turnout.workflow.definition import Workflow
from turnout.workflow.parsing import parse_json

MAX_RESULT = 30_000
PREVIEW = 4000

GAVE_UP = re.compile(r"^[ \t*_`#]*STATUS[*_]*:[ \t*_]*FAILED", re.MULTILINE)
OUTCOME_UNKNOWN = (
    "The run was interrupted during this call, so its outcome is unknown: it may have had its effect wholly, partly or "
    "not at all. Check before you repeat it."
)

Reply = Callable[[History], Awaitable[None]]
"""Records a conversation's next reply."""


@dataclass(frozen=True)
class Agent:
    instructions: str
    tools: Sequence[Tool]
    models: Sequence[str]
    """The model to use, and then those to fall back on."""
    max_turns: int
    tool_timeout: float
    spill_folder: Path
    """Where results that are too large for the conversation go. The agent may read it, and nobody else may write it."""
    reply: Reply | None = None
    """Takes the place of the models."""


class Conversation:
    """Holds no state of its own: after a crash, making the same calls again carries on where the journal stops."""

    def __init__(self, journal: Journal, visit: VisitState, workflow: Workflow, agent: Agent) -> None:
        self._journal = journal
        self._visit = visit
        self._conversation = visit.conversation
        self._agent = agent
        self._tools = {tool.name: tool for tool in agent.tools}
        self._history = History(journal.state, visit, agent.tools)
        self._reply = (
            agent.reply or FallbackChain(journal, visit, workflow, agent.models, agent.tools, agent.spill_folder).reply
        )
        if self._history.instructions is None:
            journal.record(e.ConversationOpened(visit=visit.number, instructions=agent.instructions))

    async def say(self, key: str, text: str) -> str:
        """The agent's reply to `text`, after as many tool calls as it makes. Each `key` is said only once."""
        conversation = self._conversation
        if key not in conversation.replies and conversation.turn != key:
            self._journal.record(e.Prompted(visit=self._visit.number, key=key, text=text))
        while key not in conversation.replies:
            while conversation.unanswered:
                await self._answer(conversation.unanswered[0])
            if conversation.model_calls >= self._agent.max_turns:
                raise Failure(
                    ErrorCode.TURN_LIMIT,
                    f"The agent used all of its {self._agent.max_turns} turns without finishing. "
                    "Raise execution_max_turns, or give it less to do.",
                )
            await self._reply(self._history)
        return conversation.replies[key]

    async def _answer(self, call: e.ToolCall) -> None:
        ok, attachments = True, None
        try:
            result = await self._call(call)
            content, attachments = (result, None) if isinstance(result, str) else keep(result, self._agent.spill_folder)
        except (Refusal, Failure) as error:
            ok, content = False, error.message
        except TimeoutError:
            ok, content = False, f"The call was stopped after {self._agent.tool_timeout:g} seconds (timeout_seconds)."
        except OSError as error:
            ok, content = False, str(error)
        content = self._fitted(utf8(content).decode())
        self._journal.record(
            e.ToolReturned(
                visit=self._visit.number,
                call_id=call.id,
                name=call.name,
                ok=ok,
                content=content,
                attachments=attachments,
            )
        )

    async def _call(self, call: e.ToolCall) -> str | ToolResult:
        if self._conversation.call_started:
            raise Failure(ErrorCode.OUTCOME_UNKNOWN, OUTCOME_UNKNOWN)
        if (tool := self._tools.get(call.name)) is None:
            raise Failure(
                ErrorCode.UNKNOWN_TOOL, f'There is no tool "{call.name}". {suggestion(call.name, self._tools)}'
            )
        arguments = _arguments(call)
        if not tool.repeatable:
            self._journal.record(e.ToolStarted(visit=self._visit.number, name=call.name))
        await self._journal.commit()
        async with asyncio.timeout(None if tool.keeps_time else self._agent.tool_timeout):
            return await tool.call(arguments)

    def _fitted(self, content: str) -> str:
        if len(content) <= MAX_RESULT:
            return content
        content = self._journal.mask(content)
        path = spill(self._agent.spill_folder, utf8(content), ".txt")
        notice = f"[This result has {len(content)} characters. All of it is in {path}]"
        return f"{content[:PREVIEW]}\n{notice}\n{content[-PREVIEW:]}"


def _arguments(call: e.ToolCall) -> dict[str, Any]:
    arguments = call.arguments
    if isinstance(arguments, str):
        arguments = parse_json(utf8(arguments), f"The arguments of {call.name}")
    if not isinstance(arguments, dict):
        raise Failure(ErrorCode.INVALID_ARGUMENTS, f"The arguments of {call.name} must be a JSON object.")
    return arguments
