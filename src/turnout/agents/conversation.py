"""Turnout's own turn loop. Steps, sub-agents, evaluators, the builder and Pulse differ only in prompt and tools."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from turnout.agents import attachments
from turnout.agents.fallback import FallbackChain
from turnout.agents.history import History
from turnout.agents.model_selection import ModelOptions
from turnout.agents.repetition import RepetitionGuard
from turnout.agents.spill import spill
from turnout.agents.structured_output import StructuredOutput
from turnout.agents.token_count import utf8
from turnout.agents.tools import Tool, ToolResult
from turnout.agents.unicode import well_formed
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal, suggestion
from turnout.journal import events as e
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal
from turnout.workflow.definition import Workflow
from turnout.workflow.parsing import parse_json

MAX_RESULT = 30_000
PREVIEW = 4000

OUTCOME_UNKNOWN = (
    "The run was interrupted during this call, so its outcome is unknown: it may have had its effect wholly, partly or "
    "not at all. Check before you repeat it."
)

ReplyFunction = Callable[[History], Awaitable[None]]
"""Records a conversation's next reply."""


@dataclass(frozen=True)
class Agent:
    """What a `Conversation` is made of: the system prompt, the tools, the models and the limits."""

    instructions: str
    tools: Sequence[Tool]
    models: Sequence[str]
    """The model to use, and then those to fall back on."""
    max_turns: int
    """The most model calls in the visit."""
    tool_timeout: float
    spill_folder: Path
    """Where results that are too large for the conversation go. The agent may read it, and nobody else may write it."""
    briefing: str | None = None
    """The part of `instructions` that comes from the workflow, which is all that a replay compares."""
    inputs: str = ""
    """The text of files, which goes before the first prompt."""
    options: ModelOptions = field(default_factory=ModelOptions)
    output: StructuredOutput | None = None
    """The shape of every reply, for an agent that has no tools."""
    reply: ReplyFunction | None = None
    """Takes the place of the models, as in a replay."""
    changed_tools: Callable[[], Awaitable[Sequence[Tool] | None]] | None = None
    """Asked before each model call. It returns all of the tools if they have changed, as an MCP server's can."""
    is_done: Callable[[], bool] | None = None
    """Asked once a reply's tool calls are answered. True ends the turn, which saves the call for a closing remark."""


class Conversation:
    """The `AgentBackend` that calls a model and runs the tools that it asks for.

    All of its state is in the journal, so after a crash the same calls carry on from where the journal stops.
    """

    def __init__(self, journal: Journal, visit: VisitState, workflow: Workflow, agent: Agent) -> None:
        self._journal = journal
        self._visit = visit
        self._state = visit.conversation
        self._agent = agent
        self._history = History(journal.state, visit, agent.output)
        self._repetition = RepetitionGuard(
            self._state, lambda name: name in self._tools and self._tools[name].repeatable
        )
        self._use_tools(agent.tools)
        self._reply = (
            agent.reply
            or FallbackChain(journal, visit, workflow, agent.models, agent.options, agent.spill_folder).reply
        )
        if self._history.instructions is None:
            instructions, briefing = well_formed(agent.instructions), well_formed(agent.briefing)
            journal.record(e.ConversationOpened(visit=visit.number, instructions=instructions, briefing=briefing))

    async def say(
        self, key: str, text: str, *, max_model_calls: int | None = None, files: Sequence[dict[str, str]] = ()
    ) -> str:
        """The agent's reply to `text`, after as many tool calls as it makes. Each `key` is said only once."""
        state, limit = self._state, self._agent.max_turns
        if max_model_calls is not None:
            limit = min(limit, state.model_calls + max_model_calls)
        if key not in state.replies and state.turn != key:
            prompted = e.Prompted(
                visit=self._visit.number,
                key=key,
                text=well_formed(text),
                attachments=list(files) or None,
                inputs=None if state.messages else well_formed(self._agent.inputs) or None,
            )
            self._journal.record(prompted)
        while key not in state.replies:
            while state.unanswered:
                await self._answer(state.unanswered[0])
            if state.model_calls and self._agent.is_done and await asyncio.to_thread(self._agent.is_done):
                return ""
            if state.model_calls >= limit:
                raise Failure(
                    ErrorCode.TURN_LIMIT,
                    f"The agent used all of its {limit} turns without finishing. "
                    "Raise execution_max_turns, or give it less to do.",
                )
            if self._agent.changed_tools and (tools := await self._agent.changed_tools()) is not None:
                self._use_tools(tools)
            await self._reply(self._history)
        return state.replies[key]

    def _use_tools(self, tools: Sequence[Tool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._history.use_tools([tool for tool in tools if tool.listed])

    async def _answer(self, call: e.ToolCall) -> None:
        """Run a tool call and record its result.

        For a short text result, nothing is awaited between the tool's return and that record. So what the tool itself
        records, such as the start of a sub-agent, is committed together with its result.
        """
        refusal = self._repetition.refusal(call)
        ok, result = (False, refusal) if refusal else await self._outcome(call)
        content, files = result, None
        if isinstance(content, ToolResult):
            content, files = await attachments.store(content, self._agent.spill_folder, self._journal.mask)
        content = well_formed(content)
        if len(content) > MAX_RESULT:
            content = await asyncio.to_thread(self._preview, content)
        self._journal.record(
            e.ToolReturned(
                visit=self._visit.number, call_id=call.id, name=call.name, ok=ok, content=content, attachments=files
            )
        )

    async def _outcome(self, call: e.ToolCall) -> tuple[bool, str | ToolResult]:
        """Whether the call succeeded, and its result or the error that the model is shown."""
        try:
            return True, await self._call(call)
        except (Refusal, Failure) as error:
            return False, error.message
        except TimeoutError:
            return False, f"The call was stopped after {self._agent.tool_timeout:g} seconds (timeout_seconds)."
        except OSError as error:
            return False, str(error)

    async def _call(self, call: e.ToolCall) -> str | ToolResult:
        if call.id in self._state.started_calls:
            raise Failure(ErrorCode.OUTCOME_UNKNOWN, OUTCOME_UNKNOWN)
        if (tool := self._tools.get(call.name)) is None:
            raise Failure(
                ErrorCode.UNKNOWN_TOOL, f'There is no tool "{call.name}". {suggestion(call.name, self._tools)}'
            )
        arguments = arguments_of(call)
        if not tool.repeatable:
            self._journal.record(e.ToolStarted(visit=self._visit.number, name=call.name, call_id=call.id))
        await self._journal.commit()
        async with asyncio.timeout(None if tool.keeps_time else self._agent.tool_timeout):
            return await tool.call(arguments)

    def _preview(self, content: str) -> str:
        """The start and the end of a long result, with the path of a file that has all of it."""
        content = self._journal.mask(content)
        path = spill(self._agent.spill_folder, utf8(content), ".txt")
        notice = f"[This result has {len(content)} characters. All of it is in {path}]"
        return f"{content[:PREVIEW]}\n{notice}\n{content[-PREVIEW:]}"


def arguments_of(call: e.ToolCall) -> dict[str, Any]:
    """A call's arguments as an object, whether the model sent that or its JSON text."""
    arguments: Any = call.arguments
    if isinstance(arguments, str):
        arguments = parse_json(utf8(arguments), f"The arguments of {call.name}") if arguments.strip() else None
    if not isinstance(arguments, dict | None):
        raise Failure(ErrorCode.INVALID_ARGUMENTS, f"The arguments of {call.name} must be a JSON object.")
    return arguments or {}
