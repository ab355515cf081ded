"""The checks that a gate applies to a JSON value."""

import json
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, assert_never

from turnout.workflow.json_schema import TYPE_NAMES, Schema, is_number, json_path, validator_for
from turnout.workflow.validation import ConsistencyCheck, JsonCheck

if TYPE_CHECKING:
    from jsonpath import CompoundJSONPath, JSONPath

PATTERN_SECONDS = 2
MAX_VIOLATIONS = 100


def failed_checks(document: object, checks: Sequence[JsonCheck]) -> Iterator[str]:
    """A sentence for each way in which the document fails the checks."""
    for check in checks:
        try:
            yield from _failures_of(document, check)
        except (TimeoutError, RecursionError, _JsonPathFailed) as error:
            yield f"{check.path} could not be checked: {error}"


def schema_violations(document: Any, schema: Schema) -> Iterator[tuple[str, str]]:
    """For each way in which the document breaks a JSON Schema, the place of the rule and a sentence."""
    for error in islice(validator_for(schema).iter_errors(document), MAX_VIOLATIONS):
        place, reason = json_path(error.instance_path), error.message
        if error.kind.name == "enum":  # the library's message lists only two of the values
            reason = f"it must be one of {json.dumps(error.kind.as_dict()['options'], ensure_ascii=False)[1:-1]}"
        subject = f"{place} is {_describe(error.instance)}, but " if reason.startswith("it ") else f"In {place}, "
        yield json_path(error.schema_path), f"{subject}{reason[0].lower()}{reason[1:]}."


def _failures_of(document: object, check: JsonCheck) -> Iterator[str]:
    matches = _find(check.path, document)
    if not matches and check.must_exist:
        yield f"{check.path} matches nothing, and must exist."
    consistency = check.consistency_check
    others = [value for _, value in _find(consistency.compare_with_path, document)] if consistency else []
    allowed = _comparable_entries(others) if consistency and consistency.type == "in_array" else set()
    for place, value in matches:
        needs = [*_unmet_type(value, check), *_unmet_size(value, check), *_unmet_pattern(value, check)]
        needs += _unmet_consistency(value, others, allowed, consistency) if consistency else []
        at = f" at {place}" if len(matches) > 1 else ""
        yield from (f"{check.path}{at} is {_describe(value)}, and must {need}." for need in needs)


def _unmet_type(value: Any, check: JsonCheck) -> Iterator[str]:
    actual = "integer" if isinstance(value, float) and value.is_integer() else TYPE_NAMES.get(type(value), "null")
    if check.value_type not in (None, actual, "number" if actual == "integer" else actual):
        yield f"have the type {check.value_type}"


def _unmet_size(value: Any, check: JsonCheck) -> Iterator[str]:
    length = len(value) if isinstance(value, str | list | dict) else None
    if check.min_length is not None and (length is None or length < check.min_length):
        yield f"have a length of at least {check.min_length}"
    if check.max_length is not None and (length is None or length > check.max_length):
        yield f"have a length of at most {check.max_length}"
    if check.min_value is not None and not (is_number(value) and value >= check.min_value):
        yield f"be a number of at least {check.min_value:.15g}"
    if check.max_value is not None and not (is_number(value) and value <= check.max_value):
        yield f"be a number of at most {check.max_value:.15g}"


def _unmet_pattern(value: Any, check: JsonCheck) -> Iterator[str]:
    if check.pattern:
        import regex

        if not (isinstance(value, str) and regex.search(check.pattern, value, timeout=PATTERN_SECONDS)):
            yield f"be text that matches {check.pattern}"


def _unmet_consistency(value: Any, others: list[Any], allowed: set[Hashable], check: ConsistencyCheck) -> list[str]:
    match check.type:
        case "equals":
            holds, need = all(_equal(value, other) for other in others), "equal"
        case "greater_than":
            holds, need = all(_is_less(other, value) for other in others), "be greater than"
        case "less_than":
            holds, need = all(_is_less(value, other) for other in others), "be less than"
        case "array_length":
            holds = all(_is_length_of(value, other) or _is_length_of(other, value) for other in others)
            need = "agree in length with"
        case "in_array":
            holds, need = _comparable(value) in allowed, "be in"
        case _:
            assert_never(check.type)
    if holds and others:
        return []
    found = f"is {_describe(others[0] if len(others) == 1 else others)}" if others else "matches nothing"
    return [f"{need} {check.compare_with_path}, which {found}"]


def _equal(a: object, b: object) -> bool:
    return a == b and _comparable(a) == _comparable(b)


def _comparable(value: Any) -> Hashable:
    """A hashable form that compares as JSON does, where true is not equal to 1."""
    if isinstance(value, dict):
        return frozenset((key, _comparable(each)) for key, each in value.items())
    return ("array", *map(_comparable, value)) if isinstance(value, list) else (isinstance(value, bool), value)


def _comparable_entries(values: list[Any]) -> set[Hashable]:
    return {_comparable(each) for value in values for each in (value if isinstance(value, list) else [value])}


def _is_less(low: Any, high: Any) -> bool:
    comparable = (is_number(low) and is_number(high)) or (isinstance(low, str) and isinstance(high, str))
    return comparable and bool(low < high)


def _is_length_of(count: object, array: object) -> bool:
    return isinstance(array, list) and _equal(len(count) if isinstance(count, list) else count, len(array))


class _JsonPathFailed(Exception):
    pass


def _find(path: str, document: Any) -> list[tuple[str, Any]]:
    from jsonpath import JSONPathError

    try:
        # The library would take a bare string for JSON text that is still to be parsed.
        data = json.dumps(document) if isinstance(document, str) else document
        return [(match.path, match.obj) for match in _compiled(path).finditer(data)]
    except JSONPathError as error:
        raise _JsonPathFailed(str(error).splitlines()[0]) from None


@lru_cache(maxsize=1024)
def _compiled(path: str) -> "JSONPath | CompoundJSONPath":
    import jsonpath

    return jsonpath.compile(path)


def _describe(value: object) -> str:
    if isinstance(value, list | dict) and len(value) > 10:
        return f"an {TYPE_NAMES[type(value)]} of {len(value)} entries"
    text = json.dumps(value, ensure_ascii=False)
    # A long value is never truncated, because part of a secret would not be masked.
    return text if len(text) <= 200 else f"a long {TYPE_NAMES.get(type(value))} ({len(text)} characters as JSON)"
