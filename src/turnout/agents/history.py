"""A conversation's journal entries as the messages that a model is sent."""

import json
from collections.abc import Sequence
from typing import Any, assert_never

from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    ToolReturnPart,
    UserPromptPart,
)

from turnout.agents import attachments
from turnout.agents.token_count import TokenCount, utf8
from turnout.agents.tools import Tool
from turnout.journal import events as e
from turnout.journal.state import RunState, VisitState

_SENT_BACK = {"kind", "parts", "model_name", "provider_name", "provider_details", "provider_response_id"}
_NEVER_ANSWERED = "The task was stopped before this call returned, so its outcome is unknown."


class History:
    """Grows only at its end until it is compacted, so providers can cache each request for the next."""

    def __init__(self, state: RunState, visit: VisitState, tools: Sequence[Tool] = ()) -> None:
        chain = [visit]
        while (earlier := chain[-1].started.continues) is not None:
            chain.append(state.visits[earlier])
        self._chain = chain[::-1]
        self._tools_size = len(json.dumps([[tool.name, tool.description, tool.schema] for tool in tools]))
        self._messages: list[ModelMessage] = []
        self._converted = 0
        # These are up to date as of the last call to `messages`.
        self.prompts: list[str] = []
        self.events: list[e.Message] = []
        """From the last compaction on."""
        self.size = TokenCount()
        self.has_attachments = False

    @property
    def instructions(self) -> str | None:
        return self._chain[0].conversation.instructions

    def messages(self) -> list[ModelMessage]:
        *earlier, visit = self._chain
        if not self._messages:
            self._begin()
            for finished in earlier:
                self._extend([*finished.conversation.messages, *_missing_results(finished)])
        self._extend(visit.conversation.messages[self._converted :])
        self._converted = len(visit.conversation.messages)
        return self._messages

    def can_shrink_to(self, window: int) -> bool:
        """Whether there is anything to summarise: a reply, or a summary that was made for a larger window."""
        return any(
            isinstance(event, e.Replied) or (isinstance(event, e.Compacted) and event.window > window)
            for event in self.events
        )

    def _begin(self) -> None:
        self._messages, self.events, self.size, self.has_attachments = [], [], TokenCount(), False
        self._add(SystemPromptPart(self.instructions or ""), self.instructions or "")
        self.size.add(self._tools_size)

    def _extend(self, events: list[e.Message]) -> None:
        for event in events:
            match event:
                case e.Prompted():
                    self.prompts.append(event.text)
                    self._add(UserPromptPart(event.text), event.text)
                case e.Nudged():
                    self._add(UserPromptPart(event.text), event.text)
                case e.Compacted():
                    self._begin()
                    self._add(UserPromptPart(event.text), event.text)
                case e.Replied():
                    self._add_reply(event)
                case e.ToolReturned():
                    self._add_result(event)
                case e.AttachmentsDropped():
                    self._drop_attachments()
                case _:
                    assert_never(event)
            self.events.append(event)

    def _add(self, part: ModelRequestPart, text: str) -> None:
        self.size.add(len(utf8(text)))
        if self._messages and isinstance(last := self._messages[-1], ModelRequest):
            last.parts = [*last.parts, part]
        else:
            self._messages.append(ModelRequest([part]))

    def _add_reply(self, reply: e.Replied) -> None:
        self._messages += ModelMessagesTypeAdapter.validate_python([reply.response])
        self.size.add(len(utf8(reply.text + "".join(f"{call.name}{call.arguments}" for call in reply.calls))))
        self.size.count(reply.input_tokens + reply.cache_read_tokens + reply.cache_write_tokens + reply.output_tokens)

    def _add_result(self, result: e.ToolReturned) -> None:
        files = [attachments.load(kept) for kept in result.attachments or ()]
        content = [result.content, *files] if files else result.content
        part = ToolReturnPart(result.name, content, result.call_id, outcome="success" if result.ok else "failed")
        self._add(part, result.content)
        self.size.add(sum(map(attachments.weight, files)))
        self.has_attachments |= bool(files)

    def _drop_attachments(self) -> None:
        for part in (part for message in self._messages for part in message.parts):
            if isinstance(part, ToolReturnPart) and isinstance(part.content, list):
                part.content = f"{part.content[0]}\n{attachments.NOT_SHOWN}"
        self.has_attachments = False


def _missing_results(visit: VisitState) -> list[e.Message]:
    return [
        e.ToolReturned(visit=visit.number, call_id=call.id, name=call.name, ok=False, content=_NEVER_ANSWERED)
        for call in visit.conversation.unanswered
    ]


def as_json(response: ModelResponse) -> dict[str, Any]:
    dumped: list[dict[str, Any]] = ModelMessagesTypeAdapter.dump_python(
        [response], mode="json", exclude_none=True, include={0: _SENT_BACK}
    )
    return dumped[0]
