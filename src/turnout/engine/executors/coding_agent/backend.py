"""The `AgentBackend` that hands a step's prompts to a coding CLI."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from turnout.agents.acp.client import AgentClient, AgentError, AgentExited, PermissionRequest
from turnout.agents.acp.tool_calls import CallLog
from turnout.agents.acp.transcript import Transcript
from turnout.agents.acp.usage import TurnResult
from turnout.agents.budget import BudgetGuard
from turnout.agents.prompts import prompt
from turnout.agents.tools import Tool
from turnout.agents.unicode import well_formed
from turnout.engine.context import Retry, Skip
from turnout.engine.environment.agent_sessions import remove_session_folders
from turnout.engine.environment.programs import unpriced_agent
from turnout.engine.environment.workspace import Workspace
from turnout.engine.executors import system_prompt
from turnout.engine.executors.coding_agent.process import start_agent
from turnout.engine.executors.cut_off import CUT_OFF_QUESTION, after_cut_off
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal import events as e
from turnout.journal.branches import current_branches
from turnout.workflow.coding_agents import SelectedAgent

START_SECONDS = 300
CANCEL_SECONDS = 2
SHOWN_LOG = 1500
RESUMABLE = (ErrorCode.CODING_AGENT_ERROR, ErrorCode.BUDGET_EXCEEDED)
"""Resuming a run that failed in one of these ways goes on with the same session."""
STOP_REASONS: dict[str, tuple[e.SetAside, str]] = {
    "max_tokens": ("truncated", "reached its limit of tokens"),
    "max_turn_requests": ("truncated", "reached its limit of model calls"),
    "refusal": ("filtered", "refused to go on"),
}


@asynccontextmanager
async def open_coding_agent(
    workspace: Workspace, agent: SelectedAgent, tools: Sequence[Tool], briefing: str
) -> AsyncIterator["CodingAgentBackend"]:
    """The agent's stored session is removed when the block is left, unless the visit may yet be continued."""
    ctx, backend, is_over = workspace.ctx, CodingAgentBackend(workspace, agent, tools, briefing), False
    try:
        yield backend
        is_over = True
    except (Failure, Refusal, Retry, Skip) as error:
        is_over = getattr(error, "code", None) not in RESUMABLE
        raise
    finally:
        await backend.close()
        if is_over or ctx.run.cancelling:
            await asyncio.shield(asyncio.to_thread(remove_session_folders, ctx.run.id, ctx.visit.number))


class CodingAgentBackend:
    """One session of a coding agent. Its process starts with the first turn that the journal does not have."""

    def __init__(self, workspace: Workspace, agent: SelectedAgent, tools: Sequence[Tool], briefing: str) -> None:
        self._workspace, self._agent, self._tools = workspace, agent, tools
        self._ctx = ctx = workspace.ctx
        self._journal, self._visit, self._state = ctx.journal, ctx.visit, ctx.visit.conversation
        self._budget = BudgetGuard(ctx.journal, ctx.visit, ctx.run.workflow.manifest.budget)
        self._running = AsyncExitStack()
        self._client: AgentClient | None = None
        if self._state.instructions is None:
            access, sections = workspace.policy.describe(), f"{system_prompt.skills(ctx)}\n\n{briefing}".strip()
            instructions = well_formed(prompt("coding_agent", folder=ctx.folder, access=access, sections=sections))
            self._journal.record(
                e.ConversationOpened(visit=ctx.visit.number, instructions=instructions, briefing=well_formed(briefing))
            )

    async def say(
        self, key: str, text: str, *, max_model_calls: int | None = None, files: Sequence[dict[str, str]] = ()
    ) -> str:
        """The agent makes its own model calls and opens files itself, so it is only given their paths."""
        if key not in self._state.replies:
            if self._state.turn != key:
                text = "\n".join([text, *(f"Attached: {file['path']}" for file in files)])
                self._journal.record(e.Prompted(visit=self._visit.number, key=key, text=well_formed(text)))
            await self._finish_turn()
        return self._state.replies[key]

    async def close(self) -> None:
        self._client = None
        await self._running.aclose()

    async def _finish_turn(self, restarts: int = 1) -> None:
        """An agent that exits in mid-turn is started again once, if it can load its session."""
        try:
            await self._attempt_turn()
        except AgentError as error:
            failure, can_load = self._failure(str(error)), self._client and self._client.can_load
            await self.close()
            if not (isinstance(error, AgentExited) and can_load and restarts):
                raise failure from None
            number, model = self._visit.number, self._agent.model
            self._journal.record(
                e.ModelFailed(visit=number, model=model, reason="exited", message=failure.message, retry_in=0)
            )
            await self._finish_turn(restarts - 1)

    async def _attempt_turn(self) -> None:
        if self._state.awaited_model:  # an earlier owner of the run died during this turn
            self._transcript().end(None, "lost")
        await self._budget.require_funds()
        client, transcript = self._client or await self._start(), self._transcript()
        text = self._text_to_send()
        if self._state.session_id is None:
            self._journal.record(e.CodingSessionOpened(visit=self._visit.number, session_id=client.session_id))
        self._journal.record(e.ModelRequested(visit=self._visit.number, model=self._agent.model))
        await self._journal.commit()
        client.send_prompt(text)
        try:
            result = await self._follow(client, transcript)
        except AgentError:
            transcript.end(None, "lost")
            raise
        except BaseException:
            await self._interrupt(client, transcript)
            raise
        self._end_turn(transcript, result)

    async def _follow(self, client: AgentClient, transcript: Transcript) -> TurnResult:
        """Record the turn as it goes. Each event is committed before the next, so the console shows it at once."""
        seconds = self._ctx.config.timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                while not isinstance(event := await client.next_event(), TurnResult):
                    spent = self._state.session_usd
                    transcript.allow(event.call) if isinstance(event, PermissionRequest) else transcript.add(event)
                    await self._journal.commit()
                    if isinstance(event, PermissionRequest):
                        event.granted.set()
                    elif self._state.session_usd != spent:
                        await self._budget.require_funds()
                return event
        except TimeoutError:
            message = f"The coding agent was stopped after {seconds:g} seconds. Raise the step's timeout_seconds."
            raise Failure(ErrorCode.TIMEOUT, message) from None

    async def _interrupt(self, client: AgentClient, transcript: Transcript) -> None:
        """Give the agent a moment in which to save its session and say what it has spent, and then end it."""
        usage = None
        try:
            with suppress(TimeoutError, ConnectionError, AgentError):
                async with asyncio.timeout(CANCEL_SECONDS):
                    await client.cancel()
                    while not isinstance(event := await client.next_event(), TurnResult):
                        transcript.add(event)
                    usage = event.usage
        finally:
            transcript.end(usage, "lost")
            await self.close()

    def _end_turn(self, transcript: Transcript, result: TurnResult) -> None:
        if result.stop_reason != "end_turn":
            set_aside, problem = STOP_REASONS.get(result.stop_reason, ("lost", f"stopped ({result.stop_reason})"))
            transcript.end(result.usage, set_aside)
            raise AgentError(problem)
        if transcript.end(result.usage).usd is None and self._budget.is_set:
            raise unpriced_agent(self._agent)

    def _text_to_send(self) -> str:
        """It comes from the journal, and so is masked. A session's first prompt also carries the instructions."""
        messages = self._state.messages
        text = next(message.text for message in reversed(messages) if isinstance(message, e.Prompted))
        if self._state.session_id is None:
            earlier = self._journal.mask(self._earlier_tasks())
            return "\n\n".join([self._state.instructions or "", *earlier, "## Your task", text])
        return prompt("interrupted", task=text) if self._state.requested_turn == self._state.turn else text

    def _earlier_tasks(self) -> list[str]:
        """A sub-agent's follow-up has a new session, which is told what the earlier ones were asked and replied."""
        sections, visit = list[str](), self._visit
        while visit.started.continues is not None:
            visit = self._journal.state.visits[visit.started.continues]
            asked = next((each.text for each in visit.conversation.messages if isinstance(each, e.Prompted)), "")
            sections.insert(0, f"## An earlier task\n\n{asked}\n\nYou replied:\n\n{visit.output}")
        return sections

    async def _start(self) -> AgentClient:
        if CUT_OFF_QUESTION in self._visit.questions:
            raise self._cut_off()
        servers = await self._serve_tools()
        process = await self._running.enter_async_context(start_agent(self._workspace, self._agent))
        client = self._client = await self._running.enter_async_context(AgentClient.connect(process))
        try:
            async with asyncio.timeout(START_SECONDS):
                await client.initialize()
                if self._state.session_id is None:
                    await client.new_session(self._ctx.folder, servers)
                else:
                    await self._load(client, self._state.session_id, servers)
        except TimeoutError:
            raise AgentError(f"did not open a session within {START_SECONDS} seconds") from None
        return client

    async def _load(self, client: AgentClient, session_id: str, servers: list[dict[str, Any]]) -> None:
        if not client.can_load:
            raise self._cut_off()
        try:
            await client.load_session(session_id, self._ctx.folder, servers)
        except AgentError:
            raise self._cut_off() from None
        restarts = bool(self._agent.preset and self._agent.preset.cost_restarts_on_load)
        self._journal.record(e.CodingSessionLoaded(visit=self._visit.number, cost_restarts=restarts))

    async def _serve_tools(self) -> list[dict[str, Any]]:
        if not self._tools:
            return []
        from turnout.agents.mcp.gateway import serving_tools  # the MCP SDK is slow to import

        tools = list(map(CallLog(self._journal, self._visit).logged, self._tools))
        return [await self._running.enter_async_context(serving_tools(tools, self._journal))]

    def _cut_off(self) -> Exception:
        return after_cut_off(self._ctx, "coding agent", " Its session cannot be loaded.")

    def _transcript(self) -> Transcript:
        workflow, model = self._ctx.run.workflow, self._agent.model
        branches = {} if self._visit.started.phase == "evaluation" else current_branches(self._journal.state, workflow)
        price = workflow.manifest.budget.prices.get(model)
        return Transcript(self._journal, self._visit, model, price, branches or None, self._tools)

    def _failure(self, problem: str) -> Failure:
        # The log is masked before it is cut, since half of a secret would not be recognised.
        log = self._journal.mask(self._client.log if self._client else "").strip()[-SHOWN_LOG:]
        message = f'The coding agent "{self._agent.name}" {problem.rstrip(".")}.'
        message += f" It last said:\n{log}" if log else ""
        return Failure(ErrorCode.CODING_AGENT_ERROR, message + self._workspace.hint(message))
