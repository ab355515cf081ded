"""Searching a workflow's ordinary runs by route, status, group, time and text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from turnout.store.database import Database, Row
from turnout.store.tables.failures import IS_UNRESOLVED
from turnout.store.tables.sql import placeholders

_SEARCHED_COLUMNS = ("runs.id", "error_message", "group_name", "schedule_id", "runs.route_id")


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    """Which runs to list. Each field that is set narrows the list."""

    route: tuple[str, str] | None = None
    """A routing step's id, and the id of a route that the run took there."""
    unrouted: bool = False
    statuses: Sequence[str] = ()
    unresolved: bool = False
    group_name: str | None = None
    text: str | None = None
    """Part of the run's id, error, group, schedule or last route, in upper or lower case."""
    since: float | None = None
    before: float | None = None


def search(db: Database, workflow_key: str, where: RunFilter, limit: int) -> list[Row]:
    """The newest runs that match the filter, newest first."""
    if where.route:
        # Starting from run_routes finds a quiet route's runs without reading those of the busy ones.
        source, time = "run_routes AS taken JOIN runs ON id = run_id", "taken.created_at"
        scope = "taken.workflow_key = ? AND taken.route_step_id = ? AND taken.route_id = ?"
    else:
        source, time, scope = "runs", "created_at", "workflow_key = ? AND kind = 'run'"
    conditions = [(scope, [workflow_key, *(where.route or ())]), *_conditions(where, time)]
    sql = f"SELECT runs.* FROM {source} WHERE {' AND '.join(text for text, _ in conditions)} ORDER BY {time} DESC"
    return db.rows(f"{sql} LIMIT ?", [*(value for _, values in conditions for value in values), limit])


def _conditions(where: RunFilter, time_column: str) -> Iterator[tuple[str, Sequence[object]]]:
    if where.unrouted:
        yield "route_id IS NULL", ()
    if where.statuses:
        yield f"status IN ({placeholders(where.statuses)})", where.statuses
    if where.unresolved:
        yield IS_UNRESOLVED, ()
    if where.group_name is not None:
        yield "group_name = ?", [where.group_name]
    if where.since is not None:
        yield f"{time_column} >= ?", [where.since]
    if where.before is not None:
        yield f"{time_column} < ?", [where.before]
    if where.text:
        pattern = "%" + re.sub("[!%_]", r"!\g<0>", where.text) + "%"
        tests = " OR ".join(f"lower({column}) LIKE lower(?) ESCAPE '!'" for column in _SEARCHED_COLUMNS)
        yield f"({tests})", [pattern] * len(_SEARCHED_COLUMNS)
