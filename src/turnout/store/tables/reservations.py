"""The `reservations` table: the most that each model call in flight can cost, under a budget."""

from typing import NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.sql import insert_into


class Holder(NamedTuple):
    """The visit that makes the call. Its row counts only while the run's owner of that epoch lives."""

    run_id: str
    epoch: int
    visit: int


_INSERT = insert_into("reservations", (*Holder._fields, "usd"))
_BY_RUN = """
    SELECT run_id, workflow_key, status, SUM(usd) AS usd
    FROM reservations JOIN runs ON id = run_id AND runs.epoch = reservations.epoch
    GROUP BY run_id, workflow_key, status"""


def add(db: Database, holder: Holder, usd: float) -> None:
    db.execute(_INSERT, [*holder, usd])


def release(db: Database, holder: Holder) -> None:
    """Remove the visit's reservation, and any that an earlier owner of the run left for it."""
    db.execute("DELETE FROM reservations WHERE run_id = ? AND epoch <= ? AND visit = ?", list(holder))


def release_run(db: Database, run_id: str) -> None:
    db.execute("DELETE FROM reservations WHERE run_id = ?", [run_id])


def by_run(db: Database) -> list[Row]:
    """The `run_id`, `workflow_key`, stored `status` and reserved `usd` of each run that has a reservation."""
    return db.rows(_BY_RUN)
