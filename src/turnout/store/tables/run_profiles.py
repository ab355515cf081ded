"""The `run_profiles` table: what Pulse measured in each completed run, as a JSON body, and whether that was unusual."""

from collections.abc import Iterable

from turnout.store.database import Database, Row


def body_of(db: Database, run_id: str) -> str | None:
    row = db.row("SELECT body FROM run_profiles WHERE run_id = ?", [run_id])
    return row["body"] if row else None


def usual_before(db: Database, run: Row, series: str, limit: int) -> list[Row]:
    """The `revision` and `body` of the usual runs of a series that began before this run, newest first."""
    sql = """
        SELECT revision, body FROM run_profiles WHERE workflow_key = ? AND series = ? AND unusual = 0
        AND created_at < ? ORDER BY created_at DESC LIMIT ?"""
    return db.rows(sql, [run["workflow_key"], series, run["created_at"], limit])


def save(db: Database, run: Row, series: str, body: str, *, unusual: bool, keep: int) -> None:
    """Store a run's profile. A series keeps its latest `keep` usual profiles, and as many unusual ones."""
    same, values = "workflow_key = ? AND series = ? AND unusual = ?", [run["workflow_key"], series, int(unusual)]
    db.execute(
        "INSERT INTO run_profiles (workflow_key, series, unusual, run_id, created_at, revision, body) "
        "VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run_id) DO UPDATE SET unusual = excluded.unusual",
        [*values, run["id"], run["created_at"], run["revision"], body],
    )
    latest = f"SELECT run_id FROM run_profiles WHERE {same} ORDER BY created_at DESC LIMIT ?"
    db.execute(f"DELETE FROM run_profiles WHERE {same} AND run_id NOT IN ({latest})", [*values, *values, keep])


def mark_usual(db: Database, run_ids: Iterable[str]) -> None:
    """Count these runs as usual from now on."""
    db.execute_many("UPDATE run_profiles SET unusual = 0 WHERE run_id = ?", [[run_id] for run_id in run_ids])
