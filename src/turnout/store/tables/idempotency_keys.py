"""The `idempotency_keys` table: what each request with an idempotency key has started."""

from turnout.store.database import Database, Row


def find(db: Database, key_digest: str) -> list[Row]:
    return db.rows("SELECT * FROM idempotency_keys WHERE key_digest = ?", [key_digest])


def save(db: Database, key_digest: str, group_name: str, request_digest: str, result: str, now: float) -> None:
    db.execute(
        """INSERT INTO idempotency_keys (key_digest, group_name, request_digest, result, created_at)
           VALUES (?, ?, ?, ?, ?) ON CONFLICT (key_digest, group_name) DO UPDATE SET result = excluded.result""",
        [key_digest, group_name, request_digest, result, now],
    )


def delete_older_than(db: Database, time: float) -> None:
    db.execute("DELETE FROM idempotency_keys WHERE created_at < ?", [time])
