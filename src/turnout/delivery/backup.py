"""Backing up one workflow: into the home folder, and from there to each destination."""

import json
import os
import shutil
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from turnout.delivery import records
from turnout.delivery.archive import BRANCH, Archive, ArchiveEntry, Index, new_name
from turnout.delivery.concurrency import in_thread, turn
from turnout.delivery.destinations import SAVED, Destination, to_each
from turnout.delivery.stages import Outcome, combined
from turnout.engine.data.contents import LeftOut, files_in, left_out_note, masked_bytes, masked_file, read_whole, why
from turnout.engine.data.database_copy import copy_database
from turnout.errors import Failure, Refusal, quoted
from turnout.sandbox.files import open_regular
from turnout.store import workflows
from turnout.store.home import Home
from turnout.store.secrets import MAX_BYTES as MAX_SECRET_BYTES
from turnout.workflow.definition import Workflow
from turnout.workflow.snapshot import DATABASE, Snapshot

PIECE_BYTES = 4 * 2**20
OVERLAP = 6 * MAX_SECRET_BYTES  # the longest that a secret can be once it is escaped
SETTLED_SECONDS = 2

_DATABASE_FILES = [DATABASE + ending for ending in ("", "-wal", "-journal", "-shm")]


class _Made(NamedTuple):
    began_at: float
    revision: str
    outcome: Outcome


_latest: dict[tuple[Path, str], _Made] = {}


class HoldsSecret(LeftOut):
    def __init__(self) -> None:
        super().__init__("it holds a secret that cannot be masked")


def local_folder(home: Home) -> Path:
    return home.path / "backups"


async def back_up(home: Home, workflow: Workflow, key: str) -> Outcome:
    """A backup takes longer as the history grows, so all who were waiting when one began share it."""
    asked_at, which = time.monotonic(), (home.path, key)
    async with turn(home, f"backup-{key}"):
        last = _latest.get(which)
        if last is None or last.began_at <= asked_at or last.revision != workflow.snapshot.revision:
            began_at = time.monotonic()
            outcome = await in_thread(partial(_back_up, home, workflow, key))
            last = _latest[which] = _Made(began_at, workflow.snapshot.revision, outcome)
        return last.outcome


def _back_up(home: Home, workflow: Workflow, key: str) -> Outcome:
    settings, local = workflow.manifest.backup, Archive(Destination.at(local_folder(home) / key))
    latest = max(local.names(), default="")
    index = _Collector(home, workflow, key, local).collect()
    name = latest if latest.endswith(index.digest) else new_name(index)

    def store(archive: Archive, where: str) -> Outcome:
        if archive.add(name, index, local, settings.keep):
            return Outcome("completed", f"Saved to {where}.")
        return Outcome("skipped", f"Nothing has changed since the last backup to {where}.")

    here = store(local, str(local_folder(home)))
    there = to_each(home, workflow, settings.destinations, BRANCH, lambda place, at: store(Archive(place / key), at))
    outcome = combined([here, *there])
    notes = [left_out_note(index.left_out)] if index.left_out else []
    notes += [f"Secrets were masked in {quoted(index.masked)}."] if index.masked else []
    return Outcome("partial" if index.left_out else outcome.status, " ".join([outcome.reason, *notes]))


class _Collector:
    """Puts the pieces of a backup into the local archive. What is unchanged since the last one is not read again."""

    def __init__(self, home: Home, workflow: Workflow, key: str, archive: Archive) -> None:
        self._home, self._folder, self._archive = home, workflow.folder, archive
        migrations = [row["name"] for row in home.db.rows("SELECT name FROM migrations ORDER BY name")]
        self._index = Index(key, workflow.id, str(workflow.folder), migrations)
        # A new secret has to be looked for in everything, and a migration may have changed any row.
        sealed = [row["value"] for row in home.db.rows("SELECT value FROM secrets ORDER BY name")]
        self._salt = json.dumps([sealed, migrations])
        self._mask = home.secrets.mask()
        self._before = before.entries if (before := archive.newest_readable()) else {}

    def collect(self) -> Index:
        # Records come first: outputs that are newer than the journal do no harm, but the reverse would.
        unfinished = self._add_records()
        for part in (*SAVED, *(f"runs/{run_id}" for run_id in unfinished)):
            with self._or_left_out(part):
                for name in files_in(self._folder, part):
                    if name not in _DATABASE_FILES:
                        self._add_file(name, [name], partial(self._file, name))
        if os.path.lexists(self._folder / DATABASE):
            self._add_file(DATABASE, _DATABASE_FILES[:3], self._database)
        self._add_linked_definition()
        return self._index

    def _add_records(self) -> list[str]:
        """Returns the runs that are unfinished."""
        db, key = self._home.db, self._index.workflow_key
        with db.read_snapshot():
            for stamp, read in records.batches(db, key):
                self._add(f"records/{stamp}", stamp, partial(self._rows, read))
            for row in db.rows("SELECT DISTINCT revision FROM runs WHERE workflow_key = ? AND pruned = 0", [key]):
                self._add(f"revisions/{row['revision']}", "pinned", partial(self._revision, row["revision"]))
            query = "SELECT id, workflow_key FROM runs WHERE status IN ('queued', 'running', 'waiting')"
            return [row["id"] for row in db.rows(query) if row["workflow_key"] == key]

    def _add_linked_definition(self) -> None:
        """Only a person can have made a link in the definition, and runs use what it leads to."""
        with suppress(Refusal):  # what is there of a broken definition has been taken as plain files
            for name, data in Snapshot.read(self._folder).files.items():
                if f"files/{name}" not in self._index.entries:
                    with self._or_left_out(name):
                        self._add(f"files/{name}", None, partial(self._masked, data))
                        self._index.left_out.pop(name, None)

    def _add_file(self, name: str, watched: list[str], store: Callable[[], ArchiveEntry]) -> None:
        with self._or_left_out(name):
            if self._mask(name) != name:
                raise LeftOut("its name holds a secret")
            self._add(f"files/{name}", _stamp_of([self._folder / each for each in watched]), store)

    def _add(self, name: str, stamp: str | None, store: Callable[[], ArchiveEntry]) -> None:
        stamp = stamp and sha256(f"{self._salt}{stamp}".encode()).hexdigest()[:16]
        entry = self._before.get(name)
        if not (stamp and entry and entry.stamp == stamp and self._archive.present.issuperset(entry.pieces)):
            entry = store()
            entry.stamp = stamp
        self._index.entries[name] = entry

    @contextmanager
    def _or_left_out(self, name: str) -> Iterator[None]:
        try:
            yield
        except (Failure, OSError) as error:
            if isinstance(error, OSError) and not Path(error.filename or "/").is_relative_to(self._folder):
                raise  # the trouble is with the archive, as when its disk is full
            if not isinstance(error, FileNotFoundError):
                self._index.left_out[self._mask(name)] = why(error)

    def _rows(self, read: Callable[[], records.Tables]) -> ArchiveEntry:
        return ArchiveEntry([self._archive.put(records.encoded(read(), self._mask))])

    def _revision(self, revision: str) -> ArchiveEntry:
        files = workflows.pinned(self._home.db, revision).files
        encoded = {name: b64encode(masked_bytes(self._mask, data)).decode() for name, data in files.items()}
        return ArchiveEntry([self._archive.put(json.dumps(encoded).encode())])

    def _file(self, name: str) -> ArchiveEntry:
        path = self._folder / name
        try:
            entry = self._streamed(path)
        except HoldsSecret:
            entry = self._masked(read_whole(path))
        entry.executable = bool(path.lstat().st_mode & 0o100)
        return entry

    def _masked(self, data: bytes) -> ArchiveEntry:
        masked = masked_file(self._mask, data)
        return ArchiveEntry([self._archive.put(masked)], masked=masked != data)

    def _streamed(self, path: Path) -> ArchiveEntry:
        """A piece is stored only once the next has shown that no secret straddles the two."""
        pieces = []
        with open_regular(str(path), "rb") as file:
            data = file.read(PIECE_BYTES)
            while data:
                following = file.read(PIECE_BYTES)
                if masked_bytes(self._mask, window := data + following[:OVERLAP]) != window:
                    raise HoldsSecret
                pieces.append(self._archive.put(data))
                data = following
        return ArchiveEntry(pieces)

    def _database(self) -> ArchiveEntry:
        scratch = local_folder(self._home) / self._index.workflow_key / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        try:
            masked = copy_database(self._folder / DATABASE, scratch / "db.sqlite", self._mask)
            return ArchiveEntry(self._streamed(scratch / "db.sqlite").pieces, masked=masked)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _stamp_of(paths: list[Path]) -> str | None:
    """None for a file so fresh that a further write could leave its times as they are."""
    found = [path.lstat() for path in paths if os.path.lexists(path)]
    if any(time.time() - each.st_ctime < SETTLED_SECONDS for each in found):
        return None
    return str([(each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found])
