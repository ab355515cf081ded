"""The `comparisons` and `comparison_results` tables: what each comparison was asked, and its result for each input."""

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
