"""The `unresolved_failures` table: the failed runs that still need attention.

A failure is unresolved until its run is resumed, forked or dismissed. If a schedule started the run, the next success
of the same schedule and group also resolves it, because that run has done the same job. No other success does: each
manual run and each webhook call has its own input, which stays unhandled. `journal/failures.py` applies these rules.
"""

from collections.abc import Sequence

from turnout.store.database import Database, Row
from turnout.store.tables.sql import placeholders

IS_UNRESOLVED = "EXISTS (SELECT 1 FROM unresolved_failures WHERE unresolved_failures.run_id = runs.id)"
"""A condition for queries on `runs`."""


def add(
    db: Database, run_id: str, workflow_key: str, schedule_id: str | None, group_name: str | None, failed_at: float
) -> None:
    db.execute(
        """INSERT INTO unresolved_failures (run_id, workflow_key, schedule_id, group_name, failed_at)
           VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
        [run_id, workflow_key, schedule_id, group_name or "", failed_at],
    )


def resolve(db: Database, run_ids: Sequence[str]) -> None:
    db.execute_many("DELETE FROM unresolved_failures WHERE run_id = ?", [[run_id] for run_id in run_ids])


def resolve_scheduled(db: Database, workflow_key: str, schedule_id: str, group_name: str | None, until: float) -> None:
    """Resolve the failures of one schedule and group that happened up to the time `until`."""
    db.execute(
        """DELETE FROM unresolved_failures
           WHERE workflow_key = ? AND schedule_id = ? AND group_name = ? AND failed_at <= ?""",
        [workflow_key, schedule_id, group_name or "", until],
    )


def among(db: Database, run_ids: Sequence[str]) -> set[str]:
    """Those of the runs whose failure is unresolved."""
    rows = db.rows(f"SELECT run_id FROM unresolved_failures WHERE run_id IN ({placeholders(run_ids)})", run_ids)
    return {row["run_id"] for row in rows}


def of_workflow(db: Database, workflow_key: str) -> list[Row]:
    """The `id`, `route_step_id` and `route_id` of each run whose failure is unresolved, latest failure first."""
    return db.rows(
        """SELECT id, route_step_id, route_id FROM unresolved_failures JOIN runs ON id = run_id
           WHERE unresolved_failures.workflow_key = ? ORDER BY failed_at DESC""",
        [workflow_key],
    )
