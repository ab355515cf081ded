"""Parses JSON files into typed models, with error messages that name the place and the remedy."""

import json
import re
from typing import Any, TypeVar

import jiter
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.workflow import lossless_json

M = TypeVar("M", bound=BaseModel)

MAX_COMMAS = 1_000_000
MAX_SHOWN_ERRORS = 3

_SYNTAX_REMEDIES = {
    "trailing comma": "Remove the comma before it.",
    "recursion limit": "Nest no deeper than 200 levels.",
    "duplicate key": "Keep one of the two.",
    "key must be a string": 'Put keys in straight double quotes (").',
    "invalid escape": 'Write a backslash as "\\\\".',
    "control character": 'Write a line break inside a text as "\\n".',
    "EOF": "The file is empty or cut short. Complete it.",
}
_NON_JSON_REMEDIES = {
    r"//|/\*|#": 'JSON has no comments. Remove it; a note can go in a key such as "description".',
    r"```": "Remove the ``` lines around the JSON.",
    r"-?(NaN|Infinity)": "JSON has no NaN or Infinity. Write a number, or null.",
    r"True|False|None|TRUE|FALSE|NULL": "Write true, false or null, in lower case.",
    r"['\u2018\u2019\u201c\u201d\u201e]": 'Use straight double quotes (").',
    r"[\xa0\u200b\u202f\u3000\ufeff]": "An invisible character, such as a no-break space, stands there. Remove it.",
}
"""What people and models write that is not JSON, by how it starts."""
_KINDS = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list in [ ]",
    "dict_type": "an object in { }",
    "model_type": "an object in { }",
    "model_attributes_type": "an object in { }",
}


def text_of(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data), errors)


def readable_text(data: bytes, remedy: str = "") -> str:
    """A file's text, for a person or a model. Its encoding is never guessed, since a wrong guess turns "£" into "Ł"."""
    try:
        return text_of(data)
    except UnicodeDecodeError:
        notice = r"This file is not UTF-8, so some bytes are shown as \xNN. In Windows-1252, \xa3 is £ and \x80 is €."
        return f"[{notice}{remedy and ' '}{remedy}]\n{text_of(data, 'backslashreplace')}"


def parse_json(data: bytes, name: str) -> Any:
    """Parse strict JSON. A syntax error is refused with the file `name`, the place and a remedy."""
    try:
        return jiter.from_json(text_of(data).encode(), allow_inf_nan=False, catch_duplicate_keys=True)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refusal(
            ErrorCode.INVALID_FILE, f"{name}: line {line} is not UTF-8 text. Save the file as UTF-8."
        ) from None
    except ValueError as error:
        raise Refusal(ErrorCode.INVALID_FILE, f"{name}: {error}. {_syntax_remedy(str(error), data)}") from None


def _syntax_remedy(problem: str, data: bytes) -> str:
    rest = ""
    if place := re.search(r"at line (\d+) column (\d+)$", problem):
        line = text_of(data, "replace").split("\n", int(place[1]))[int(place[1]) - 1]
        rest = line.encode()[max(int(place[2]) - 1, 0) :][:20].decode(errors="replace")
    remedies = [
        remedy for start, remedy in _NON_JSON_REMEDIES.items() if re.match(start, rest) and "escape" not in problem
    ]
    remedies += [remedy for cause, remedy in _SYNTAX_REMEDIES.items() if cause in problem]
    return remedies[0] if remedies else "Correct the JSON there; look for a missing comma, quote or bracket."


def parse_definition(data: bytes, name: str) -> Any:
    """Parse one of a workflow's JSON files within the size limit, keeping the spelling of its numbers."""
    # Values take far more memory than their text, and commas count them without parsing.
    if data.count(b",") > MAX_COMMAS:
        raise Refusal(ErrorCode.INVALID_FILE, f"{name} has more than {MAX_COMMAS:,} commas. Move data to db/assets/.")
    return parse_json_as_typed(data, name)


def parse_json_as_typed(data: bytes, name: str) -> Any:
    """Like `parse_json`, but a number that is later taken as text keeps every digit, so 4.20 stays "4.20"."""
    parse_json(data, name)  # which refuses what the standard library would let through
    return lossless_json.loads(data)


def validate(model: type[M], value: Any, name: str, code: ErrorCode = ErrorCode.INVALID_FILE) -> M:
    """Validate a value as a model. The refusal gives the first few errors, each with its place and a remedy."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        errors = error.errors(include_url=False)
        shown, hidden = errors[:MAX_SHOWN_ERRORS], errors[MAX_SHOWN_ERRORS:]
        sentences = dict.fromkeys(f"{_place(*_locate(each, value))} {_problem(each)}" for each in shown)
        more = f" ({len(hidden)} more to correct after these.)" if hidden else ""
        refusal = Refusal(code, f"{name}: {' Also, '.join(sentences)}{more}")
        raise refusal.at(_locate(errors[0], value)[0], _problem(errors[0])) from None


def _locate(error: ErrorDetails, value: Any) -> tuple[list[str | int], str | None]:
    """The path to the value, without the union tags that pydantic adds, and the id of the nearest step."""
    path: list[str | int] = []
    owner = None
    for part in error["loc"][:-1] if error["type"] == "missing" else error["loc"]:
        is_index = isinstance(value, list) and isinstance(part, int)
        if is_index or (isinstance(value, dict) and part in value and part != value.get("type")):
            path, value = [*path, part], value[part]
        if path and isinstance(value, dict) and isinstance(value.get("id"), str):
            owner = value["id"][:80]
    return path, owner


def _place(path: list[str | int], owner: str | None) -> str:
    dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return (dotted.lstrip(".") or "the top level") + (f' (in "{owner}")' if owner else "")


def _problem(error: ErrorDetails) -> str:
    kind, context = error["type"], error.get("ctx", {})
    if kind == "value_error":
        return str(context["error"])
    if kind == "missing":
        return f'has no "{error["loc"][-1]}". Add it, with a value that is not empty.'
    if kind == "union_tag_not_found" or (kind == "union_tag_invalid" and context["tag"] in ("None", "")):
        return 'has no "type". Add one, such as "regular" or "message_sequence".'
    if kind == "union_tag_invalid":
        known = [tag.strip(" '") for tag in context["expected_tags"].split(",")]
        return f'has the type "{context["tag"][:80]}", which does not exist here. {suggestion(context["tag"], known)}'
    if kind == "extra_forbidden":
        return "is not known here. Remove it."
    if kind == "too_short":
        return f"has {context['actual_length']} entries. Give it at least {context['min_length']}."
    shown = json.dumps(error["input"], ensure_ascii=False, default=str)
    shown = shown if len(shown) <= 60 else f"{shown[:57]}..."
    if kind in _KINDS:
        return f"is {shown}. Write {_KINDS[kind]}."
    return f"is {shown}. {error['msg'].replace('Input', 'It', 1)}."
