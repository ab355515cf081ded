"""Comparing a replay with its recording. Each function yields one sentence for each difference."""

import json
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import zip_longest
from typing import Any

from turnout.error_codes import ErrorCode
from turnout.replay.case import Changes, Ending, Row, TableChanges, Volatile
from turnout.replay.data import difference
from turnout.replay.volatile import VolatileValues

SHOWN = 120


def in_files(
    recorded: Mapping[str, bytes], now: Mapping[str, bytes], volatile: VolatileValues, folder: str
) -> Iterator[str]:
    """`folder` is the start of each file's path in messages and in the case's `volatile`."""
    recorded, now = volatile.by_stable_name(folder, recorded, now)
    for path in sorted({*recorded, *now}):
        if volatile.ignores_file(path):
            continue
        if path not in now:
            yield f"{path} was not written."
        elif path not in recorded:
            yield f"{path} was written, and is not in the recording."
        elif not volatile.same(path, recorded[path], now[path]):
            yield f"{path} {first_change(volatile.stable(path, recorded[path]), volatile.stable(path, now[path]))}."


def in_ending(name: str, recorded: Ending, now: Ending, volatile: VolatileValues) -> Iterator[str]:
    same = recorded.is_repeated_by(now)
    if same and now.code == ErrorCode.SCRIPT_FAILED:  # Other errors are in Turnout's words, which may change.
        old, new = ((each.error or "").encode(errors="replace") for each in (recorded, now))
        same = volatile.same(f"{name} error", old, new)
    if not same:
        yield f'Step "{name}" {_describe(now)}. In the recording it {_describe(recorded)}.'


def in_path(recorded: list[str], now: list[str]) -> Iterator[str]:
    for old, new in zip_longest(recorded, now, fillvalue="end"):
        if old != new:
            yield f'The run went to "{new}" where the recording went to "{old}".'
            return


def in_changes(recorded: Changes, now: Changes, volatile: VolatileValues) -> Iterator[str]:
    for name in sorted({*recorded.removed_files} ^ {*now.removed_files}):
        if not volatile.ignores_file(name):
            yield f"{name} was {'removed' if name in now.removed_files else 'not removed'}, unlike in the recording."
    for table in sorted({*recorded.tables, *now.tables}):
        sides = [each.tables.get(table, TableChanges()) for each in (recorded, now)]
        volatile.learn_columns(table, sides[0].added, sides[1].added)
        old, new = (_stable_rows(table, each, volatile.volatile) for each in sides)
        for verb in old:
            if rows := difference(old[verb], new[verb]):
                yield f"Table {table}: only the recording {verb} {_listed(rows)}."
            if rows := difference(new[verb], old[verb]):
                yield f"Table {table}: only the replay {verb} {_listed(rows)}."


def _stable_rows(table: str, changes: TableChanges, volatile: Volatile) -> dict[str, list[Row]]:
    def without(row: Row) -> Row:
        return {k: v for k, v in row.items() if not any(fnmatchcase(f"{table}.{k}", p) for p in volatile.columns)}

    added, removed = ([kept for row in rows if (kept := without(row))] for rows in (changes.added, changes.removed))
    return {"added": difference(added, removed), "removed": difference(removed, added)}


def _describe(ending: Ending) -> str:
    if ending.code:
        return f"failed ({ending.code}: {ending.error})"
    if ending.route:
        return f'chose "{ending.route}"'
    return "completed" if ending.status == "completed" else f"was {ending.status}"


def _listed(rows: list[Any]) -> str:
    return json.dumps(rows[0], ensure_ascii=False)[: 2 * SHOWN] + f" and {len(rows) - 1} more" * (len(rows) > 1)


def first_change(recorded: bytes, now: bytes) -> str:
    """The end of a sentence that begins with the document's name."""
    if b"\0" in recorded + now:
        return "differs"
    if recorded.splitlines() == now.splitlines():
        return "differs in its line ends"
    lines = (data.decode(errors="backslashreplace").split("\n") for data in (recorded, now))
    old, new = next((pair for pair in zip_longest(*lines, fillvalue="") if pair[0] != pair[1]), ("", ""))
    if old == new:
        return "differs in its line ends"
    shared = next(index for index, (a, b) in enumerate(zip_longest(old, new)) if a != b)
    start = max(shared - SHOWN // 2, 0)
    return f"has `{new[start : start + SHOWN]}` where the recording has `{old[start : start + SHOWN]}`"
