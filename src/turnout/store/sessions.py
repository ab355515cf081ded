"""The sessions of browsers that are signed in, and the SQL of the `sessions` table. Only digests are stored."""

import secrets
import time

from turnout.store.database import Database
from turnout.store.users import digest_of

MAX_AGE_SECONDS = 30 * 24 * 3600
MAX_PER_TOKEN = 100


def start(db: Database, token_digest: str) -> str:
    """Open a session for the holder of a token, and return its secret. Their oldest ends if they have too many."""
    secret, now = secrets.token_hex(32), time.time()
    newest = "SELECT digest FROM sessions WHERE token_digest = ? ORDER BY created_at DESC LIMIT ?"
    with db.transaction():
        db.execute(
            f"DELETE FROM sessions WHERE created_at < ? OR (token_digest = ? AND digest NOT IN ({newest}))",
            [now - MAX_AGE_SECONDS, token_digest, token_digest, MAX_PER_TOKEN - 1],
        )
        db.execute(
            "INSERT INTO sessions (digest, token_digest, created_at) VALUES (?, ?, ?)",
            [digest_of(secret), token_digest, now],
        )
    return secret


def token_digest_of(db: Database, session_digest: str) -> str | None:
    """The digest of the token that opened a session, or None if the session has ended."""
    sql = "SELECT token_digest FROM sessions WHERE digest = ? AND created_at >= ?"
    row = db.row(sql, [session_digest, time.time() - MAX_AGE_SECONDS])
    return row["token_digest"] if row else None


def end(db: Database, session_digest: str) -> None:
    db.execute("DELETE FROM sessions WHERE digest = ?", [session_digest])
