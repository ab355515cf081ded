"""Getting a conversation's next reply, through retries, fallback models and compaction."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from turnout.agents.calls import ModelCall, ModelCaller
from turnout.agents.compaction import compacted, summary_request
from turnout.agents.history import History
from turnout.agents.model_errors import TRIES, ModelError
from turnout.agents.models import ModelEndpoint, model_endpoint
from turnout.agents.prompts import prompt
from turnout.agents.token_count import MIN_REPLY
from turnout.agents.tools import Tool
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal import events as e
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal
from turnout.workflow.definition import Workflow

_UNUSABLE = {
    "truncated": "The reply was cut off before its end.",
    "empty": "The reply was empty.",
    "filtered": "The provider's content filter withheld the reply.",
}


class FallbackChain:
    def __init__(
        self,
        journal: Journal,
        visit: VisitState,
        workflow: Workflow,
        models: Sequence[str],
        tools: Sequence[Tool],
        spill_folder: Path,
    ) -> None:
        self._journal = journal
        self._visit = visit
        self._spill_folder = spill_folder
        self._models = [model_endpoint(workflow, name) for name in dict.fromkeys(models)]
        self._caller = ModelCaller(journal, visit, workflow)
        self._parameters = ModelRequestParameters(
            function_tools=[
                ToolDefinition(name=t.name, description=t.description, parameters_json_schema=t.schema) for t in tools
            ]
        )

    async def reply(self, history: History) -> None:
        """Record the next reply. The first model that is not being waited for is the one asked."""
        tries: Counter[tuple[ModelEndpoint, str]] = Counter()
        given_up: dict[ModelEndpoint, ModelError] = {}
        while left := [model for model in self._models if model not in given_up]:
            now = time.monotonic()
            model = min(left, key=lambda model: max(model.ready_at, now))
            if model.ready_at > now:
                await self._journal.commit()
                await asyncio.sleep(model.ready_at - now)
            try:
                if await self._try(model, history):
                    return
            except ModelError as setback:
                tries[model, setback.reason] += 1
                if not self._recover(model, history, setback, tries[model, setback.reason]):
                    given_up[model] = setback
                if setback.reason == "bad-key":
                    break
        too_long = all(setback.reason in ("overflow", "too-long") for setback in given_up.values())
        accounts = [_account(model, setback, tries[model, setback.reason]) for model, setback in given_up.items()]
        raise Failure(ErrorCode.CONTEXT_OVERFLOW if too_long else ErrorCode.MODEL_ERROR, "\n".join(accounts))

    async def _try(self, model: ModelEndpoint, history: History) -> bool:
        """False if this only made room for the reply."""
        messages = history.messages()
        window = self._visit.conversation.windows.get(model.name, model.window)
        room = model.max_reply if window is None else window - history.size.tokens
        bounded = model.always_bounded or self._caller.budget_guard.binds(model)
        if window is not None and room < min(model.max_reply, window // 4) and history.can_shrink_to(window):
            summary = await self._call(model, summary_request(history, window, model.max_reply, bounded=bounded))
            self._journal.record(compacted(history, summary, window, self._spill_folder))
            return False
        if window is not None and room < min(model.max_reply, MIN_REPLY):
            raise _too_long(history.size.tokens, window)
        await self._call(
            model, ModelCall(messages, self._parameters, history.size, min(room, model.max_reply), bounded)
        )
        return True

    async def _call(self, model: ModelEndpoint, request: ModelCall) -> e.Replied:
        try:
            reply = await self._caller.call(model, request)
        except ModelError as setback:
            if setback.reason == "overflow":
                setback.window = (request.size.tokens + request.max_reply * request.bounded) * 3 // 4
            raise
        if reply.set_aside is None or reply.set_aside == "summary":
            return reply
        if reply.set_aside != "filtered" and not request.is_summary:
            self._journal.record(e.Nudged(visit=self._visit.number, text=prompt(reply.set_aside)))
        raise ModelError(reply.set_aside, _UNUSABLE[reply.set_aside])

    def _recover(self, model: ModelEndpoint, history: History, setback: ModelError, tries: int) -> bool:
        """Record the setback, and say whether the model is worth another try."""
        failed = e.ModelFailed(
            visit=self._visit.number, model=model.name, reason=setback.reason, message=setback.message
        )
        blame_attachments = setback.reason in ("overflow", "rejected") and history.has_attachments
        if blame_attachments:
            failed.retry_in = 0
        elif tries < TRIES.get(setback.reason, 1):
            failed.retry_in, failed.window = setback.wait(tries), setback.window
        self._journal.record(failed)
        if blame_attachments:
            self._journal.record(e.AttachmentsDropped(visit=self._visit.number))
        model.ready_at = time.monotonic() + (failed.retry_in or 0)
        return failed.retry_in is not None


def _too_long(tokens: int, window: int) -> ModelError:
    return ModelError(
        "too-long",
        f"The instructions, tools and prompt take about {tokens} tokens, which leaves no room in a window of about "
        f"{window}. Shorten them, pass long material as a file, or use a model with a larger window.",
    )


def _account(model: ModelEndpoint, setback: ModelError, tries: int) -> str:
    return f"{model.name}{f', after {tries} tries' * (tries > 1)}: {setback.message}"
