"""A model as an agent uses it: its client, settings, limits and price."""

from dataclasses import dataclass
from typing import Any, cast

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.native_tools import AbstractNativeTool, WebSearchTool
from pydantic_ai.tools import ToolDefinition

from turnout.agents import ollama
from turnout.agents.model_selection import ModelOptions
from turnout.agents.model_settings import request_settings
from turnout.agents.prices import Pricing, pricing
from turnout.agents.providers import inspect_client, open_client
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.workflow.manifest import Manifest, ModelLimits

FIRST_BOUND = 16_384
LARGEST_BOUND = 128_000
"""For a model whose own limit is not known."""


@dataclass
class ReplyBound:
    """How many tokens a model is allowed for one reply, thinking included."""

    limit: int | None
    """The user's setting, or else the model's own limit if it is known."""
    is_configured: bool
    is_always_sent: bool
    """Otherwise a bound is sent only under a budget, since a model refuses one that is above its own limit."""
    floor: int = FIRST_BOUND
    """What a call is given at least, while the budget can pay for it."""

    @property
    def most(self) -> int:
        return self.limit or self.floor

    @property
    def least(self) -> int:
        return self.most if self.is_configured else min(self.floor, self.most)

    def raise_after_cut_off(self, used: int) -> None:
        self.floor = min(4 * max(self.floor, used), LARGEST_BOUND)


@dataclass(eq=False)
class ModelEndpoint:
    """One entry of an agent's fallback list, with what the conversation has found out about it."""

    name: str
    client: Model
    pricing: Pricing
    settings: dict[str, Any]
    native_tools: list[AbstractNativeTool]
    """Those that the provider runs itself, such as web search."""
    reply_bound: ReplyBound
    window: int | None
    """The context window, in tokens."""
    window_is_configured: bool
    window_note: str = ""
    """Why the window is as small as it is, for the error that says that a request does not fit."""
    server_window: int | None = None
    """The context length that an Ollama server has reported."""
    ready_at: float = 0
    """When, on the monotonic clock, it may be tried again."""

    @property
    def is_ollama(self) -> bool:
        return self.client.system == "ollama"

    @property
    def is_claude(self) -> bool:
        return _is_claude(self.client)

    async def discover_window(self) -> None:
        """Ask the server for its window, where that is not the model's published one."""
        if self.is_ollama and not self.server_window:
            self.server_window, self.window_note = await ollama.context_length(self.client), ollama.REMEDY
            if self.server_window and not (self.window_is_configured and (self.window or 0) <= self.server_window):
                self.window, self.window_is_configured = self.server_window, False


def inspect_model(manifest: Manifest, name: str, options: ModelOptions) -> ModelEndpoint:
    """The model `name`, for checks made in a thread. Refuses if it cannot be used with these options."""
    return _endpoint(manifest, name, inspect_client(name), options)


async def open_model(manifest: Manifest, name: str, options: ModelOptions) -> ModelEndpoint:
    """The model `name`, for sending requests from this event loop. Refuses as `inspect_model` does."""
    return _endpoint(manifest, name, await open_client(name), options)


def _endpoint(manifest: Manifest, name: str, client: Model, options: ModelOptions) -> ModelEndpoint:
    capabilities = manifest.capabilities
    limits = capabilities.model_limits.get(name) or ModelLimits()
    chosen = capabilities.model_settings.get(name, {}) | options.settings
    configured = chosen.get("max_output_tokens") or limits.max_output_tokens
    published = cast(int | None, client.profile.get("anthropic_max_output_tokens"))
    return ModelEndpoint(
        name=name,
        client=client,
        pricing=pricing(client, manifest.budget.prices.get(name)),
        settings=request_settings(client, chosen),
        native_tools=_web_search(name, client, options),
        reply_bound=ReplyBound(configured or published, bool(configured), bool(configured) or _is_claude(client)),
        window=limits.context_window or client.context_window,
        window_is_configured=limits.context_window is not None,
    )


def _is_claude(client: Model) -> bool:
    return client.system == "anthropic" or (client.system == "bedrock" and "claude" in client.model_name)


def _web_search(name: str, client: Model, options: ModelOptions) -> list[AbstractNativeTool]:
    if not options.web_search:
        return []
    tools: list[AbstractNativeTool] = [WebSearchTool()]
    try:
        # Some models can search only in a request that has no other tools, which is of no use to an agent.
        beside = [ToolDefinition(name="any_tool")]
        client.prepare_request(None, ModelRequestParameters(native_tools=tools, function_tools=beside))
    except UserError:
        if options.web_search == "auto":
            return []
        raise Refusal(
            ErrorCode.NO_MODEL,
            f'The step has web_search, but "{name}" has no web search of its own. Use a recent model of anthropic, '
            'openai, google or openrouter; or select an MCP server that searches; or set web_search to "auto", which '
            "searches only with models that can.",
        ) from None
    return tools
