"""The `webhook_calls` table: the run that each idempotency key of a webhook started."""

from turnout.store.database import Database, Row


def add(db: Database, workflow_key: str, webhook_id: str, idempotency_key: str, run_id: str) -> None:
    sql = "INSERT INTO webhook_calls (workflow_key, webhook_id, idempotency_key, run_id) VALUES (?, ?, ?, ?)"
    db.execute(sql, [workflow_key, webhook_id, idempotency_key, run_id])


def find_run(db: Database, workflow_key: str, webhook_id: str, idempotency_key: str | None) -> Row | None:
    """The id and the status of the run that this key started, and whether it has been pruned."""
    sql = """
        SELECT run_id, status, pruned FROM webhook_calls JOIN runs ON runs.id = run_id
        WHERE webhook_calls.workflow_key = ? AND webhook_id = ? AND idempotency_key = ?"""
    return db.row(sql, [workflow_key, webhook_id, idempotency_key])
