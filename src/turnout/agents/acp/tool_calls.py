"""Records a coding agent's tool calls: those that it reports, and those that it makes to Turnout's own tools."""

import os
from dataclasses import dataclass, replace
from typing import Any

from turnout.agents.tools import Tool, ToolResult
from turnout.agents.unicode import well_formed
from turnout.errors import Failure, Refusal
from turnout.journal import events as e
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal

MAX_TEXT = 30_000
"""Of an argument or a result, the journal keeps this many characters, from the start and the end."""


@dataclass(frozen=True)
class CallLog:
    """The tool calls of one visit's coding agent."""

    journal: Journal
    visit: VisitState

    def called(self, call_id: str, name: str, arguments: dict[str, Any]) -> None:
        kept = {key: self._cut(value) if isinstance(value, str) else value for key, value in arguments.items()}
        self.journal.record(e.CodingAgentCalled(visit=self.visit.number, call_id=call_id, name=name, arguments=kept))

    def returned(self, call_id: str, ok: bool, content: str) -> None:
        """A result that comes after its turn was closed is dropped."""
        if call := next((call for call in self.visit.conversation.unanswered if call.id == call_id), None):
            self.journal.record(
                e.ToolReturned(
                    visit=self.visit.number, call_id=call_id, name=call.name, ok=ok, content=self._cut(content)
                )
            )

    def abandon_unanswered(self) -> None:
        for call in list(self.visit.conversation.unanswered):
            self.returned(call.id, False, "The turn ended before this call returned, so its outcome is unknown.")

    def logged(self, tool: Tool) -> Tool:
        """The tool, with its calls recorded under its own name. So a gate counts what ran, not what was claimed."""

        async def call(arguments: dict[str, Any]) -> str | ToolResult:
            self.called(call_id := f"turnout-{os.urandom(6).hex()}", tool.name, well_formed(arguments))
            await self.journal.commit()
            try:
                result = await tool.call(arguments)
            except (Failure, Refusal, OSError) as error:
                self.returned(call_id, False, well_formed(str(error)))
                raise
            self.returned(call_id, True, well_formed(result if isinstance(result, str) else result.text_for_agent))
            await self.journal.commit()
            return result

        return replace(tool, call=call)

    def _cut(self, text: str) -> str:
        if len(text) <= MAX_TEXT or len(text := self.journal.mask(text)) <= MAX_TEXT:
            return text
        return f"{text[: MAX_TEXT // 2]}\n[The middle is left out.]\n{text[-MAX_TEXT // 2 :]}"
