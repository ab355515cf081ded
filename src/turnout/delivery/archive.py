"""The format of one workflow's backups at one destination.

    backups/<time>-<digest>.json   an index, which lists each entry of one backup with its chunks
    objects/<sha256>               a compressed chunk, shared by every backup that has it

An index is written after its chunks, so a backup that was interrupted does not exist.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from hashlib import sha256
from typing import Any

from turnout.delivery.destinations import Destination
from turnout.delivery.encryption import Cipher
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store.chunks import ChunkStore

BRANCH = "turnout-backups"
FORMAT = 2
TIME_FORMAT = "%Y%m%d-%H%M%S-%f"

_INDEX_FILE = re.compile(r"\d{8}-\d{6}-\d{6}-[0-9a-f]+\.json")


@dataclass
class ArchiveEntry:
    """One file, empty folder, pinned revision or batch of database rows."""

    chunks: list[str]
    """The content, with [secret:NAME] in place of each secret."""
    exact: list[str] | None = None
    """The original content, if it has a secret. Those of its chunks that are not also in `chunks` are encrypted."""
    exact_name: str | None = None
    """An encrypted chunk with the original name, if that has a secret."""
    masked: bool = False
    """Whether `chunks` has such marks. Format 1 has no `exact` beside them."""
    needs_key: bool = False
    """Whether the content could not be masked, so that there is only `exact`."""
    executable: bool = False
    private: bool = False
    stamp: str | None = None
    """A fingerprint of the source. While it stays the same, the source is not read again."""

    @property
    def digests(self) -> list[str]:
        return [*self.chunks, *(self.exact or ()), *filter(None, [self.exact_name])]


@dataclass
class Index:
    """The table of contents of one backup."""

    workflow_key: str
    workflow_id: str
    folder: str
    migrations: list[str]
    entries: dict[str, ArchiveEntry] = field(default_factory=dict)
    """Named files/<path>, folders/<path>, revisions/<revision> and records/<batch>."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The paths that belong in the backup but could not be saved, each with the reason."""
    excluded: dict[str, str] = field(default_factory=dict)
    """The paths that are never backed up, each with the reason."""
    format: int = FORMAT

    @property
    def digest(self) -> str:
        """Equal for two backups with the same content."""
        content = sorted((name, each.digests, each.executable, each.private) for name, each in self.entries.items())
        described = [self.workflow_id, self.folder, self.migrations, sorted(self.left_out)]
        return sha256(json.dumps([described, content]).encode()).hexdigest()[:12]

    @property
    def chunks(self) -> set[str]:
        return {digest for entry in self.entries.values() for digest in entry.digests}

    def section(self, prefix: str) -> dict[str, ArchiveEntry]:
        """The entries whose names start with `prefix/`, by the rest of their name."""
        start = f"{prefix}/"
        return {name.removeprefix(start): entry for name, entry in self.entries.items() if name.startswith(start)}

    def has_data_at(self, path: str) -> bool:
        """Whether the backup has a file that is not empty at or under this path."""
        return any(each.digests and f"{name}/".startswith(f"files/{path}/") for name, each in self.entries.items())


class Archive:
    """One workflow's backups at one destination. Only one process may write to it at a time."""

    def __init__(self, destination: Destination) -> None:
        self._index_files = destination / "backups"
        self.chunks = ChunkStore(_ListedObjects(destination / "objects"))

    def names(self) -> list[str]:
        """The names of the backups, oldest first."""
        return sorted(name.removesuffix(".json") for name in self._index_files.names() if _INDEX_FILE.fullmatch(name))

    def index(self, name: str) -> Index:
        try:
            stored = json.loads(self._index_files.read(f"{name}.json"))
            if stored["format"] > FORMAT:
                raise Refusal(ErrorCode.NEWER_BACKUP, f"Backup {name} was made by a newer release. Upgrade Turnout.")
            return Index(**stored | {"entries": {key: _entry(**each) for key, each in stored["entries"].items()}})
        except (ValueError, TypeError, KeyError):
            raise _damaged(f"The index of backup {name}") from None

    def readable_indexes(self) -> Iterator[tuple[str, Index]]:
        """Each backup's name and index, newest first, skipping indexes that are damaged."""
        for name in reversed(self.names()):
            try:
                yield name, self.index(name)
            except Refusal as refusal:
                if refusal.code != ErrorCode.DAMAGED_BACKUP:
                    raise

    def newest_readable(self) -> Index | None:
        return next((index for _, index in self.readable_indexes()), None)

    def content(self, entry: ArchiveEntry, cipher: Cipher | None) -> Iterator[bytes]:
        """An entry's bytes, chunk by chunk: the original ones with a cipher, and the masked ones without."""
        if cipher is None or entry.exact is None:
            return map(self.chunk, entry.chunks)
        plain = set(entry.chunks)
        return (self.chunk(each) if each in plain else cipher.decrypt(self.chunk(each)) for each in entry.exact)

    def chunk(self, digest: str) -> bytes:
        try:
            return self.chunks.get(digest)
        except Refusal:
            raise _damaged(f"objects/{digest}") from None

    def add(self, name: str, index: Index, source: "Archive") -> bool:
        """Store a backup whose chunks are in `source`. Returns False if all of it was here already."""
        missing = [digest for digest in index.chunks if digest not in self.chunks]
        for digest in missing:
            self.chunks.put(source.chunk(digest))
        if is_new := name not in self.names():
            self._index_files.write(f"{name}.json", json.dumps(asdict(index)).encode())
        return is_new or bool(missing)

    def remove_index(self, name: str) -> None:
        self._index_files.remove(f"{name}.json")


class _ListedObjects:
    """An `ObjectStore` at a destination. It lists the objects once, instead of asking a remote service about each."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination

    @cached_property
    def _names(self) -> set[str]:
        return self._destination.names()

    def names(self) -> set[str]:
        return set(self._names)

    def has(self, name: str) -> bool:
        return name in self._names

    def read(self, name: str) -> bytes:
        return self._destination.read(name)

    def write(self, name: str, data: bytes) -> None:
        self._destination.write(name, data)
        self._names.add(name)

    def remove(self, name: str) -> None:
        self._destination.remove(name)
        self._names.discard(name)


def new_name(index: Index, latest: str | None = None) -> str:
    """A name for a new backup. It sorts after `latest` even if the clock has been set back since."""
    now = datetime.now(UTC)
    if latest:
        now = max(now, time_of(latest) + timedelta(microseconds=1))
    return f"{now:{TIME_FORMAT}}-{index.digest}"


def time_of(name: str) -> datetime:
    """When the backup with this name was made."""
    return datetime.strptime(name.rpartition("-")[0], TIME_FORMAT).replace(tzinfo=UTC)


def _entry(**stored: Any) -> ArchiveEntry:
    if "pieces" in stored:  # format 1
        stored["chunks"] = stored.pop("pieces")
    return ArchiveEntry(**stored)


def _damaged(what: str) -> Refusal:
    return Refusal(
        ErrorCode.DAMAGED_BACKUP, f"{what} is missing or damaged. Use another backup, or another destination."
    )
