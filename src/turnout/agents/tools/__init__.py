"""What an agent can call."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache
from types import MethodType
from typing import Any, cast

from turnout.error_codes import ErrorCode
from turnout.signatures import arguments_model
from turnout.workflow.parsing import validate

MEDIA_LIMITS = dict.fromkeys(["image/png", "image/jpeg", "image/gif", "image/webp"], 5_000_000) | {
    "application/pdf": 20_000_000
}
"""The attachments that models can be shown, with the most bytes of each."""


@dataclass(frozen=True)
class Attachment:
    """A file in a tool's result, such as an image."""

    data: bytes
    media_type: str


@dataclass(frozen=True)
class ToolResult:
    """What a tool returns in place of plain text when it also has attachments or structured data."""

    text: str
    attachments: Sequence[Attachment] = ()
    data: str = ""
    """The result as JSON, if that holds something that the text does not."""

    @property
    def text_for_agent(self) -> str:
        return f"{self.text}\n{self.data}" if self.data else self.text

    @property
    def text_for_script(self) -> str:
        """A script parses what it gets, so it is given the JSON alone when there is any."""
        return self.data or self.text


@dataclass(frozen=True)
class Tool:
    """A function that a model can call, with the description and JSON Schema that the model is shown."""

    name: str
    description: str
    schema: dict[str, Any]
    call: Callable[[dict[str, Any]], Awaitable[str | ToolResult]]
    """A Refusal, Failure or OSError that it raises goes to the model, which may try something else."""
    repeatable: bool = False
    """Calling it again after a crash does no harm."""
    keeps_time: bool = False
    """It applies the step's time limit itself, so that it can say how far it got."""
    server_instructions: str = ""
    """What the tool's MCP server says about using its tools, for the system prompt."""
    listed: bool = True
    """False leaves it out of requests. A model that knows its name can still call it."""


def tool(
    method: Callable[..., Awaitable[str | ToolResult]], *, repeatable: bool = False, keeps_time: bool = False
) -> Tool:
    """A tool that takes its name, description and schema from a bound method."""
    function = cast(MethodType, method).__func__
    name = function.__name__

    async def call(arguments: dict[str, Any]) -> str | ToolResult:
        return await method(**vars(validate(arguments_model(function), arguments, name, ErrorCode.INVALID_ARGUMENTS)))

    return Tool(name, *_definition(function), call, repeatable, keeps_time)


@cache
def _definition(function: Callable[..., Any]) -> tuple[str, dict[str, Any]]:
    return inspect.getdoc(function) or "", arguments_model(function).model_json_schema()
