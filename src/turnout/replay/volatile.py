"""Values that differ by themselves from run to run, such as timestamps: finding them, and leaving them out.

A document is JSON, whose leaves have addresses such as `$.rows[3].at`, or text, whose leaves are `line [3]` and so on.
A selector names a whole leaf, or one token in it, as in `line [3] (time 1)`. `[*]` stands for any index.
"""

import glob
import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from typing import Any

from turnout.replay.case import Row, Volatile
from turnout.workflow.json_schema import is_number

ANY_ORDER = "any order"
"""The selector for a document whose lines or list entries come in another order each time."""

_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_WRITTEN_DAY = rf"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?(?:\d\d? {_MONTH}|{_MONTH} +\d\d?\b)(?:,? \d{{4}})?"
_DAY = rf"\d{{4}}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{{4}}|{_WRITTEN_DAY}"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_TOKEN = re.compile(
    rf"(?P<time>(?:{_DAY})(?:[T ]{_CLOCK})?|{_CLOCK})|(?P<id>{_UUID})"
    r"|(?P<value>[^\W_]+(?:[-_]+(?!\d{4}-\d\d-)[^\W_]+)*(?:\.\d+)?(?:e-\d+)?)"
)
_STAMP = re.compile(rf"{_UUID}|[0-9a-f]{{8,}}(?:[-_:.T]\d+)*|\d+(?:[-_:.T ]\d+)*")
"""The part of a file's name that a clock or a random source may have supplied."""
_INDEX = re.compile(r"\[\d+\]")
_DAY_FORMATS = ("%Y-%m-%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%B %d, %Y", "%d %B %Y")


@dataclass(frozen=True)
class Learning:
    """How a replay of the unchanged workflow is to find volatile values."""

    only_generated: bool
    """Something else may have changed what the run read, so only what looks like a time or an id counts."""
    reads_clock: bool
    """A script asks for the time, so the current date or minute is volatile even though it has not changed yet."""
    inputs: bytes
    """All that the run was given. A time that is in there is data, and not a reading of the clock."""

    def accepts(self, recorded: Any, now: Any) -> bool:
        """Whether a value that the replay has in place of the recorded one is volatile."""
        if recorded != now:
            return not self.only_generated or (_looks_generated(recorded) and _looks_generated(now))
        return self.reads_clock and _is_current_time(str(now)) and str(now).encode() not in self.inputs


class VolatileValues:
    """Applies a case's `volatile`. While `learning` is set, what differs is first added to it."""

    def __init__(self, volatile: Volatile, learning: Learning | None = None) -> None:
        self.volatile, self.learning = volatile, learning

    def ignores_file(self, path: str) -> bool:
        return any(fnmatchcase(f"/{path}", f"*/{pattern}") for pattern in self.volatile.files)

    def same(self, place: str, recorded: bytes, now: bytes) -> bool:
        if self.learning and (found := _selectors(self.learning, recorded, now, self.volatile.fields)):
            self.volatile.values[place] = list(dict.fromkeys([*self.volatile.values.get(place, ()), *found]))
        return recorded == now or self.stable(place, recorded) == self.stable(place, now)

    def stable(self, place: str, data: bytes, more_fields: Collection[str] = ()) -> bytes:
        """The document with a placeholder for each volatile value, and JSON in one spelling."""
        if (document := _parse(data, {*self.volatile.fields, *more_fields})) is None:
            return data
        selectors = set(self.volatile.values.get(place, ()))
        root, tree = document
        if selectors:
            tree = _map_leaves(root, tree, lambda address, leaf: _with_placeholders(address, leaf, selectors))
        tree = _sorted(tree) if ANY_ORDER in selectors else tree
        text = json.dumps(tree, indent=0, sort_keys=True, ensure_ascii=False) if root == "$" else "\n".join(tree)
        return text.encode(errors="replace")

    def by_stable_name(self, folder: str, *sides: Mapping[str, bytes]) -> list[dict[str, bytes]]:
        """The recorded and the replayed files, with a pattern in place of each name that varies."""
        if self.learning:
            self._learn_names(self.learning, folder, *sides)
        renamed = []
        for files in sides:
            uses, stable = Counter[str](), {}
            for name in sorted(files):
                pattern = next((each for each in self.volatile.names if fnmatchcase(folder + name, each)), None)
                uses[key := pattern or folder + name] += 1
                stable[key if uses[key] == 1 else f"{key} ({uses[key]})"] = files[name]
            renamed.append(stable)
        return renamed

    def learn_columns(self, table: str, recorded: Sequence[Row], now: Sequence[Row]) -> None:
        if not self.learning or len(recorded) != len(now):
            return
        for column in recorded[0] if recorded else ():
            old, new = (sorted((row.get(column) for row in rows), key=repr) for rows in (recorded, now))
            pairs = [pair for pair in zip(old, new, strict=True) if old == new or pair[0] != pair[1]]
            pattern = glob.escape(f"{table}.{column}")
            if all(self.learning.accepts(*pair) for pair in pairs) and pattern not in self.volatile.columns:
                self.volatile.columns.append(pattern)

    def _learn_names(self, learning: Learning, folder: str, *sides: Mapping[str, bytes]) -> None:
        recorded, now = sides
        moved = zip(sorted(recorded.keys() - now.keys()), sorted(now.keys() - recorded.keys()), strict=False)
        for old, new in (*moved, *((name, name) for name in recorded.keys() & now.keys())):
            stamps = zip(_STAMP.findall(old), _STAMP.findall(new), strict=False)
            if _STAMP.sub("*", old) == _STAMP.sub("*", new) and any(learning.accepts(*pair) for pair in stamps):
                pattern = glob.escape(folder) + _STAMP.sub("*", glob.escape(old))
                self.volatile.names += [pattern] * (pattern not in self.volatile.names)


def _parse(data: bytes, fields: Collection[str]) -> tuple[str, Any] | None:
    """The address of the document's root, and its tree without these JSON keys. None if it is not text."""
    try:
        return "$", json.loads(data, object_hook=lambda entry: {k: v for k, v in entry.items() if k not in fields})
    except (ValueError, RecursionError):
        return None if b"\0" in data else ("line ", data.decode(errors="backslashreplace").split("\n"))


def _map_leaves(address: str, tree: Any, change: Callable[[str, Any], Any]) -> Any:
    if isinstance(tree, dict):
        return {key: _map_leaves(f"{address}.{key}", entry, change) for key, entry in tree.items()}
    if isinstance(tree, list):
        first = int(address == "line ")
        return [_map_leaves(f"{address}[{index}]", entry, change) for index, entry in enumerate(tree, first)]
    return change(address, tree)


def _sorted(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _sorted(tree[key]) for key in sorted(tree)}
    return sorted(map(_sorted, tree), key=repr) if isinstance(tree, list) else tree


def _tokens(address: str, text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Each token of a leaf, with its selector."""
    counts = Counter[str | None]()
    for token in _TOKEN.finditer(text):
        counts[token.lastgroup] += 1
        yield f"{address} ({token.lastgroup} {counts[token.lastgroup]})", token


def _with_placeholders(address: str, leaf: Any, selectors: Collection[str]) -> Any:
    def is_selected(selector: str) -> bool:
        return selector in selectors or _INDEX.sub("[*]", selector) in selectors

    if is_selected(address):  # The type still counts, so a value that becomes null or empty is noticed.
        return "<number>" if is_number(leaf) else "<text>" if leaf and isinstance(leaf, str) else leaf
    for selector, token in reversed(list(_tokens(address, leaf))) if isinstance(leaf, str) else ():
        if is_selected(selector):
            leaf = f"{leaf[: token.start()]}<{token.lastgroup}>{leaf[token.end() :]}"
    return leaf


def _selectors(learning: Learning, recorded: bytes, now: bytes, fields: Collection[str]) -> list[str]:
    """What is volatile in a document. Nothing is, if the replay's has another shape."""
    if recorded == now and not learning.reads_clock:
        return []
    if (old := _parse(recorded, fields)) is None or (new := _parse(now, fields)) is None:
        return []
    if old != new and _sorted(old[1]) == _sorted(new[1]):
        return [ANY_ORDER]
    old_leaves, new_leaves = dict[str, Any](), dict[str, Any]()
    _map_leaves(*old, old_leaves.__setitem__)
    _map_leaves(*new, new_leaves.__setitem__)
    if old_leaves.keys() != new_leaves.keys():
        return []
    # A selector with [*] is used only where every value that it would cover is volatile.
    covered: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for address, leaf in old_leaves.items():
        for selector, *pair in _paired_values(address, leaf, new_leaves[address]):
            covered[_INDEX.sub("[*]", selector)][selector] = learning.accepts(*pair)
    return [
        selector
        for general, exact in covered.items()
        for selector in ([general] if len(exact) > 1 and all(exact.values()) else filter(exact.get, exact))
    ]


def _paired_values(address: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    """Token by token where the two leaves are built alike, and otherwise the leaves themselves."""
    if isinstance(old, str) and isinstance(new, str):
        old_tokens, new_tokens = dict(_tokens(address, old)), dict(_tokens(address, new))
        has_time = any(token.lastgroup == "time" for token in old_tokens.values())
        is_opaque = address[0] == "$" and " " not in old and not has_time  # such as a random id in base64
        if not is_opaque and old_tokens.keys() == new_tokens.keys() and _TOKEN.sub("", old) == _TOKEN.sub("", new):
            yield from ((selector, token[0], new_tokens[selector][0]) for selector, token in old_tokens.items())
            if address[0] == "$":
                return
            new = old  # The line as a whole is not volatile, which keeps `line [*]` from covering it.
    yield address, old, new


def _looks_generated(value: Any) -> bool:
    token = _TOKEN.fullmatch(text := str(value))
    return bool(token and token.lastgroup != "value") or (len(text) >= 10 and bool(_STAMP.fullmatch(text)))


def _is_current_time(text: str) -> bool:
    """Whether a value is this minute or the last, today or yesterday, locally or in UTC."""
    if not 4 <= len(text) <= 40 or (not _looks_generated(text) and not (len(text) == 8 and text.isdecimal())):
        return False
    if len(text) == 10 and text.isdecimal():
        return abs(int(text) - time.time()) < 120
    moments = (datetime.now(UTC), datetime.now(UTC).astimezone())
    if ":" in text:
        return any(f"{moment - timedelta(minutes=back):%H:%M}" in text for moment in moments for back in (0, 1))
    days = (moment - timedelta(days=back) for moment in moments for back in (0, 1))
    return any(text.startswith(day.strftime(form)) for day in days for form in _DAY_FORMATS)
