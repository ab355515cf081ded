"""The `webhooks` table: each webhook's settings as JSON, with the digest of its token."""

from turnout.store.database import Database, Row

ADDRESS_LENGTH = 32
"""A webhook's address is this much of the start of its token's digest, which tells nothing about the token."""


def add(db: Database, workflow_key: str, webhook_id: str, token_digest: str, request: str) -> bool:
    """Store a webhook. Returns False if the workflow already has one with this id."""
    sql = "INSERT INTO webhooks (workflow_key, id, token_digest, request) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
    return bool(db.execute(sql, [workflow_key, webhook_id, token_digest, request]))


def set_request(db: Database, workflow_key: str, webhook_id: str, request: str) -> None:
    db.execute("UPDATE webhooks SET request = ? WHERE workflow_key = ? AND id = ?", [request, workflow_key, webhook_id])


def of_workflow(db: Database, workflow_key: str) -> list[Row]:
    """A workflow's webhooks, ordered by id."""
    return db.rows("SELECT request, token_digest FROM webhooks WHERE workflow_key = ? ORDER BY id", [workflow_key])


def at_address(db: Database, address: str) -> Row | None:
    """The webhook with this address, with the key and the folder of its workflow."""
    sql = f"""
        SELECT request, token_digest, key, folder FROM webhooks JOIN workflows ON key = workflow_key
        WHERE substr(token_digest, 1, {ADDRESS_LENGTH}) = ?"""
    return db.row(sql, [address])


def delete(db: Database, workflow_key: str, webhook_id: str) -> bool:
    """Remove a webhook. Returns False if there is none with this id."""
    return bool(db.execute("DELETE FROM webhooks WHERE workflow_key = ? AND id = ?", [workflow_key, webhook_id]))
