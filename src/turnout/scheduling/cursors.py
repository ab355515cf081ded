"""The `schedules` table: a cursor for each enabled schedule, which says up to when its due instants are recorded."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from itertools import islice, takewhile

from turnout.scheduling.firing import schedules_of
from turnout.store.database import Database
from turnout.store.tables import refused_schedules
from turnout.store.tables.ticks import Span
from turnout.workflow.manifest import Manifest
from turnout.workflow.schedules import Schedule

MAX_MISSED = 1000
CLOCK_TOLERANCE_SECONDS = 60
"""Clocks that differ by less than this are taken to agree, as those of two servers may."""
CLOCK_CORRECTION_SECONDS = 3 * 3600
"""As in cron, a clock that goes back by more than this was wrong, so what it started does not count as done."""

_parse_schedule = lru_cache(maxsize=4096)(Schedule.model_validate_json)


@dataclass(frozen=True)
class Cursor:
    """One row of the table, as it was read."""

    workflow_key: str
    id: str
    definition: str
    """The schedule as JSON."""
    recorded_until: int
    held_at: int | None
    """The skipped instant that `queue_latest` starts once the schedule's last run is over."""
    rewound_from: int | None
    rewound_to: int | None
    """Where the cursor stood when the clock last went back, and where it was moved to."""

    @property
    def schedule(self) -> Schedule:
        return _parse_schedule(self.definition)

    @property
    def next_due(self) -> float:
        return self.held_at or next(self.schedule.times(self.recorded_until), math.inf)

    def due(self, now: float) -> list[Span]:
        """The instants that have come due, oldest first. The latest always has a span of its own."""
        instants = list(islice(self._between(self.recorded_until, now), MAX_MISSED + 2))
        if len(instants) <= MAX_MISSED + 1:
            return [(at, None) for at in instants]
        # Search backwards from now in a doubling window, so that a month's outage costs no more than a day's.
        window = 60
        while len(last := deque(self._between(now - window, now), maxlen=2)) < 2:
            window *= 2
        return [(instants[0], last[0]), (last[1], None)]

    def is_ahead_of(self, now: float) -> bool:
        """Whether the clock has gone back since the cursor last moved."""
        return self.recorded_until > now + CLOCK_TOLERANCE_SECONDS

    def was_rewound_in_error(self, now: float) -> bool:
        """Whether the clock went back only for a while, and has since jumped past where the cursor stood."""
        return self.recorded_until < (self.rewound_from or 0) <= now and self.next_due < now - CLOCK_TOLERANCE_SECONDS

    def was_reached_by_wrong_clock(self, due_at: int) -> bool:
        """Whether an earlier record of this instant was made by a clock that was far ahead."""
        if self.rewound_from is None or self.rewound_to is None:
            return False
        return self.rewound_to + CLOCK_CORRECTION_SECONDS < due_at <= self.rewound_from

    def advance(self, db: Database, recorded_until: int, held_at: int | None) -> bool:
        """Move the cursor on. Returns False if another server or an edit has changed it since it was read."""
        return self._compare_and_set(db, replace(self, recorded_until=recorded_until, held_at=held_at))

    def rewind(self, db: Database, now: int) -> bool:
        """Move the cursor back to the present. Returns False if it has changed since it was read."""
        furthest = max(self.recorded_until, self.rewound_from or 0)
        moved = replace(self, recorded_until=now, held_at=None, rewound_from=furthest, rewound_to=now)
        return self._compare_and_set(db, moved)

    def _compare_and_set(self, db: Database, new: "Cursor") -> bool:
        sql = """
            UPDATE schedules SET recorded_until = ?, held_at = ?, rewound_from = ?, rewound_to = ?
            WHERE workflow_key = ? AND id = ? AND definition = ? AND recorded_until = ? AND COALESCE(held_at, 0) = ?"""
        expected = [self.workflow_key, self.id, self.definition, self.recorded_until, self.held_at or 0]
        return db.execute(sql, [new.recorded_until, new.held_at, new.rewound_from, new.rewound_to, *expected]) == 1

    def _between(self, after: float, until: float) -> Iterator[int]:
        return takewhile(lambda at: at <= until, self.schedule.times(after))


def read(db: Database, key: str) -> list[Cursor]:
    """The cursors of one workflow."""
    columns = ", ".join(field.name for field in fields(Cursor))
    return [Cursor(*row) for row in db.rows(f"SELECT {columns} FROM schedules WHERE workflow_key = ?", [key])]


def sync(db: Database, key: str, manifest: Manifest, now: float | None = None) -> None:
    """Make the cursors match the manifest. Once this returns, no earlier version of a schedule can fire.

    A schedule that is new, enabled again or retimed starts from `now`. With no `now`, a scheduler adds it later.
    """
    enabled = {schedule.id: schedule for schedule in schedules_of(db, key, manifest) if schedule.enabled}
    with db.transaction():
        refused_schedules.remove(db, key, refused_schedules.ids(db, key) - enabled.keys())
        for cursor in read(db, key):
            old, new = cursor.schedule, enabled.get(cursor.id)
            if new is None or (new.cron_expression, new.timezone) != (old.cron_expression, old.timezone):
                db.execute("DELETE FROM schedules WHERE workflow_key = ? AND id = ?", [key, old.id])
            elif (definition := enabled.pop(cursor.id).model_dump_json()) != cursor.definition:
                sql = "UPDATE schedules SET definition = ?, held_at = NULL WHERE workflow_key = ? AND id = ?"
                db.execute(sql, [definition, key, old.id])
        if now is not None:
            sql = """
                INSERT INTO schedules (workflow_key, id, definition, recorded_until) VALUES (?, ?, ?, ?)
                ON CONFLICT DO NOTHING"""
            # Start one second back, so that a schedule which was saved just before its instant fires.
            db.execute_many(sql, [(key, new.id, new.model_dump_json(), int(now) - 1) for new in enabled.values()])
