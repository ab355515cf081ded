"""The workflows that Turnout has seen, and the revisions that their runs are pinned to."""

import json
import os
from hashlib import sha256
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, quoted, suggestion
from turnout.store.database import Database
from turnout.workflow.definition import Workflow
from turnout.workflow.snapshot import PLAN, Snapshot


def register(db: Database, workflow: Workflow) -> str:
    """The key that this workflow's records are filed under. Two folders never share one, whatever their ids."""
    folder = str(workflow.folder)
    known = db.row("SELECT key, id FROM workflows WHERE folder = ?", [folder])
    if known and known["id"] == workflow.id:
        return str(known["key"])
    with db.transaction():
        key = key_of(db, workflow.folder) or _key_before_move(db, workflow) or os.urandom(8).hex()
        db.execute(
            "INSERT INTO workflows VALUES (?, ?, ?) "
            "ON CONFLICT (key) DO UPDATE SET id = excluded.id, folder = excluded.folder",
            [key, workflow.id, folder],
        )
    return key


def _key_before_move(db: Database, workflow: Workflow) -> str | None:
    """A folder that declares the id of a vanished one has been moved, and keeps its history."""
    rows = db.rows("SELECT key, folder FROM workflows WHERE id = ?", [workflow.manifest.id])
    gone = [row["key"] for row in rows if not Path(row["folder"]).exists()]
    return gone[0] if len(gone) == 1 else None


def key_of(db: Database, folder: Path) -> str | None:
    row = db.row("SELECT key FROM workflows WHERE folder = ?", [str(folder)])
    return row["key"] if row else None


def folders(db: Database) -> list[Path]:
    return [Path(row["folder"]) for row in db.rows("SELECT folder FROM workflows ORDER BY folder")]


def locate(db: Database, name: str, base: Path | None = None) -> Path:
    """The folder that `name` stands for: a path, from `base` or the current folder, or a known workflow's id."""
    path = os.path.join(base or "", name if "\0" in name else os.path.expanduser(name))
    if os.path.isfile(os.path.join(path, PLAN)):
        return Path(os.path.realpath(path))
    present = [row for row in db.rows("SELECT id, folder FROM workflows") if Path(row["folder"], PLAN).is_file()]
    present = [row for row in present if base is None or Path(row["folder"]).is_relative_to(base)]
    matches = [row["folder"] for row in present if row["id"] == name]
    if len(matches) == 1:
        return Path(matches[0])
    if matches:
        raise Refusal(
            ErrorCode.AMBIGUOUS_WORKFLOW, f'Several workflows have the id "{name}". Give a folder: {quoted(matches)}.'
        )
    known = suggestion(name, {row["id"] for row in present}) if present else "Start one with: turnout new FOLDER"
    raise Refusal(ErrorCode.NO_WORKFLOW, f'"{name}" is no folder with a {PLAN}, and no known workflow\'s id. {known}')


def pin(db: Database, snapshot: Snapshot) -> None:
    """Call this in the transaction that stores the run, so that `unpin` cannot come between the two."""
    if db.row("SELECT 1 FROM revisions WHERE revision = ?", [snapshot.revision]):
        return
    digests = {name: sha256(data).hexdigest() for name, data in snapshot.files.items()}
    blobs = [(digests[name], data) for name, data in snapshot.files.items()]
    db.execute_many("INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING", blobs)
    db.execute("INSERT INTO revisions VALUES (?, ?) ON CONFLICT DO NOTHING", [snapshot.revision, json.dumps(digests)])


def unpin(db: Database, revision: str) -> None:
    """Drop a revision, and the blobs that no other has. Call this in the transaction that found it unused."""
    for row in db.rows("DELETE FROM revisions WHERE revision = ? RETURNING files", [revision]):
        unused = set(json.loads(row["files"]).values())
        for other in db.rows("SELECT files FROM revisions"):
            unused.difference_update(json.loads(other["files"]).values())
        db.execute_many("DELETE FROM blobs WHERE digest = ?", [[digest] for digest in unused])


def pinned(db: Database, revision: str) -> Snapshot:
    [row] = db.rows("SELECT files FROM revisions WHERE revision = ?", [revision])
    read = "SELECT data FROM blobs WHERE digest = ?"
    files = {name: bytes(db.rows(read, [digest])[0]["data"]) for name, digest in json.loads(row["files"]).items()}
    return Snapshot(revision, files)
