"""The workflows that Turnout has seen: registering one, and finding it by folder or id."""

import os
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, closest, quoted, suggestion
from turnout.store import tables
from turnout.store.database import Database
from turnout.store.identity import find_moved, follow_move
from turnout.store.identity import register as register
from turnout.workflow.definition import Workflow, load
from turnout.workflow.snapshot import PLAN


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
        follow_move(db, folder := Path(os.path.realpath(path)))
        return folder
    for row in tables.workflows.with_id(db, name) if name.isprintable() else ():
        find_moved(db, row["key"])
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
    raise Refusal(
        ErrorCode.NO_WORKFLOW, f'"{name}" is neither a folder with a {PLAN} nor the id of a known workflow. {known}'
    )


def load_called(db: Database, caller: Path, name: str) -> Workflow:
    """The workflow that a `workflow` step names. A path is taken from the caller's folder, never the current one."""
    base = caller if os.path.isfile(os.path.join(caller, os.path.expanduser(name), PLAN)) else Path(caller.root)
    try:
        folder = locate(db, name, base)
    except Refusal as refusal:
        if refusal.code != ErrorCode.NO_WORKFLOW:
            raise
        # Whoever reads this may be confined to the caller, so the other workflows are not listed.
        ids = (row["id"] for row in tables.workflows.list_all(db))
        meant = f"../{name}" if os.path.isfile(os.path.join(caller.parent, name, PLAN)) else closest(name, ids)
        remedy = f'Did you mean "{meant}"?' if meant else "Give its path from this workflow's folder."
        raise Refusal(
            refusal.code, f'"{name}" is neither a folder with a {PLAN} nor the id of a known workflow. {remedy}'
        ) from None
    return load(folder)
