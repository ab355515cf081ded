"""Monitoring metrics for all workflows."""

import time
from dataclasses import dataclass

from turnout.store import tables
from turnout.store.database import Database


@dataclass
class Metrics:
    """The values that /metrics exposes."""

    runs: dict[tuple[str, str, str], int]
    """By workflow, kind and status."""
    spending: dict[str, tuple[int, float]]
    """Calls and dollars, by workflow."""
    open_questions: int
    queue_wait: float
    """The seconds for which the oldest queued run has waited."""


def current_metrics(db: Database) -> Metrics:
    queued_since = tables.runs.oldest_queued_at(db)
    return Metrics(
        tables.runs.count_by_status(db),
        tables.ledger.spending_by_workflow(db),
        tables.questions.count_open(db),
        max(time.time() - queued_since, 0) if queued_since else 0,
    )
