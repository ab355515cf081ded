"""File locks. The kernel drops them when their holder dies, so a lock that is held proves a live holder."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path


class Lock:
    """An exclusive lock on a file, which is removed when the lock is released."""

    def __init__(self, path: str, descriptor: int) -> None:
        self._path = path
        self._descriptor: int | None = descriptor

    @classmethod
    def take(cls, path: str) -> "Lock | None":
        """Take the lock without waiting. Returns None if another process holds it or is testing it."""
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        # A file with no links was released and removed after we opened it, so locking it proves nothing.
        if _try_lock(descriptor, fcntl.LOCK_EX) and os.fstat(descriptor).st_nlink:
            return cls(path, descriptor)
        os.close(descriptor)
        return None

    def release(self) -> None:
        if (descriptor := self._descriptor) is not None:
            self._descriptor = None
            try:
                with suppress(FileNotFoundError):
                    os.unlink(self._path)
            finally:
                os.close(descriptor)


def is_held(path: str) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


@asynccontextmanager
async def holding(path: str) -> AsyncIterator[None]:
    """Wait for the lock without blocking the event loop, and hold it for the block."""
    pause = 0.01
    while not (lock := Lock.take(path)):  # noqa: ASYNC110 (the holder may be another process)
        await asyncio.sleep(pause := min(pause * 2, 0.5))
    try:
        yield
    finally:
        lock.release()


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Wait for the lock and hold it for a short block."""
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
