"""One request to a model: held to the budget, sent, priced and recorded."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from turnout.agents.budget import BudgetGuard
from turnout.agents.history import as_json
from turnout.agents.model_errors import classify_error
from turnout.agents.models import ModelEndpoint
from turnout.agents.prices import fresh_input
from turnout.agents.streaming import pieces
from turnout.agents.token_count import TokenCount
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal.branches import current_branches
from turnout.journal.events import Replied, SetAside, Streamed
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal
from turnout.workflow.definition import Workflow


@dataclass(frozen=True)
class ModelCall:
    messages: Sequence[ModelMessage]
    parameters: ModelRequestParameters
    size: TokenCount
    max_reply: int
    bounded: bool
    """Whether the model is told `max_reply`."""
    is_summary: bool = False


class ModelCaller:
    def __init__(self, journal: Journal, visit: VisitState, workflow: Workflow) -> None:
        self._journal = journal
        self._visit = visit
        self._branches = {} if visit.started.phase == "evaluation" else current_branches(journal.state, workflow)
        self.budget_guard = BudgetGuard(journal, visit, workflow.manifest.budget)

    async def call(self, model: ModelEndpoint, request: ModelCall) -> Replied:
        """Whatever the model replies is recorded, because it is billed. Raises Setback if there is no reply."""
        if not self.budget_guard.binds(model):
            return await self._send(model, request, request.max_reply if request.bounded else None)
        async with self.budget_guard.reserved(model, request.size.at_most, request.max_reply) as max_tokens:
            reply = await self._send(model, request, max_tokens)
        if reply.usd is None:
            raise Failure(
                ErrorCode.UNPRICED_MODEL, f"{model.name} did not report its usage, so no budget can be kept with it."
            )
        return reply

    async def _send(self, model: ModelEndpoint, request: ModelCall, max_tokens: int | None) -> Replied:
        settings = model.settings(max_tokens)
        await self._journal.commit()
        began = time.monotonic()
        try:
            response = await self._response(model, request, settings)
        except Exception as error:  # each provider's SDK has errors of its own for a server that answers nonsense
            raise classify_error(error, model) from error
        usage = response.usage
        reply = Replied(
            visit=self._visit.number,
            model=model.name,
            response=as_json(response),
            input_tokens=fresh_input(usage),
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
            usd=model.pricing.usd(usage),
            branches=self._branches or None,
            seconds=round(time.monotonic() - began, 3),
            set_aside=_set_aside(response, is_summary=request.is_summary),
        )
        self._journal.record(reply)
        return reply

    async def _response(self, model: ModelEndpoint, request: ModelCall, settings: ModelSettings) -> ModelResponse:
        options: dict[str, Any] = {"model_settings": settings, "model_request_parameters": request.parameters}
        if self._visit.started.phase != "builder" or request.is_summary:
            return await model_request(model.client, request.messages, **options)
        async with model_request_stream(model.client, request.messages, **options) as stream:
            async for text in pieces(stream):
                self._journal.record(Streamed(visit=self._visit.number, text=text))
            return stream.get()


def _set_aside(response: ModelResponse, *, is_summary: bool) -> SetAside | None:
    has_text = bool((response.text or "").strip())
    if response.finish_reason == "content_filter":
        return "filtered"
    if is_summary:
        return "summary" if has_text else "empty"
    if response.finish_reason in ("length", "error"):
        return "truncated"
    return None if has_text or response.tool_calls else "empty"
