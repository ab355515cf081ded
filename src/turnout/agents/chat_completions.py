"""Allowances for the many servers that speak OpenAI's chat completions protocol, each in its own way."""

import json
from dataclasses import replace
from functools import cache
from typing import Any

from openai.types.chat import ChatCompletion
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelRequestPart, ModelResponse, ToolReturnPart
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile

from turnout.agents.provider_messages import provider_message


def tolerant(model: OpenAIChatModel) -> OpenAIChatModel:
    """The same model, with `_Tolerant` mixed into whichever class pydantic-ai has for its provider."""
    assert model.provider
    # Otherwise a stream that breaks off would count as a whole reply.
    profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    return _tolerant_class(type(model))(model.model_name, provider=model.provider, profile=model.profile | profile)


@cache
def _tolerant_class(base: type) -> type[OpenAIChatModel]:
    return type(base.__name__, (_Tolerant, base), {})


class _Tolerant(OpenAIChatModel):
    """Overrides only the methods that pydantic-ai documents for subclasses."""

    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        # OpenRouter also reports errors with status 200, and pydantic-ai keeps only their `message`.
        if isinstance(error := getattr(response, "error", None), dict):
            error["message"] = provider_message(error)
        for call in _tool_calls(response):
            call.id = call.id or ""
            if not isinstance(call.function.arguments, str):
                call.function.arguments = json.dumps(call.function.arguments or {})
        return super().validate_completion(response)

    async def request(self, messages: list[ModelMessage], *arguments: Any, **options: Any) -> ModelResponse:
        return await super().request(self._sendable(messages), *arguments, **options)

    def request_stream(self, messages: list[ModelMessage], *arguments: Any, **options: Any) -> Any:
        return super().request_stream(self._sendable(messages), *arguments, **options)

    def _sendable(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        if "gemini" not in self.model_name.lower():
            return messages
        return [
            replace(message, parts=list(map(_without_refs, message.parts)))
            if isinstance(message, ModelRequest)
            else message
            for message in messages
        ]


def _tool_calls(response: ChatCompletion) -> list[Any]:
    """The SDK does not validate a response, so any field may be None."""
    messages = (choice.message for choice in response.choices or () if choice.message)
    return [call for message in messages for call in message.tool_calls or () if getattr(call, "function", None)]


def _without_refs(part: ModelRequestPart) -> ModelRequestPart:
    """Quote a result that has a "$ref" key. A gateway would parse it as JSON, and Gemini refuses that key."""
    if not isinstance(part, ToolReturnPart):
        return part
    content: Any = part.content
    text, *files = content if isinstance(content, list) else [content]
    if '"$ref"' not in text:
        return part
    quoted = json.dumps({"output": text}, ensure_ascii=False)
    content = [quoted, *files] if files else quoted
    return replace(part, content=content)
