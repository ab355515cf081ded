"""Reading a file or an HTTP body as a tree of values, and comparing two versions of one."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import unified_diff
from typing import Any

Address = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 12

_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?")


def json_tree(data: bytes) -> Any:
    """The parsed JSON, or None if the data is something else or is too large."""
    with suppress(ValueError, RecursionError):
        return json.loads(data) if len(data) <= MAX_BYTES else None
    return None


def as_json(tree: object) -> bytes:
    return json.dumps(tree, ensure_ascii=False).encode(errors="replace")


def tree_of(name: str, data: bytes) -> Any:
    """Like `json_tree`, and a CSV or JSON Lines file is a list of its rows."""
    if len(data) > MAX_BYTES or not name.endswith((".csv", ".jsonl")):
        return json_tree(data)
    if name.endswith(".jsonl"):
        return [json_tree(line) for line in data.splitlines() if line.strip()]
    with suppress(csv.Error):
        rows = csv.DictReader(data.decode("utf-8-sig", "replace").splitlines())
        return [{key: _cell(value) for key, value in row.items() if key} for row in rows]
    return None


def leaves(tree: Any, address: Address = ()) -> Iterator[tuple[Address, Any]]:
    """Each value that is neither an object nor a list, with its address."""
    if not isinstance(tree, dict | list):
        yield address, tree
    elif len(address) < MAX_DEPTH:
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(value, (*address, key))


def value_at(tree: Any, address: Address) -> Any:
    for key in address:
        tree = tree[key]
    return tree


def path_of(address: Address) -> str:
    """The JSONPath that matches this value and its counterparts in the other entries of each list."""
    return "$" + "".join("[*]" if isinstance(key, int) else f".{key}" for key in address)


def text_diff(name: str, before: str, after: str) -> str:
    lines = unified_diff(before.splitlines(), after.splitlines(), f"a/{name}", f"b/{name}", lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _cell(text: str | None) -> str | float | None:
    return float(text) if text and _NUMBER.fullmatch(text) else text or None
