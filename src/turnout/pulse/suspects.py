"""Finding the values in a bad run's inputs that most likely set off its fault, by comparing them with good runs'."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from turnout.pulse.documents import Address, as_json, json_tree, leaves, path_of, value_at
from turnout.pulse.traces import endpoint_of, without_ids
from turnout.replay import Case
from turnout.replay.case import body_file
from turnout.workflow.json_schema import is_number

MAX_GROUPS = 3

_QUOTED = re.compile(r"""'([^']{1,200})'|"([^"]{1,200})\"""")
_IDENTIFIER = re.compile(r"(?:^|_)(?:id|key|sku|cursor|next|page|url|token)$|[a-z]Id$")

_Place = tuple[str, Address]
"""A file of the case, and the address of a value in it."""
_Field = tuple[str, str]
"""An endpoint or a file's name, and a JSONPath. It is the same in every run."""


@dataclass(frozen=True)
class Suspect:
    """Values of one kind that may have set the fault off."""

    description: str
    record: Any
    """The first of them, with the object that holds it."""
    places: list[_Place]
    """The values whose digits to vary. For a suspect with no digits, such as a null, they are its record's others."""
    text: str | None = None
    """The value as the error quotes it. It is also varied wherever it stands in a file that is not JSON."""
    is_certain: bool = False
    """The varied values are the suspect itself, in a field that good runs have too."""

    def varied(self, case: Case, vary: Callable[[Any], Any]) -> Case:
        """A copy of the case in which each of the values is replaced."""
        files, trees = dict(case.files), {name: json_tree(case.files[name]) for name, _ in self.places}
        for name, (*parent, key) in self.places:
            holder = value_at(trees[name], tuple(parent))
            holder[key] = vary(holder[key])
        files |= {name: as_json(tree) for name, tree in trees.items()}
        if self.text and not self.places:
            old, new = (each.encode(errors="replace") for each in (self.text, vary(self.text)))
            files |= {name: data.replace(old, new) for name, data in inputs_of(case).items() if b"\0" not in data}
        return replace(case, files=files)


def inputs_of(case: Case) -> dict[str, bytes]:
    """All that a run read from outside: the workflow's data, the files that it was given, and HTTP responses."""
    return {
        name: data
        for name, data in case.files.items()
        if name.startswith(("before/", "inputs/")) or (name.startswith("http/") and name.endswith(".response"))
    }


def find(bad: Case, good: Sequence[Case], error: str) -> list[Suspect]:
    """The suspects from the first clue that gives any: the error's text, a changed type or key, or a new format."""
    inputs, quoted = _Inputs(bad, good), [a or b for a, b in _QUOTED.findall(error)]
    return inputs.named_by(quoted) or _in_text(bad, quoted) or inputs.reshaped() or inputs.reformatted()


def has_digits(value: object) -> bool:
    return is_number(value) or (isinstance(value, str) and bool(re.search("[0-9]", value)))


def _in_text(case: Case, quoted: list[str]) -> list[Suspect]:
    texts = [data for data in inputs_of(case).values() if json_tree(data) is None]
    found = (text for text in quoted if has_digits(text) and any(text.encode(errors="replace") in d for d in texts))
    return [Suspect(json.dumps(text), text, [], text, is_certain=True) for text in found][:1]


class _Inputs:
    """The JSON values that a bad run read, and the formats that good runs had at each path."""

    def __init__(self, bad: Case, good: Sequence[Case]) -> None:
        self._trees = _trees(bad)
        self._values = {(name, at): value for name, tree in self._trees.items() for at, value in leaves(tree)}
        self._sources = _sources(bad)
        self._usual: defaultdict[_Field, set[str]] = defaultdict(set)
        self._required: dict[_Field, set[str]] = {}
        for case in good:
            sources = _sources(case)
            for name, tree in _trees(case).items():
                self._learn(sources[name], tree)

    def _learn(self, source: str, tree: Any) -> None:
        for address, value in leaves(tree):
            self._usual[source, path_of(address)].add(_format(value))
        for address, record in _records(tree):
            self._required.setdefault((source, path_of(address)), set(record)).intersection_update(record)

    def _field(self, place: _Place) -> _Field:
        return self._sources[place[0]], path_of(place[1])

    def named_by(self, quoted: list[str]) -> list[Suspect]:
        """The values that the error quotes, and others in the same field whose format is new. One for each format."""
        named = [place for place, value in self._values.items() if value in quoted]
        fields = set(map(self._field, named))
        alike = (place for place in self._values if self._field(place) in fields and self._has_new_format(place))
        by_format = defaultdict(list)
        for place in dict.fromkeys([*named, *alike]):
            by_format[_format(self._values[place])].append(place)
        suspects = [self._suspect(places, known_field=True) for places in list(by_format.values())[:MAX_GROUPS]]
        return [replace(each, text=self._values[named[0]]) for each in suspects[:1]] + suspects[1:]

    def reshaped(self) -> list[Suspect]:
        """Values of another type than usual, and else the records that lack a key which good runs always have."""
        if retyped := [place for place in self._values if self._has_new_type(place) and not _is_identifier(place)]:
            return [self._suspect(retyped, known_field=True)]
        lacking = {
            (name, address): sorted(missing)
            for name, tree in self._trees.items()
            for address, record in _records(tree)
            if (missing := self._required.get(self._field((name, address)), set()) - set(record))
        }
        if not lacking:
            return []
        inside = [each for place in lacking for each in self._quantities_in(place)]
        renamed = [place for place in inside if self._field(place) not in self._usual]
        (name, address), keys = next(iter(lacking.items()))
        description = f'the record at {path_of(address)} that has no "{keys[0]}"'
        return [Suspect(description, value_at(self._trees[name], address), renamed or inside)]

    def reformatted(self) -> list[Suspect]:
        """Values in a new format, in a field that has few, and else the values in new fields."""
        places = [place for place in self._values if not _is_identifier(place)]
        few = [p for p in places if self._has_new_format(p) and len(self._usual[self._field(p)]) <= MAX_GROUPS]
        new = [p for p in places if self._usual and self._field(p) not in self._usual and self._is_quantity(p)]
        return [self._suspect(few or new, known_field=False)] if few or new else []

    def _suspect(self, places: list[_Place], *, known_field: bool) -> Suspect:
        name, address = places[0]
        own = [place for place in places if has_digits(self._values[place])]
        others = (
            each for name, at in places if isinstance(at[-1], str) for each in self._quantities_in((name, at[:-1]))
        )
        description = f"{json.dumps(self._values[places[0]], ensure_ascii=False)[:80]} at {path_of(address)}"
        record = value_at(self._trees[name], address[:-1] if isinstance(address[-1], str) else address)
        return Suspect(description, record, own or list(dict.fromkeys(others)), is_certain=known_field and bool(own))

    def _quantities_in(self, record: _Place) -> Iterator[_Place]:
        name, address = record
        places = ((name, at) for at, _ in leaves(value_at(self._trees[name], address), address))
        return filter(self._is_quantity, places)

    def _is_quantity(self, place: _Place) -> bool:
        return has_digits(self._values[place]) and not _is_identifier(place)

    def _has_new_format(self, place: _Place) -> bool:
        usual = self._usual.get(self._field(place))
        return bool(usual and _format(self._values[place]) not in usual)

    def _has_new_type(self, place: _Place) -> bool:
        types = {each.partition(" ")[0] for each in self._usual.get(self._field(place), ())}
        return bool(types) and _format(self._values[place]).partition(" ")[0] not in types


def _is_identifier(place: _Place) -> bool:
    """An id has any format, and varying it would only lead to a request that was not recorded."""
    return bool(_IDENTIFIER.search(str(place[1][-1])))


def _sources(case: Case) -> dict[str, str]:
    """Where each input came from: its endpoint, or its file's name without any date or id."""
    visits = case.recording.visits.items()
    responses = {
        body_file(name, each, "response"): endpoint_of(each) for name, visit in visits for each in visit.requests
    }
    return {name: responses.get(name) or without_ids(name) for name in inputs_of(case)}


def _trees(case: Case) -> dict[str, Any]:
    return {name: tree for name, data in inputs_of(case).items() if isinstance(tree := json_tree(data), dict | list)}


def _records(tree: Any) -> Iterator[tuple[Address, dict[str, Any]]]:
    """Each object that holds a value, at any depth."""
    inner = (
        address[:depth] for address, _ in leaves(tree) for depth, key in enumerate(address) if isinstance(key, str)
    )
    return ((address, value_at(tree, address)) for address in dict.fromkeys(inner))


def _format(value: object) -> str:
    """A value's type and, for text, its pattern: "1,200 kg" has the format "text 9,9 a"."""
    if not isinstance(value, str):
        return "number" if is_number(value) else type(value).__name__
    return "text " + re.sub(r"[^\W\d]+(?: [^\W\d]+)*", "a", re.sub(r"\d+", "9", value[:200]))
