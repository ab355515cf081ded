"""The items in a JSON, JSON Lines or CSV file."""

import csv
import io
from typing import Any

import jsonpath

from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.workflow.parsing import parse_json, readable_text

MAX_FILE_BYTES = 256 * 2**20
DELIMITERS = ",;\t|"


def parse_items(data: bytes, name: str, json_path: str) -> list[Any]:
    """The name's ending says which kind of file it is."""
    if len(data) > MAX_FILE_BYTES:
        raise _bad(f"{name} is larger than {MAX_FILE_BYTES >> 20} MB. Put paths in it instead of contents.")
    if name.lower().endswith((".csv", ".tsv")):
        return _rows(readable_text(data), name)
    if name.lower().endswith((".jsonl", ".ndjson")):
        lines = enumerate(readable_text(data).split("\n"), 1)
        return [parse_json(line.encode(), f"{name}, line {number}") for number, line in lines if line.strip()]
    return _selected(parse_json(data, name), name, json_path)


def _selected(document: Any, name: str, json_path: str) -> list[Any]:
    """A path that ends in `[*]` must lead to a list, or an object's values would silently become the items."""
    if not isinstance(document, dict | list):
        raise _bad(f"{name} holds no list. Write the items as a JSON list.")
    container = json_path.removesuffix("[*]")
    try:
        found = jsonpath.findall(container, document)
    except jsonpath.JSONPathError as error:
        raise _bad(f'items_path "{json_path}" is no JSONPath: {str(error).splitlines()[0]}') from None
    selects_items = container == json_path and any(mark in json_path for mark in ("*", "?", ":", ".."))
    if selects_items:
        return found
    if (found or "*" in container) and all(isinstance(each, list) for each in found):
        return [item for each in found for item in each]  # type: ignore[attr-defined]
    lists = [key for key, value in document.items() if isinstance(value, list)] if isinstance(document, dict) else []
    remedy = f'Set items_path to "$.{lists[0]}[*]".' if lists else "Write a list there, or correct items_path."
    raise _bad(f"{name} has no list at {container}. {remedy}")


def _rows(text: str, name: str) -> list[Any]:
    header = next((line for line in text.splitlines() if line.strip()), "")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=max(DELIMITERS, key=header.count))
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if any(map(str.strip, row))]
    columns = rows[0][1] if rows else []
    for line, cells in rows[1:]:
        if any(cells[len(columns) :]):
            raise _bad(f"{name}, line {line} has more cells than the header. Put quotes around a cell with a comma.")
    return [
        {column: cell for column, cell in zip(columns, cells + [""] * len(columns), strict=False) if column}
        for _, cells in rows[1:]
    ]


def _bad(message: str) -> Failure:
    return Failure(ErrorCode.BAD_ITEMS, message)
