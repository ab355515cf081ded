"""One tiny real request with a tool, to find out whether a model works."""

import time
from dataclasses import dataclass
from typing import cast

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from turnout.agents import ollama
from turnout.agents.model_errors import classify_error
from turnout.agents.models import ModelEndpoint
from turnout.error_codes import ErrorCode
from turnout.errors import Failure

TIMEOUT_SECONDS = 120
MAX_TOKENS = 4000
"""Enough for a model that thinks before it answers."""

_TOOL = ToolDefinition(name="report_ready", description="Report that you are ready.", strict=False)


@dataclass(frozen=True)
class ProbeResult:
    """What a request that worked took and cost."""

    seconds: float
    tokens: int
    usd: float | None
    warning: str
    """Anything that will hold real work back."""


async def probe(model: ModelEndpoint) -> ProbeResult:
    """Ask the model to call a tool, once and with no retry. Raises Failure if it does not."""
    max_tokens = min(model.reply_bound.most, MAX_TOKENS)
    settings = cast(ModelSettings, model.settings | {"max_tokens": max_tokens, "request_timeout": TIMEOUT_SECONDS})
    messages = [ModelRequest.user_text_prompt(f"Call the tool {_TOOL.name}.")]
    parameters = ModelRequestParameters(function_tools=[_TOOL])
    began = time.monotonic()
    try:
        response = await model_request(
            model.client, messages, model_settings=settings, model_request_parameters=parameters
        )
    except Exception as error:  # each provider's SDK has errors of its own
        raise Failure(ErrorCode.MODEL_ERROR, classify_error(error, model, max_tokens).message) from None
    seconds = time.monotonic() - began
    if not response.tool_calls:
        raise Failure(
            ErrorCode.MODEL_ERROR,
            "It answered, but did not call the tool that it was asked to. Agents need a model, and a server, that "
            "support tool calls.",
        )
    await model.discover_window()
    is_small = model.server_window and model.server_window < ollama.MIN_USEFUL_WINDOW
    warning = f"Its window is only {model.server_window} tokens. {ollama.REMEDY}" if is_small else ""
    return ProbeResult(seconds, response.usage.total_tokens, model.pricing.usd(response.usage), warning)
