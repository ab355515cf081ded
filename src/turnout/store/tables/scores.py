"""The `scores` table: the result of each evaluation step of each run."""

from collections.abc import Sequence
from typing import NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.sql import insert_into, placeholders


class ScoreRow(NamedTuple):
    run_id: str
    step_id: str
    workflow_key: str
    at: float
    route_step_id: str | None
    route_id: str | None
    status: str
    score: float | None
    max_score: float | None
    reasoning: str


def insert(db: Database, score: ScoreRow) -> None:
    db.execute(insert_into("scores", ScoreRow._fields), score)


def of_run(db: Database, run_id: str, status: str | None = None) -> list[Row]:
    """The run's scores, or only those with one status."""
    rows = db.rows("SELECT * FROM scores WHERE run_id = ?", [run_id])
    return [row for row in rows if status in (None, row["status"])]


def of_runs(db: Database, run_ids: Sequence[str]) -> list[Row]:
    """The scores of these runs, oldest first."""
    return db.rows(f"SELECT * FROM scores WHERE run_id IN ({placeholders(run_ids)}) ORDER BY at", run_ids)
