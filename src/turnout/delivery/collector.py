"""Collecting one backup: reading a workflow's files and rows into the local archive."""

import json
import os
import shutil
import stat
import time
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import IO

from turnout.delivery import database_files, records, selection
from turnout.delivery.archive import Archive, ArchiveEntry, Index
from turnout.delivery.destinations import folders_inside
from turnout.delivery.encryption import Cipher
from turnout.engine.data.contents import masked_bytes, why
from turnout.engine.data.database_copy import copy_database
from turnout.errors import Failure, Refusal
from turnout.sandbox.files import open_regular
from turnout.store import tables
from turnout.store.chunks import CHUNK_BYTES
from turnout.store.credentials import url_credentials
from turnout.store.home import Home
from turnout.store.masking import Mask
from turnout.store.secret_search import contains_secret, is_container
from turnout.workflow.definition import Workflow
from turnout.workflow.snapshot import DATABASE, Snapshot

FILE_CHUNK_BYTES = 2**20
"""Larger than a database's chunks, since other files seldom change in place. It is longer than any secret."""
SETTLED_SECONDS = 2

_DATABASE_FILES = [DATABASE + ending for ending in ("", "-wal", "-journal")]


class _PrivateKeyFound(Exception):
    pass


class Collector:
    """Stores the chunks of one backup in the local archive, and builds its index.

    Whatever has not changed since the last backup is not read again.
    """

    def __init__(self, home: Home, workflow: Workflow, key: str, archive: Archive, scratch: Path) -> None:
        self._db, self._folder, self._chunks, self._scratch = home.db, workflow.folder, archive.chunks, scratch
        self._exclusions = folders_inside(home, workflow, key)
        self._index = Index(key, workflow.id, str(workflow.folder), records.applied_migrations(home.db))
        manifest = workflow.manifest
        urls = (*manifest.notifications.urls, *manifest.backup.destinations, *manifest.publish.destinations)
        self._mask, self._cipher = Mask(url_credentials(urls), home.secrets.mask()), Cipher(home.secrets)
        self._secrets = self._mask.forms()
        # Every stamp changes with the secrets and their key, since a new secret has to be looked for in everything.
        # It also changes with the migrations, since one may have changed any row.
        secrets = self._cipher.encrypt(b"\0".join(self._secrets)) if self._secrets else b""
        self._salt = sha256(secrets + json.dumps(self._index.migrations).encode()).hexdigest()
        self._previous = previous.entries if (previous := archive.newest_readable()) else {}

    def collect(self) -> Index:
        # Records come first: outputs that are newer than the journal do no harm, but the reverse would.
        unfinished = self._add_records()
        for start in ("", *(f"runs/{run_id}" for run_id in unfinished)):
            for item in selection.walk(self._folder, start, self._exclusions):
                with self._recording_errors(item.path):
                    self._add_item(item)
        self._add_linked_definition()
        return self._index

    def _add_records(self) -> list[str]:
        """Add the workflow's rows and pinned revisions, and return the ids of its unfinished runs."""
        db, key = self._db, self._index.workflow_key
        with db.read_snapshot():
            for stamp, read in records.batches(db, key):
                self._add(f"records/{stamp}", stamp, partial(self._store_rows, read))
            for revision in tables.runs.revisions_in_use(db, key):
                self._add(f"revisions/{revision}", "pinned", partial(self._store_revision, revision))
            return [run["id"] for run in tables.runs.unfinished(db, key)]

    def _add_item(self, item: selection.FolderEntry) -> None:
        if item.kind == "excluded":
            self._index.excluded[self._mask(item.path)] = item.reason
        elif item.kind == "unreadable":
            self._index.left_out[self._mask(item.path)] = item.reason
        elif item.kind == "empty-folder":
            self._add_path("folders", item.path, None, lambda: ArchiveEntry([]))
        elif item.path == DATABASE:
            self._add_path("files", DATABASE, self._stamp_of(_DATABASE_FILES), self._store_database)
        elif item.path not in (*_DATABASE_FILES, f"{DATABASE}-shm"):
            self._add_path("files", item.path, self._stamp_of([item.path]), partial(self._store_file, item.path))

    def _add_linked_definition(self) -> None:
        """Follow links in the plan and its scripts. Only a person can have made those, and runs follow them too."""
        with suppress(Refusal):  # the files of a broken definition have been added like any others
            for path, data in Snapshot.read(self._folder).files.items():
                if f"files/{self._mask(path)}" not in self._index.entries:
                    self._add_path("files", path, None, partial(self._store_stream, path, BytesIO(data)))
                    self._index.excluded.pop(self._mask(path), None)

    def _add_path(self, section: str, path: str, stamp: str | None, store: Callable[[], ArchiveEntry]) -> None:
        name = f"{section}/{self._mask(path)}"
        while name in self._index.entries:  # two spellings of one secret have the same mark
            name += "~"
        self._add(name, stamp, store)
        if self._mask(path) != path:
            self._index.entries[name].exact_name = self._put_encrypted(os.fsencode(path))

    def _add(self, name: str, stamp: str | None, store: Callable[[], ArchiveEntry]) -> None:
        stamp = stamp and sha256(f"{self._salt}{stamp}".encode()).hexdigest()[:16]
        entry = self._previous.get(name)
        if not (stamp and entry and entry.stamp == stamp and all(each in self._chunks for each in entry.digests)):
            entry = store()
            entry.stamp = stamp
        self._index.entries[name] = entry

    def _stamp_of(self, paths: list[str]) -> str | None:
        """None if a file changed so recently that another write could leave its times the same."""
        found = [os.lstat(self._folder / path) for path in paths if os.path.lexists(self._folder / path)]
        if any(time.time() - each.st_ctime < SETTLED_SECONDS for each in found):
            return None
        return str([(each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found])

    @contextmanager
    def _recording_errors(self, path: str) -> Iterator[None]:
        """Note in the index why a path could not be saved, and go on with the next."""
        try:
            yield
        except _PrivateKeyFound:
            self._index.excluded[self._mask(path)] = selection.PRIVATE_KEY
        except (Failure, OSError) as error:
            if isinstance(error, OSError) and not Path(error.filename or "/").is_relative_to(self._folder):
                raise  # the archive could not be written, as when its disk is full
            if not isinstance(error, FileNotFoundError):
                self._index.left_out[self._mask(path)] = self._mask(why(error))

    def _store_rows(self, read: Callable[[], records.Tables]) -> ArchiveEntry:
        original = records.encode(rows := read(), Mask({}))
        return self._store_versions([(original, records.encode(rows, self._mask) if self._mask else original)])

    def _store_revision(self, revision: str) -> ArchiveEntry:
        files = tables.revisions.pinned(self._db, revision).files
        masked = {self._mask(path): masked_bytes(self._mask, data) for path, data in files.items()}
        return self._store_versions([(_encode_files(files), _encode_files(masked))])

    def _store_file(self, path: str) -> ArchiveEntry:
        with open_regular(str(self._folder / path), "rb") as file:
            if self._has_unmaskable_secret(file):
                exact = [self._put_encrypted(block) for block in _blocks(file, [])]
                return self._with_mode(ArchiveEntry([], exact, needs_key=True), path)
            return self._with_mode(self._store_stream(path, file), path)

    def _has_unmaskable_secret(self, file: IO[bytes]) -> bool:
        """Whether this is a binary file or an archive, such as an .xlsx, that has a secret or is too large to check."""
        start = file.read(FILE_CHUNK_BYTES)
        file.seek(0)
        try:
            return (b"\0" in start or is_container(start)) and contains_secret(self._mask, file)
        except Failure:
            return True
        finally:
            file.seek(0)

    def _store_stream(self, path: str, file: IO[bytes]) -> ArchiveEntry:
        blocks = _blocks(file, self._secrets)
        if selection.is_private_key(path, first := next(blocks, b"")):
            raise _PrivateKeyFound
        return self._store_versions((block, self._masked(block)) for block in chain([first], blocks) if block)

    def _masked(self, data: bytes) -> bytes:
        # Searching for each secret first is many times faster than the mask's regular expression.
        return masked_bytes(self._mask, data) if any(secret in data for secret in self._secrets) else data

    def _store_versions(self, blocks: Iterable[tuple[bytes, bytes]]) -> ArchiveEntry:
        """Store (original, masked) pairs. An original that differs from its masked version is stored encrypted."""
        chunks, exact = [], []
        for original, masked in blocks:
            chunks.append(digest := self._chunks.put(masked))
            exact.append(digest if original == masked else self._put_encrypted(original))
        return ArchiveEntry(chunks) if exact == chunks else ArchiveEntry(chunks, exact, masked=True)

    def _store_database(self) -> ArchiveEntry:
        if not any(os.lstat(path).st_size for name in _DATABASE_FILES if (path := self._folder / name).exists()):
            return ArchiveEntry([])
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir(parents=True)
        try:
            copy_database(self._folder / DATABASE, copy := self._scratch / "db.sqlite")
            database_files.check_integrity(copy)
            if database_files.contains_secret(copy, self._mask):
                return self._with_mode(self._store_database_with_secret(copy), DATABASE)
            return self._with_mode(ArchiveEntry(self._put_file(copy)), DATABASE)
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _store_database_with_secret(self, copy: Path) -> ArchiveEntry:
        """Store a masked database, and encrypt each chunk of the original that the masked one does not have."""
        is_masked = database_files.write_masked(copy, masked := copy.with_name("masked.sqlite"), self._mask)
        chunks = self._put_file(masked) if is_masked else []
        plain, exact = set(chunks), []
        with copy.open("rb") as file:
            for block in iter(partial(file.read, CHUNK_BYTES), b""):
                digest = sha256(block).hexdigest()
                exact.append(digest if digest in plain else self._put_encrypted(block))
        return ArchiveEntry(chunks, exact, masked=is_masked, needs_key=not is_masked)

    def _put_file(self, path: Path) -> list[str]:
        with path.open("rb") as file:
            return self._chunks.put_file(file)

    def _put_encrypted(self, data: bytes) -> str:
        return self._chunks.put(self._cipher.encrypt(data))

    def _with_mode(self, entry: ArchiveEntry, path: str) -> ArchiveEntry:
        mode = os.lstat(self._folder / path).st_mode
        entry.executable, entry.private = bool(mode & stat.S_IXUSR), not mode & (stat.S_IRWXG | stat.S_IRWXO)
        return entry


def _blocks(file: IO[bytes], secrets: Sequence[bytes]) -> Iterator[bytes]:
    """A file's bytes in blocks. A block that would end inside a secret is extended to the end of that secret."""
    block = file.read(FILE_CHUNK_BYTES)
    while block:
        window, end = block + file.read(FILE_CHUNK_BYTES), len(block)
        found = ((window.find(each, max(end - len(each) + 1, 0), end + len(each) - 1), each) for each in secrets)
        end = max((start + len(secret) for start, secret in found if start >= 0), default=end)
        yield window[:end]
        block = window[end:]


def _encode_files(files: Mapping[str, bytes]) -> bytes:
    return json.dumps({path: b64encode(data).decode() for path, data in files.items()}).encode()
