"""What a variant's run did otherwise than the baseline's: its ending, route, scores, files, requests and rows."""

import json
from collections.abc import Iterator, Mapping
from itertools import zip_longest

from turnout.replay.case import Case, Volatile
from turnout.replay.differences import in_changes
from turnout.replay.volatile import VolatileValues
from turnout.reports.comparisons import OutputChange, VariantResult
from turnout.store.snapshots import AFTER

MAX_CHANGES = 10
EXCERPT = 2000
LEAD_IN = 300


def changes_in_result(baseline: VariantResult, variant: VariantResult) -> Iterator[OutputChange]:
    if baseline.status != variant.status:
        yield OutputChange("status", baseline.status, variant.status)
    for step_id in (step_id for step_id in baseline.scores if step_id in variant.scores):
        if (old := baseline.scores[step_id]) != (new := variant.scores[step_id]):
            yield OutputChange(f"score of {step_id}", f"{old:.1%}", f"{new:.1%}")


def changes_in_work(baseline: Case, variant: Case, volatile: Volatile, evaluators: set[str]) -> Iterator[OutputChange]:
    """The two cases are recordings of the two runs. An evaluator's own files are no part of the work."""
    sides, values = (baseline, variant), VolatileValues(volatile)
    old_path, new_path = ("\n".join(_path(case)) for case in sides)
    if old_path != new_path:
        yield _change("steps taken", old_path, new_path)
    yield from _in_documents(values, *values.by_stable_name("", *(_files(case, evaluators) for case in sides)))
    old_writes, new_writes = ("\n\n".join(_writes(case, values)) for case in sides)
    if old_writes != new_writes:
        yield _change("requests sent", old_writes, new_writes)
    if any(in_changes(baseline.recording.changes, variant.recording.changes, values)):
        yield _change("changes to data", *(json.dumps(case.recording.changes.model_dump(), indent=1) for case in sides))


def _path(case: Case) -> Iterator[str]:
    children = case.recording.children
    for name in (*case.recording.path, *(name for child in sorted(children) for name in children[child].path)):
        route = visit.ending.route if (visit := case.recording.visits.get(name)) else None
        yield f"{name}={route}" if route else name


def _files(case: Case, evaluators: set[str]) -> dict[str, bytes]:
    outputs = {name: data for name, data in case.under("outputs").items() if name.partition("/")[0] not in evaluators}
    return outputs | case.under(AFTER)


def _in_documents(values: VolatileValues, old: Mapping[str, bytes], new: Mapping[str, bytes]) -> Iterator[OutputChange]:
    for name in sorted(name for name in {*old, *new} if old.get(name) != new.get(name)):
        before, after = (values.stable(name, side[name]) if name in side else None for side in (old, new))
        if before != after and not values.ignores_file(name):
            yield _change(name, *(None if data is None else _text(data) for data in (before, after)))


def _writes(case: Case, values: VolatileValues) -> Iterator[str]:
    for visit in sorted(case.recording.visits):
        for each in (each for each in case.exchanges(visit) if each.is_write):
            place = f"{visit} request {each.number}"
            url = values.stable(f"{place} url", each.url.encode(errors="replace"))
            yield f"{each.method} {_text(url)}\n{_text(values.stable(f'{place} body', each.request_body))}"


def _text(data: bytes) -> str:
    return f"[{len(data)} bytes that are not text]" if b"\0" in data else data.decode(errors="replace")


def _change(subject: str, old: str | None, new: str | None) -> OutputChange:
    pairs = enumerate(zip_longest(old or "", new or ""))
    same = next((index for index, (a, b) in pairs if a != b), 0)
    start = same - LEAD_IN if same > EXCERPT - LEAD_IN else 0

    def excerpt(text: str | None) -> str | None:
        return text and "…" * (start > 0) + text[start : start + EXCERPT] + "…" * (len(text) > start + EXCERPT)

    return OutputChange(subject.encode(errors="replace").decode(), excerpt(old), excerpt(new))
