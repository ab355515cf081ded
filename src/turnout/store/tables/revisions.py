"""The `revisions` and `blobs` tables: the workflow files that runs are pinned to, stored once for each content."""

import json
from hashlib import sha256

from turnout.store.database import Database
from turnout.workflow.snapshot import Snapshot


def pin(db: Database, snapshot: Snapshot) -> None:
    """Store a revision. Call this in the transaction that stores the run, so that `unpin` cannot come between them."""
    if db.row("SELECT 1 FROM revisions WHERE revision = ?", [snapshot.revision]):
        return
    digests = {name: sha256(data).hexdigest() for name, data in snapshot.files.items()}
    blobs = [(digests[name], data) for name, data in snapshot.files.items()]
    db.execute_many("INSERT INTO blobs (digest, data) VALUES (?, ?) ON CONFLICT DO NOTHING", blobs)
    sql = "INSERT INTO revisions (revision, files) VALUES (?, ?) ON CONFLICT DO NOTHING"
    db.execute(sql, [snapshot.revision, json.dumps(digests)])


def unpin(db: Database, revision: str) -> None:
    """Delete a revision, and the blobs that no other has. Call this in the transaction that found it unused."""
    for row in db.rows("DELETE FROM revisions WHERE revision = ? RETURNING files", [revision]):
        unused = set(json.loads(row["files"]).values())
        for other in db.rows("SELECT files FROM revisions"):
            unused.difference_update(json.loads(other["files"]).values())
        db.execute_many("DELETE FROM blobs WHERE digest = ?", [[digest] for digest in unused])


def pinned(db: Database, revision: str) -> Snapshot:
    """The files of a stored revision."""
    [row] = db.rows("SELECT files FROM revisions WHERE revision = ?", [revision])
    read = "SELECT data FROM blobs WHERE digest = ?"
    files = {name: bytes(db.rows(read, [digest])[0]["data"]) for name, digest in json.loads(row["files"]).items()}
    return Snapshot(revision, files)
