"""The `findings` table: what Pulse has found, each as a JSON body."""

from collections.abc import Sequence

from turnout.store.database import Database, Row
from turnout.store.tables.sql import placeholders


def matching(db: Database, workflow_key: str, column: str, values: Sequence[str]) -> list[Row]:
    """The `body` of each of a workflow's findings that has one of these values in its id, cause or status."""
    sql = f"SELECT body FROM findings WHERE workflow_key = ? AND {column} IN ({placeholders(values)})"
    return db.rows(sql, [workflow_key, *values])


def awaits_verification(db: Database, workflow_key: str) -> bool:
    """Whether a fix has been applied that no run has tried yet."""
    return bool(matching(db, workflow_key, "status", ["awaiting_verification"]))


def causes(db: Database, workflow_key: str) -> list[str]:
    rows = db.rows("SELECT cause FROM findings WHERE workflow_key = ? ORDER BY cause", [workflow_key])
    return [row["cause"] for row in rows]


def workflow_of(db: Database, finding_id: str) -> Row | None:
    """The `key` and `folder` of a finding's workflow."""
    sql = "SELECT key, folder FROM findings JOIN workflows ON key = workflow_key WHERE findings.id = ?"
    return db.row(sql, [finding_id])


def save(db: Database, finding_id: str, workflow_key: str, cause: str, status: str, body: str) -> None:
    db.execute(
        "INSERT INTO findings (id, workflow_key, cause, status, body) VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET status = excluded.status, body = excluded.body",
        [finding_id, workflow_key, cause, status, body],
    )
