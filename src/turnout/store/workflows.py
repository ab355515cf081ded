"""The workflows that Turnout has seen: registering one, and finding it by folder or id."""

import os
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, quoted, suggestion
from turnout.store import tables
from turnout.store.database import Database
from turnout.store.tables.revisions import pin as pin
from turnout.store.tables.revisions import pinned as pinned
from turnout.store.tables.revisions import unpin as unpin
from turnout.workflow.definition import Workflow
from turnout.workflow.snapshot import PLAN


def register(db: Database, workflow: Workflow) -> str:
    """Register a workflow, and return the key of its records. Two folders never share one, whatever their ids."""
    known = tables.workflows.by_folder(db, workflow.folder)
    if known and known["id"] == workflow.id:
        return str(known["key"])
    with db.transaction():
        key = key_of(db, workflow.folder) or _key_before_move(db, workflow) or os.urandom(8).hex()
        tables.workflows.save(db, key, workflow.id, workflow.folder)
    return key


def _key_before_move(db: Database, workflow: Workflow) -> str | None:
    """A folder that declares the id of a vanished one has been moved, and keeps its history."""
    rows = tables.workflows.with_id(db, workflow.manifest.id)
    gone = [row["key"] for row in rows if not Path(row["folder"]).exists()]
    return gone[0] if len(gone) == 1 else None


def key_of(db: Database, folder: Path) -> str | None:
    """The key of the workflow in this folder, or None if it has never been registered."""
    row = tables.workflows.by_folder(db, folder)
    return row["key"] if row else None


def folders(db: Database) -> list[Path]:
    return [Path(row["folder"]) for row in tables.workflows.list_all(db)]


def locate(db: Database, name: str, base: Path | None = None) -> Path:
    """The folder that `name` stands for: a path, from `base` or the current folder, or a known workflow's id."""
    path = os.path.join(base or "", name if "\0" in name else os.path.expanduser(name))
    if os.path.isfile(os.path.join(path, PLAN)):
        return Path(os.path.realpath(path))
    present = [row for row in tables.workflows.list_all(db) if Path(row["folder"], PLAN).is_file()]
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
