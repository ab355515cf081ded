"""The ways in which a request to a model goes wrong, and whether trying again can help."""

import os
import random
import re
from dataclasses import dataclass
from typing import Literal

from pydantic_ai import exceptions as errors

from turnout.agents.models import ModelEndpoint
from turnout.agents.provider_messages import provider_message
from turnout.agents.providers import key_variable
from turnout.agents.token_count import MIN_REPLY

Reason = Literal[
    "unavailable",  # a rate limit, an outage or a lost connection
    "garbled",  # the answer is not a model's reply at all
    "bad-key",
    "overflow",  # the provider found the request too long
    "too-long",  # the request cannot be made to fit
    "reply-bound",  # the bound on the reply is above the model's limit
    "schema-refused",  # the provider cannot constrain a reply to this schema, so the next try asks in the prompt
    "rejected",  # the provider objects to the content of the request
    "refused",  # it objects to something else, such as an empty account
    # The rest are replies that were set aside.
    "truncated",
    "empty",
    "filtered",
    "malformed",
    "call_as_text",
]

TRIES: dict[Reason, int] = {
    "unavailable": 6,
    "overflow": 10,
    "reply-bound": 6,
    "schema-refused": 2,
    **dict.fromkeys(("garbled", "truncated", "empty", "malformed", "call_as_text"), 3),
}
"""For each model of the list. Whatever is not here gets one."""
MAX_WAIT = 300
MAX_DETAIL = 1000

_TRANSIENT = (
    errors.ModelRateLimitError,
    errors.ModelUnavailableError,
    errors.ModelServerError,
    errors.ModelConnectionError,
    errors.ModelEmptyResponseError,
    errors.ModelRequestTimeout,
)
# How llama.cpp and LM Studio word an overflow, which pydantic-ai takes for any other bad request.
_OVERFLOW = re.compile(r"exceed\w*[ _](the available )?context[ _](size|window)|context length of only", re.IGNORECASE)
# OpenAI's 429 for one request that is larger than the account's tokens per minute. Waiting never helps.
_ABOVE_RATE_LIMIT = re.compile(r"Request too large.*?Limit (\d+)", re.DOTALL)
_BOUND_TOO_LARGE = re.compile(r"max_(completion_|output_)?tokens(:| is too large)|maxOutputTokens value")
# Bad requests that are not about the conversation, by how OpenAI, Anthropic and Ollama word them.
_REMEDIES = {
    r"'tools': array too long": "Give the step fewer tools, by naming them in selected_tools.",
    _BOUND_TOO_LARGE.pattern: "Lower max_output_tokens in model_settings.",
    r"does not support tools": "Choose a model that can call tools.",
    r"credit balance is too low": "Resume the run once the account has credit.",
}


@dataclass(eq=False)
class ModelError(Exception):
    """A try that gave no usable reply."""

    reason: Reason
    message: str
    retry_after: float | None = None
    limit: int | None = None
    """In tokens, a size that the model should accept: of the window for "overflow", of the reply for "reply-bound"."""

    def wait(self, tries: int) -> float:
        """Seconds until the next try. The jitter keeps parallel agents from all coming back at once."""
        if self.reason not in ("unavailable", "garbled"):
            return 0
        if self.retry_after is not None:
            return min(self.retry_after, MAX_WAIT)
        return round(2.0 ** (tries - 1) * random.uniform(1, 1.25), 1)


def classify_error(error: Exception, model: ModelEndpoint, max_tokens: int | None) -> ModelError:
    """What an SDK's exception means. `max_tokens` is the bound on the reply that the request had."""
    detail, status = _detail(error, model), getattr(error, "status_code", 0)
    if isinstance(error, errors.ModelAuthenticationError):
        # A 403 can be about this one model or this one request, so the next model of the list may do.
        reason: Reason = "refused" if status == 403 else "bad-key"
        return ModelError(reason, f"The provider refused the key in {key_variable(model.client)}. {detail}")
    if rate_limit := _ABOVE_RATE_LIMIT.search(detail):
        return ModelError("overflow", detail, limit=int(rate_limit[1]))
    if isinstance(error, errors.ModelContextWindowExceededError) or status == 413 or _OVERFLOW.search(str(error)):
        return ModelError("overflow", detail)
    if isinstance(error, errors.ContentFilterError):
        return ModelError("filtered", detail)
    if isinstance(error, errors.ModelConnectionError):
        detail = f"No answer from {_address(model)}: {detail}"
    if isinstance(error, _TRANSIENT) or status in (408, 409) or status >= 500:
        return ModelError("unavailable", detail, getattr(error, "retry_after", None))
    if isinstance(error, errors.ModelInvalidResponseError) or type(error) is errors.ModelAPIError:
        return ModelError("garbled", f"The answer from {_address(model)} is not a model's reply: {detail}")
    if max_tokens and not model.reply_bound.is_configured and _BOUND_TOO_LARGE.search(detail):
        return ModelError("reply-bound", detail, limit=_reply_limit(detail, max_tokens))
    for remedy in (remedy for words, remedy in _REMEDIES.items() if re.search(words, detail)):
        return ModelError("refused", f"{detail} {remedy}")
    return ModelError("rejected" if status in (0, 400, 415, 422) else "refused", detail)


def may_be_billed(error: BaseException) -> bool:
    """Whether the request may have reached the model, though no response says what it cost."""
    if isinstance(error, errors.ModelConnectionError):
        return error.phase not in ("connect", "pool")
    lost = isinstance(error, errors.ModelRequestTimeout) or getattr(error, "in_stream", False)
    return lost or not isinstance(error, Exception)


def _reply_limit(detail: str, refused: int) -> int:
    """The limit that the refusal names, or else half of the bound that was refused."""
    numbers = (int(digits) for digits in re.findall(r"(?<![\w-])\d{4,6}\b", detail))
    return max((number for number in numbers if number < refused), default=max(refused // 2, MIN_REPLY))


def _detail(error: Exception, model: ModelEndpoint) -> str:
    text = str(error) or type(error).__name__
    if isinstance(error, errors.ModelHTTPError):
        text = f"HTTP {error.status_code}: {provider_message(error.body)}"
    key = os.environ.get(variable := key_variable(model.client), "")
    # Some servers quote the key. A very short one is a placeholder for a server that needs none.
    return (text.replace(key, f"[{variable}]") if len(key) >= 8 else text)[:MAX_DETAIL]


def _address(model: ModelEndpoint) -> str:
    """The provider's URL, without the password that a URL can hold."""
    return re.sub(r"//[^/]*@", "//", model.client.base_url or "the provider")
