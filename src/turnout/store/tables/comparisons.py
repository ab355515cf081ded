"""The `comparisons` and `comparison_results` tables: what each comparison was asked, and its result for each input."""

from collections.abc import Sequence

from turnout.store.database import Database


def insert(db: Database, run_id: str, request: str) -> None:
    db.execute("INSERT INTO comparisons (run_id, request) VALUES (?, ?)", [run_id, request])


def request_of(db: Database, run_id: str) -> str | None:
    row = db.row("SELECT request FROM comparisons WHERE run_id = ?", [run_id])
    return row["request"] if row else None


def add_result(db: Database, run_id: str, position: int, result: str) -> None:
    db.execute("INSERT INTO comparison_results (run_id, position, result) VALUES (?, ?, ?)", [run_id, position, result])


def results_of(db: Database, run_id: str) -> dict[int, str]:
    """The stored results by the position of their input, in that order."""
    rows = db.rows("SELECT position, result FROM comparison_results WHERE run_id = ? ORDER BY position", [run_id])
    return {row["position"]: row["result"] for row in rows}


def total_length(db: Database, run_id: str) -> int:
    """The size of a run's results, in characters."""
    sql = "SELECT COALESCE(SUM(length(result)), 0) FROM comparison_results WHERE run_id = ?"
    return int(db.rows(sql, [run_id])[0][0])


def delete(db: Database, run_ids: Sequence[str]) -> None:
    for table in ("comparisons", "comparison_results"):
        db.execute_many(f"DELETE FROM {table} WHERE run_id = ?", [[run_id] for run_id in run_ids])
