"""The runs that have ended since they were last reviewed."""

from collections.abc import Mapping

from turnout.store import tables
from turnout.store.database import Database, Row

MAX_PER_PASS = 10_000


def unreviewed(db: Database, workflow_key: str) -> list[Row]:
    """The runs that the next pass takes, oldest first."""
    return tables.runs.unreviewed(db, workflow_key, MAX_PER_PASS)


def count(db: Database, workflow_key: str) -> int:
    return tables.runs.count_unreviewed(db, workflow_key)


def mark_reviewed(db: Database, ended_at: Mapping[str, float]) -> None:
    tables.runs.mark_reviewed(db, ended_at)
