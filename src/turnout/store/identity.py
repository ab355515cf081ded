"""Which workflow a folder holds, so that its records follow it when it moves and a copy does not act as the original.

A folder is recognised by its marker file. One that has no known marker is recognised by the runs in its `runs/` folder,
and then by the id in its workflow.json. If the workflow so found has left its own folder, this is a move. If it is
still there, this is a copy, which gets records of its own and is paused until someone adopts it.
"""

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.markers import new_marker, read_marker, write_marker
from turnout.workflow.definition import Workflow
from turnout.workflow.snapshot import PLAN

RUNS_TO_TRY = 10


def register(db: Database, workflow: Workflow) -> str:
    """Register a workflow, and return the key of its records. Two folders never share one, whatever their ids."""
    folder = workflow.folder
    if known := tables.workflows.by_folder(db, folder):
        is_marked = known["marker"] and known["marker"] == read_marker(folder)
        if known["id"] == workflow.id and (is_marked or not os.access(folder, os.W_OK)):
            return str(known["key"])
        find_moved(db, known["key"])  # this may be a new workflow in the folder that the known one has left
    follow_move(db, folder)
    with db.transaction():
        key = _key_for(db, workflow)
        marker = _place(db, key, workflow.id, folder)
    _mark(folder, marker)
    return key


def follow_move(db: Database, folder: Path) -> None:
    """If a known workflow has been moved into this folder, record that."""
    if not _moved_into(db, folder):
        return
    with db.transaction():
        if moved := _moved_into(db, folder):
            resident = tables.workflows.by_folder(db, folder)
            if resident and moved["copy_of"] == resident["key"]:
                # A copy that is put in its original's place is a rollback, so the two folders change roles.
                tables.workflows.swap_markers(db, moved, resident)
            else:
                _place(db, moved["key"], moved["id"], folder)


def find_moved(db: Database, key: str) -> None:
    """If the workflow has left its folder, look for it in the folders beside that one, where a rename leaves it."""
    if (row := tables.workflows.by_key(db, key)) and not _is_in_place(db, row):
        for sibling in _workflows_in(Path(row["folder"]).parent):
            if (moved := _moved_into(db, sibling)) and moved["key"] == key:
                follow_move(db, sibling)
                return


def assign(db: Database, key: str, workflow_id: str, folder: Path) -> None:
    """Make `folder` the folder of the workflow with this key."""
    with db.transaction():
        marker = _place(db, key, workflow_id, folder)
    _mark(folder, marker)


def add_copy(db: Database, folder: Path, workflow_id: str, *, original_key: str) -> None:
    """Register a folder as a paused copy of another workflow."""
    with db.transaction():
        resident = tables.workflows.by_folder(db, folder)
        key = resident["key"] if resident and resident["key"] != original_key else _new_key()
        marker = _place(db, key, workflow_id, folder)
        tables.workflows.set_copy_of(db, key, original_key)
    _mark(folder, marker)


def pause_reason(db: Database, key: str, sees: Callable[[str], bool] | None = None) -> str | None:
    """For a copy that nobody has adopted, a message that says so and gives the remedy. None for any other workflow.

    It names the original only if `sees` is given, and says that the reader may see the workflow with that key.
    """
    row = tables.workflows.by_key(db, key)
    if not (row and row["copy_of"]):
        return None
    original = tables.workflows.by_key(db, row["copy_of"]) if sees and sees(row["copy_of"]) else None
    return (
        f"This folder is a copy of {original['folder'] if original else 'another workflow'}, so its schedules and "
        f"webhooks are paused. To let them run, adopt it with: turnout adopt {shlex.quote(row['folder'])}"
    )


def require_not_paused(db: Database, key: str) -> None:
    if reason := pause_reason(db, key):
        raise Refusal(ErrorCode.WORKFLOW_IS_COPY, reason)


def adopt(db: Database, workflow: Workflow, former_folder: Path | None = None) -> str | None:
    """End a copy's pause. Returns the folder of the workflow whose history it has taken over, if it did.

    It takes over from the workflow that was in `former_folder`. Without that, it takes over from its original if that
    is gone, unless it has runs of its own by now.
    """
    key = register(db, workflow)
    has_runs = _has_runs(db, key)
    if former_folder:
        predecessor: Row | None = _vanished_from(db, former_folder)
        if has_runs:
            message = f"{workflow.folder} has runs of its own, and two histories cannot be merged."
            raise Refusal(ErrorCode.NOT_EMPTY, f"{message} Move it back to {former_folder} to use that one.")
    else:
        predecessor = None if has_runs else _vanished_original(db, key)
    if predecessor:
        assign(db, key := predecessor["key"], workflow.id, workflow.folder)
    tables.workflows.set_copy_of(db, key, None)
    return predecessor["folder"] if predecessor else None


def _vanished_from(db: Database, folder: Path) -> Row:
    vanished = {row["folder"]: row for row in tables.workflows.list_all(db) if not _is_in_place(db, row)}
    if str(folder) not in vanished:
        remedy = suggestion(str(folder), vanished)
        raise Refusal(ErrorCode.NO_WORKFLOW, f"No workflow has gone missing from {folder}. {remedy}")
    return vanished[str(folder)]


def _vanished_original(db: Database, key: str) -> Row | None:
    row = tables.workflows.by_key(db, key)
    if not (row and row["copy_of"]):
        return None
    find_moved(db, row["copy_of"])
    original = tables.workflows.by_key(db, row["copy_of"])
    return original if original and not _is_in_place(db, original) else None


def _key_for(db: Database, workflow: Workflow) -> str:
    """The key for a folder, once any move by marker or runs has been followed. A new copy is recorded as one."""
    if resident := tables.workflows.by_folder(db, workflow.folder):
        # A server can find a copy while it is being written, before the original's marker has arrived in it.
        origin = _by_marker(db, workflow.folder)
        if origin and origin["key"] != resident["key"] and not _has_runs(db, resident["key"]):
            tables.workflows.set_copy_of(db, resident["key"], origin["key"])
        return str(resident["key"])
    origin = _origin_of(db, workflow.folder) or _with_same_id(db, workflow)
    if origin and not _is_in_place(db, origin):
        return str(origin["key"])
    tables.workflows.save(db, key := _new_key(), workflow.id, workflow.folder)
    if origin:
        tables.workflows.set_copy_of(db, key, origin["key"])
    return key


def _moved_into(db: Database, folder: Path) -> Row | None:
    """The workflow that is recorded elsewhere, has left that place, and is now in this folder."""
    # A registered folder may hold the runs of a workflow that it was once copied from, so only its marker counts.
    is_registered = tables.workflows.by_folder(db, folder) is not None
    origin = _by_marker(db, folder) if is_registered else _origin_of(db, folder)
    return origin if origin and origin["folder"] != str(folder) and not _is_in_place(db, origin) else None


def _is_in_place(db: Database, row: Row) -> bool:
    """Whether the workflow is still in the folder that is recorded for it."""
    folder = Path(row["folder"])
    if not os.path.isfile(folder / PLAN):
        return False
    if row["marker"] is None or not os.access(folder, os.W_OK):
        return True
    origin = _origin_of(db, folder)
    return origin is not None and origin["key"] == row["key"]


def _origin_of(db: Database, folder: Path) -> Row | None:
    """The known workflow that this folder is, or was copied from."""
    return _by_marker(db, folder) or _by_runs(db, folder)


def _by_marker(db: Database, folder: Path) -> Row | None:
    marker = read_marker(folder)
    return tables.workflows.by_marker(db, marker) if marker else None


def _by_runs(db: Database, folder: Path) -> Row | None:
    with suppress(OSError):
        names = (name for name in os.listdir(folder / "runs") if name.isascii())
        for run_id in sorted(names, reverse=True)[:RUNS_TO_TRY]:  # ids begin with the time, so the newest come first
            if run := tables.runs.find(db, run_id):
                return tables.workflows.by_key(db, run["workflow_key"])
    return None


def _with_same_id(db: Database, workflow: Workflow) -> Row | None:
    """The one workflow with this declared id that has vanished, or else any that is still in place."""
    rows = [row for row in tables.workflows.with_id(db, workflow.manifest.id) if not row["copy_of"]]
    vanished = [row for row in rows if not Path(row["folder"]).exists()]
    return vanished[0] if len(vanished) == 1 else next((row for row in rows if _is_in_place(db, row)), None)


def _place(db: Database, key: str, workflow_id: str, folder: Path) -> str:
    """Record a workflow's id and folder, and return the marker that the folder should have."""
    resident = tables.workflows.by_folder(db, folder)
    if resident and resident["key"] != key:
        # Its records stay, under a folder that does not exist, until it turns up somewhere else.
        tables.workflows.set_folder(db, resident["key"], Path(f"{folder}~{resident['key']}"))
    row, marker = tables.workflows.by_key(db, key), read_marker(folder)
    # An unknown marker is kept, since another home may know the folder by it.
    if marker is None or tables.workflows.by_marker(db, marker):
        marker = row["marker"] if row and row["marker"] else new_marker()
    tables.workflows.save(db, key, workflow_id, folder)
    tables.workflows.set_marker(db, key, marker)
    return marker


def _has_runs(db: Database, key: str) -> bool:
    return tables.runs.count_created_after(db, key, "run", 0, 1) > 0


def _mark(folder: Path, marker: str) -> None:
    if read_marker(folder) != marker:
        write_marker(folder, marker)


def _workflows_in(parent: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(child for child in parent.iterdir() if os.path.isfile(child / PLAN) and not child.is_symlink())
    return []


def _new_key() -> str:
    return os.urandom(8).hex()
