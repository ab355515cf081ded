"""Bringing a backup back. Nothing that exists is overwritten, and no old run or message is repeated unasked."""

import json
import shutil
import time
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Literal

from turnout.delivery import records
from turnout.delivery.archive import BRANCH, Archive, Index
from turnout.delivery.backup import local_folder
from turnout.delivery.destinations import Destination, opened, problem_at
from turnout.delivery.sending import resolve
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, StorageError, quoted, suggestion
from turnout.store import workflows
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.workflow.snapshot import PLAN, Snapshot

Records = Literal["restored", "kept", "with-original"]
"""The backup's records were loaded; this home has its own, which are newer; or those belong to a folder still there."""

CUT_OFF = "The backup was taken while this run was going on, so it may have got further. Check, and then resume it."


@dataclass
class Saved:
    backup: str
    workflow: str
    workflow_key: str
    folder: str


@dataclass
class Restored:
    workflow: str
    folder: str
    backup: str
    files: int
    records: Records
    masked: list[str]
    """Files that have [secret:NAME] where a secret was."""
    left_out: dict[str, str]


def saved(home: Home, source: str | None, base: Path) -> list[Saved]:
    """Newest first."""
    with _opened(home, source, base) as place:
        return _saved(place)


def restore(home: Home, name: str, folder: Path, source: str | None, backup: str | None, base: Path) -> Restored:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(
            ErrorCode.NOT_EMPTY, f"{folder} is not an empty folder. Restore into a new one; nothing is overwritten."
        )
    with _opened(home, source, base) as place:
        chosen = _choose(_saved(place), name, backup, base)
        archive = Archive(place / chosen.workflow_key)
        index = archive.index(chosen.backup)
        fate = _fate_of_records(home.db, index, folder)
        with _emptied_on_error(folder):
            files = _write_files(archive, index, folder, with_runs=fate != "with-original")
            if fate == "restored":
                _load_records(home, archive, index, folder)
            elif fate == "kept":
                home.db.execute("UPDATE workflows SET folder = ? WHERE key = ?", [str(folder), index.workflow_key])
            # Last of all, since this is what makes the folder a workflow that a server would start to schedule.
            if (plan := folder / f"{PLAN}.restoring").exists():
                plan.rename(folder / PLAN)
    return Restored(index.workflow_id, str(folder), chosen.backup, files, fate, index.masked, index.left_out)


@contextmanager
def _opened(home: Home, source: str | None, base: Path) -> Iterator[Destination]:
    address = source or str(local_folder(home))
    url = resolve(home, address)
    try:
        with opened(home, url, base, BRANCH) as place:
            yield place
    except (Refusal, StorageError):
        raise
    except Exception as error:  # each file system has errors of its own
        problem = problem_at(address, url, error)
        raise Refusal(ErrorCode.UNUSABLE_BACKUP, f"The backup could not be read or written out. {problem}") from None


def _saved(place: Destination) -> list[Saved]:
    found = []
    for key in place.folders():
        archive = Archive(place / key)
        if (index := archive.newest_readable()) is not None:
            found += [Saved(name, index.workflow_id, key, index.folder) for name in archive.names()]
    return sorted(found, key=lambda each: each.backup, reverse=True)


def _choose(found: list[Saved], name: str, backup: str | None, base: Path) -> Saved:
    folder = str((base / Path(name).expanduser()).resolve())
    matches = [each for each in found if name in (each.workflow, each.workflow_key) or each.folder == folder]
    if not matches:
        known = (
            suggestion(name, {each.workflow for each in found})
            if found
            else "It holds none at all; --from names the place."
        )
        raise Refusal(ErrorCode.NO_BACKUP, f'There is no backup of "{name}" there. {known}')
    if backup and not (matches := [each for each in matches if each.backup == backup]):
        raise Refusal(ErrorCode.NO_BACKUP, f'"{name}" has no backup "{backup}". List them with: turnout backups')
    if len(keys := {each.workflow_key: each.folder for each in matches}) > 1:
        listed = quoted(f"{key} ({was})" for key, was in keys.items())
        raise Refusal(ErrorCode.AMBIGUOUS_WORKFLOW, f'Several workflows were saved as "{name}". Give a key: {listed}.')
    return matches[0]


def _fate_of_records(db: Database, index: Index, folder: Path) -> Records:
    if workflows.key_of(db, folder) not in (None, index.workflow_key):
        raise Refusal(
            ErrorCode.NOT_EMPTY, f"Turnout has another workflow's history for {folder}. Choose another folder."
        )
    if not (known := db.row("SELECT folder FROM workflows WHERE key = ?", [index.workflow_key])):
        return "restored"
    return "with-original" if Path(known["folder"], PLAN).exists() else "kept"


@contextmanager
def _emptied_on_error(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        for child in folder.iterdir():
            shutil.rmtree(child) if child.is_dir() else child.unlink()
        raise


def _write_files(archive: Archive, index: Index, folder: Path, *, with_runs: bool) -> int:
    names = [name.removeprefix("files/") for name in index.entries if name.startswith("files/")]
    names = [name for name in names if with_runs or not name.startswith("runs/")]
    for name in names:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise Refusal(
                ErrorCode.DAMAGED_BACKUP, f'The backup names "{name}", which is outside a workflow. Use another.'
            )
        entry, path = index.entries[f"files/{name}"], folder / (f"{name}.restoring" if name == PLAN else name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o777 if entry.executable else 0o666, exist_ok=False)
        with path.open("wb") as file:
            file.writelines(map(archive.get, entry.pieces))
    return len(names)


def _load_records(home: Home, archive: Archive, index: Index, folder: Path) -> None:
    batches = (archive.read(entry) for name, entry in index.entries.items() if name.startswith("records/"))
    with TemporaryDirectory(dir=home.path) as scratch:
        loaded = records.upgraded(Path(scratch, "records.sqlite"), index.migrations, batches)
        for name in (name for name in index.entries if name.startswith("revisions/")):
            files = json.loads(archive.read(index.entries[name]))
            workflows.pin(home.db, snapshot := Snapshot.of({path: b64decode(data) for path, data in files.items()}))
            # A revision is named after its content, so one in which a secret was masked is another revision.
            if (was := name.removeprefix("revisions/")) != snapshot.revision:
                loaded.execute("UPDATE runs SET revision = ? WHERE revision = ?", [snapshot.revision, was])
        _settle(loaded)
        with home.db.transaction():
            home.db.execute(
                "INSERT INTO workflows VALUES (?, ?, ?)", [index.workflow_key, index.workflow_id, str(folder)]
            )
            records.copy(loaded, home.db)


def _settle(db: Database) -> None:
    """What was under way at the time of the backup has probably been done since, and must not be repeated unasked."""
    now, going = time.time(), "status IN ('queued', 'running')"
    ending = json.dumps({"status": "failed", "code": "restored", "message": CUT_OFF})
    following = "SELECT MAX(seq) + 1 FROM events WHERE run_id = runs.id"
    db.execute(f"INSERT INTO events SELECT id, ({following}), ?, 'RunEnded', ? FROM runs WHERE {going}", [now, ending])
    db.execute(f"UPDATE questions SET open = 0 WHERE run_id IN (SELECT id FROM runs WHERE {going})")
    failed = "status = 'failed', error_code = 'restored', error_message = ?, updated_at = ?"
    db.execute(f"UPDATE runs SET {failed} WHERE {going}", [CUT_OFF, now])
    db.execute("UPDATE runs SET finalized_at = updated_at")
    db.execute("UPDATE notifications SET status = 'stored' WHERE status = 'pending'")
    db.execute("DELETE FROM stages WHERE status = 'running'")
