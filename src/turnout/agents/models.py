"""Models by name: their clients, limits and prices."""

import asyncio
import os
import re
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider
from pydantic_ai.settings import ModelSettings

from turnout.agents.prices import Pricing, pricing
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.workflow.definition import Workflow
from turnout.workflow.manifest import ModelLimits

os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")

OLLAMA_URL = "http://localhost:11434/v1"
MAX_REPLY = 16_384
CONNECT_SECONDS = 30
"""The SDK's 5 can pass while hundreds of runs that start together take their turns on the event loop."""
REQUEST_SECONDS = 1800
"""A client's own time-out is for silence, and OpenRouter keeps a request that hangs alive by sending blanks."""

# A client's connections belong to the event loop that opened them.
_clients: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[str, Model]] = WeakKeyDictionary()
_only_examined: dict[str, Model] = {}
"""For a thread with no loop, such as the scheduler's, which admits runs and sends nothing."""


@dataclass(eq=False)
class ModelEndpoint:
    """One entry of an agent's fallback list."""

    name: str
    client: Model
    pricing: Pricing
    window: int | None
    max_reply: int
    always_bounded: bool
    """Other models are sent no bound unless a budget needs one, since they refuse any that is above their own."""
    ready_at: float = 0
    """When, on the monotonic clock, it may be tried again."""

    def settings(self, max_tokens: int | None) -> ModelSettings:
        # An announcement would change the cached start of the prompt.
        settings = ModelSettings(cache=True, framing_announcement="never", request_timeout=REQUEST_SECONDS)
        if max_tokens:
            settings["max_tokens"] = max_tokens
        # Retries are Turnout's own, so that they are journalled. Most SDKs have been told so once and for all, because
        # this setting makes pydantic-ai copy their client for each request.
        if not hasattr(getattr(self.client, "client", None), "max_retries"):
            settings["max_retries"] = 0
        return settings

    @property
    def key_variable(self) -> str:
        return _key_variable(self.client)


def model_endpoint(workflow: Workflow, name: str) -> ModelEndpoint:
    client = connect(name)
    limits = workflow.manifest.capabilities.model_limits.get(name) or ModelLimits()
    return ModelEndpoint(
        name=name,
        client=client,
        pricing=pricing(client, workflow.manifest.budget.prices.get(name)),
        window=limits.context_window or client.context_window,
        max_reply=limits.max_output_tokens or MAX_REPLY,
        always_bounded=client.system == "anthropic" or limits.max_output_tokens is not None,
    )


def connect(name: str) -> Model:
    """The client for `provider:model`. It sends nothing yet, but refuses an unknown provider or a missing key."""
    try:
        clients = _clients.setdefault(asyncio.get_running_loop(), {})
    except RuntimeError:
        clients = _only_examined
    if name not in clients:
        if not all(name.partition(":")):
            raise Refusal(
                ErrorCode.NO_MODEL, f'Write the model "{name}" as provider:model, such as openai:gpt-6.1-sol.'
            )
        try:
            client = _tuned(infer_model(name, _provider))
        except (UserError, ImportError, ValueError) as error:
            raise Refusal(ErrorCode.NO_MODEL, _unusable(name, error)) from None
        # No such header can be sent, and the client would report only a connection error.
        if re.search(r"[^ -~]|^ | $", os.environ.get(variable := _key_variable(client), "")):
            problem = "has a line break, a stray space or a character that no key has"
            raise Refusal(
                ErrorCode.NO_MODEL, f"{variable} {problem}. Copy it again; a file with CRLF line ends adds one."
            )
        clients[name] = client
    return clients[name]


def _key_variable(client: Model) -> str:
    return f"{client.system.upper().replace('-', '_')}_API_KEY"


def _tuned(model: Model) -> Model:
    sdk: Any = getattr(model, "client", None)
    if hasattr(sdk, "max_retries"):
        sdk.max_retries = 0
    if type(sdk).__module__.partition(".")[0] == "openai":  # by name, as importing it to ask would take a second
        from turnout.agents.openai_sdk import skip_type_walk

        skip_type_walk(model)
        # Anthropic's SDK is left its own, since with any other it stops streaming the replies that take long.
        sdk.timeout = type(sdk.timeout)(**sdk.timeout.as_dict() | {"connect": CONNECT_SECONDS})
    return model


def _provider(name: str) -> Provider[Any]:
    if name == "ollama":
        from pydantic_ai.providers.ollama import OllamaProvider

        return OllamaProvider(os.environ.get("OLLAMA_BASE_URL") or OLLAMA_URL)
    return infer_provider(name)


def _unusable(name: str, error: Exception) -> str:
    """pydantic-ai's own advice is about Python code, so only the variable that it names is taken from it."""
    if variable := re.search(r"`([A-Z_]+)` environment variable", str(error)):
        return f'The model "{name}" needs {variable[1]}, which is not set. Set it with:\n  export {variable[1]}=...'
    if str(error).startswith("Unknown provider"):
        known = "anthropic, openai, google, ollama, openrouter, or openai-chat for any compatible server"
        return f'The model "{name}" names an unknown provider. Use {known}.'
    return f'The model "{name}" cannot be used: {error}'
