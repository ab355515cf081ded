"""Ollama's context length. The server sets it, and silently drops the part of a request that does not fit."""

import asyncio
from contextlib import suppress

import httpx2
from pydantic_ai.models import Model

from turnout.agents.providers import TIMEOUT

MIN_USEFUL_WINDOW = 16_000
"""In a smaller window one tool result fills the conversation, so summarising it would lose most of the work."""
REMEDY = (
    "Ollama's context length is set on its server. Restart it with: OLLAMA_CONTEXT_LENGTH=64000 ollama serve "
    "(or move the slider in the app's settings)."
)
_MAX_BYTES_PER_TOKEN = 6
_SMALLEST_WINDOW = 2048


async def context_length(client: Model) -> int | None:
    """What the server has allocated for the model, or None if it does not say. Only a loaded model has a length."""
    root = (client.base_url or "").rstrip("/").removesuffix("/v1")
    name = client.model_name if ":" in client.model_name else f"{client.model_name}:latest"
    with suppress(httpx2.HTTPError, ValueError, KeyError, TypeError):
        # Making a client reads the certificate store, which would hold up the event loop.
        async with await asyncio.to_thread(httpx2.AsyncClient, base_url=root, timeout=TIMEOUT) as http:
            if not (length := await _loaded_length(http, name)):
                await http.post("/api/generate", json={"model": name})  # with no prompt, this only loads the model
            return length or await _loaded_length(http, name)
    return None


async def _loaded_length(http: httpx2.AsyncClient, name: str) -> int | None:
    loaded = (await http.get("/api/ps")).raise_for_status().json()["models"]
    return next((int(model["context_length"]) for model in loaded if model["model"].lower() == name.lower()), None)


def dropped_input(sent_bytes: int, counted_tokens: int) -> bool:
    """Whether the server counted far fewer tokens than it was sent. This is for one that does not say its length."""
    least = sent_bytes // _MAX_BYTES_PER_TOKEN
    return least > _SMALLEST_WINDOW and 0 < counted_tokens < least
