"""Listing and restoring backups. A restore overwrites nothing, and repeats no run or message by itself."""

import json
import os
import shutil
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Literal

from turnout.delivery import records
from turnout.delivery.apprise_services import resolve
from turnout.delivery.archive import BRANCH, Archive, ArchiveEntry, Index
from turnout.delivery.backup import local_folder
from turnout.delivery.destinations import Destination, describe_error, open_destination
from turnout.delivery.encryption import Cipher
from turnout.delivery.rotation import last_with
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, StorageError, quoted, suggestion
from turnout.store import identity, tables
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.workflow.snapshot import PLAN, Snapshot

RecordsOutcome = Literal["restored", "kept", "with-original"]
"""What became of the history: the backup's was loaded, this home's newer one was kept, or the original still has it."""

_UNFINISHED_PLAN = f"{PLAN}.restoring"


@dataclass
class SavedBackup:
    """One backup in a listing."""

    backup: str
    workflow: str
    workflow_key: str
    folder: str


@dataclass
class Restored:
    """The result of a restore."""

    workflow: str
    folder: str
    backup: str
    files: int
    records: RecordsOutcome
    masked: list[str]
    """The files that have [secret:NAME] where a secret was."""
    left_out: dict[str, str]
    """The files that could not be restored, each with the reason."""
    excluded: dict[str, str] = field(default_factory=dict)
    """The paths that the workflow had but that are never backed up, each with the reason."""


def list_saved(home: Home, source: str | None, base: Path) -> list[SavedBackup]:
    """The backups at a destination, or in the home, newest first."""
    with _open_source(home, source, base) as destination:
        return _list_saved(destination)


def restore(
    home: Home, name: str, folder: Path, *, source: str | None, backup: str | None, base: Path, masked: bool
) -> Restored:
    """Restore a backup of the workflow `name` into a new folder. With `masked`, the secrets key is not needed."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(
            ErrorCode.NOT_EMPTY, f"{folder} is not an empty folder. Restore into a new one; nothing is overwritten."
        )
    with _open_source(home, source, base) as destination:
        chosen = _choose(_list_saved(destination), name, backup, base)
        archive = Archive(destination / chosen.workflow_key)
        index = archive.index(chosen.backup)
        outcome = _records_outcome(home.db, index, folder)
        restorer = _Restorer(archive, index, folder, None if masked else Cipher(home.secrets))
        with _emptied_on_error(folder):
            files = restorer.write_files(with_runs=outcome != "with-original")
            if outcome == "restored":
                restorer.load_records(home)
            if outcome == "with-original":
                identity.add_copy(home.db, folder, index.workflow_id, original_key=index.workflow_key)
            else:
                identity.assign(home.db, index.workflow_key, index.workflow_id, folder)
            # The plan comes last, because a server starts to schedule a folder as soon as it has one.
            if (plan := folder / _UNFINISHED_PLAN).exists():
                plan.rename(folder / PLAN)
        left_out = _with_remedies(archive, index.left_out) | restorer.left_out
    return Restored(
        index.workflow_id, str(folder), chosen.backup, files, outcome, restorer.masked, left_out, index.excluded
    )


class _Restorer:
    """Writes out one backup. Without a cipher, it writes the masked version of whatever has a secret."""

    def __init__(self, archive: Archive, index: Index, folder: Path, cipher: Cipher | None) -> None:
        self._archive, self._index, self._folder, self._cipher = archive, index, folder, cipher
        self.masked: list[str] = []
        self.left_out: dict[str, str] = {}

    def write_files(self, *, with_runs: bool) -> int:
        """Returns how many files were written."""
        for path, _ in self._paths("folders", with_runs):
            (self._folder / path).mkdir(parents=True, exist_ok=True)
        files = self._paths("files", with_runs)
        for path, entry in files:
            if entry.needs_key and not self._cipher:
                self.left_out[path] = "a secret in it cannot be masked, so restoring it needs the secrets key"
                continue
            self._write_file(self._folder / (_UNFINISHED_PLAN if path == PLAN else path), entry)
            has_marks = (entry.masked and not entry.exact) if self._cipher else (entry.masked or entry.exact_name)
            if has_marks:
                self.masked.append(path)
        return len(files) - len(self.left_out)

    def load_records(self, home: Home) -> None:
        """Add the backup's rows to a home that does not have this workflow."""
        index = self._index
        batches = map(self._read, index.section("records").values())
        with TemporaryDirectory(dir=home.path) as scratch:
            loaded = records.load_and_migrate(Path(scratch, "records.sqlite"), index.migrations, batches)
            records.end_work_in_progress(loaded)
            snapshots = []
            for revision, entry in index.section("revisions").items():
                files = json.loads(self._read(entry))
                snapshots.append(snapshot := Snapshot.of({path: b64decode(data) for path, data in files.items()}))
                # A revision is named after its content, so masking a secret in it gives it another name.
                records.rename_revision(loaded, revision, snapshot.revision)
            with home.db.transaction():
                for snapshot in snapshots:
                    tables.revisions.pin(home.db, snapshot)
                tables.workflows.save(home.db, index.workflow_key, index.workflow_id, self._folder)
                records.copy_rows(loaded, home.db)

    def _paths(self, section: str, with_runs: bool) -> list[tuple[str, ArchiveEntry]]:
        found = [(self._path_of(name, entry), entry) for name, entry in self._index.section(section).items()]
        return [(path, entry) for path, entry in found if with_runs or not path.startswith("runs/")]

    def _path_of(self, name: str, entry: ArchiveEntry) -> str:
        if self._cipher and entry.exact_name:
            name = os.fsdecode(self._cipher.decrypt(self._archive.chunk(entry.exact_name)))
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise Refusal(
                ErrorCode.DAMAGED_BACKUP, f'The backup names "{name}", which is outside a workflow. Use another.'
            )
        return name

    def _write_file(self, path: Path, entry: ArchiveEntry) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch((0o777 if entry.executable else 0o666) & (0o700 if entry.private else 0o777), exist_ok=False)
        with path.open("wb") as file:
            file.writelines(self._archive.content(entry, self._cipher))

    def _read(self, entry: ArchiveEntry) -> bytes:
        return b"".join(self._archive.content(entry, self._cipher))


@contextmanager
def _open_source(home: Home, source: str | None, base: Path) -> Iterator[Destination]:
    address = source or str(local_folder(home))
    url = resolve(home, address)
    try:
        with open_destination(home, url, base, BRANCH) as destination:
            yield destination
    except (Refusal, StorageError):
        raise
    except Exception as error:  # each file system has errors of its own
        problem = describe_error(address, url, error)
        raise Refusal(ErrorCode.UNUSABLE_BACKUP, f"The backup could not be read or written out. {problem}") from None


def _list_saved(destination: Destination) -> list[SavedBackup]:
    found = []
    for key in destination.folders():
        archive = Archive(destination / key)
        if (index := archive.newest_readable()) is not None:
            found += [SavedBackup(name, index.workflow_id, key, index.folder) for name in archive.names()]
    return sorted(found, key=lambda each: each.backup, reverse=True)


def _choose(found: list[SavedBackup], name: str, backup: str | None, base: Path) -> SavedBackup:
    folder = str((base / Path(name).expanduser()).resolve())
    matches = [each for each in found if name in (each.workflow, each.workflow_key) or each.folder == folder]
    if not matches:
        remedy = "No backups were found. If they are in another destination, name it with --from."
        remedy = suggestion(name, {each.workflow for each in found}) if found else remedy
        raise Refusal(ErrorCode.NO_BACKUP, f'There is no backup of "{name}" there. {remedy}')
    if backup and not (matches := [each for each in matches if each.backup == backup]):
        raise Refusal(ErrorCode.NO_BACKUP, f'"{name}" has no backup "{backup}". List them with: turnout backups')
    if len(folders := {each.workflow_key: each.folder for each in matches}) > 1:
        listed = quoted(f"{key} ({former})" for key, former in folders.items())
        raise Refusal(
            ErrorCode.AMBIGUOUS_WORKFLOW,
            f'Several workflows were saved as "{name}". Name one of them by its key: {listed}.',
        )
    return matches[0]


def _records_outcome(db: Database, index: Index, folder: Path) -> RecordsOutcome:
    resident = tables.workflows.by_folder(db, folder)
    if resident and index.workflow_key not in (resident["key"], resident["copy_of"]):
        raise Refusal(
            ErrorCode.NOT_EMPTY, f"Turnout has another workflow's history for {folder}. Choose another folder."
        )
    if not (known := tables.workflows.by_key(db, index.workflow_key)):
        return "restored"
    return "with-original" if Path(known["folder"], PLAN).exists() else "kept"


def _with_remedies(archive: Archive, left_out: dict[str, str]) -> dict[str, str]:
    """Add to each reason the name of the last backup that does have the file."""
    indexes = dict(archive.readable_indexes()) if left_out else {}
    return {
        path: f"{reason}; backup {name} has it" if (name := last_with(indexes, path)) else reason
        for path, reason in left_out.items()
    }


@contextmanager
def _emptied_on_error(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        for child in folder.iterdir():
            shutil.rmtree(child) if child.is_dir() else child.unlink()
        raise
