"""Mutation testing of a fix: does its result depend on the value that set the fault off?

A fix that drops the row, swallows the error or falls back on a constant can pass every gate and leave good runs as
they were. It gives itself away when the suspect value is varied and the result stays the same.
"""

import ast
import re
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from turnout.pulse import traces
from turnout.pulse.documents import json_tree, leaves
from turnout.pulse.findings import Verdict
from turnout.pulse.suspects import Suspect
from turnout.replay import Case
from turnout.workflow.definition import Workflow

_Results = dict[tuple[object, ...], object]

_OTHER_DIGITS = str.maketrans("0123456789", "5678978965")


@dataclass(frozen=True)
class SensitivityTest:
    """Replays one fix on variations of the bad run."""

    bad: Case
    visits: Collection[str]
    """The names of the visits whose results count. An earlier step may merely copy the value."""
    replayed: Callable[[Case], Awaitable[Case | None]]
    """Replays a case with the fix, and returns the replay as a case."""

    async def judge(self, suspect: Suspect, fixed: Case) -> tuple[Verdict, str]:
        """`fixed` is the bad run as it goes with the fix."""
        first = self._results(fixed)
        for vary in (_slightly, _greatly):
            varied = await self.replayed(suspect.varied(self.bad, vary))
            if varied and suspect.text and suspect.is_certain and vary is _slightly and self._fails_as_before(varied):
                return "rejected", f"It handles {suspect.description}, and still fails on {vary(suspect.text)!r}."
            # A clock that reads the same before and after the varied replay read the same during it.
            if not (
                varied and self._reached(varied) >= self._reached(fixed) and (again := await self.replayed(self.bad))
            ):
                return "unproved", f"It could not be replayed with {suspect.description} varied."
            if changed := _changes(first, self._results(varied), self._results(again)):
                if suspect.text and suspect.is_certain and changed == [vary(suspect.text)] * len(changed):
                    return "unproved", f"It copies {suspect.description}, and nothing else depends on that value."
                return (
                    "proved",
                    f"Its result depends on {suspect.description}, so the fix does not just skip that value.",
                )
        text = f"Its result stays the same when {suspect.description} is changed, so the fix ignores that value."
        return (
            ("rejected", text)
            if suspect.is_certain
            else ("unproved", f"{text} Only a person can say whether that is right.")
        )

    def _reached(self, case: Case) -> bool:
        return not case.recording.visits.keys().isdisjoint(self.visits)

    def _fails_as_before(self, varied: Case) -> bool:
        def exceptions(case: Case) -> set[tuple[str, str]]:
            endings = ((name, visit.ending) for name, visit in case.recording.visits.items() if name in self.visits)
            return {(name, ending.error.partition(":")[0]) for name, ending in endings if ending.error}

        return not exceptions(varied).isdisjoint(exceptions(self.bad))

    def _results(self, case: Case) -> _Results:
        """Every value that those visits wrote or sent, and the data that the bad run had not written, by its place."""
        found: _Results = {}
        for name, trace in traces.of_case(case).items():
            if name in self.visits:
                sent = {f"{each.number}": each.url.encode() + b" " + each.request_body for each in trace.exchanges}
                found |= {(name, *at): value for at, value in _values(trace.files | sent)}
                found[name,] = trace.completed
        written = self.bad.under("after")
        found |= _values({name: data for name, data in case.under("after").items() if name not in written})
        for table, changes in case.recording.changes.tables.items():
            if table not in self.bad.recording.changes.tables:
                found |= {(table, *at): value for at, value in leaves(changes.model_dump())}
        return found


def new_ways_to_skip(before: Workflow, after: Workflow) -> bool:
    """Whether the scripts have gained a handler that swallows an error, a filter, a `continue` or an exit."""
    return _count_skips(after) > _count_skips(before)


def _count_skips(workflow: Workflow) -> int:
    count = 0
    for code in (code for files in workflow.snapshot.code.values() for code in files.values()):
        with suppress(SyntaxError, ValueError, RecursionError):
            count += sum(map(_skips, ast.walk(ast.parse(code))))
    return count


def _skips(node: ast.AST) -> bool:
    match node:
        case ast.ExceptHandler():
            return not isinstance(node.body[-1], ast.Raise)
        case ast.comprehension():
            return bool(node.ifs)
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name in ("suppress", "exit", "filter")
    return isinstance(node, ast.Continue | ast.Break)


def _values(files: dict[str, bytes]) -> Iterator[tuple[tuple[object, ...], object]]:
    for name, data in files.items():
        tree = json_tree(data)
        words = [re.split(rb"[\s,;]+", line) for line in data.splitlines()] if tree is None else tree
        yield from (((name, *address), value) for address, value in leaves(words))


def _changes(first: _Results, varied: _Results, again: _Results) -> list[object]:
    """The varied replay's values where it differs from two plain ones that agree."""
    changed = [varied.get(at) for at, value in first.items() if again.get(at) == value != varied.get(at)]
    return changed or [len(varied)] * (len(first) == len(again) != len(varied))


def _slightly(value: Any) -> Any:
    """A neighbouring value in the same format. Counting down keeps a day or a month valid."""
    if not isinstance(value, str):
        return value + 1

    def neighbour(match: re.Match[str]) -> str:
        return str(number - 1 if (number := int(match[0])) > 1 else number + 1).zfill(len(match[0]))

    return re.sub("[0-9]{1,15}", neighbour, value, count=1)


def _greatly(value: Any) -> Any:
    """A value so different that rounding, a maximum or a threshold does not hide it."""
    return value.translate(_OTHER_DIGITS) if isinstance(value, str) else value * 1000 + 7
