"""Text that can be encoded. Half of a surrogate pair is a valid Python string, but no request can carry it."""

import re
from typing import Any, TypeVar, cast

T = TypeVar("T")

_SURROGATE = re.compile("[\ud800-\udfff]")


def well_formed(value: T) -> T:
    """The text, or JSON-like value, with U+FFFD in place of each lone surrogate."""
    return cast(T, _well_formed(value))


def _well_formed(value: Any) -> Any:
    if isinstance(value, str) and _SURROGATE.search(value):
        # This also joins the two halves of a pair that arrived in separate pieces of a stream.
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, list):
        return [_well_formed(entry) for entry in value]
    if isinstance(value, dict):
        return {_well_formed(key): _well_formed(entry) for key, entry in value.items()}
    return value
