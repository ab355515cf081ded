"""Clients for models, by their `provider:model` names."""

import asyncio
import os
import re
import threading
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import lru_cache, partial
from inspect import signature
from typing import Any

import httpx2
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, create_async_httpx2_client, infer_model
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal

OLLAMA_URL = "http://localhost:11434/v1"
TIMEOUT = httpx2.Timeout(600, connect=30)
"""The SDKs' own 5 seconds to connect can pass while hundreds of runs that start together share the event loop."""

_KEY_VARIABLES = {
    "azure": "AZURE_OPENAI_API_KEY",
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK",
    "google-cloud": "GOOGLE_API_KEY",
}
_SETUP = {
    "bedrock": "Set AWS_DEFAULT_REGION, and AWS_BEARER_TOKEN_BEDROCK or your usual AWS credentials.",
    "google-cloud": "Set GOOGLE_CLOUD_PROJECT and GOOGLE_APPLICATION_CREDENTIALS, or GOOGLE_API_KEY.",
}
_KNOWN = (
    "anthropic, openai, google, openrouter, ollama, azure, google-cloud (Vertex AI), bedrock, "
    "or openai-chat for any compatible server"
)


class _LoopClients:
    """The clients of one event loop, since a connection belongs to the loop that opened it."""

    def __init__(self) -> None:
        self.by_name: dict[str, Model] = {}
        self.cleanup = AsyncExitStack()
        self.lifetime = self._lifetime()

    async def _lifetime(self) -> AsyncIterator[None]:
        """A loop has no hook for its end, but it does close the generators that are still open as it shuts down."""
        try:
            yield
        finally:
            del _clients[asyncio.get_running_loop()]
            await self.cleanup.aclose()


_clients: dict[asyncio.AbstractEventLoop, _LoopClients] = {}
_creating = threading.Lock()


async def open_client(name: str) -> Model:
    """The client with which this event loop sends requests to `provider:model`. Refuses as `inspect_client` does."""
    if (loop := asyncio.get_running_loop()) not in _clients:
        _clients[loop] = _LoopClients()
        await anext(_clients[loop].lifetime)
    clients = _clients[loop]

    def create() -> None:
        with _creating:
            clients.by_name[name] = clients.by_name.get(name) or _new_client(name, clients.cleanup)

    if name not in clients.by_name:
        await asyncio.to_thread(create)  # which imports an SDK, and loads certificates and credentials
    return clients.by_name[name]


def inspect_client(name: str) -> Model:
    """A client that sends nothing, for checks made in a thread. Refuses an unknown provider or a missing key."""
    return _client_in(frozenset(os.environ.items()), name)


@lru_cache(maxsize=32)
def _client_in(environment: object, name: str) -> Model:
    """The environment is part of the cache's key, because a client takes its key and address from it."""
    return _new_client(name, AsyncExitStack())  # it opens no connection, so there is nothing to close


def key_variable(client: Model) -> str:
    """The environment variable that holds the key of the client's provider."""
    return _KEY_VARIABLES.get(client.system, f"{client.system.upper().replace('-', '_')}_API_KEY")


def uses_chat_completions(client: Model) -> bool:
    """This goes by the class's name, since importing the OpenAI SDK would cost other providers' users a second."""
    return any(base.__name__ == "OpenAIChatModel" for base in type(client).__mro__)


def _new_client(name: str, cleanup: AsyncExitStack) -> Model:
    if not all(name.partition(":")):
        raise Refusal(ErrorCode.NO_MODEL, f'Write the model "{name}" as provider:model, such as openai:gpt-6.1-sol.')
    try:
        client: Any = infer_model(name, partial(_provider, cleanup=cleanup))
    except Exception as error:  # each cloud's SDK has errors of its own for missing credentials
        raise Refusal(ErrorCode.NO_MODEL, _why_unusable(name, error)) from None
    # Such a key cannot be sent in a header, and the client would report only a connection error.
    if re.search(r"[^ -~]|^ | $", os.environ.get(variable := key_variable(client), "")):
        problem = "has a line break, a stray space or a character that no key has"
        raise Refusal(
            ErrorCode.NO_MODEL,
            f"{variable} {problem}. Copy the key again. A file with CRLF line endings can cause this.",
        )
    if not uses_chat_completions(client):
        return client  # type: ignore[no-any-return]
    from turnout.agents.chat_completions import tolerant

    return tolerant(client)


def _provider(name: str, cleanup: AsyncExitStack) -> Provider[Any]:
    if name.startswith(("gateway/", "google")):  # these make an HTTP client of their own, with longer time-outs
        own = infer_provider(name)
        cleanup.push_async_callback(_close_own_connections, own)
        return own
    provider_class: Any = infer_provider_class(name)
    options: dict[str, object] = {}
    if "http_client" in signature(provider_class).parameters:
        options["http_client"] = http = create_async_httpx2_client(timeout=TIMEOUT)
        cleanup.push_async_callback(http.aclose)
    if name == "ollama":
        options["base_url"] = os.environ.get("OLLAMA_BASE_URL") or OLLAMA_URL
    if name == "openrouter":
        options["base_url"] = os.environ.get("OPENROUTER_BASE_URL")
    provider: Provider[Any] = provider_class(**options)
    return provider


async def _close_own_connections(provider: Provider[Any]) -> None:
    """A provider has no `close`. It closes the HTTP client that it made when its block is left."""
    async with provider:
        pass


def _why_unusable(name: str, error: Exception) -> str:
    """pydantic-ai's own advice is about Python code, so only the variable that it names is taken from it."""
    provider = name.partition(":")[0]
    if isinstance(error, ImportError) and provider == "bedrock":
        return f"The model \"{name}\" needs more packages. Install them with:\n  pip install 'turnout[bedrock]'"
    if provider in _SETUP:
        return f'The model "{name}" cannot be used: {error}\n{_SETUP[provider]}'
    if isinstance(error, UserError) and (variable := re.search(r"[Ss]et the `([A-Z_]+)`", str(error))):
        return f'The model "{name}" needs {variable[1]}, which is not set. Set it with:\n  export {variable[1]}=...'
    if str(error).startswith("Unknown provider"):
        return f'The model "{name}" names an unknown provider. Use {_KNOWN}.'
    return f'The model "{name}" cannot be used: {error}'
