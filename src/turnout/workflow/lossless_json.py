"""JSON whose numbers keep their spelling, for where they become text: the price 19.90 is not shown as 19.9."""

import json
from collections.abc import Iterable
from typing import Any

_encode = json.JSONEncoder(ensure_ascii=False).encode


class _SpelledFloat(float):
    __slots__ = ("_spelling",)

    def __init__(self, spelling: str) -> None:
        self._spelling = spelling

    def __str__(self) -> str:
        return self._spelling


def loads(data: bytes) -> Any:
    """Like `json.loads`, but `str` of a number gives it as it was written."""
    return json.loads(data, parse_float=_SpelledFloat)


def dumps(value: object, indent: int = 0) -> str:
    """Like `json.dumps`, which has no hook for writing a number."""
    match value:
        case _SpelledFloat():
            return str(value)
        case dict() if value:
            members = (f"{_encode(name)}: {dumps(each, indent)}" for name, each in value.items())
            return "{" + _joined(members, indent) + "}"
        case list() if value:
            return "[" + _joined((dumps(each, indent) for each in value), indent) + "]"
    return _encode(value)


def _joined(members: Iterable[str], indent: int) -> str:
    if not indent:
        return ", ".join(members)
    # A JSON string escapes its line breaks, so only the layout is indented.
    return ("\n" + ",\n".join(members)).replace("\n", "\n" + " " * indent) + "\n"
