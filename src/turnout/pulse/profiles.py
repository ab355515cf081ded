"""A run's profile: the numbers, lengths, keys and statuses in its outputs and requests. It holds no text values."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import fmean, median
from typing import Any, Literal, NamedTuple

from turnout.pulse.documents import json_tree, tree_of
from turnout.pulse.traces import StepTrace, endpoint_of, without_ids
from turnout.workflow.json_schema import is_number

Kind = Literal["number", "length", "size", "object", "key", "success"]
"""A key's value is the share of objects that have it, and a success's the share of requests that were accepted."""

MAX_DEPTH = 5
MAX_KEYS = 50
MAX_ENTRIES = 1000
MAX_MEASURES_PER_STEP = 200

_NOT_A_QUANTITY = re.compile(
    r"(?:[._](?i:id|at|ts|ms|pid|port|seed|nonce|time|timestamp|seconds|duration|elapsed|latency|took|hour|day|weekday"
    r"|week|month)|[a-z](?:Id|At|Ms|Time))(?:_[a-z]{1,2})?$"
)


class Measure(NamedTuple):
    """One thing that is measured in every run."""

    step_id: str
    source: Literal["file", "request", "response"]
    place: str
    """A file's name, or an endpoint such as "GET /orders"."""
    kind: Kind
    path: str = "$"
    key: str = ""


Profile = dict[Measure, float]
_Reading = tuple[Kind, str, str, float]


def profile_of(traces: Iterable[StepTrace]) -> Profile:
    """The profile of the steps that completed. A step that ran many times, as in a batch, has its typical values."""
    readings: defaultdict[Measure, list[float]] = defaultdict(list)
    for trace in (trace for trace in traces if trace.completed):
        for measure, value in islice(_measure(trace), MAX_MEASURES_PER_STEP):
            readings[measure].append(value)
    return {
        measure: fmean(values) if measure.kind in ("key", "success") else median(values)
        for measure, values in readings.items()
    }


def _measure(trace: StepTrace) -> Iterator[tuple[Measure, float]]:
    for name, data in trace.files.items():
        tree = tree_of(name, data)
        sized: list[_Reading] = [("size", "$", "", len(data))]
        for kind, path, key, value in sized if tree is None else _walk([tree]):
            yield Measure(trace.step_id, "file", without_ids(name), kind, path, key), value
    by_endpoint = defaultdict(list)
    for exchange in trace.exchanges:
        if exchange.status and not exchange.is_outage:  # An outage that did harm shows in the outputs.
            by_endpoint[endpoint_of(exchange)].append(exchange)
    for place, exchanges in by_endpoint.items():
        accepted = [each for each in exchanges if (each.status or 0) < 400]
        yield Measure(trace.step_id, "response", place, "success"), len(accepted) / len(exchanges)
        for kind, path, key, value in _walk([json_tree(each.response_body) for each in accepted]):
            if kind != "number":  # A service's numbers are mostly ids and cursors.
                yield Measure(trace.step_id, "response", place, kind, path, key), value
        for kind, path, key, value in _walk([json_tree(each.request_body) for each in exchanges if each.is_write]):
            yield Measure(trace.step_id, "request", place, kind, path, key), value


def _walk(values: list[Any], path: str = "$", depth: int = 0) -> Iterator[_Reading]:
    """Measure all the values that were found at one path, and what is inside them."""
    numbers = [value for value in values if is_number(value) and abs(value) < 1e100]
    if numbers and not _NOT_A_QUANTITY.search(path):
        yield "number", path, "", math.fsum(numbers) / len(numbers)
    if depth == MAX_DEPTH:
        return
    if lists := [value for value in values if isinstance(value, list)]:
        yield "length", path, "", sum(map(len, lists))
        yield from _walk(list(islice(chain.from_iterable(lists), MAX_ENTRIES)), f"{path}[*]", depth + 1)
    objects = [value for value in values if isinstance(value, dict)]
    keys = dict.fromkeys(chain.from_iterable(objects))
    if len(keys) > MAX_KEYS:  # Such keys are data, like the entries of a list.
        yield "length", path, "", len(keys)
    elif objects:
        yield "object", path, "", len(objects)
        for key in keys:
            found = [each[key] for each in objects if key in each]
            # One null says little, but a column of them is as good as missing.
            filled = sum(value is not None for value in found) if "[*]" in path and len(found) > 2 else len(found)
            yield "key", path, key, filled / len(objects)
            yield from _walk(found, f"{path}.{key}", depth + 1)
