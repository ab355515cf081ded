"""From a workflow's `model_settings` to the settings of pydantic-ai."""

from pkgutil import resolve_name
from typing import Any

from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion

REQUEST_SECONDS = 1800
"""A client's own time-out is for silence, and OpenRouter keeps a request that hangs alive by sending blanks."""

_PROVIDER_SETTINGS = {
    "anthropic": "anthropic:AnthropicModelSettings",
    "bedrock": "bedrock:BedrockModelSettings",
    "google": "google:GoogleModelSettings",
    "openai": "openai:OpenAIResponsesModelSettings",
    "openrouter": "openrouter:OpenRouterModelSettings",
}
"""By the prefix of their keys."""


def request_settings(client: Model, chosen: dict[str, Any]) -> dict[str, Any]:
    """The settings of every request to the model, except for the bound on its reply."""
    # A framing announcement would change the cached start of the prompt.
    settings: dict[str, Any] = {"cache": True, "framing_announcement": "never", "request_timeout": REQUEST_SECONDS}
    # Retries are Turnout's own, so that they are journalled.
    if "max_retries" not in client.unsupported_settings:
        settings["max_retries"] = 0
    for key in chosen.keys() - {"max_output_tokens"}:
        _require_known(key, client)
        settings[key] = False if (key, chosen[key]) == ("thinking", "off") else chosen[key]
    return settings


def _require_known(key: str, client: Model) -> None:
    """pydantic-ai ignores a key that it does not know, so a slip would silently do nothing."""
    prefix = key.partition("_")[0]
    known = set(ModelSettings.__annotations__)
    if prefix in _PROVIDER_SETTINGS:
        try:
            known |= set(resolve_name(f"pydantic_ai.models.{_PROVIDER_SETTINGS[prefix]}").__annotations__)
        except ImportError:  # it is for a provider that is not installed, and so not for this model
            return
    elif prefix == client.system:
        return
    if key not in known:
        raise Refusal(ErrorCode.INVALID_FILE, f'model_settings has an unknown key "{key}". {suggestion(key, known)}')
