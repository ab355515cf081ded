"""Cleans up a model's response, and decides whether it can be part of the conversation."""

import re
from collections.abc import Collection

from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart

from turnout.agents.unicode import well_formed
from turnout.journal.events import SetAside

# A tag in quotes or backticks is only being talked about.
_END_OF_THINKING = re.compile(r"(?<![`'\"])</think>")
_CALL_MARKUP = re.compile(
    r"(?<!`)(<tool_call>|<\|tool_calls?\w*\|>|<\|python_tag\|>|\[TOOL_CALLS\]"
    r"|<function=|<invoke name=|<.tool.call.begin)"
)
_CALL_AS_JSON = re.compile(r'"(?:name|tool|function)"\s*:\s*"([\w-]+)"\s*,\s*"(?:arguments|parameters|args|input)"\s*:')
_CALL_AS_CODE = re.compile(r"(?:```\w*\s)?[\s\[]*([\w-]+)\(.*\)[\s\]`]*", re.DOTALL)
_REASONS = ("finish_reason", "block_reason", "block_reason_message", "refusal_category", "refusal")


def clean(response: ModelResponse, *, inline_thinking: bool) -> None:
    """Make the response fit to be stored and sent back.

    `inline_thinking` says that the server may leave the model's reasoning in the reply's text.
    """
    for holder in (response, *response.parts):
        vars(holder).update(well_formed(vars(holder)))
    if inline_thinking and not response.thinking:
        _split_off_thinking(response)


def _split_off_thinking(response: ModelResponse) -> None:
    """Many chat templates put <think> in the prompt, so the reply has only the closing tag."""
    first = response.parts[0] if response.parts else None
    if isinstance(first, TextPart) and len(halves := _END_OF_THINKING.split(first.content, 1)) == 2:
        reasoning, answer = (half.strip() for half in halves)
        thinking = [ThinkingPart(reasoning)] if reasoning else []
        response.parts = [*thinking, *([TextPart(answer)] if answer else []), *response.parts[1:]]


def why_set_aside(response: ModelResponse, tools: Collection[str], *, is_summary: bool) -> SetAside | None:
    """Why the response cannot be the conversation's next reply, or None if it can."""
    text = (response.text or "").strip()
    if response.state != "complete":
        return "paused" if response.state == "suspended" else "lost"
    if response.finish_reason == "content_filter":
        return "filtered"
    if is_summary:
        return "summary" if text else "empty"
    if response.finish_reason in ("length", "error"):
        return "truncated" if response.finish_reason == "length" else "malformed"
    if response.tool_calls:
        return None
    if tools and _is_call_as_text(text, tools):
        return "call_as_text"
    return None if text else "empty"


def _is_call_as_text(text: str, tools: Collection[str]) -> bool:
    """A server that has no parser for the model's tool calls passes them on as text, and nothing gets done."""
    if _CALL_MARKUP.search(text) or any(name in tools for name in _CALL_AS_JSON.findall(text)):
        return True
    return bool((code := _CALL_AS_CODE.fullmatch(text)) and code[1] in tools)


def provider_reason(response: ModelResponse) -> str:
    """What the provider said about why the response ended."""
    details = response.provider_details or {}
    return ", ".join(str(details[key]) for key in _REASONS if details.get(key))
