"""The `run_routes` table: every route that a run took at a routing step. The `runs` table has only the last."""

from turnout.store.database import Database, Row


def insert(db: Database, workflow_key: str, route: tuple[str, str], created_at: float, run_id: str) -> None:
    """Record that a run took a route, which is a routing step's id and a route's id. A repeat changes nothing."""
    sql = """
        INSERT INTO run_routes (workflow_key, route_step_id, route_id, created_at, run_id)
        VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"""
    db.execute(sql, [workflow_key, *route, created_at, run_id])


def was_taken(db: Database, run: Row, route: tuple[str, str]) -> bool:
    sql = """
        SELECT 1 FROM run_routes
        WHERE workflow_key = ? AND route_step_id = ? AND route_id = ? AND created_at = ? AND run_id = ?"""
    return db.row(sql, [run["workflow_key"], *route, run["created_at"], run["id"]]) is not None
