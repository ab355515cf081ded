"""The items in a JSON, JSON Lines or CSV file."""

import re
from typing import Any

from turnout.engine.executors.child_runs.csv_items import csv_items
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.workflow.parsing import parse_json_as_typed, text_of

MAX_FILE_BYTES = 256 * 2**20
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SECOND_VALUE = re.compile(rb"\}\r?\n\{")


def parse_items(data: bytes, name: str, json_path: str) -> list[Any]:
    """The name's ending says which kind of file it is."""
    if len(data) > MAX_FILE_BYTES:
        raise _bad(f"{name} is larger than {MAX_FILE_BYTES >> 20} MB. Put paths in it instead of contents.")
    if data.startswith(_WORKBOOK_SIGNATURES):
        raise _bad(f'{name} is a workbook or an archive. Save it as "CSV UTF-8", or have a script step convert it.')
    if name.lower().endswith((".csv", ".tsv")):
        return csv_items(_text(data, name), name)
    if name.lower().endswith((".jsonl", ".ndjson")):
        return _json_lines(_text(data, name), name)
    return _selected(_json(data, name), name, json_path)


def _text(data: bytes, name: str) -> str:
    """Another encoding is never guessed, since a wrong guess would change names and amounts without a word."""
    try:
        return text_of(data)
    except UnicodeDecodeError as error:
        line = len(data[: error.start + 1].splitlines())
        raise _bad(f'{name}, line {line} is not UTF-8 text. Save it as UTF-8; Excel calls that "CSV UTF-8".') from None


def _json(data: bytes, name: str) -> Any:
    try:
        return parse_json_as_typed(data, name)
    except Refusal as refusal:
        hint = " If it has one item on each line, end its name in .jsonl." * bool(_SECOND_VALUE.search(data))
        raise _bad(refusal.message + hint) from None


def _json_lines(text: str, name: str) -> list[Any]:
    lines = [(number, line) for number, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip()]
    if lines and lines[0][1].strip() in ("[", "{"):
        raise _bad(f"{name} spreads a value over several lines. Put each item on one line, or end its name in .json.")
    return [_json(line.encode(), f"{name}, line {number}, read by itself") for number, line in lines]


def _find(path: str, document: Any) -> list[Any]:
    import jsonpath  # which takes 40 ms, and most batches do without

    try:
        return jsonpath.findall(path, document)
    except jsonpath.JSONPathError as error:
        raise _bad(f'items_path "{path}" is not a valid JSONPath: {str(error).splitlines()[0]}') from None


def _selected(document: Any, name: str, json_path: str) -> list[Any]:
    """A path that ends in `[*]` must lead to a list, or an object's values would silently become the items."""
    if not isinstance(document, dict | list):
        raise _bad(f"{name} holds no list. Write the items as a JSON list.")
    container = json_path.removesuffix("[*]")
    found = [document] if container == "$" else _find(container, document)
    selects_items = container == json_path and any(mark in json_path for mark in ("*", "?", ":", ".."))
    if selects_items:
        return found
    if (found or "*" in container) and all(isinstance(each, list) for each in found):
        return [item for each in found for item in each]
    lists = [key for key, value in document.items() if isinstance(value, list)] if isinstance(document, dict) else []
    remedy = f'Set items_path to "$.{lists[0]}[*]".' if lists else "Write a list there, or correct items_path."
    raise _bad(f"{name} has no list at {container}. {remedy}")


def _bad(message: str) -> Failure:
    return Failure(ErrorCode.BAD_ITEMS, message)
