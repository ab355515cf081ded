"""Snapshots of a workflow's data, stored once by content in the home folder, where no step can reach them.

As in git, a *ref* names a snapshot, a snapshot lists files, and a file lists chunks. The lists are chunks too, so a
snapshot of unchanged data adds only its ref.
"""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from turnout.errors import Refusal
from turnout.store.chunks import ChunkStore, LocalObjects
from turnout.store.home import Home

BEFORE, AFTER = MOMENTS = "before", "after"

_LATEST = "latest"
"""Takes the place of a run's id in the refs of the workflow's latest snapshots."""


class StoredFile(NamedTuple):
    """One file of a snapshot."""

    name: str
    changed_at: int
    """In nanoseconds."""
    version: str | None
    """A file that still has this version has the same content. None if that cannot be told."""
    content: str
    """The digest of its list of chunks."""


class _CountingObjects(LocalObjects):
    bytes_written = 0

    def write(self, name: str, data: bytes) -> None:
        super().write(name, data)
        self.bytes_written += len(data)


class SnapshotStore:
    """The snapshots of one workflow. Each run has one for each of `MOMENTS`."""

    def __init__(self, home: Home, workflow_key: str) -> None:
        self.folder = home.path / "snapshots" / workflow_key
        self._objects = _CountingObjects(self.folder / "chunks")
        self._chunks = ChunkStore(self._objects)
        self._refs = LocalObjects(self.folder / "refs")

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Hold this while reading or writing a snapshot, so that `collect_garbage` deletes none of its chunks."""
        with self._lock(fcntl.LOCK_SH):
            yield

    def put_content(self, file: IO[bytes]) -> str:
        """Store an open file, and return the value for `StoredFile.content`."""
        return self._put_json(self._chunks.put_file(file))

    def save(self, run_id: str, moment: str, files: list[StoredFile]) -> None:
        """Store a run's snapshot. It is charged with the chunks that this object has added."""
        listing = self._put_json(files)
        ref = {"listing": listing, "added_bytes": self._objects.bytes_written}
        self._refs.write(f"{run_id}.{moment}", json.dumps(ref).encode())
        if self._listing_of(f"{_LATEST}.{moment}") != listing:
            self._refs.write(f"{_LATEST}.{moment}", json.dumps(ref).encode())

    def latest_contents(self) -> dict[tuple[str, str | None], str]:
        """The content of each file in the latest snapshots, by name and version, so that it need not be read again."""
        contents: dict[tuple[str, str | None], str] = {}
        for listing in filter(None, (self._listing_of(f"{_LATEST}.{moment}") for moment in MOMENTS)):
            with suppress(Refusal):  # the listing is damaged, so its files are read again
                contents |= {(file.name, file.version): file.content for file in self._files(listing) if file.version}
        return contents

    def extract(self, run_id: str, moment: str, target: Path) -> bool:
        """Write a run's snapshot into a new folder, with the files' times. Returns False if there is none."""
        if not (listing := self._listing_of(f"{run_id}.{moment}")):
            return False
        target.mkdir()
        for file in self._files(listing):
            (path := target / file.name).parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as output:
                self._chunks.get_file(self._chunks_of(file.content), output)
            os.utime(path, ns=(file.changed_at, file.changed_at))
        return True

    def added_bytes(self, run_id: str) -> int:
        """The size of the chunks that this run was the first to store."""
        names = (f"{run_id}.{moment}" for moment in MOMENTS)
        return sum(json.loads(self._refs.read(name))["added_bytes"] for name in names if self._refs.has(name))

    def release(self, run_id: str, moments: Iterable[str] = MOMENTS) -> None:
        """Delete a run's refs. The next `collect_garbage` deletes the chunks that only they used."""
        for moment in moments:
            self._refs.remove(f"{run_id}.{moment}")

    def collect_garbage(self) -> None:
        """Delete the chunks that no ref leads to. This waits for the snapshots that are being read or written."""
        with self._lock(fcntl.LOCK_EX):
            names = (name for name in self._refs.names() if name.endswith(MOMENTS))
            listings = set(filter(None, map(self._listing_of, names)))
            contents, chunks = set[str](), set[str]()
            for listing in listings:
                with suppress(Refusal):  # a damaged snapshot cannot be extracted, so it needs no chunks
                    contents.update(file.content for file in self._files(listing))
            for content in contents:
                with suppress(Refusal):
                    chunks.update(self._chunks_of(content))
            self._chunks.remove_unused(listings | contents | chunks)

    @contextmanager
    def _lock(self, kind: int) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("a+b") as file:
            fcntl.flock(file, kind)
            yield

    def _listing_of(self, ref_name: str) -> str | None:
        try:
            return str(json.loads(self._refs.read(ref_name))["listing"])
        except FileNotFoundError:
            return None

    def _put_json(self, value: object) -> str:
        return self._chunks.put(json.dumps(value).encode())

    def _files(self, listing: str) -> list[StoredFile]:
        return [StoredFile(*entry) for entry in json.loads(self._chunks.get(listing))]

    def _chunks_of(self, content: str) -> list[str]:
        return list(json.loads(self._chunks.get(content)))
