"""The `drift_reviews` table: the latest review of each step, and the version of the step that it was about."""

from typing import NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.sql import insert_into


class ReviewRow(NamedTuple):
    workflow_key: str
    step_id: str
    fingerprint: str
    contract: int
    at: float
    verdict: str


def by_step(db: Database, workflow_key: str) -> dict[str, Row]:
    rows = db.rows("SELECT * FROM drift_reviews WHERE workflow_key = ?", [workflow_key])
    return {row["step_id"]: row for row in rows}


def save(db: Database, review: ReviewRow) -> None:
    sql = f"""
        {insert_into("drift_reviews", ReviewRow._fields)} ON CONFLICT (workflow_key, step_id) DO UPDATE SET
        fingerprint = excluded.fingerprint, contract = excluded.contract,
        at = excluded.at, verdict = excluded.verdict"""
    db.execute(sql, review)
