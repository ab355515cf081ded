"""The ways in which a request to a model goes wrong, and whether trying again can help."""

import os
import random
import re
from dataclasses import dataclass
from typing import Literal

from pydantic_ai import exceptions as errors

from turnout.agents.models import ModelEndpoint

Reason = Literal[
    "unavailable", "garbled", "bad-key", "overflow", "too-long", "rejected", "refused", "truncated", "empty", "filtered"
]
"""What is "rejected" is the content of the request. "refused" is the rest, such as an empty account."""

TRIES: dict[Reason, int] = {"unavailable": 6, "garbled": 3, "overflow": 10, "truncated": 3, "empty": 3}
"""For each model of the list. Whatever is not here gets one."""
MAX_WAIT = 300
MAX_DETAIL = 1000

_PASSING = (
    errors.ModelRateLimitError,
    errors.ModelUnavailableError,
    errors.ModelServerError,
    errors.ModelConnectionError,
    errors.ModelEmptyResponseError,
    errors.ModelRequestTimeout,
)
# How llama.cpp and LM Studio word an overflow, which pydantic-ai takes for any other bad request.
_OVERFLOW = re.compile(r"exceed\w*[ _](the available )?context[ _](size|window)|context length of only", re.IGNORECASE)
# Bad requests that are not about the conversation, by how OpenAI, Anthropic and Ollama word them.
_REMEDIES = {
    r"'tools': array too long": "Give the step fewer tools, by naming them in selected_tools.",
    r"max_(completion_|output_)?tokens(:| is too large)": "Set its max_output_tokens under capabilities.model_limits.",
    r"does not support tools": "Every agent has tools, so choose a model that can call them.",
    r"credit balance is too low": "Resume the run once the account has credit.",
}


@dataclass(eq=False)
class ModelError(Exception):
    reason: Reason
    message: str
    retry_after: float | None = None
    window: int | None = None
    """After an overflow: a size that is safely below the one refused."""

    def wait(self, tries: int) -> float:
        """Seconds until the next try. The jitter keeps parallel agents from all coming back at once."""
        if self.reason not in ("unavailable", "garbled"):
            return 0
        if self.retry_after is not None:
            return min(self.retry_after, MAX_WAIT)
        return round(2.0 ** (tries - 1) * random.uniform(1, 1.25), 1)


def classify_error(error: Exception, model: ModelEndpoint) -> ModelError:
    detail, status = _detail(error, model), getattr(error, "status_code", 0)
    if isinstance(error, errors.ModelAuthenticationError):
        # A 403 can be about this one model or this one request, so the next model of the list may do.
        reason: Reason = "refused" if status == 403 else "bad-key"
        return ModelError(reason, f"The provider refused the key in {model.key_variable}. {detail}")
    if isinstance(error, errors.ModelContextWindowExceededError) or status == 413 or _OVERFLOW.search(str(error)):
        return ModelError("overflow", detail)
    if isinstance(error, errors.ContentFilterError):
        return ModelError("filtered", detail)
    if isinstance(error, errors.ModelConnectionError):
        detail = f"No answer from {_address(model)}: {detail}"
    if isinstance(error, _PASSING) or status in (408, 409) or status >= 500:
        return ModelError("unavailable", detail, getattr(error, "retry_after", None))
    if isinstance(error, errors.ModelInvalidResponseError) or type(error) is errors.ModelAPIError:
        return ModelError("garbled", f"The answer from {_address(model)} is no model's reply: {detail}")
    for remedy in (remedy for words, remedy in _REMEDIES.items() if re.search(words, detail)):
        return ModelError("refused", f"{detail} {remedy}")
    return ModelError("rejected" if status in (0, 400, 415, 422) else "refused", detail)


def _detail(error: Exception, model: ModelEndpoint) -> str:
    text = str(error) or type(error).__name__
    if isinstance(error, errors.ModelHTTPError):
        body = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
        text = f"HTTP {error.status_code}: {body.get('message', body) if isinstance(body, dict) else body}"
    key = os.environ.get(model.key_variable, "")
    # Some servers quote the key. A very short one is a placeholder for a server that needs none.
    return (text.replace(key, f"[{model.key_variable}]") if len(key) >= 8 else text)[:MAX_DETAIL]


def _address(model: ModelEndpoint) -> str:
    """Without the password that a URL can hold."""
    return re.sub(r"//[^/]*@", "//", model.client.base_url or "the provider")
