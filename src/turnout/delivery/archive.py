"""The layout of one workflow's backups in one place.

    backups/<time>-<digest>.json   an index: each entry's name and pieces
    objects/<sha256>               a compressed piece, shared by every backup that has it

An index is written after its pieces, so a backup that was cut off does not exist.
"""

import json
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from hashlib import sha256

from turnout.delivery.destinations import Destination
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal

BRANCH = "turnout-backups"
FORMAT = 1


@dataclass
class ArchiveEntry:
    pieces: list[str]
    stamp: str | None = None
    """While the source has this stamp it is unchanged, and is not read again."""
    executable: bool = False
    masked: bool = False


@dataclass
class Index:
    workflow_key: str
    workflow_id: str
    folder: str
    migrations: list[str]
    entries: dict[str, ArchiveEntry] = field(default_factory=dict)
    """files/<path>, revisions/<revision> and records/<batch>."""
    left_out: dict[str, str] = field(default_factory=dict)
    format: int = FORMAT

    @property
    def digest(self) -> str:
        content = sorted((name, entry.pieces, entry.executable) for name, entry in self.entries.items())
        return sha256(json.dumps([self.workflow_id, self.migrations, content]).encode()).hexdigest()[:12]

    @property
    def pieces(self) -> set[str]:
        return {piece for entry in self.entries.values() for piece in entry.pieces}

    @property
    def masked(self) -> list[str]:
        return [name.removeprefix("files/") for name, entry in self.entries.items() if entry.masked]


class Archive:
    def __init__(self, place: Destination) -> None:
        self._indexes, self._objects = place / "backups", place / "objects"
        self._present: set[str] | None = None

    @property
    def present(self) -> set[str]:
        if self._present is None:
            self._present = self._objects.names()
        return self._present

    def names(self) -> list[str]:
        """Oldest first."""
        return sorted(name.removesuffix(".json") for name in self._indexes.names() if name.endswith(".json"))

    def index(self, name: str) -> Index:
        try:
            stored = json.loads(self._indexes.read(f"{name}.json"))
            if stored["format"] > FORMAT:
                raise Refusal(ErrorCode.NEWER_BACKUP, f"Backup {name} was made by a newer release. Upgrade Turnout.")
            return Index(
                **stored | {"entries": {key: ArchiveEntry(**entry) for key, entry in stored["entries"].items()}}
            )
        except (ValueError, TypeError, KeyError):
            raise _damaged(f"The index of backup {name}") from None

    def newest_readable(self) -> Index | None:
        for name in reversed(self.names()):
            try:
                return self.index(name)
            except Refusal as refusal:
                if refusal.code != ErrorCode.DAMAGED_BACKUP:
                    raise
        return None

    def put(self, data: bytes) -> str:
        if (piece := sha256(data).hexdigest()) not in self.present:
            self._objects.write(piece, zlib.compress(data, 3))
            self.present.add(piece)
        return piece

    def get(self, piece: str) -> bytes:
        with suppress(zlib.error, FileNotFoundError):
            if sha256(data := zlib.decompress(self._objects.read(piece))).hexdigest() == piece:
                return data
        raise _damaged(f"objects/{piece}")

    def read(self, entry: ArchiveEntry) -> bytes:
        return b"".join(map(self.get, entry.pieces))

    def add(self, name: str, index: Index, source: "Archive", keep: int) -> bool:
        """Store a backup whose pieces are in `source`, and prune. False if all of it was here already."""
        missing = index.pieces - self.present
        for piece in missing:
            self.put(source.get(piece))
        if new := name not in self.names():
            self._indexes.write(f"{name}.json", json.dumps(asdict(index)).encode())
        self._prune(keep, spared=name)
        return new or bool(missing)

    def _prune(self, keep: int, spared: str) -> None:
        needed = self.index(spared).pieces
        for age, name in enumerate(reversed([name for name in self.names() if name != spared]), 2):
            if age > keep:
                self._indexes.remove(f"{name}.json")
                continue
            try:
                needed |= self.index(name).pieces
            except Refusal:
                needed |= self.present  # what it needs is unknown, so everything stays until it has aged out
        for piece in self.present - needed:
            self._objects.remove(piece)
        self._present = self.present & needed


def new_name(index: Index) -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{index.digest}"


def _damaged(what: str) -> Refusal:
    return Refusal(
        ErrorCode.DAMAGED_BACKUP, f"{what} is missing or damaged. Use another backup, or another destination."
    )
