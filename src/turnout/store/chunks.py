"""Content-addressed storage. A file is cut into chunks, and each distinct chunk is stored once, compressed.

Chunks have a fixed size, which suits SQLite: it rewrites pages in place, so a changed row changes few chunks.
"""

import os
import zlib
from collections.abc import Iterable, Set
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import IO, Protocol

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal

CHUNK_BYTES = 64 * 1024


class ObjectStore(Protocol):
    """Named byte strings, such as the files of a folder or the objects of a bucket."""

    def names(self) -> set[str]: ...

    def has(self, name: str) -> bool: ...

    def read(self, name: str) -> bytes:
        """Raises FileNotFoundError if there is no such object."""

    def write(self, name: str, data: bytes) -> None:
        """Store an object, which appears whole or not at all."""

    def remove(self, name: str) -> None: ...


class ChunkStore:
    """Chunks, named by the SHA-256 of their content. The caller keeps the list of digests that makes up each file.

    Several writers may share a store, but the caller must keep `remove_unused` from running at the same time as one.
    """

    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects

    def __contains__(self, digest: str) -> bool:
        return self._objects.has(digest)

    def put(self, data: bytes) -> str:
        """Store one chunk, unless it is there already, and return its digest."""
        if (digest := sha256(data).hexdigest()) not in self:
            self._objects.write(digest, zlib.compress(data, 1))
        return digest

    def get(self, digest: str) -> bytes:
        """Read one chunk, and check it against its digest."""
        with suppress(zlib.error, FileNotFoundError):
            if sha256(data := zlib.decompress(self._objects.read(digest))).hexdigest() == digest:
                return data
        raise Refusal(ErrorCode.DAMAGED_CHUNK, f"The stored chunk {digest} is missing or damaged.")

    def put_file(self, file: IO[bytes]) -> list[str]:
        """Store an open file, one chunk at a time, and return the digests in order."""
        return [self.put(chunk) for chunk in iter(partial(file.read, CHUNK_BYTES), b"")]

    def get_file(self, digests: Iterable[str], file: IO[bytes]) -> None:
        """Write the chunks with these digests to an open file."""
        file.writelines(map(self.get, digests))

    def remove_unused(self, used: Set[str]) -> None:
        """Delete every chunk whose digest is not in `used`."""
        for name in self._objects.names() - used:
            self._objects.remove(name)


class LocalObjects:
    """An `ObjectStore` in a local folder, which is created by the first write."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def names(self) -> set[str]:
        """Includes temporary files that a crash left behind, so that `remove_unused` deletes them."""
        return set(os.listdir(self._folder)) if self._folder.is_dir() else set()

    def has(self, name: str) -> bool:
        return (self._folder / name).exists()

    def read(self, name: str) -> bytes:
        return (self._folder / name).read_bytes()

    def write(self, name: str, data: bytes) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with open(temporary := self._folder / f".{os.urandom(8).hex()}", "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave an empty chunk that later files rely on
        temporary.replace(self._folder / name)

    def remove(self, name: str) -> None:
        (self._folder / name).unlink(missing_ok=True)
