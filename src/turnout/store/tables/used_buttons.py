"""The `used_buttons` table, which makes the token of a phone's button good for one use."""

from turnout.store.database import Database
from turnout.store.tables.sql import insert_into

KEPT_SECONDS = 30 * 86_400
"""Longer than a token is valid."""


def is_used(db: Database, digest: str) -> bool:
    return db.row("SELECT 1 FROM used_buttons WHERE digest = ?", [digest]) is not None


def add(db: Database, digest: str, at: float) -> None:
    db.execute("DELETE FROM used_buttons WHERE used_at < ?", [at - KEPT_SECONDS])
    db.execute(insert_into("used_buttons", ["digest", "used_at"]), [digest, at])
