"""One request to a model: held to the budget, sent, priced and recorded."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import ModelMessage, ModelResponse, ModelResponsePart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from turnout.agents import ollama
from turnout.agents.budget import BudgetGuard
from turnout.agents.history import as_json
from turnout.agents.model_errors import ModelError, classify_error, may_be_billed
from turnout.agents.models import ModelEndpoint
from turnout.agents.prices import fresh_input
from turnout.agents.providers import uses_chat_completions
from turnout.agents.replies import clean, why_set_aside
from turnout.agents.streaming import text_pieces
from turnout.agents.structured_output import StructuredOutput
from turnout.agents.token_count import TokenCount
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal import events as e
from turnout.journal.branches import current_branches
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal
from turnout.workflow.definition import Workflow

MAX_PAUSES = 10
SEARCH_TOKENS = 50_000
"""What a budget reserves for the pages that a provider's web search adds to a request."""


@dataclass(frozen=True)
class ModelCall:
    """What is to be sent, to whichever model."""

    messages: Sequence[ModelMessage]
    tools: Sequence[ToolDefinition]
    size: TokenCount
    room: int | None
    """The most tokens that the window leaves for the reply, if the window is known."""
    is_summary: bool = False
    output: StructuredOutput | None = None

    def parameters(self, model: ModelEndpoint) -> ModelRequestParameters:
        native_tools = [] if self.is_summary else model.native_tools
        parameters = ModelRequestParameters(function_tools=list(self.tools), native_tools=native_tools)
        return self.output.requested(model.name, model.client, parameters) if self.output else parameters


class ModelCaller:
    """Makes one visit's model calls, and records each in the journal, whether or not its reply can be used."""

    def __init__(self, journal: Journal, visit: VisitState, workflow: Workflow) -> None:
        self._journal = journal
        self._visit = visit
        self._branches = {} if visit.started.phase == "evaluation" else current_branches(journal.state, workflow)
        self._budget = BudgetGuard(journal, visit, workflow.manifest.budget)

    async def call(self, model: ModelEndpoint, request: ModelCall) -> tuple[e.Replied, ModelResponse]:
        """The model's reply, as recorded and as received. Raises ModelError if there is none."""
        self._record_lost_request()  # by an earlier owner of the run
        messages, earlier_parts = request.messages, list[ModelResponsePart]()
        for _ in range(MAX_PAUSES):
            reply, response = await self._within_budget(model, request, earlier_parts)
            if reply.set_aside != "paused":
                return reply, response
            # A provider pauses a long series of its own searches, and goes on when it is sent what it has so far.
            earlier_parts = list(response.parts)
            request = replace(request, messages=[*messages, response])
        raise ModelError(
            "refused",
            f"The provider paused its reply {MAX_PAUSES} times without finishing it. Give the step less to do.",
        )

    async def _within_budget(
        self, model: ModelEndpoint, request: ModelCall, earlier_parts: list[ModelResponsePart]
    ) -> tuple[e.Replied, ModelResponse]:
        bound = model.reply_bound
        most = min(bound.most, request.room or bound.most)
        if not self._budget.applies_to(model):
            return await self._send(model, request, most if bound.is_always_sent else None, earlier_parts)
        input_tokens = request.size.at_most + (SEARCH_TOKENS if model.native_tools else 0)
        async with self._budget.reserve(model, input_tokens, min(bound.least, most), most) as max_tokens:
            reply, response = await self._send(model, request, max_tokens, earlier_parts)
        if reply.usd is None and reply.set_aside != "lost":
            raise Failure(
                ErrorCode.UNPRICED_MODEL,
                f"{model.name} did not report its usage, or has no price for it, so the budget cannot be enforced. "
                "Use another model, or remove the budget from workflow.json.",
            )
        return reply, response

    async def _send(
        self, model: ModelEndpoint, request: ModelCall, max_tokens: int | None, earlier_parts: list[ModelResponsePart]
    ) -> tuple[e.Replied, ModelResponse]:
        parameters = request.parameters(model)
        self._journal.record(e.ModelRequested(visit=self._visit.number, model=model.name))
        await self._journal.commit()
        began = time.monotonic()
        try:
            response = await self._response(model, request, parameters, max_tokens)
        except BaseException as error:
            if may_be_billed(error):
                self._record_lost_request()
            if not isinstance(error, Exception):
                raise
            # Each provider's SDK has errors of its own for a server that answers nonsense.
            failure = classify_error(error, model, max_tokens)
            if failure.reason == "overflow":
                failure.limit = min(failure.limit or 10**9, (request.size.tokens + (max_tokens or 0)) * 3 // 4)
            elif request.output and request.output.fall_back(model.name, parameters, failure):
                failure.reason = "schema-refused"
            raise failure from error
        clean(response, inline_thinking=uses_chat_completions(model.client))
        response.parts = [*earlier_parts, *response.parts]
        return self._record_reply(model, request, response, time.monotonic() - began), response

    async def _response(
        self, model: ModelEndpoint, request: ModelCall, parameters: ModelRequestParameters, max_tokens: int | None
    ) -> ModelResponse:
        settings = cast(ModelSettings, model.settings | ({"max_tokens": max_tokens} if max_tokens else {}))
        options: dict[str, Any] = {"model_settings": settings, "model_request_parameters": parameters}
        is_watched = self._visit.started.phase == "builder" and not request.is_summary
        # Anthropic requires streaming for any request that is allowed a long reply.
        if not is_watched and not model.is_claude:
            return await model_request(model.client, request.messages, **options)
        async with model_request_stream(model.client, request.messages, **options) as stream:
            async for text in text_pieces(stream):
                if is_watched:
                    self._journal.record(e.Streamed(visit=self._visit.number, text=text))
            return stream.get()

    def _record_reply(
        self, model: ModelEndpoint, request: ModelCall, response: ModelResponse, seconds: float
    ) -> e.Replied:
        usage = response.usage
        set_aside = why_set_aside(response, {tool.name for tool in request.tools}, is_summary=request.is_summary)
        if (
            model.is_ollama
            and not model.server_window
            and ollama.dropped_input(request.size.all_bytes, usage.input_tokens)
        ):
            set_aside = "input_dropped"
        reply = e.Replied(
            visit=self._visit.number,
            model=model.name,
            response=as_json(response),
            input_tokens=fresh_input(usage),
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
            # A stream that broke off has not said how many tokens were written.
            usd=None if set_aside == "lost" else model.pricing.usd(usage),
            branches=self._branches or None,
            seconds=round(seconds, 3),
            set_aside=set_aside,
        )
        self._journal.record(reply)
        return reply

    def _record_lost_request(self) -> None:
        """The provider may charge for a request whose reply never arrived, so the ledger counts it as unpriced."""
        if model := self._visit.conversation.awaited_model:
            lost = e.Replied(
                visit=self._visit.number,
                model=model,
                response={"kind": "response", "parts": []},
                branches=self._branches or None,
                set_aside="lost",
            )
            self._journal.record(lost)
