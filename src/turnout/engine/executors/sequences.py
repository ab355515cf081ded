"""The executor for every agent step. An orchestrator is a sequence that also has sub-agents.

This is straight-line code that is simply run again after a crash: each turn, gate and query has a key, and one that the
journal already holds returns its recorded result.
"""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from itertools import count
from typing import assert_never

from turnout.agents.backend import AgentBackend, reports_failure
from turnout.agents.prompts import prompt, schema_request
from turnout.engine.context import StepContext
from turnout.engine.environment.workspace import Workspace
from turnout.engine.executors.backends import answers_without_tools, open_backend
from turnout.engine.executors.delegation import SubAgents
from turnout.engine.executors.inline_inputs import InlineInputs, inline_inputs
from turnout.engine.executors.memory_update import MemoryUpdate
from turnout.engine.executors.orchestration import Delegation
from turnout.engine.gates.checking import as_list, gate, gate_failure
from turnout.engine.gates.route_files import route_files_of
from turnout.engine.gates.typed_answer import is_json
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal.events import ClosingFailed, RowsFetched
from turnout.journal.state import FINAL_GATE, MEMORY_UPDATE_TURN
from turnout.sandbox.policy import Policy
from turnout.workflow.items import Foreach, Item, Prevalidation, UserMessage
from turnout.workflow.steps import Switch, WorkStep, items_of
from turnout.workflow.validation import ValidationSchema

MAX_REPAIRS = 3
MAX_ROWS = 10_000
MAX_CLOSING_CALLS = 8


async def run_sequence(ctx: StepContext[WorkStep], sub_agents: SubAgents) -> None:
    """Do one visit to an agent step, with the backend that its settings choose."""
    delegation = Delegation(sub_agents)
    async with _workspace(ctx) as workspace, open_backend(workspace, delegation) as backend:
        sequence = MessageSequence(workspace, delegation, backend)
        sub_agents.resume()
        started = ctx.visit.started
        if started.continues is None:
            is_due = ctx.step.output_format and not ctx.visit.conversation.messages
            inputs = await inline_inputs(ctx) if is_due else InlineInputs()
            opening = [*inputs.texts, ctx.fill(ctx.step.description or ""), started.instructions]
            await sequence.say("opening", "\n\n".join(filter(None, opening)), inputs.attachments)
            for number, item in enumerate(items_of(ctx.step), 1):
                await sequence.perform(f"item-{number}", item)
        else:
            await sequence.say("opening", prompt("follow_up", task=started.instructions, folder=ctx.folder))
        await sequence.pass_gate(FINAL_GATE, ctx.step.validation_schema, ctx.step.outputs, route_files_of(ctx))
        if (memory_update := MemoryUpdate(ctx)).is_wanted:
            await sequence.update_memory(await asyncio.to_thread(memory_update.request))


def _workspace(ctx: StepContext[WorkStep]) -> AbstractAsyncContextManager[Workspace]:
    """A step that has no tool and no query can reach nothing, so its access need not be worked out."""
    has_queries = items_of(ctx.step) or (ctx.step.validation_schema and ctx.step.validation_schema.db)
    if answers_without_tools(ctx) and not has_queries:
        return nullcontext(Workspace(ctx, Policy(network=False)))
    return Workspace.open(ctx)


class MessageSequence:
    """Takes an agent through a step's prompts and gates."""

    def __init__(self, workspace: Workspace, delegation: Delegation, backend: AgentBackend) -> None:
        self._ctx = workspace.ctx
        self._workspace = workspace
        self._delegation = delegation
        self._backend = backend
        self._schema = workspace.ctx.step.output_format
        self._last_reply = ""

    async def say(self, key: str, text: str, files: Sequence[dict[str, str]] = ()) -> None:
        """One turn, and then one more for each batch of sub-agents that the turn before it launched."""
        replies, turn = [await self._backend.say(key, text, files=files)], key
        for batch in count(1):
            launched = [child for child in self._ctx.visit.children if child.launched_in == turn]
            if not launched:
                break
            turn = f"{key}/results-{batch}"
            replies.append(await self._backend.say(turn, await self._delegation.report(launched)))
        self._last_reply = replies[-1]
        for reply in filter(reports_failure, replies):
            if not (self._schema and is_json(reply)):  # where the words would be a value that it extracted
                raise Failure(ErrorCode.AGENT_FAILED, f"The agent reported that it failed:\n{reply[-2000:].strip()}")

    async def perform(self, key: str, item: Item) -> None:
        """Do one of the step's items."""
        match item:
            case UserMessage():
                await self.say(key, self._ctx.fill(item.message))
            case Foreach():
                for number, row in enumerate(await self._rows(key, item), 1):
                    await self.say(f"{key}/row-{number}", self._ctx.fill(item.message, row))
            case Prevalidation():
                await self.pass_gate(key, item.validation_schema or self._ctx.step.validation_schema)
            case _:
                assert_never(item)

    async def pass_gate(
        self,
        key: str,
        schema: ValidationSchema | None,
        outputs: Sequence[str] = (),
        route_files: Mapping[str, Sequence[Switch]] | None = None,
    ) -> None:
        """Check a gate, and give the agent turns in which to repair what fails."""
        for number in count(1):
            answer = self._last_reply if self._schema else None
            if not (
                failures := await gate(self._workspace, f"{key}/check-{number}", schema, outputs, route_files, answer)
            ):
                return
            if number > MAX_REPAIRS:
                raise gate_failure(self._workspace, failures, f" after {MAX_REPAIRS} turns to repair them")
            await self.say(f"{key}/repair-{number}", self._repair_request(as_list(failures)))

    def _repair_request(self, failures: str) -> str:
        """It states the schema, in case a server took the request for structured output and ignored it."""
        if self._schema:
            return prompt("typed_repair", failures=failures, request=schema_request(self._schema))
        return prompt("repair", failures=failures)

    async def update_memory(self, request: str) -> None:
        """The closing turn. The work has passed by now, so a failure here is recorded and does not fail the step."""
        ctx = self._ctx
        try:
            await self._backend.say(MEMORY_UPDATE_TURN, request, max_model_calls=MAX_CLOSING_CALLS)
        except (Failure, Refusal) as error:
            reason = "It ran out of turns." if error.code == ErrorCode.TURN_LIMIT else error.message
            problem = f"The closing turn did not finish, so the notes may not be up to date. {reason}"
            ctx.journal.record(ClosingFailed(visit=ctx.visit.number, message=problem))

    async def _rows(self, key: str, item: Foreach) -> list[dict[str, str]]:
        """The query runs once. The turns may well change its table, and a resumed visit must see the same rows."""
        ctx = self._ctx
        if key not in ctx.visit.conversation.rows:
            rows = await self._workspace.database.rows(item.source_sql, limit=item.max_iterations or MAX_ROWS + 1)
            if len(rows) > (item.max_iterations or MAX_ROWS):
                raise Failure(
                    ErrorCode.TOO_MANY_ROWS, f"source_sql gives more than {MAX_ROWS} rows. Set max_iterations."
                )
            texts = [{name: "" if value is None else str(value) for name, value in row.items()} for row in rows]
            ctx.journal.record(RowsFetched(visit=ctx.visit.number, key=key, rows=texts))
        return ctx.visit.conversation.rows[key]
