"""The `disk_usage` table: running totals of `runs.disk_bytes`, so that no run's end has to add up all the others."""

from typing import NamedTuple

from turnout.store.database import Database


class DiskUsage(NamedTuple):
    kept_bytes: int = 0
    pruned_bytes: int = 0
    """The space of the runs that were pruned since unused snapshot data was last collected."""


def read(db: Database, workflow_key: str) -> DiskUsage:
    row = db.row("SELECT kept_bytes, pruned_bytes FROM disk_usage WHERE workflow_key = ?", [workflow_key])
    return DiskUsage(*row) if row else DiskUsage()


def add(db: Database, workflow_key: str, *, kept_bytes: int = 0, pruned_bytes: int = 0) -> None:
    """Add to the totals. Either amount may be negative."""
    sql = """
        INSERT INTO disk_usage (workflow_key, kept_bytes, pruned_bytes) VALUES (?, ?, ?)
        ON CONFLICT (workflow_key) DO UPDATE SET
            kept_bytes = disk_usage.kept_bytes + excluded.kept_bytes,
            pruned_bytes = disk_usage.pruned_bytes + excluded.pruned_bytes"""
    db.execute(sql, [workflow_key, kept_bytes, pruned_bytes])
