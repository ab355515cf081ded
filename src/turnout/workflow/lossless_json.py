"""JSON whose numbers keep their spelling, for where they become text: the price 19.90 is not shown as 19.9."""

import json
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


def dumps(value: object) -> str:
    """Like `json.dumps`, which has no hook for writing a number."""
    match value:
        case _SpelledFloat():
            return str(value)
        case dict():
            return "{" + ", ".join(f"{_encode(name)}: {dumps(each)}" for name, each in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(dumps, value)) + "]"
    return _encode(value)
