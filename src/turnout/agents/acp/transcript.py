"""Records one turn of a coding agent in the journal, as its updates arrive."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from acp import schema

from turnout.agents.acp.tool_calls import MAX_TEXT, CallLog
from turnout.agents.acp.usage import TurnUsage
from turnout.agents.tools import Tool
from turnout.journal import events as e
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal
from turnout.workflow.manifest import Price

ToolUpdate = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate

_IN_GATEWAY = re.compile(r"(mcp[_.]+)?turnout[_./:]+ ?\w+")


@dataclass
class _Call:
    """What the agent has said of a tool call so far. Each update replaces only the fields that it has."""

    fields: dict[str, Any] = field(default_factory=dict)
    printed: str = ""
    """A command's output, which Codex sends in pieces, outside the protocol's own fields."""
    recorded: bool = False
    returned: bool = False

    @property
    def name(self) -> str:
        return str(self.fields.get("name") or self.fields.get("title") or "tool")

    @property
    def arguments(self) -> dict[str, Any]:
        title = self.fields.get("title", self.name)
        given = self.fields.get("raw_input") or ({} if title == self.name else {"title": title})
        return given if isinstance(given, dict) else {"input": given}

    @property
    def result(self) -> str:
        blocks = (_text_of(block) for block in self.fields.get("content", ()))
        output = self.fields.get("raw_output", "")
        text = "\n".join(filter(None, [*blocks, self.printed]))
        return text or (output if isinstance(output, str) else json.dumps(output))

    def update(self, update: ToolUpdate) -> None:
        self.fields |= update.model_dump(exclude_none=True)
        match update.field_meta:
            case {"terminal_output_delta": {"data": str(piece)}}:
                self.printed += piece
        if len(self.printed) > 4 * MAX_TEXT:  # the journal keeps only its two ends
            self.printed = self.printed[: 2 * MAX_TEXT] + self.printed[-2 * MAX_TEXT :]


class Transcript:
    """The turn ends with one `Replied`, which has its last message and its tokens. Its cost is in `CostReported`."""

    def __init__(
        self,
        journal: Journal,
        visit: VisitState,
        model: str,
        price: Price | None,
        branches: dict[str, str] | None,
        tools: Sequence[Tool],
    ) -> None:
        self._journal, self._visit = journal, visit
        self._model, self._price, self._branches = model, price, branches
        self._log = CallLog(journal, visit)
        self._gateway_prefixes = tuple(f"{tool.name}(" for tool in tools)
        self._began = time.monotonic()
        self._chunks: list[str] = []
        self._message_id: str | None = None
        self._calls: dict[str, _Call] = {}
        self._has_cost = False

    def add(self, update: object) -> None:
        """Take a session update. Thoughts, plans and the like are not recorded."""
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                if update.message_id != self._message_id:
                    self._record_message()
                self._message_id = update.message_id
                self._chunks.append(text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._update_call(update)
            case schema.UsageUpdate(cost=schema.Cost(currency="USD", amount=amount)) if amount > 0:
                self._record_cost(amount)

    def allow(self, update: schema.ToolCallUpdate) -> None:
        call = self._update_call(update, is_due=True)
        self._journal.record(e.PermissionGranted(visit=self._visit.number, title=call.fields.get("title", call.name)))

    def end(self, usage: TurnUsage | None, set_aside: e.SetAside | None = None) -> e.Replied:
        """Close the turn. With `set_aside` it has not finished, and can be taken up again."""
        usage = usage or TurnUsage()
        for call_id, call in self._calls.items():
            self._record_call(call_id, call)
        self._log.abandon_unanswered()
        text, self._chunks = "".join(self._chunks), []
        reply = e.Replied(
            visit=self._visit.number,
            model=self._model,
            response={"kind": "response", "parts": [{"part_kind": "text", "content": text}]},
            input_tokens=usage.fresh_input,
            cache_read_tokens=usage.cache_read or 0,
            cache_write_tokens=usage.cache_write or 0,
            output_tokens=usage.output,
            # A turn that was cut off may have spent more since its last report.
            usd=None if set_aside == "lost" else 0 if self._has_cost else usage.usd(self._price),
            branches=self._branches,
            seconds=round(time.monotonic() - self._began, 3),
            set_aside=set_aside,
        )
        self._journal.record(reply)
        return reply

    def _update_call(self, update: ToolUpdate, *, is_due: bool = False) -> _Call:
        """A pending call's arguments may still be arriving, so it is recorded when it starts or asks to."""
        if (call := self._calls.get(update.tool_call_id)) is None:
            self._record_message()
            call = self._calls[update.tool_call_id] = _Call()
        if call.returned:
            return call
        call.update(update)
        status = call.fields.get("status", "pending")
        if is_due or status != "pending":
            self._record_call(update.tool_call_id, call)
        if status in ("completed", "failed"):
            self._log.returned(update.tool_call_id, status == "completed", call.result)
            self._calls[update.tool_call_id] = _Call(recorded=True, returned=True)
        return call

    def _record_message(self) -> None:
        """A message is recorded whole, since a secret that is split between two chunks could not be masked."""
        text, self._chunks = "".join(self._chunks), []
        if text.strip():
            self._journal.record(e.CodingAgentSaid(visit=self._visit.number, text=text))

    def _record_call(self, call_id: str, call: _Call) -> None:
        if not call.recorded and not self._is_in_gateway(call.name):
            self._log.called(call_id, call.name, call.arguments)
        call.recorded = True

    def _is_in_gateway(self, name: str) -> bool:
        """Such calls are recorded where they run. Most agents name the server, and Gemini writes `tool(arguments)`."""
        return bool(_IN_GATEWAY.fullmatch(name)) or name.startswith(self._gateway_prefixes)

    def _record_cost(self, total: float) -> None:
        """The agent reports a running total. One that has fallen was started again from zero."""
        earlier = self._visit.conversation.session_usd
        self._has_cost = True
        if usd := total - earlier if total >= earlier else total:
            self._journal.record(
                e.CostReported(
                    visit=self._visit.number, model=self._model, usd=usd, session_usd=total, branches=self._branches
                )
            )


def _text_of(block: dict[str, Any]) -> str:
    if block["type"] == "diff":
        return f"Changed {block['path']}"
    return str(block.get("content", {}).get("text", ""))
