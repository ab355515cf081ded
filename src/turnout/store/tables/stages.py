"""The `stages` table: how each backup, publication and notification that followed a run went."""

from typing import NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.sql import insert_into


class StageKey(NamedTuple):
    run_id: str
    occasion: str
    name: str


def find(db: Database, key: StageKey) -> Row | None:
    return db.row("SELECT * FROM stages WHERE run_id = ? AND occasion = ? AND name = ?", key)


def of_run(db: Database, run_id: str) -> list[Row]:
    """A run's stages, oldest first."""
    return db.rows("SELECT * FROM stages WHERE run_id = ? ORDER BY started_at", [run_id])


def save(db: Database, key: StageKey, at: float, tries: int, status: str, reason: str) -> None:
    """Store how a stage stands. It keeps the time of its first try."""
    sql = f"""
        {insert_into("stages", (*StageKey._fields, "started_at", "tries", "status", "reason"))}
        ON CONFLICT (run_id, occasion, name)
        DO UPDATE SET tries = excluded.tries, status = excluded.status, reason = excluded.reason"""
    db.execute(sql, [*key, at, tries, status, reason])


def delete_unfinished(db: Database) -> None:
    """Forget every stage that has no outcome yet."""
    db.execute("DELETE FROM stages WHERE status = 'running'")
