"""Compaction: a summary replaces a conversation that fills the context window. The full text is kept in a file."""

import asyncio
from pathlib import Path
from typing import assert_never

from pydantic_ai.messages import ModelRequest, UserPromptPart

from turnout.agents.calls import ModelCall
from turnout.agents.history import History
from turnout.agents.prompts import prompt
from turnout.agents.spill import spill
from turnout.agents.token_count import BYTES_PER_TOKEN, TokenCount, utf8
from turnout.journal import events as e


def summary_request(history: History, window: int) -> ModelCall:
    """The request for a summary. The conversation is cut to half the window, so it fits however long it has grown."""
    text = prompt("summarise", transcript=_clipped(_transcript(history, window // 8), window // 2))
    size = TokenCount()
    size.add(len(utf8(text)))
    messages = [ModelRequest([UserPromptPart(text)])]
    return ModelCall(messages, (), size, window // 4, is_summary=True)


async def compacted(history: History, summary: e.Replied, window: int, spill_folder: Path) -> e.Compacted:
    """The event that replaces the conversation. It quotes the first and the latest prompt beside the summary."""
    first, latest = history.prompts[0], history.prompts[-1]
    text = prompt(
        "compacted",
        first=_clipped(first, window // 8),
        summary=_clipped(summary.text, window // 8),
        latest="The first message, above." if latest is first else _clipped(latest, window // 4),
        path=await asyncio.to_thread(spill, spill_folder, utf8(_transcript(history)), ".txt"),
    )
    return e.Compacted(visit=summary.visit, text=text, window=window)


def _transcript(history: History, tokens_per_result: int | None = None) -> str:
    return "\n\n".join(_entry(event, tokens_per_result) for event in history.events)


def _entry(event: e.Message, tokens_per_result: int | None) -> str:
    match event:
        case e.Prompted(inputs=str(inputs)):
            return f"[user]\n{inputs}\n\n{event.text}"
        case e.Prompted() | e.Nudged() | e.Compacted():
            return f"[user]\n{event.text}"
        case e.Replied():
            return "\n".join(["[agent]", event.text, *(f"{call.name} {call.arguments}" for call in event.calls)])
        case e.ToolReturned():
            content = _clipped(event.content, tokens_per_result) if tokens_per_result else event.content
            return f"[{'result' if event.ok else 'error'} of {event.name}]\n{content}"
        case e.AttachmentsDropped():
            return "[The model could not take the attached files.]"
        case _:
            assert_never(event)


def _clipped(text: str, tokens: int) -> str:
    data, half = utf8(text), tokens * BYTES_PER_TOKEN // 2
    if len(data) <= 2 * half:
        return text
    return (data[:half] + b"\n[...]\n" + data[len(data) - half :]).decode(errors="ignore")
