"""The `forks` table: which run each fork was made from."""

from turnout.store.database import Database


def add(db: Database, run_id: str, source_run_id: str) -> None:
    db.execute("INSERT INTO forks (run_id, source_run_id) VALUES (?, ?)", [run_id, source_run_id])


def source_of(db: Database, run_id: str) -> str | None:
    row = db.row("SELECT source_run_id FROM forks WHERE run_id = ?", [run_id])
    return row["source_run_id"] if row else None


def made_from(db: Database, source_run_id: str) -> list[str]:
    """The ids of a run's forks, oldest first."""
    rows = db.rows("SELECT run_id FROM forks WHERE source_run_id = ? ORDER BY run_id", [source_run_id])
    return [row["run_id"] for row in rows]
