"""A conversation's journal entries as the messages that a model is sent."""

import asyncio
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
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from turnout.agents import attachments
from turnout.agents.structured_output import StructuredOutput
from turnout.agents.token_count import TokenCount, utf8
from turnout.agents.tool_schemas import tool_definition
from turnout.agents.tools import Tool
from turnout.journal import events as e
from turnout.journal.state import RunState, VisitState

_SENT_BACK = {"kind", "parts", "model_name", "provider_name", "provider_details", "provider_response_id"}
_NEVER_ANSWERED = "The task was stopped before this call returned, so its outcome is unknown."


class History:
    """The messages and tools of a conversation's next request.

    It grows only at its end until it is compacted, so providers can cache each request for the next.
    """

    def __init__(self, state: RunState, visit: VisitState, output: StructuredOutput | None = None) -> None:
        chain = [visit]
        while (earlier := chain[-1].started.continues) is not None:
            chain.append(state.visits[earlier])
        self._chain = chain[::-1]
        self._tools_size = 0
        self._tools_counted_for: Model | None = None
        self._messages: list[ModelMessage] = []
        self._converted = 0
        self.tools: list[ToolDefinition] = []
        self.output = output
        # These are up to date as of the last call to `messages`.
        self.prompts: list[str] = []
        self.events: list[e.Message] = []
        """From the last compaction on."""
        self.size = TokenCount()
        self.has_attachments = False
        """In tool results, from which they can be dropped. Those of a prompt are what the answer is about."""

    @property
    def instructions(self) -> str | None:
        """The system prompt, which is the first visit's if this one continues an earlier conversation."""
        return self._chain[0].conversation.instructions

    def use_tools(self, tools: Sequence[Tool]) -> None:
        self.tools = [tool_definition(tool) for tool in tools]
        self._tools_counted_for = None
        self._count_tools(self.tools)

    def count_tools_for(self, client: Model) -> None:
        """Count the tools as this model is sent them. For some, each `$ref` is written out, which can be far longer."""
        if client is not self._tools_counted_for and any("$defs" in each.parameters_json_schema for each in self.tools):
            self._tools_counted_for = client
            parameters = ModelRequestParameters(function_tools=self.tools)
            self._count_tools(client.customize_request_parameters(parameters).function_tools)

    def _count_tools(self, tools: Sequence[ToolDefinition]) -> None:
        size = len(json.dumps([[tool.name, tool.description, tool.parameters_json_schema] for tool in tools]))
        self.size.add(size - self._tools_size)
        self._tools_size = size

    async def messages(self) -> list[ModelMessage]:
        """All of the messages. Only the events that are new since the last call are converted."""
        *earlier, visit = self._chain
        if not self._messages:
            self._begin()
            for finished in earlier:
                await self._extend([*finished.conversation.messages, *_missing_results(finished)])
        new_events = visit.conversation.messages[self._converted :]
        self._converted += len(new_events)
        await self._extend(new_events)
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
        self.size.add(self._tools_size + (self.output.size if self.output else 0))

    async def _extend(self, events: list[e.Message]) -> None:
        for event in events:
            match event:
                case e.Prompted():
                    await self._add_prompt(event)
                case e.Nudged():
                    self._add(UserPromptPart(event.text), event.text)
                case e.Compacted():
                    self._begin()
                    self._add(UserPromptPart(event.text), event.text)
                case e.Replied():
                    self._add_reply(event)
                case e.ToolReturned():
                    await self._add_result(event)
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

    async def _add_prompt(self, prompt: e.Prompted) -> None:
        files = [await asyncio.to_thread(attachments.load, stored) for stored in prompt.attachments or ()]
        self.prompts.append(prompt.text)
        text = f"{prompt.inputs}\n\n{prompt.text}" if prompt.inputs else prompt.text
        self._add(UserPromptPart([*files, text] if files else text), text)
        self.size.add(sum(map(attachments.size_as_text, files)))

    def _add_reply(self, reply: e.Replied) -> None:
        self._messages += ModelMessagesTypeAdapter.validate_python([reply.response])
        self.size.add(len(utf8(reply.text + "".join(f"{call.name}{call.arguments}" for call in reply.calls))))
        self.size.count(reply.input_tokens + reply.cache_read_tokens + reply.cache_write_tokens + reply.output_tokens)

    async def _add_result(self, result: e.ToolReturned) -> None:
        files = [await asyncio.to_thread(attachments.load, stored) for stored in result.attachments or ()]
        content = [result.content, *files] if files else result.content
        part = ToolReturnPart(result.name, content, result.call_id, outcome="success" if result.ok else "failed")
        self._add(part, result.content)
        self.size.add(sum(map(attachments.size_as_text, files)))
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
    """The parts of a response that the journal keeps, which are those that a provider needs to be sent back."""
    dumped: list[dict[str, Any]] = ModelMessagesTypeAdapter.dump_python(
        [response], mode="json", exclude_none=True, include={0: _SENT_BACK}
    )
    return dumped[0]
