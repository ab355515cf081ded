"""The `refused_schedules` table: the schedules whose refusal has been notified, and which have not run since."""

from collections.abc import Iterable

from turnout.store.database import Database


def ids(db: Database, key: str) -> set[str]:
    rows = db.rows("SELECT schedule_id FROM refused_schedules WHERE workflow_key = ?", [key])
    return {row["schedule_id"] for row in rows}


def add(db: Database, key: str, schedule_ids: Iterable[str]) -> None:
    sql = "INSERT INTO refused_schedules (workflow_key, schedule_id) VALUES (?, ?) ON CONFLICT DO NOTHING"
    db.execute_many(sql, [(key, schedule_id) for schedule_id in schedule_ids])


def remove(db: Database, key: str, schedule_ids: Iterable[str]) -> None:
    sql = "DELETE FROM refused_schedules WHERE workflow_key = ? AND schedule_id = ?"
    db.execute_many(sql, [(key, schedule_id) for schedule_id in schedule_ids])
