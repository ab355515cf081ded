"""The answer of a step that has an `output_schema`: found in the agent's reply, checked, and written as its output."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from turnout.engine.gates.json_checks import schema_violations
from turnout.errors import Refusal
from turnout.sandbox.files import open_beneath
from turnout.workflow.json_schema import Schema
from turnout.workflow.parsing import parse_json

_FENCED = re.compile(r"^[ \t]*```\w*[ \t]*\n(.*?)\n[ \t]*```[ \t]*$", re.DOTALL | re.MULTILINE)
_BRACKETED = re.compile(r"[^{\[]*([{\[].*[}\]])", re.DOTALL)


def save_answer(reply: str, schema: Schema, folder: Path, name: str) -> list[tuple[str, str]]:
    """Write the reply's JSON to `name` if it is valid. Otherwise return each fault's place and a sentence about it.

    The file has the text as the model wrote it, so a number keeps all of its digits. This blocks.
    """
    try:
        text, value = _json_in(reply)
    except Refusal as error:
        return [("$", error.message)]
    if violations := list(schema_violations(value, schema)):
        return violations
    with open_beneath(folder, name, "wb") as file:
        file.write(f"{text}\n".encode())
    return []


def is_json(reply: str) -> bool:
    """Whether the reply is JSON and nothing else."""
    with suppress(Refusal):
        parse_json(reply.encode(), "")
        return True
    return False


def _json_in(reply: str) -> tuple[str, Any]:
    """The JSON that is the whole reply, or its only code block, or all that stands between its outermost brackets."""
    text = reply.strip()
    with suppress(Refusal):
        return text, parse_json(text.encode(), "")
    if len(blocks := _FENCED.findall(text)) == 1:
        text = blocks[0].strip()
    elif bracketed := _BRACKETED.match(text):
        text = bracketed[1]
    return text, parse_json(text.encode(), "The reply is not one JSON value")
