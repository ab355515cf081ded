"""The figures that monitoring watches, for all workflows together."""

import time
from dataclasses import dataclass

from turnout.store.database import Database

_RUNS = """
    SELECT workflows.id, kind, status, count(*) FROM runs JOIN workflows ON key = workflow_key
    GROUP BY workflows.id, kind, status"""
_SPENDING = """
    SELECT id, SUM(calls), SUM(usd) FROM ledger_totals JOIN workflows ON key = workflow_key
    WHERE on_step = '' AND day <> '' GROUP BY id"""
_QUEUED_SINCE = (
    "SELECT MIN(updated_at) FROM runs WHERE status IN ('queued', 'running', 'waiting') AND status = 'queued'"
)


@dataclass
class Metrics:
    runs: dict[tuple[str, str, str], int]
    """By workflow, kind and status."""
    spending: dict[str, tuple[int, float]]
    """Calls and dollars, by workflow."""
    open_questions: int
    queue_wait: float


def vitals(db: Database) -> Metrics:
    [(queued_since,)] = db.rows(_QUEUED_SINCE)
    [(open_questions,)] = db.rows("SELECT count(*) FROM questions WHERE open = 1")
    return Metrics(
        {(workflow, kind, status): count for workflow, kind, status, count in db.rows(_RUNS)},
        {workflow: (calls, usd) for workflow, calls, usd in db.rows(_SPENDING)},
        open_questions,
        max(time.time() - queued_since, 0) if queued_since else 0,
    )
